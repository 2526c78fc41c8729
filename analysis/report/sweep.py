"""The report on a sweep."""

from collections import defaultdict
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from ...common.wording import count
from ..experiments.sweep import Sweep, load_sweep
from ..web.chart import LOG_SPAN, Chart, compared, spans_decades
from .content import Cell, Content, Panel, figure, interval, table

MEASURES = {
    "last_cut": "Tick of the last cut",
    "missed": "Links to attackers left standing",
    "false_cuts": "Cuts of honest agents",
}
MAX_SERIES, MAX_CATEGORIES, MAX_PAGES = 6, 24, 40

Row = dict[str, Any]


class Axis(NamedTuple):
    key: str
    values: list[Any]
    ordered: bool
    to_scale: bool


def describe(folder: Path) -> Content:
    sweep = load_sweep(folder)
    rows, results = sweep.means.to_dicts(), sweep.results
    failed, wronged = int((results["status"] == "failed").sum()), int((results["false_cuts"] > 0).sum())
    fits, measures = sweep.measure.column == "excess_loss", _measures(sweep)
    converged = int((results["status"] == "converged").sum())
    planned = len(rows) * sweep.seeds
    sentences = [
        *_comparison(sweep, rows),
        *[f"{converged:,} of {count(len(results), 'run')} reached the pooled fit."] * fits,
        f"An honest agent was cut in {count(wronged, 'run')}." if wronged else "No run cut an honest agent.",
    ]
    if failed:
        sentences.append(f"{count(failed, 'run')} failed. The first: {results['failure'].drop_nulls()[0]}")
    if len(results) < planned:
        sentences.append("The sweep is unfinished. Its command, with the same --out, runs the rest.")
    tiles = {
        "runs": len(results),
        "settings": len(rows),
        "seeds": sweep.seeds,
        **({"converged": converged} if fits else {}),
        "failed": failed,
    }
    columns = [*sweep.keys, "runs", *["converged"] * fits, *(name.replace("_", " ") for name in measures)]
    means = (_table_row(sweep.keys, row, fits, measures) for row in rows)
    return Content(
        f"{sweep.name} · sweep",
        sentences,
        "mixed" if failed or wronged or len(results) < planned else "",
        {name: figure(value) for name, value in tiles.items()},
        panels=[Panel("means", "Means over seeds", "Bars are 95% intervals.", _pages(sweep, rows))],
        tables=[
            table("Means, with 95% intervals", columns, means, len(rows)),
            table("Every run", results.columns, results.iter_rows(), len(results), folded=True),
        ],
    )


def _measures(sweep: Sweep) -> dict[str, str]:
    """With their titles, starting with the one that ranks the runs."""
    scores = dict.fromkeys([sweep.measure.column, *sweep.metrics])
    return {name: name.replace("_", " ").capitalize() for name in scores} | MEASURES


def _comparison(sweep: Sweep, rows: list[Row]) -> list[str]:
    measure = sweep.measure
    name, title, (good, bad) = measure.column, measure.title, ("lowest", "highest")[:: measure.sign]
    ranked = sorted((row for row in rows if row[name] is not None), key=lambda row: measure.sign * row[name])
    if not ranked:
        return ["No run of this sweep gave a result."]
    best, worst = ranked[0], ranked[-1]
    if len(ranked) == 1:
        return [f"The mean {title} was {interval(best, name).text}."]
    winner = f"The {title} was {good} with {_setting(sweep.keys, best)}."
    figures = (
        f"The {good} mean was {interval(best, name).text}. "
        f"The {bad} was {interval(worst, name).text}, with {_setting(sweep.keys, worst)}."
    )
    if best[f"{name}_high"] is None:
        return [winner, figures, "One run gives no interval, so chance may explain that."]
    rivals = sum(measure.overlap(best, row) is not False for row in ranked[1:])
    if rivals == len(ranked) - 1:
        return [f"No setting was clearly best: all 95% intervals of {title} overlap the {good}.", figures]
    overlaps = count(rivals, "other") if rivals else "no other"
    return [winner, figures, f"The {good}'s 95% interval overlaps {overlaps}."]


def _setting(keys: list[str], row: Row) -> str:
    return ", ".join(f"{key} = {row[key]}" for key in keys) or "all runs"


def _table_row(keys: list[str], row: Row, fits: bool, measures: dict[str, str]) -> list[object]:
    share = Cell(f"{row['converged']:.0%}", row["converged"])
    return [*(row[key] for key in keys), row["runs"], *[share] * fits, *(interval(row, n) for n in measures)]


def _pages(sweep: Sweep, rows: list[Row]) -> dict[str, list[Chart]]:
    """The numeric key with most values runs along x, and the other keys tell the series apart."""
    means = sweep.means
    numeric = [key for key in sweep.keys if means[key].dtype.is_numeric() and means[key].is_finite().all()]
    across = max(numeric or sweep.keys, key=lambda key: means[key].n_unique(), default="runs")
    values = sorted(set(means[across])) if numeric else list(dict.fromkeys(means[across]))
    # Values such as 1, 10 and 100 are spaced evenly, as names are.
    to_scale = bool(numeric) and not (0 < LOG_SPAN * values[0] < values[-1] and len(values) <= MAX_CATEGORIES)
    groups: dict[str, dict[Any, Row]] = defaultdict(dict)
    for row in rows:
        groups[_setting([key for key in sweep.keys if key != across], row)][row[across]] = row
    parts = product(
        _chunks(list(groups), MAX_SERIES), [values] if to_scale else _chunks(values, MAX_CATEGORIES)
    )
    pages = {}
    for labels, shown in islice(parts, MAX_PAGES):
        axis = Axis(across, shown, bool(numeric), to_scale)
        charts = [
            _chart(*each, axis, {label: groups[label] for label in labels})
            for each in _measures(sweep).items()
        ]
        pages[f"from {labels[0]}, {across} = {shown[0]}"] = [chart for chart in charts if chart.series]
    return {label: charts for label, charts in pages.items() if charts}


def _chart(measure: str, title: str, axis: Axis, groups: dict[str, dict[Any, Row]]) -> Chart:
    series = []
    for number, (label, group) in enumerate(groups.items()):
        aside = ((number + 0.5) / len(groups) - 0.5) / 2  # so that equal means do not hide each other
        x = axis.values if axis.to_scale else [place + aside for place in range(len(axis.values))]
        y, *ends = (
            [group[value][measure + end] if value in group else None for value in axis.values]
            for end in ("", "_low", "_high")
        )
        if any(mean is not None for mean in y):
            series.append(compared(number, label, x, y, *ends, joined=axis.ordered))
    names = [] if axis.to_scale else list(map(str, axis.values))
    return Chart(title, axis.key, series, spans_decades(series), names, from_zero="accuracy" not in measure)


def _chunks(items: list[Any], size: int) -> list[list[Any]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
