import argparse

from . import options
from .console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(arguments: argparse.Namespace) -> None:
    import msgspec

    from ..analysis.checking import check
    from ..common.wording import count

    found = check(arguments.scenario, changes=options.changes(arguments))
    if arguments.json:
        print(msgspec.json.encode(found).decode())
        return
    sizes = {
        "agent": found.agents,
        "edge": found.edges,
        "row": found.rows,
        "parameter": found.parameters,
        "tick": found.ticks,
    }
    say(", ".join(count(size, noun) for noun, size in sizes.items() if size is not None) + ".")
    say(*(f"Note: {note}." for note in found.notes))
