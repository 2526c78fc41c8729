import argparse

from . import options
from .console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("place", metavar="DIR", help="a run's folder, a device's folder or one trace file")
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv", help="default: csv")
    parser.add_argument("--heard", action="store_true", help="add the steps that each agent heard")
    parser.add_argument(
        "--units",
        choices=["user", "working"],
        default="user",
        help="of states: yours (default), or standardised",
    )
    parser.add_argument("--out", metavar="DIR2", help="a new folder (default: DIR/csv or DIR/parquet)")


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.results.exporting import export

    paths = options.call(export, arguments, arguments.place)
    say(*(f"Wrote {path}" for path in paths))
    if not any(path.stem == "steps" for path in paths):
        say("Note: this folder holds no traces, so there are no steps to export.")
