"""A table whose rows are images: from named arrays, or from columns of pixels."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ....common.errors import InputError
from ....common.wording import some
from ..arrays import Arrays, read_arrays
from ..columns import Column, as_labels, as_numbers
from ..files import MAX_CELLS, MAX_ROWS
from ..options import TableSource
from ..sheets import as_cells
from . import Table

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
MOST_CHANNELS = 4  # by which an axis is told from a height or a width
_ROLES = {
    "features": {"x", "image", "images", "data", "features", "inputs"},
    "target": {"y", "label", "labels", "target", "targets", "classes"},
}
_TESTING, _VALIDATING = {"test", "t10k"}, {"val", "valid", "validation"}


def arrays_path(source: TableSource) -> Path:
    if source.path is None and not FASHION_MNIST.is_dir():
        raise InputError(
            "problem.dataset: install Debian's dataset-fashion-mnist, or name its folder in problem.path"
        )
    return Path(source.path or FASHION_MNIST)


def read_images(path: Path, source: TableSource, labels: bool) -> Table:
    if source.owner or source.categories or len(source.features or ()) > 1:
        raise InputError(
            f"{path}: arrays have no columns, so `features` names one array and there is no owner"
        )
    if source.sort_by not in (None, source.target or "target"):
        raise InputError(f'{path}: arrays can be sorted only by "{source.target or "target"}"')
    arrays = read_arrays(path)
    names = [_chosen(path, arrays, "features", source.features and source.features[0])]
    names += [_chosen(path, arrays, "target", source.target)]
    tests = [_with_role(arrays, role, testing=True) for role in _ROLES]
    if all(len(each) == 1 for each in tests) and tests[0][0] != names[0]:
        names += [each[0] for each in tests]
    features = [pixels(path, name, arrays[name], source.shape) for name in names[::2]]
    targets = [_targets(path, name, arrays[name]) for name in names[1::2]]
    for name, rows, values in zip(names[1::2], features, targets, strict=True):
        if len(rows) != len(values):
            raise InputError(f"{path}: {name} has {len(values):,} entries for {len(rows):,} rows")
    if features[0].shape[1:] != features[-1].shape[1:]:
        raise InputError(f"{path}: the rows of {names[0]} and {names[2]} differ in shape")
    target = _encoded(path, np.concatenate(targets), source, labels)
    values, tested = np.split(target.values, [len(targets[0])])
    columns = channel_names(features[0]) if features[0].ndim > 2 else numbered(features[0].shape[1])
    return Table(
        origin=str(path),
        features=features[0],
        target=values,
        names=columns,
        classes=target.levels,
        owners=None,
        sort_key=values if source.sort_by else None,
        notes=[],
        recipe=TableSource(
            target=source.target or "target", classes=[*target.levels] if target.levels else None
        ),
        test=(features[1], tested) if len(features) > 1 else None,
    )


def read_pixels(path: Path, shape: tuple[int, ...] | None) -> NDArray[Any]:
    """The rows to predict for: those for testing, if the file has any."""
    arrays = read_arrays(path)
    tests = _with_role(arrays, "features", testing=True)
    name = tests[0] if len(tests) == 1 else _chosen(path, arrays, "features", None)
    return pixels(path, name, arrays[name], shape)


def as_images(table: Table, shape: tuple[int, ...]) -> Table:
    images = pixels(table.origin, "the table", table.features, shape)
    return replace(table, features=images, names=channel_names(images))


def as_columns(table: Table) -> Table:
    """For a model that takes no images."""

    def flat(images: NDArray[Any]) -> NDArray[np.float64]:
        return images.reshape(len(images), -1).astype(float)

    features, test = flat(table.features), table.test and (flat(table.test[0]), table.test[1])
    return replace(table, features=features, names=numbered(features.shape[1]), test=test)


def numbered(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


def channel_names(images: NDArray[Any]) -> list[str]:
    return [f"channel {number}" for number in range(1, images.shape[1] + 1)]


def pixels(place: object, name: str, array: NDArray[Any], shape: tuple[int, ...] | None) -> NDArray[Any]:
    """Images with their channels first, or, for flat rows without a `shape`, float64 columns."""
    if array.dtype.kind not in "fiub" or not 2 <= array.ndim <= 4 or not array.size:
        raise InputError(f"{place}: {name} must hold rows or images of numbers, and is {_described(array)}")
    if len(array) > MAX_ROWS or array.size > MAX_CELLS:
        raise InputError(f"{place}: {name} is past the limit of {MAX_ROWS:,} rows and {MAX_CELLS:,} values")
    if array.dtype.kind == "f" and not (sound := np.abs(array) < np.float32(1e30)).all():
        raise InputError(
            f"{place}: row {np.argwhere(~sound)[0, 0] + 1:,} of {name} is not all finite numbers"
        )
    own, wanted = array.shape[1:], shape and (1, *shape)[-3:]
    if len(own) == 1 and not wanted:
        return array.astype(float)
    if len(own) == 1 and wanted and math.prod(wanted) == own[0]:
        return array.reshape(-1, *wanted)
    fitting = [array[:, None]] if len(own) == 2 else [array, np.moveaxis(array, -1, 1)] * (len(own) == 3)
    if wanted:
        if not (fitting := [each for each in fitting if each.shape[1:] == wanted]):
            raise InputError(
                f"{place}: problem.shape {list(shape or ())} does not fit {name}, {_described(array)}"
            )
    elif len(fitting := [each for each in fitting if each.shape[1] <= MOST_CHANNELS]) != 1:
        raise InputError(
            f"{place}: cannot tell which axis of {name}, {_described(array)}, holds the channels. "
            "Set shape = [channels, height, width]"
        )
    return np.ascontiguousarray(fitting[0])


def _described(array: NDArray[Any]) -> str:
    return f"{' × '.join(f'{size:,}' for size in array.shape) or 'one value'} of {array.dtype.name}"


def _with_role(arrays: Arrays, role: str, testing: bool) -> list[str]:
    words = {name: set(re.split(r"[\W_]+", name.lower())) for name in arrays}
    return [
        name
        for name, own in words.items()
        if own & _ROLES[role] and bool(own & _TESTING) == testing and not own & _VALIDATING
    ]


def _chosen(path: Path, arrays: Arrays, role: str, named: Any) -> str:
    """The array that the scenario names, or the only one whose name or shape says that it has this role."""
    if named:
        found = [name for name in arrays if name == named] or [
            n for n in arrays if n.lower() == named.lower()
        ]
    else:
        found = _with_role(arrays, role, testing=False) or _with_role(arrays, role, testing=True)
        found = found or [name for name, each in arrays.items() if (each.ndim > 1) == (role == "features")]
    if len(found) != 1:
        wanted = "rows" if role == "features" else "labels"
        held = some(list(arrays), 20) or "none"
        raise InputError(f"{path}: cannot tell which array holds the {wanted}. Set {role} to one of: {held}")
    return found[0]


def _targets(path: Path, name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and array.dtype.kind in "fiub" and np.isin(array, (0, 1)).all():
        array = array.argmax(axis=1) if (array.sum(axis=1) == 1).all() else array
    if array.ndim != 1 or array.dtype.kind not in "fiubUS":
        raise InputError(f"{path}: {name} must hold one label for each row, and is {_described(array)}")
    return array.astype(str if array.dtype.kind in "US" else float)


def _encoded(path: Path, targets: NDArray[Any], source: TableSource, labels: bool) -> Column:
    """As a table's column would be."""
    cells = as_cells(path, pl.DataFrame({"target": targets}).with_row_index("row")).under_header(0)
    target = as_labels(cells, 1, source.classes) if labels else as_numbers(cells, 1)
    if np.isnan(target.values).any():
        raise InputError(f"{path}: row {np.isnan(target.values).argmax() + 1:,} has no label")
    if target.levels is not None and len(target.levels) < 2:
        raise InputError(f"{path}: the labels have one class only, {some(target.levels)}")
    return target
