import argparse
import re
from typing import TYPE_CHECKING, Any

from ..common.errors import InputError, RunError
from . import options
from .console import say, table

if TYPE_CHECKING:
    from ..analysis.experiments.sweep import Sweep

SHOWN = 40
MEASURES = ("false_cuts", "missed", "last_cut")
TOKEN = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')|.""", re.DOTALL)  # quoted text, or one character


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--vary", action="append", default=[], metavar="KEY=A,B", help="values of a key; repeat it for a grid"
    )
    parser.add_argument(
        "--seeds", type=int, default=10, metavar="N", help="runs per combination (default: 10)"
    )
    parser.add_argument(
        "--mode", choices=["auto", "sim", "batch"], default="auto", help="default: batch where it applies"
    )
    options.add_cluster(parser)
    parser.add_argument(
        "--out", metavar="DIR", help="a new folder (default: one in runs/), or that of a sweep to resume"
    )


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.experiments.sweep import sweep

    done = options.call(sweep, arguments, arguments.scenario, varied(arguments.vary))
    show(done)
    if len(failures := done.results["failure"].drop_nulls()):
        raise RunError(f"{len(failures):,} of {len(done.results):,} runs failed. The first: {failures[0]}")


def varied(assignments: list[str]) -> dict[str, list[Any]]:
    from ..scenarios.loading import parse_value

    vary: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not all(items := _split(text)):
            raise InputError(f"--vary {assignment}: expected KEY=A,B with no empty value")
        if key in vary:
            raise InputError(f"--vary {key}: given twice")
        vary[key] = [parse_value(item) for item in items]
    return vary


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    items, depth = [""], 0
    for token in TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def show(done: "Sweep") -> None:
    fits = done.measure.column == "excess_loss"  # or there is no pooled fit to converge to
    names = [*["excess_loss"] * fits, *done.metrics, *MEASURES]
    rows = [
        [
            *(row[key] for key in done.keys),
            *[f"{row['converged']:.0%}"] * fits,
            *(_mean(row, n) for n in names),
        ]
        for row in done.means.head(SHOWN).iter_rows(named=True)
    ]
    say(f"Means over {done.seeds:,} seeds, with 95% intervals:" if done.seeds > 1 else "One seed:")
    table([*done.keys, *["converged"] * fits, *(name.replace("_", " ") for name in names)], rows)
    if len(done.means) > SHOWN:
        say(f"  and {len(done.means) - SHOWN:,} more in means.csv")
    say("", f"Saved in {done.folder}: results.csv has a row a run, and means.csv one a combination.")


def _mean(row: dict[str, Any], name: str) -> str:
    mean, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    if mean is None:
        return "-"
    return _short(mean) if low is None or low == high else f"{_short(mean)} ({_short(low)} to {_short(high)})"


def _short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"
