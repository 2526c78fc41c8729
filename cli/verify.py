import argparse

from .console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("place", metavar="PROOF", help="a proof file, or a run's folder")


def main(arguments: argparse.Namespace) -> int:
    from ..analysis.results.proofs import verify

    checked = verify(arguments.place)
    for each in checked:
        if not each.reason:
            say(f"{each.path}: NOT A PROOF. Its steps are not all signed, or break no rule.")
        elif each.key:
            say(f"{each.path}: valid. Agent {each.agent}, key {each.key.hex()}: {each.reason}.")
        else:
            say(f"{each.path}: valid, but simulated and so unsigned. Agent {each.agent}: {each.reason}.")
    return int(not all(each.reason for each in checked))
