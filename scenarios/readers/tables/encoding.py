"""From titled cells to features, a target and owners."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ....common.errors import InputError
from ....common.wording import count, quoted, some
from ..cells import Cells
from ..columns import Column, as_categories, as_labels, as_numbers, as_sort_key
from ..files import check_cells
from ..numbers import number_share, present
from ..options import TableSource
from . import Table
from .sources import FILE_OWNER

_ROW_NUMBERS = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # what pandas and R call their index


def encode(cells: Cells, source: TableSource, labels: bool) -> Table:
    if source.target is None and source.path is not None:
        raise InputError(f"{cells.path}: set target to the column to predict: {some(cells.titles, 40)}")
    if cells.frame.is_empty():
        raise InputError(f"{cells.path}: there are no rows below the header")
    target_at = cells.find(source.target or "target")
    owner = source.owner or (FILE_OWNER if cells.files is not None and not source.sort_by else None)
    owner_at = None if owner is None else cells.find(owner)
    target = as_labels(cells, target_at, source.classes) if labels else as_numbers(cells, target_at)
    features = _features(cells, source, target_at, owner_at)
    keys = [as_sort_key(cells, cells.find(source.sort_by))] if source.sort_by else []
    owners = None if owner_at is None else _owners(cells, owner_at)

    gaps = {column.name: np.isnan(column.values) for column in (target, *features, *keys)}
    kept = _complete_rows(cells, gaps if owners is None else gaps | {str(owner): owners.is_null().to_numpy()})
    target, features = target.of_rows(kept), [column.of_rows(kept) for column in features]
    if target.levels is not None and len(target.levels) < 2:
        raise InputError(
            f"{cells.path}: the target {target.name!r} has one class only, {some(target.levels)}"
        )
    features = features if source.keep_constant else _varying(cells, features)
    names = [name for column in features for name in column.names()]
    check_cells(cells.path, len(target.values), len(names))
    _note_encodings(cells, features, target)
    return Table(
        origin=str(cells.path),
        features=np.column_stack([np.empty((len(target.values), 0)), *(each.encoded() for each in features)]),
        target=target.values,
        names=names,
        classes=target.levels,
        owners=None if owners is None else owners.filter(kept).to_list(),
        sort_key=keys[0].values[kept] if keys else None,
        notes=[f"{cells.path.name}: {note}" for note in cells.notes],
        recipe=TableSource(
            target=target.name,
            features=[column.name for column in features],
            categories={column.name: [*column.levels] for column in features if column.levels},
            classes=[*target.levels] if target.levels else None,
            keep_constant=True,
        ),
    )


def encode_features(cells: Cells, source: TableSource) -> NDArray[np.float64]:
    """Every row's features, for a table that needs no target. A missing cell gives NaN."""
    columns = _features(cells, source, None, None)
    features = np.column_stack([np.empty((cells.frame.height, 0)), *(each.encoded() for each in columns)])
    for column in columns:
        features[np.isnan(column.values)] = np.nan
    return features


def _features(cells: Cells, source: TableSource, target_at: int | None, owner_at: int | None) -> list[Column]:
    declared = {cells.find(name): levels for name, levels in source.categories.items()}
    if source.features is None:
        chosen = _numeric_columns(cells, {target_at, owner_at}, set(declared))
    else:
        chosen = [cells.find(name) for name in source.features]
    if target_at in chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"{cells.path}: features must name each column once, and not the target")
    advice = " If the column holds categories, list them under categories."
    return [
        as_categories(cells, at, declared.get(at))
        if at in declared or _is_text(cells, at)
        else as_numbers(cells, at, advice)
        for at in chosen
    ]


def _is_text(cells: Cells, at: int) -> bool:
    """Words, and not one number among them."""
    texts = cells.frame.to_series(at)
    return number_share(texts) == 0 and present(texts).count() > 0


def _numeric_columns(cells: Cells, taken: set[int | None], declared: set[int]) -> list[int]:
    """Columns of mostly numbers count, so that a typing slip is an error and loses no feature."""
    others = [at for at, title in enumerate(cells.titles) if at not in taken and title != FILE_OWNER]
    titled = [at for at in others if not _ROW_NUMBERS.fullmatch(cells.titles[at])]
    chosen = [at for at in titled if at in declared or number_share(cells.frame.to_series(at)) >= 0.5]
    if unused := [cells.titles[at] for at in sorted(set(titled) - set(chosen))]:
        cells.notes.append(
            f"left out text or empty columns: {some(unused)}. Name them in features to use them."
        )
    if untitled := sum(cells.frame.to_series(at).count() > 0 for at in set(others) - set(titled)):
        cells.notes.append(f"left out {count(untitled, 'column')} without a title")
    if len({cells.titles[at] for at in chosen}) < len(chosen):
        return [cells.find(cells.titles[at]) for at in chosen]  # names the repeated title
    return chosen


def _owners(cells: Cells, at: int) -> pl.Series:
    """`NA` is a missing owner among numbers, and a name among names."""
    ids = cells.ids(at)
    return present(ids) if cells.titles[at] != FILE_OWNER and number_share(ids) == 1 else ids


def _complete_rows(cells: Cells, gaps: dict[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
    dropped: NDArray[np.bool_] = np.any(list(gaps.values()), axis=0)
    worst = sorted((name for name in gaps if gaps[name].any()), key=lambda name: -gaps[name].sum())
    if dropped.all():
        raise InputError(f"{cells.path}: every row has a missing cell, in {some(worst)}")
    if dropped.any():
        rows = f"{int(dropped.sum()):,} of {count(len(dropped), 'row')}"
        first = cells.lines[int(dropped.argmax())]
        cells.notes.append(f"dropped {rows} for missing cells in {some(worst)}, the first on line {first}")
    return ~dropped


def _varying(cells: Cells, features: list[Column]) -> list[Column]:
    constant = [each.name for each in features if not each.is_declared and np.ptp(each.values) == 0]
    if constant:
        cells.notes.append(f"dropped {count(len(constant), 'constant column')}: {some(constant)}")
    return [column for column in features if column.name not in constant]


def _note_encodings(cells: Cells, features: list[Column], target: Column) -> None:
    for column in features:
        if column.levels:
            indicators = count(len(column.levels) - 1, "indicator")
            cells.notes.append(f"encoded {column.name!r} as {indicators}, against {quoted(column.levels[0])}")
    if target.levels and target.levels != list(map(str, range(len(target.levels)))):
        cells.notes.append(f"numbered the classes of {target.name!r} from 0: {some(target.levels)}")
    if not features:
        cells.notes.append("no feature is left, so only the intercept is fitted")
