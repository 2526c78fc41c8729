import argparse
import sys

from . import options
from .console import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--local",
        default="/var/lib/gossipguard-data/rows.csv",
        metavar="PATH",
        help="each device's own table; {agent} stands for its id (default: %(default)s)",
    )
    parser.add_argument(
        "--rows", type=int, metavar="N", help="not needed: the devices count their rows themselves"
    )
    parser.epilog = "SCENARIO's table is the sample. The new scenario goes to standard output."


def main(arguments: argparse.Namespace) -> None:
    from ..deploy.proposal import propose
    from ..scenarios.loading import about, load_scenario, scenario_text

    sample = load_scenario(arguments.scenario, options.changes(arguments))
    with about(arguments.scenario):
        proposed, notes = propose(sample, arguments.local)
    sys.stdout.buffer.write(scenario_text(proposed).encode())
    for note in notes:
        print(plain(f"Note: {note}."), file=sys.stderr)
