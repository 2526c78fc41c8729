import argparse

from . import options
from .arena import add_contest
from .console import say, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--counts", type=numbers, default="0,1,2,3,4", metavar="A,B", help="of attackers (default: 0 to 4)"
    )
    add_contest(parser)


def numbers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.experiments.figure import figure
    from ..analysis.experiments.measures import Measure

    done = options.call(
        figure, arguments, arguments.scenario, attacks=arguments.attack, defences=arguments.defence
    )
    measure = Measure.of(done.table)
    grid = done.table.pivot("attackers", index="defence", values=measure.column)
    say(f"Mean {measure.title} under each defence's worst attack, by the number of attackers:")
    table(grid.columns, ([name, *map(measure.text, scores)] for name, *scores in grid.rows()))
    say("", f"Saved in {done.folder}: figure.pdf, .png, .tex and .csv, beside the arena's tables.")
