import argparse
from typing import TYPE_CHECKING, Any

from . import options
from .console import say, table

if TYPE_CHECKING:
    from ..analysis.experiments.arena import Arena
    from ..analysis.experiments.measures import Measure

NAMING = "repeatable; a plug-in (file.py:Class) joins the built-ins, and naming one leaves only the named"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help="files or presets (default: the built-in seven)"
    )
    options.add_changes(parser)
    add_contest(parser)


def add_contest(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help="few seeds and less tuning, for a first look")
    parser.add_argument("--attack", action="append", default=[], metavar="KIND", help=NAMING)
    parser.add_argument(
        "--defence",
        action="append",
        default=[],
        metavar="KIND",
        help="likewise; `all` names the usual ones, and a+b stacks two",
    )
    parser.add_argument(
        "--seeds", type=int, metavar="N", help="scored runs for each pair (default: 24, or 3 if quick)"
    )
    options.add_cluster(parser)
    parser.add_argument(
        "--out", metavar="DIR", help="a new folder (default: one in runs/), or that of an arena to resume"
    )


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.experiments.arena import arena

    show(
        options.call(
            arena, arguments, *arguments.scenarios, attacks=arguments.attack, defences=arguments.defence
        )
    )


def show(done: "Arena") -> None:
    from ..analysis.experiments.measures import Measure

    for sentence, ranking in zip(done.verdict(), done.ranking.partition_by("scenario"), strict=True):
        say(sentence)
        measure, backdoors = Measure.of(ranking), "backdoor" in ranking.columns
        titles = [
            "",
            "defence",
            f"worst {measure.title} (95%)",
            "under",
            "without attack",
            "false cuts a run",
        ]
        table(
            titles + ["backdoor"] * backdoors, (_line(measure, row) for row in ranking.iter_rows(named=True))
        )
        say("")
    say(f"Saved in {done.folder}: results.csv, ranking.csv, runs.csv and a heat map of each scenario.")


def _line(measure: "Measure", row: dict[str, Any]) -> list[object]:
    (mean, low, high), text = (row[column] for column in measure.interval), measure.text
    worst = text(mean, 3) if low is None else f"{text(mean, 3)} ({text(low)} to {text(high)})"
    line = [row["rank"] or "", row["defence"], worst, row["worst_attack"], text(row[measure.clean], 3)]
    line.append(f"{row['false_cuts']:.2g}")
    if "backdoor" in row:
        line.append("-" if row["backdoor"] is None else f"{row['backdoor']:.1%}")
    return line
