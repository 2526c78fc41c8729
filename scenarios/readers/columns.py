"""One column of a table, as numbers, categories, class labels or a sort key."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...common.errors import InputError
from ...common.ids import agent_id, in_natural_order
from ...common.wording import quoted, some
from .cells import Cells
from .numbers import MISSING, number_share, numbers, present
from .spelling import fold

MAX_LEVELS = 1000


@dataclass
class Column:
    name: str
    values: NDArray[np.float64]  # numbers, or positions in `levels`; NaN where missing
    levels: list[str] | None = None
    is_declared: bool = False  # the scenario fixed the levels

    def of_rows(self, kept: NDArray[np.bool_]) -> "Column":
        values = self.values[kept]
        if self.levels is None or self.is_declared:
            return Column(self.name, values, self.levels, self.is_declared)
        seen, positions = np.unique(values, return_inverse=True)
        return Column(self.name, positions.astype(float), [self.levels[int(i)] for i in seen])

    def names(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels[1:]]

    def encoded(self) -> NDArray[np.float64]:
        if self.levels is None:
            return self.values
        return np.asarray(self.values[:, None] == np.arange(1, len(self.levels)), dtype=float)


def as_numbers(cells: Cells, at: int, advice: str = "") -> Column:
    return Column(cells.titles[at], numbers(cells, at, advice))


def as_labels(cells: Cells, at: int, declared: Sequence[object] | None) -> Column:
    if declared or number_share(cells.frame.to_series(at)) < 0.5:
        return as_categories(cells, at, declared)
    values = numbers(cells, at, " If it is a class, list them all under classes.")
    seen = np.unique(values[~np.isnan(values)])
    _check_levels(cells, at, len(seen))
    positions = np.where(np.isnan(values), np.nan, np.searchsorted(seen, values))
    return Column(cells.titles[at], positions, [agent_id(value) for value in seen])


def as_categories(cells: Cells, at: int, declared: Sequence[object] | None) -> Column:
    """Levels that differ only in case or spacing are one level."""
    texts = cells.ids(at)
    _check_levels(cells, at, texts.n_unique())
    spellings = in_natural_order(present(texts, MISSING).drop_nulls().unique())
    first_spelling = {fold(text): text for text in reversed(spellings)}
    found = [first_spelling[key] for key in in_natural_order(first_spelling)]
    levels = [agent_id(level) for level in declared] if declared else found
    index = {fold(level): float(i) for i, level in enumerate(levels)}
    if len(index) < len(levels):
        raise InputError(
            f"{cells.path}: the levels given for {cells.titles[at]!r} repeat: {some(levels, 20)}"
        )
    if unknown := [text for text in spellings if fold(text) not in index]:
        row = texts.is_in(unknown).arg_true()[0]
        raise cells.error(row, f"{quoted(texts[row])} is not one of {some(levels, 20)}", at)
    if merged := [text for text in spellings if first_spelling[fold(text)] != text]:
        cells.notes.append(f"in {cells.titles[at]!r}, merged other spellings of a level: {some(merged)}")
    positions = {text: index.get(fold(text), np.nan) for text in texts.drop_nulls().unique()}
    values = texts.replace_strict(positions, default=None, return_dtype=pl.Float64).to_numpy()
    return Column(cells.titles[at], values, levels, bool(declared))


def _check_levels(cells: Cells, at: int, levels: int) -> None:
    if levels > MAX_LEVELS:
        cause = f"has {levels:,} different values, and the limit for categories or classes is {MAX_LEVELS:,}"
        raise InputError(f"{cells.path}: the column {cells.titles[at]!r} {cause}")


def as_sort_key(cells: Cells, at: int) -> Column:
    texts = present(cells.frame.to_series(at), MISSING)
    if len(dates := texts.str.contains(r"^\d{1,2}[-/. ]\w+[-/. ]\d{2,4}\b|^\w+ \d{1,2},? \d{4}").arg_true()):
        cause = f"cannot sort dates like {quoted(texts[dates[0]])}. Write them as YYYY-MM-DD."
        raise cells.error(dates[0], cause, at)
    if number_share(texts) >= 0.5:
        return as_numbers(cells, at)
    ranks = {text: rank for rank, text in enumerate(in_natural_order(texts.drop_nulls().unique()))}
    return Column(
        cells.titles[at], texts.replace_strict(ranks, default=None, return_dtype=pl.Float64).to_numpy()
    )
