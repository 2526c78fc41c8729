"""A run's steps, scores and verdicts as files that other programs read."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal

import polars as pl
from polars.io.plugins import register_io_source

from ...common.errors import InputError
from ...common.folders import check_unused, new_folder
from ...scenarios.readers.spreadsheet import guarded
from . import tables

Format = Literal["csv", "parquet"]
PIECE_BYTES = 8 * 2**20


def export(
    place: str | Path,
    *,
    format: Format = "csv",
    heard: bool = False,
    units: tables.Units = "user",
    out: str | Path | None = None,
) -> list[Path]:
    """Write the tables into `out`, by default a folder named after the format beside the traces."""
    if format not in WRITERS:
        raise InputError(f"unknown format {format!r}; choose csv or parquet")
    place = Path(place)
    out = out or (place.with_name(f"{place.stem}-{format}") if place.is_file() else place / format)
    check_unused(out)
    # Verdicts come first: they read every trace through, so a damaged one is met before anything is written.
    streams = {"verdicts": iter([tables.load_verdicts(place)]), "scores": tables.stream_scores(place)}
    if tables.has_traces(place):
        steps, names = tables.stream_steps(place, heard=heard, units=units), tables.state_names(place)
        streams["steps"] = (
            steps if format == "parquet" or not names else (_flat(each, names) for each in _gathered(steps))
        )
    folder = new_folder(out, "export")
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        for name, pieces in streams.items():
            WRITERS[format](_gathered(pieces), Path(drafts, f"{name}.{format}"))
        return [Path(drafts, f"{name}.{format}").replace(folder / f"{name}.{format}") for name in streams]


def _gathered(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held, size = [], 0.0
    for piece in pieces:
        held.append(piece)
        if (size := size + piece.estimated_size()) > PIECE_BYTES:
            yield pl.concat(held, rechunk=True)
            held, size = [], 0
    if held:
        yield pl.concat(held, rechunk=True)


def _flat(steps: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """A column for each coordinate. A feature may itself be called `intercept`."""
    if len(set(names)) < len(names):
        names = [f"{number}.{name}" for number, name in enumerate(names, 1)]
    states = (pl.col(state).arr.to_struct([f"{state}.{name}" for name in names]) for state in tables.STATES)
    return steps.with_columns(states).unnest(tables.STATES)


def _write_csv(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, piece in enumerate(pieces):
            guarded(piece).write_csv(file, include_header=not number, quote_style="non_numeric")


def _write_parquet(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    first = next(pieces)
    register_io_source(lambda *_: chain([first], pieces), schema=first.schema).sink_parquet(
        path, row_group_size=max(1, len(first))
    )


WRITERS = {"csv": _write_csv, "parquet": _write_parquet}
