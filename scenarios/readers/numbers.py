"""Columns of text as numbers, whatever their decimal mark and digit grouping."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...common.wording import quoted
from .cells import NUMBER_LIKE, Cells
from .spelling import EITHER_MARK, written_with

MISSING = [
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "#na",
    "<na>",
    "nan",
    "-nan",
    "null",
    "\\n",
    "?",
    "-",
    "--",
    "–",
    "—",
    ".",
]
_NO_NUMBER = [*MISSING, "none", "nil", "missing"]  # "none" may be a category, but is never a number
_DOTTED_DATE = r"^\d{1,4}\.\d{1,2}\.\d"


def present(texts: pl.Series, markers: list[str] = _NO_NUMBER) -> pl.Series:
    """With null for every way of saying that a cell is missing."""
    return texts.set(texts.str.to_lowercase().is_in(markers).fill_null(False), None)


def number_share(texts: pl.Series) -> float:
    """The share of filled cells that look like numbers. An empty column has none."""
    if texts.count() and texts.cast(pl.Float64, strict=False).fill_nan(None).count() == texts.count():
        return 1
    texts = present(texts)
    return int((texts.str.contains(NUMBER_LIKE) & ~texts.str.contains(_DOTTED_DATE)).sum()) / max(
        texts.count(), 1
    )


def numbers(cells: Cells, column: int, advice: str = "") -> NDArray[np.float64]:
    """NaN marks a missing cell. Anything else that is no finite number is an error."""
    if cells.parts:  # each file has its own decimal mark
        return np.concatenate(
            [numbers(part, part.find(cells.titles[column]), advice) for part in cells.parts]
        )
    texts = cells.frame.to_series(column)
    values = texts.cast(pl.Float64, strict=False)
    is_plain = values.is_finite().sum() == texts.count()
    if not is_plain or cells.decimal == "," or (cells.separator == ";" and not cells.decimal):
        texts = present(texts)
        mark = cells.decimal or _decimal_mark(cells, column, texts)
        digits = texts.str.replace_all(rf"[^-+−\deE{mark}]", "").str.replace_many([",", "−"], [".", "-"])
        values = digits.cast(pl.Float64, strict=False)
        is_valid = texts.str.contains(written_with(mark)) & values.is_finite().fill_null(False)
        if len(stray := (texts.is_not_null() & ~is_valid).arg_true()):
            text = texts[stray[0]]
            if (
                pl.Series([text]).str.contains(written_with("," if mark == "." else ".")).item()
                and "e" not in text
            ):
                advice = f" The decimal mark elsewhere is {mark!r}."
            raise cells.error(stray[0], f"{quoted(text)} is not a number.{advice}", column)
    return values.to_numpy()


def _votes(texts: pl.Series) -> dict[str, int]:
    """How many cells can be read with one mark only."""
    point, comma = (texts.str.contains(written_with(mark)) for mark in ".,")
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def _decimal_mark(cells: Cells, column: int, texts: pl.Series) -> str:
    """The column's own cells decide, or else the rest of the file."""
    votes = _votes(texts)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    unclear = texts.str.contains(EITHER_MARK).arg_true()
    if not len(unclear) or ("." in texts[unclear[0]] and cells.separator != ";"):
        return "."
    elsewhere = {mark for other in cells.frame.head(10_000) for mark, n in _votes(other).items() if n}
    if len(elsewhere) == 1:
        return elsewhere.pop()
    cause = f'{quoted(texts[unclear[0]])} may have decimals or thousands. Set decimal to "." or ",".'
    raise cells.error(unclear[0], cause, column)
