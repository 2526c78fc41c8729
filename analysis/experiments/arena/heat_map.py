"""Every attack against every defence, in one picture for each scenario."""

import numpy as np
import polars as pl
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ....common.lanes import Array
from ... import style
from ..measures import Measure
from .tables import Arena

DECADES = 4  # that the colours tell apart, at most
LEAST = 1e-12


def draw_heat_maps(arena: Arena) -> None:
    rankings = arena.ranking.partition_by("scenario")
    for number, ranking in enumerate(rankings, 1):
        name, defences = ranking["scenario"][0], ranking["defence"].to_list()
        pairings = arena.results.filter(pl.col("scenario") == name)
        measure = Measure.of(ranking)
        score = {row[:2]: row[2] for row in pairings["attack", "defence", measure.column].rows()}
        fewer = set(pairings.filter(pl.col("runs") < pl.col("runs").max())["attack", "defence"].rows())
        attacks = sorted(
            pairings["attack"].unique(maintain_order=True),
            key=lambda attack: (
                attack != "none",
                measure.sign * np.median([score[attack, d] for d in defences]),
            ),
        )
        with style.figure(3 + 0.62 * max(len(defences), 6), 1.7 + 0.27 * len(attacks), "none") as figure:
            grid = np.array([[score[attack, defence] for defence in defences] for attack in attacks])
            _draw(figure, name, measure, grid, attacks, defences, fewer)
            style.save(figure, arena.folder / ("heat-map" if len(rankings) == 1 else f"heat-map-{number}"))


def _draw(
    figure: Figure, name: str, measure: Measure, scores: Array, attacks: list[str], defences: list[str],
    fewer: set[tuple[str, ...]],
) -> None:  # fmt: skip
    grid = (1 - scores if measure.sign < 0 else scores).clip(LEAST)  # the harm
    width, height = figure.get_size_inches()
    axes = figure.add_axes((1.5 / width, 0.15 / height, 1 - 2.1 / width, 1 - 1.65 / height))
    # An exact fit lies many decades below the rest, and would leave them all one colour.
    low = max(grid.min(), np.median(grid) / 30)
    scale = LogNorm(low, min(max(grid.max(), 2 * low), low * 10**DECADES), clip=True)
    axes.imshow(grid, norm=scale, cmap=f"{style.HEAT}_r", aspect="auto")
    for (row, column), loss in np.ndenumerate(grid):
        ink = "white" if scale(loss) > 0.45 else style.INK
        axes.text(
            column,
            row,
            _text(measure, scores.item(row, column)) + "*" * ((attacks[row], defences[column]) in fewer),
            ha="center",
            va="center",
            size=7.5,
            color=ink,
        )
    for column, row in enumerate(grid.argmax(axis=0)):
        axes.add_patch(
            Rectangle(
                (column - 0.5, row - 0.5), 1, 1, fill=False, color=style.VERMILION, linewidth=2, clip_on=False
            )
        )
    axes.xaxis.tick_top()
    axes.set_xticks(
        range(len(defences)), [style.short(each, 18) for each in defences], rotation=35, ha="left"
    )
    axes.set_yticks(range(len(attacks)), [style.short(each, 18) for each in attacks])
    axes.grid(False)
    figure.text(0.2 / width, 1 - 0.3 / height, f"Mean {measure.title} on {style.short(name, 40)}", size=11.5)
    note = "Attacks down, defences across, best first. A frame marks each defence's worst case."
    note += "\n* On fewer seeds, so not comparable with the others." * bool(fewer)
    figure.text(0.2 / width, 1 - 0.42 / height, note, color=style.GREY, va="top")


def _text(measure: Measure, score: float) -> str:
    return "0" if score <= LEAST else f"{score:.0f}" if 100 <= score < 10**5 else measure.text(score)
