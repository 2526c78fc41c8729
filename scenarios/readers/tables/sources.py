"""The cells that a table's source names: one file, a file per agent, or a bundled data set."""

import glob
import importlib.util
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ....common.errors import InputError
from ....common.ids import in_natural_order
from ....common.wording import count, some
from ..cells import Cells, with_titles
from ..files import check_cells, read_bytes, stem, suffix
from ..options import TableSource
from ..sheets import as_cells, read_cells
from ..spelling import fold

FILE_OWNER = "(file name)"  # the column that holds each row's owner when agents have a file each
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls"}
_CELL_MEASURES = [
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave points", "symmetry", "fractal dimension"),
]


def read_source(source: TableSource) -> Cells:
    if source.path is None:
        return _bundled(source.dataset or "diabetes")
    path = Path(source.path)
    if path.is_dir():
        return _file_per_agent(path, list(path.iterdir()), source)
    if not path.exists() and glob.has_magic(source.path):
        return _file_per_agent(path, [Path(match) for match in glob.glob(source.path)], source)  # noqa: PTH207
    return _one_file(path, source)


def _one_file(path: Path, source: TableSource) -> Cells:
    wanted = [
        name for name in (source.target, source.owner, source.sort_by, *(source.features or ())) if name
    ]
    return with_titles(read_cells(path, read_bytes(path), source, wanted), wanted)


def _file_per_agent(place: Path, entries: list[Path], source: TableSource) -> Cells:
    visible = {
        str(path): path for path in entries if path.is_file() and not path.name.startswith((".", "~$"))
    }
    ordered = [visible[name] for name in in_natural_order(visible)]
    paths = [path for path in ordered if suffix(path) in _TABLE_SUFFIXES and fold(stem(path)) != "readme"]
    if not paths:
        raise InputError(f"{place}: no table files here (CSV, TSV, Parquet or xlsx)")
    parts: dict[str, Cells] = {}
    rows = 0
    for path in paths:
        # In `sites/*/data.csv` the folder names the agent.
        owner = (
            path.parent.name if glob.has_magic(place.parent.name) and path.name == place.name else stem(path)
        )
        if owner in parts:
            raise InputError(f"{place}: both {parts[owner].path} and {path} hold the rows of {owner!r}")
        parts[owner] = _one_file(path, source)
        check_cells(place, rows := rows + parts[owner].frame.height, parts[owner].frame.width)
    cells = _stacked(place, parts, source)
    if skipped := [path.name for path in sorted(set(ordered) - set(paths))]:
        cells.notes.append(f"skipped {count(len(skipped), 'file')} without a table: {some(skipped)}")
    return cells


def _stacked(place: Path, parts: dict[str, Cells], source: TableSource) -> Cells:
    """One table from many, matching columns by title."""
    titles = {fold(title): title for part in reversed(parts.values()) for title in part.titles if title}
    first = next(iter(parts.values()))
    if source.features is None:
        names = [titles[key] for key in dict.fromkeys([*map(fold, first.titles), *titles]) if key]
    else:
        named = source.target, source.owner, source.sort_by, *source.features
        names = list({fold(name): name for name in named if name}.values())
    frames = [
        pl.DataFrame({str(i): part.frame.to_series(part.find(name)) for i, name in enumerate(names)})
        for part in parts.values()
    ]
    part_of_row = np.repeat(np.arange(len(parts)), [frame.height for frame in frames])
    return replace(
        first,
        path=place,
        frame=pl.concat(frames, rechunk=True).with_columns(owner=pl.Series(list(parts)).gather(part_of_row)),
        titles=[*names, FILE_OWNER],
        parts=list(parts.values()),
        lines=pl.concat([part.lines for part in parts.values()]),
        files=pl.Series([str(part.path) for part in parts.values()]).gather(part_of_row),
        notes=[f"{part.path.name}: {note}" for part in parts.values() for note in part.notes],
    )


def _bundled(name: str) -> Cells:
    """scikit-learn's data files, read directly because importing it takes a second."""
    package = importlib.util.find_spec("sklearn")
    assert package and package.origin
    folder = Path(package.origin).parent / "datasets" / "data"
    if name == "diabetes":
        titles = ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6"]
        values = np.column_stack(
            [np.loadtxt(folder / f"diabetes_{part}.csv.gz") for part in ("data_raw", "target")]
        )
    elif name == "digits":
        titles = [f"pixel_{row}_{col}" for row in range(8) for col in range(8)]
        values = np.loadtxt(folder / "digits.csv.gz", delimiter=",")
    else:
        titles = [
            form.format(each) for form in ("mean {}", "{} error", "worst {}") for each in _CELL_MEASURES
        ]
        values = np.loadtxt(folder / "breast_cancer.csv", delimiter=",", skiprows=1)
    return as_cells(Path(name), pl.DataFrame(values, schema=[*titles, "target"], orient="row")).under_header(
        0
    )
