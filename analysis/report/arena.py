"""The report on an arena."""

from collections import Counter
from pathlib import Path

import polars as pl

from ..experiments.arena import load_arena
from ..experiments.measures import Measure
from ..pictures.course import LEAST_LOSS
from ..web.chart import Chart, compared, spans_decades
from .content import Cell, Content, Panel, figure, haste, interval, saved_figure, table


def describe(folder: Path) -> Content:
    arena = load_arena(folder)
    results, rankings, panels = arena.results, arena.ranking.partition_by("scenario"), []
    for number, ranking in enumerate(rankings, 1):
        panels.append(_worst_cases(f"worst-cases-{number}", ranking))
        if files := saved_figure(folder, "heat-map" if len(rankings) == 1 else f"heat-map-{number}"):
            panels.append(Panel(f"heat-map-{number}", f"Every pair on {ranking['scenario'][0]}", files=files))
    tiles = {
        "scenarios": len(rankings),
        "attacks": len(set(results["attack"]) - {"none"}),
        "defences": results["defence"].n_unique(),
        "scored runs": sum(results["runs"]),
    }
    return Content(
        "arena",
        [_headline(arena.ranking), *arena.verdict()],
        "",
        {name: figure(value) for name, value in tiles.items()},
        haste(folder / "arena.json"),
        panels=panels,
        tables=[table("Every pair", results.columns, results.iter_rows(), len(results), folded=True)],
    )


def _headline(ranking: pl.DataFrame) -> str:
    wins, total = Counter(ranking.filter(pl.col("rank") == 1)["defence"]), ranking["scenario"].n_unique()
    if not wins:
        return "No defence was ranked."
    most = max(wins.values())
    leaders = [defence for defence, times in wins.items() if times == most]
    where = "" if total == 1 else f", in {most} of {total} scenarios" + " each" * (len(leaders) > 1)
    return f"Against its worst attack, {' and '.join(leaders)} held best{where}."


def _worst_cases(name: str, ranking: pl.DataFrame) -> Panel:
    places, measure = [float(place) for place in range(len(ranking))], Measure.of(ranking)
    backdoors = ["backdoor"] * ("backdoor" in ranking.columns)
    worst = f"worst {measure.title}"
    columns = [
        "rank",
        "defence",
        worst,
        "under",
        "without attack",
        *backdoors,
        "false cuts a run",
        "tuned to",
    ]
    series = [
        compared(0, "without attack", places, ranking[measure.clean].clip(LEAST_LOSS).to_list()),
        compared(
            1,
            "under its worst attack",
            places,
            *(ranking[each].clip(LEAST_LOSS).to_list() for each in measure.interval),
        ),
    ]
    series[1].names = [f"under {attack}" for attack in ranking["worst_attack"]]
    defences = ranking["defence"].to_list()
    title = f"Mean {measure.title}: {'lower' if measure.sign > 0 else 'higher'} is better"
    chart = Chart(title, "defence", series, spans_decades(series), defences, measure.sign > 0)
    rows = (
        [
            row["rank"],
            row["defence"],
            interval(row, measure.column),
            row["worst_attack"],
            *(Cell(figure(row[each]), row[each]) for each in (measure.clean, *backdoors, "false_cuts")),
            row["defence_settings"],
        ]
        for row in ranking.iter_rows(named=True)
    )
    return Panel(
        name,
        f"The defences on {ranking['scenario'][0]}",
        "Bars and brackets are 95% intervals. The oracle is told who attacks, so it has no rank.",
        {"": [chart]},
        tables=[table("Ranking", columns, rows, len(ranking))],
    )
