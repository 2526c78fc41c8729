import argparse

from . import options
from .results import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("place", metavar="DIR", help="a run's folder, a device's folder or one trace file")
    parser.add_argument("--defence", metavar="KIND", help="judge with this in place of the recorded defence")
    parser.add_argument("--scenario", help="the scenario to rehearse, whose plug-ins you trust")
    options.add_changes(parser)
    options.add_out(parser)


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.replay import replay

    result = options.call(replay, arguments, arguments.place)
    show(result, picture=False)
