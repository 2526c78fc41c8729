"""A run at a glance: who attacked and who cut, beside the error over time."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from ...common.wording import count
from .. import style
from ..results.history import History
from ..results.summary import Entry, Summary
from ..results.verdict import verdict
from .course import Course, course_of, layout_of, standing_cuts
from .layout import Layout

SIZE = 10.5, 4.7
NAMED = 40  # in a larger graph, names do not fit
SHARES = {"accuracy": ("mean", 0), "worst_accuracy": ("worst agent", 2), "backdoor": ("backdoor success", 3)}


def draw_overview(history: History, summary: Summary, path: Path) -> Path:
    """Write the picture in the format that `path` ends with."""
    # Fixed places, because a layout engine draws everything twice.
    with style.figure(*SIZE, layout="none") as figure:
        overview(figure, history, summary)
        return style.save(figure, path.with_suffix(""), [path.suffix[1:]])[0]


def overview(figure: Figure, history: History, summary: Summary) -> None:
    headline = style.short(verdict(summary)[0], 120)
    figure.text(0.02, 0.935, headline, size=min(14, 1100 / len(headline)), weight="bold")
    _draw_graph(figure.add_axes((0.02, 0.13, 0.4, 0.7)), history, summary)
    _draw_course(figure.add_axes((0.51, 0.22, 0.455, 0.61)), history, summary)
    for axes, left in zip(figure.axes, (0.015, 0.5), strict=True):
        figure.legend(
            *axes.get_legend_handles_labels(),
            loc="upper left",
            bbox_to_anchor=(left, 0.115),
            ncols=3,
            columnspacing=1.2,
            handletextpad=0.5,
        )


def _draw_graph(axes: Axes, history: History, summary: Summary) -> None:
    layout = layout_of(history, summary)
    ids = [history.agents[i] for i in layout.shown]
    axes.set_title(f"The network at the end{f' ({layout.caveat})' if layout.caveat else ''}")
    axes.set_axis_off()
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.09)
    cuts = standing_cuts(summary)
    down = np.isnan(history.states[-1, -1, layout.shown, 0])
    _draw_agents(axes, layout, ids, history.honest[layout.shown], down, {cut.by for cut in cuts})
    _draw_links(axes, layout, ids, cuts, summary.alerts)


def _draw_agents(
    axes: Axes, layout: Layout, ids: list[str], honest: np.ndarray, down: np.ndarray, cutters: set[str]
) -> None:
    width = min(21, (70 if len(ids) <= NAMED else 75) / len(ids) ** 0.5)  # in points
    edge = style.BLUE if len(ids) <= NAMED else style.SKY
    cutting = np.array([agent in cutters for agent in ids]) & ~down
    roles: list[tuple[np.ndarray, str, float, dict[str, Any]]] = [
        (honest & down, "down", width, {"marker": "s", "mfc": "white", "mec": style.GREY}),
        (honest & ~down & ~cutting, "honest agent", width, {"marker": "o", "mfc": "#d6e9f5", "mec": edge}),
        (honest & cutting, "honest, cut a link", max(width, 4.5), {"marker": "o", "color": style.BLUE}),
        (
            ~honest,
            "attacker",
            max(width, 8 if (~honest).sum() <= NAMED else 4),
            {"marker": "D", "color": style.VERMILION},
        ),
    ]
    for chosen, label, size, look in roles:
        if chosen.any():
            axes.plot(*layout.places[chosen].T, ls="", ms=size, mew=min(1.2, size / 8), zorder=3, **look)
            axes.plot([], [], ls="", ms=8, label=label, **look)
    if len(ids) > NAMED:
        return
    inside = max(map(len, ids)) <= 2
    for agent, place, dark in zip(ids, layout.places, cutting | ~honest, strict=True):
        axes.annotate(
            style.short(agent, 14),
            place,
            (0, 0 if inside else -0.7 * width - 5),
            textcoords="offset points",
            ha="center",
            va="center_baseline",
            size=min(10, 0.5 * width + 1),
            color="white" if inside and dark else style.INK,
            zorder=5,
        )


def _draw_links(axes: Axes, layout: Layout, ids: list[str], cuts: list[Entry], alerts: list[Entry]) -> None:
    start, end = (layout.places @ [1, 1j])[layout.links.T][:, :, None]
    t = np.linspace(0, 1, 21 if layout.bends.any() else 3)
    points = start + (end - start) * (t + 2j * layout.bends[:, None] * t * (1 - t))
    curves = np.stack([points.real, points.imag], axis=2)
    ends = [frozenset((ids[i], ids[j])) for i, j in layout.links.tolist()]
    cut, reported = (
        np.array([link in named for link in ends], bool)
        for named in ({frozenset((entry.by, entry.agent)) for entry in each} for each in (cuts, alerts))
    )
    width = float(np.clip(18 / max(1, len(ends)) ** 0.5, 0.15, 1.5))
    kinds: list[tuple[np.ndarray, str, dict[str, Any]]] = [
        (~cut & ~reported, "", {"color": style.PALE, "linewidth": width}),
        (reported & ~cut, "reported link", {"color": style.ORANGE, "linewidth": width + 1}),
        (
            cut,
            "cut link",
            {"color": style.VERMILION, "linewidth": max(1.2, width + 0.3), "linestyle": (0, (2, 2))},
        ),
    ]
    for chosen, label, look in kinds:
        if chosen.any():
            axes.plot([], [], label=label, **look)
            # Many links fade, so that they do not become one blot.
            alpha = min(1, (200 / chosen.sum()) if label else 1)
            axes.add_collection(LineCollection(list(curves[chosen]), alpha=alpha, **look))
    if len(ids) <= NAMED:
        # A curve's middle is beside the agent that it avoids, so its cross goes nearer to one end.
        crosses = curves[np.arange(len(curves)), np.where(layout.bends, 15, len(t) // 2)][cut]
        axes.plot(*crosses.T, "X", ms=10, mec="white", color=style.VERMILION, zorder=4)


def _draw_loss(axes: Axes, course: Course, status: str) -> None:
    name = "excess_loss" if "excess_loss" in course.scores else "loss"
    loss = course.scores.get(name, np.nan * course.ticks)
    axes.set_title(f"The honest agents' error ({status})")
    axes.set_ylabel("loss" if name == "loss" else "loss above the best possible fit")
    marker, width = "o" if len(loss) < 20 else "", 1.8 if len(loss) < 200 else 1
    axes.plot(course.ticks, loss, marker=marker, linewidth=width, label=name.replace("_", " "), zorder=3)
    if (positive := loss[loss > 0]).size and positive.max() > 10 * positive.min():
        axes.set_yscale("log")
        axes.minorticks_off()
    else:
        axes.set_ylim(bottom=0)


def _draw_accuracy(axes: Axes, course: Course, summary: Summary) -> None:
    axes.set_title(f"The honest agents' accuracy ({summary.status})")
    axes.set_ylabel(f"part of the {summary.scored_on} rows")
    for name, (label, look) in SHARES.items():
        if name in course.scores:
            axes.plot(course.ticks, course.scores[name], label=label, zorder=3, **style.line(look))
    axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_course(axes: Axes, history: History, summary: Summary) -> None:
    course = course_of(history)
    if "accuracy" in course.scores:
        _draw_accuracy(axes, course, summary)
    else:
        _draw_loss(axes, course, summary.status)
    axes.set_xlabel(f"tick{f' (error {course.caveat})' if course.caveat else ''}")
    last = course.ticks[-1]
    axes.set_xlim(-0.015 * last, 1.015 * last)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if summary.cuts:
        _mark(axes, summary.cuts, "cut", last, color=style.VERMILION, linestyle=(0, (2, 2)))
    elif summary.alerts:
        _mark(axes, summary.alerts, "alert", last, color=style.ORANGE)


def _mark(axes: Axes, entries: list[Entry], noun: str, last: float, **look: Any) -> None:
    """Upright lines, or only stubs where they would hide the curve."""
    first, final = entries[0].tick, entries[-1].tick
    when = f"at tick {first:,}" if first == final else f"ticks {first:,}–{final:,}"
    ticks = np.unique(np.round(np.array([entry.tick for entry in entries]) / last * 300)) * last / 300
    axes.vlines(
        ticks,
        0,
        1 if len(ticks) <= 12 else 0.06,
        transform=axes.get_xaxis_transform(),
        linewidth=1.3,
        label=f"{count(len(entries), noun)}, {when}",
        **look,
    )
