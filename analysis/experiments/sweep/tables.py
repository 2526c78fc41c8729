"""A sweep's manifest, and the two tables that are made from its journal."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from ....common.errors import InputError
from ....scenarios.parts import USUAL_METRICS, metrics
from ....scenarios.readers.spreadsheet import read_csv, write_csv
from ..intervals import mean_intervals
from ..measures import COLUMN, Measure, without_usual_measure
from ..store import Manifest, Store
from .design import Design, label

RESULTS, MEANS = "results.csv", "means.csv"
MEASURES = ["excess_loss", "error", "false_cuts", "missed", "cuts", "alerts", "first_cut", "last_cut"]
TYPES = {
    **dict.fromkeys(["seed", "mode", "status", *MEASURES, "updates", "failure"], pl.Int64),
    **dict.fromkeys(["mode", "status", "failure"], pl.String),
    **dict.fromkeys(["excess_loss", "error"], pl.Float64),
}


class SweepManifest(Manifest, kw_only=True, tag="gossipguard sweep"):
    kind = "sweep"
    newest = 1

    name: str
    vary: list[str]
    text: list[str]  # the varied keys whose values are not numbers
    seeds: int
    cells: list[str]  # their digests

    def conflict(self, held: Self) -> str | None:
        if held.seeds > self.seeds:
            return f"made with {held.seeds:,} seeds, which can grow but not shrink"
        return None


@dataclass(frozen=True)
class Sweep:
    folder: Path
    name: str
    keys: list[str]
    seeds: int
    results: pl.DataFrame  # a row a run
    means: pl.DataFrame  # a row for each combination of values

    @property
    def measure(self) -> Measure:
        return Measure.of(self.results)

    @property
    def metrics(self) -> list[str]:
        """The scores on held-out rows that its runs have."""
        return _scores(self.results, self.keys)


def load_sweep(folder: str | Path) -> Sweep:
    """A sweep's tables, as its folder holds them."""
    folder = Path(folder)
    manifest = SweepManifest.read(folder)
    results, means = (read_csv(folder / name, (*manifest.text, "failure")) for name in (RESULTS, MEANS))
    try:
        results = results.cast(TYPES)  # type: ignore[arg-type]
        scores = _scores(results, manifest.vary)
        results = results.cast(dict.fromkeys(scores, pl.Float64))
        means = means.cast({c: pl.Float64 for name in (*MEASURES, *scores) for c in Measure(name).interval})
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{folder}: not a sweep's tables: {str(error).splitlines()[0]}") from None
    return Sweep(folder, manifest.name, manifest.vary, manifest.seeds, results, means)


def manifest_of(design: Design) -> SweepManifest:
    return SweepManifest(
        version=SweepManifest.newest,
        name=design.cells[0].scenario.name,
        vary=design.keys,
        text=_cell_table(design).drop("cell").select(pl.selectors.string()).columns,
        seeds=design.seeds,
        cells=[cell.digest for cell in design.cells],
    )


def write_tables(store: Store, design: Design) -> None:
    keys, status = design.keys, pl.col("status")
    problems = {cell.scenario.problem.metrics: cell.scenario.problem for cell in design.cells}.values()
    scores = dict.fromkeys(
        [*USUAL_METRICS, *(name for each in problems for name in metrics(each))], pl.Float64
    )
    schema: dict[str, Any] = {**TYPES, COLUMN: pl.String, "metrics": pl.Struct(scores), "cell": pl.String}
    runs = without_usual_measure(pl.read_ndjson(store.journal, schema=schema).unnest("metrics"))
    runs = runs.drop(name for name in scores if not runs[name].count())
    runs = runs.with_columns(status.fill_null("failed"))
    runs = runs.unique(["cell", "seed"], keep="last").sort("seed")
    runs = _cell_table(design).join(runs, on="cell", maintain_order="left_right").drop("cell")
    write_csv(runs, store.folder / RESULTS)
    counts = {"failed": (status == "failed").sum(), "converged": (status == "converged").mean()}
    tally = runs.group_by(keys, maintain_order=True).agg(**counts) if keys else runs.select(**counts)
    means = mean_intervals(runs, keys, [*MEASURES, *_scores(runs, keys)]).hstack(tally.select(*counts))
    first = [*keys, "runs", *counts]
    write_csv(means.select(*first, pl.exclude(first)), store.folder / MEANS)


def _scores(results: pl.DataFrame, keys: list[str]) -> list[str]:
    return [name for name in results.columns if name not in (*keys, *TYPES, COLUMN)]


def _cell_table(design: Design) -> pl.DataFrame:
    columns = {}
    for key, values in zip(
        design.keys, zip(*(cell.values for cell in design.cells), strict=True), strict=True
    ):
        numbers = all(type(value) in (int, float) for value in values)
        columns[key] = pl.Series(values if numbers else list(map(label, values)), strict=False)
    return pl.DataFrame({**columns, "cell": [cell.digest for cell in design.cells]})
