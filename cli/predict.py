import argparse

from .console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.json, or the folder of a run or a device")
    parser.add_argument(
        "table", metavar="TABLE", help="rows with the model's columns, in any format that `run` reads"
    )
    parser.add_argument(
        "--out", metavar="FILE", default="predictions.csv", help="a new CSV file (default: %(default)s)"
    )


def main(arguments: argparse.Namespace) -> None:
    from ..common.wording import count
    from ..engines.prediction import load_model

    frame = load_model(arguments.model).write(arguments.table, arguments.out)
    say(f"Wrote {count(len(frame), 'row')} to {arguments.out}.")
    if gaps := frame["prediction"].null_count():
        say(f"Note: no prediction for {count(gaps, 'row')} with a missing cell.")
