"""A figure's ROC curves: a panel for each task, a colour for each setting, and a dash for each method."""

from pathlib import Path
from typing import Any

from matplotlib.lines import Line2D

from ... import style
from ..roc import RATES
from .claims import Curve, FigureResult

PANELS = {"nd": "ND: is any neighbour an attacker?", "nl": "NL: which one?"}


def draw(found: FigureResult, stem: Path) -> None:
    first = found.curves[0]
    sized = len({(each.k, each.d) for each in found.pick(method=first.method)}) > 1

    def colour_label(curve: Curve) -> str:
        aside = "" if curve.setting == first.setting else f", {curve.setting}"
        return f"K={curve.k}, d={curve.d}{aside}" if sized else curve.setting

    def dash_label(curve: Curve) -> str:
        return curve.method.upper() + ("" if sized else f", K={curve.k}, d={curve.d}")

    colours = list(dict.fromkeys(map(colour_label, found.curves)))
    dashes = sorted(set(map(dash_label, found.curves)), key=lambda label: ("NN" not in label, label))
    tasks = [task for task in PANELS if found.pick(task=task)]
    with style.figure(3.4 + 3.8 * len(tasks), 4) as figure:
        panels = figure.subplots(1, len(tasks), squeeze=False)[0]
        for axes, task in zip(panels, tasks, strict=True):
            for curve in found.pick(task=task):
                colour, dash = colours.index(colour_label(curve)), dashes.index(dash_label(curve))
                look = style.line(colour) | {"linestyle": style.DASHES[dash], "markevery": (colour, 10)}
                axes.plot(RATES, curve.roc.curve, **look, linewidth=1.4)
            axes.set(title=PANELS[task], xscale="log", xlim=(RATES[0], 1), xlabel="false-alarm rate")
        panels[0].set_ylabel("detection rate")
        figure.legend(handles=_keys(colours, dashes), loc="outside right center")
        name = "Slides" if found.figure == "slides" else f"Figure {found.figure}"
        figure.suptitle(f"{name}. {found.title}", x=0.01, ha="left")
        style.save(figure, stem)


def _keys(colours: list[str], dashes: list[str]) -> list[Line2D]:
    looks: list[dict[str, Any]] = [style.line(n) | {"linestyle": ""} for n in range(len(colours))]
    looks += [{"color": style.INK, "linestyle": dash} for dash in style.DASHES[: len(dashes)]]
    return [Line2D([], [], **look, label=text) for look, text in zip(looks, colours + dashes, strict=True)]
