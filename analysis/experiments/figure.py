"""A paper's figure: each defence's worst case against the number of attackers, from an arena."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.ticker import PercentFormatter
from msgspec.structs import replace

from ...common.errors import InputError
from ...common.progress import Progress, quietly
from ...common.wording import count
from ...scenarios.loading import Source, load_scenario
from ...scenarios.readers.spreadsheet import write_csv
from .. import style
from .arena import arena
from .measures import SHARES, Measure

COUNTS = (0, 1, 2, 3, 4)
DEFENCES = ("none", "oracle", "guard", "cs-plus", "clipped-gossip", "ios")
STEM = "figure"
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


class Figure(NamedTuple):
    folder: Path
    table: pl.DataFrame  # the arena's ranking, with a column `attackers`


def figure(
    scenario: Source,
    *,
    counts: Sequence[int] = COUNTS,
    attacks: Sequence[str] = (),
    defences: Sequence[str] = (),
    quick: bool = False,
    seeds: int | None = None,
    changes: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    send: Iterable[str | Path] = (),
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Figure:
    """Write `figure.pdf`, `.png`, `.tex` and `.csv` into the arena's folder. Most options are `arena`'s."""
    if not (counts := sorted(set(counts))):
        raise InputError("--counts: give at least one number of attackers")
    if len((base := load_scenario(scenario, changes)).attacker) > 1:
        raise InputError(
            "attacker: a figure varies the count of one [[attacker]] table, and there are several"
        )
    named = {f"{base.name} with {count(number, 'attacker')}": number for number in counts}
    scenarios = [replace(load_scenario(base, {"attacker.count": n}), name=name) for name, n in named.items()]
    done = arena(
        *scenarios, attacks=attacks, defences=defences or DEFENCES, quick=quick, seeds=seeds,
        workers=workers, scheduler=scheduler, send=send, out=out, progress=progress,
    )  # fmt: skip
    table = done.ranking.select(
        pl.col("scenario").replace_strict(named).alias("attackers"), pl.exclude("scenario")
    )
    # The defences stand in the order of their rank under most attackers.
    order = table.filter(pl.col("attackers") == counts[-1])["defence"]
    lines = {defence: table.filter(pl.col("defence") == defence) for defence in order}
    write_csv(table, done.folder / f"{STEM}.csv")
    _draw(lines, Measure.of(table), done.folder / STEM)
    (done.folder / f"{STEM}.tex").write_text(_latex(lines, Measure.of(table), counts), "utf-8")
    return Figure(done.folder, table)


def _draw(lines: dict[str, pl.DataFrame], measure: Measure, stem: Path) -> None:
    """The whole range stands beside the top of it, where good defences differ."""
    with style.figure(6.8, 3.3) as picture:
        panels = picture.subplots(1, 2) if measure.column in SHARES else [picture.subplots()]
        for axes in panels:
            for number, (defence, rows) in enumerate(lines.items()):
                mean, low, high = (rows[column].to_numpy() for column in measure.interval)
                aside = (number / len(lines) - 0.5) / 6  # so that bars stay apart
                places, bars = rows["attackers"].to_numpy() + aside, abs(np.array([low, high]) - mean)
                axes.errorbar(
                    places, mean, bars, label=style.short(defence), elinewidth=0.8, **style.line(number)
                )
            axes.set_xticks(rows["attackers"].to_list())
            axes.set_xlabel("attackers")
        panels[0].set_ylabel(f"{measure.title} under the worst attack")
        if measure.column in SHARES:
            best = max(rows[measure.column].to_numpy().max() for rows in lines.values())
            panels[0].set_ylim(0, 1.02)
            panels[1].set_ylim(max(0, best - 0.1), min(1, best + 0.03))
            panels[1].set_title("the top of the range", size=9)
            for axes in panels:
                axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        else:
            panels[0].set_yscale("log")
        picture.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=min(len(lines), 4)
        )
        style.save(picture, stem)


def _latex(lines: dict[str, pl.DataFrame], measure: Measure, counts: Sequence[int]) -> str:
    """A `tabular` that needs no package."""
    unit = " in percent" * (measure.column in SHARES)
    rows = [["attackers", *map(str, counts)]]
    rows += [
        [_escaped(name), *(_cell(measure, row) for row in own.to_dicts())] for name, own in lines.items()
    ]
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    return "\n".join(
        [
            f"% Mean {measure.title}{unit} under each defence's worst attack, with its 95% interval.",
            r"\begin{tabular}{l" + "c" * len(counts) + "}",
            *(r"\hline", header, r"\hline", *body, r"\hline"),
            "\\end{tabular}\n",
        ]
    )


def _cell(measure: Measure, row: dict[str, Any]) -> str:
    mean, *ends = (measure.text(row[c]).rstrip("%") for c in measure.interval if row[c] is not None)
    return mean + (rf" {{\scriptsize ({ends[0]}--{ends[1]})}}" if ends else "")


def _escaped(text: str) -> str:
    return re.sub(
        r"[\\~^<>|\[*#$%&_{}]", lambda found: LATEX.get(found[0], f"\\{found[0]}"), style.short(text, 60)
    )
