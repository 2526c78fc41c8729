"""A run over time: the graph behind the slider, the error, and the states."""

from pathlib import Path
from typing import Any

import numpy as np

from ...common.lanes import Array
from ...node.units import user_state
from .. import style
from ..pictures.course import Course, layout_of, spread
from ..pictures.overview import SIZE, overview
from ..results.history import History
from ..results.summary import Summary
from ..results.training import COURSE_ROWS
from ..web.chart import (
    DASH_DOTTED,
    DASHED,
    DOTTED,
    GREEN,
    ORANGE,
    VERMILION,
    Chart,
    Series,
    rounded,
    spans_decades,
)
from ..web.page import drawing
from .content import Panel

TITLES = {
    "excess_loss": "Loss above the best possible fit",
    "worst_accuracy": "The worst agent's accuracy",
    "backdoor": "Backdoor success",
    "rmse": "Root mean squared error",
}
MAX_DISTANCES = 300_000
MAX_PARAMETERS, PER_PAGE = 36, 6


def timeline(history: History, summary: Summary, course: Course) -> dict[str, Any]:
    """What timeline.js takes."""
    layout = layout_of(history, summary)
    count = len(course.ticks)
    kept = np.linspace(0, count - 1, min(count, MAX_DISTANCES // len(layout.shown))).round().astype(int)
    shown = {history.agents[i] for i in layout.shown}
    events = [
        {"tick": entry.tick, "kind": kind, "by": entry.by, "agent": entry.agent}
        for kind, entries in [
            ("alert", summary.alerts),
            ("readmit", summary.readmissions),
            ("cut", summary.cuts),
        ]
        for entry in entries
        if entry.by in shown and entry.agent in shown
    ]
    return {
        "drawing": drawing(layout, history.agents),
        "reference": "the honest agents' mean" if history.optimum is None else "the optimum",
        "honest": history.honest[layout.shown].tolist(),
        "ticks": course.ticks[kept].tolist(),
        "distances": [rounded(row, 3) for row in course.distances[np.ix_(kept, layout.shown)].tolist()],
        "events": sorted(events, key=lambda event: event["tick"]),
    }


def overview_panel(history: History, summary: Summary, course: Course) -> Panel:
    def draws(stem: Path) -> list[Path]:
        with style.figure(*SIZE, layout="none") as figure:
            overview(figure, history, summary)
            return style.save(figure, stem)

    curves = {
        TITLES.get(name, name.replace("_", " ").capitalize()): Series(
            "honest agents", course.ticks.tolist(), rounded(values)
        )
        for name, values in course.scores.items()
    }
    distance = "Distance from " + ("the honest agents' mean" if history.optimum is None else "the optimum")
    curves[distance] = _honest(course, course.distances[:, history.honest])
    charts = [
        Chart(title, "tick", [series], spans_decades([series]), from_zero=True, marks=_marks(summary, course))
        for title, series in curves.items()
    ]
    note = "A tick is one wake somewhere in the network. Loss and distance are in standardised units"
    if history.metrics:
        note += f". Scores are on the {summary.scored_on} rows, and before the end on {COURSE_ROWS} at most"
    return Panel(
        "overview", "What happened", f"{note}{course.caveat and f', {course.caveat}'}.", {"": charts}, draws
    )


def state_panel(history: History, summary: Summary, course: Course) -> Panel:
    """Each parameter of the states, against the optimum's and the first attacker's target's."""
    dim, ticks, marks = course.states.shape[2], course.ticks.tolist(), _marks(summary, course)
    chosen = list(range(dim)) if dim <= MAX_PARAMETERS else [*range(MAX_PARAMETERS - 1), dim - 1]
    scaling = history.settings.scaling
    states, optimum = (user_state(scaling, each)[..., chosen] for each in (course.states, course.optimum))
    references = [("optimum", optimum, GREEN, DASHED)]
    if course.target is not None and summary.attackers:
        liar = summary.attackers[0]
        references += [
            (f"attacker {liar}", states[:, history.agents.index(liar)], ORANGE, DOTTED),
            ("its target", user_state(scaling, course.target)[:, chosen], VERMILION, DASH_DOTTED),
        ]
    charts = []
    for k, parameter in enumerate(chosen):
        series = [
            Series(label, ticks, rounded(values[:, k]), colour, dash)
            for label, values, colour, dash in references
        ]
        series.insert(0, _honest(course, states[:, history.honest, k]))
        charts.append(Chart(summary.parameters[parameter], "tick", series, marks=marks))
    pages = [charts[first : first + PER_PAGE] for first in range(0, len(charts), PER_PAGE)]
    note = "In the data's units. The band spans the honest agents."
    return Panel(
        "states",
        "States against the optimum" + " and the attacker's target" * (len(references) > 1),
        note + f" These are {len(chosen)} of {dim:,} parameters." * (len(chosen) < dim),
        {f"{page[0].title} to {page[-1].title}": page for page in pages},
    )


def _honest(course: Course, values: Array) -> Series:
    low, mean, high = map(rounded, spread(values))
    return Series("honest agents", course.ticks.tolist(), mean, low=low, high=high)


def _marks(summary: Summary, course: Course) -> list[float]:
    """The cuts' ticks, leaving out those that would be drawn on top of another."""
    last = course.ticks[-1]
    return list(
        {int(300 * cut.tick / last): float(cut.tick) for cut in summary.cuts if cut.tick <= last}.values()
    )
