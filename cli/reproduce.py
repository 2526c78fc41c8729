import argparse

from . import options
from .console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help="5 to 17, or slides (default: all)")
    parser.add_argument("--quick", action="store_true", help="fewer samples and shorter training")
    options.add_cluster(parser, workers="1", sends=False)
    options.add_out(parser)
    parser.epilog = "To resume after an interruption, give the same --out again."


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.experiments.reproduction import reproduce

    folder, claims = options.call(reproduce, arguments, arguments.figures)
    for claim in claims:
        say(f"{claim.figure:>6}  {'holds' if claim.holds else 'FAILS'}  {claim.claim}")
        if not claim.holds:
            say(f"{'':15}{claim.evidence}")
    held = sum(claim.holds for claim in claims)
    say("", f"{held} of {len(claims)} claims hold. Figures, results.csv and claims.json are in {folder}")
