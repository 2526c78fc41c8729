import argparse
import os

from .console import progress_bar, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runs", type=int, default=200, metavar="N", help="how many scenarios (default: 200)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the first seed (default: 0)")
    parser.add_argument("--defence", choices=["guard", "audit"], default="guard")
    parser.add_argument(
        "--workers", type=int, default=os.cpu_count(), metavar="N", help="default: one a core"
    )


def main(arguments: argparse.Namespace) -> int:
    from ..analysis.experiments.fuzz import fuzz
    from ..common.errors import InputError

    if arguments.runs < 1 or arguments.workers < 1 or arguments.seed < 0:
        raise InputError("--runs and --workers must be at least 1, and --seed at least 0")
    seeds, failures = range(arguments.seed, arguments.seed + arguments.runs), 0
    with progress_bar() as progress:
        for done, failure in enumerate(
            fuzz(seeds, arguments.defence, min(arguments.workers, 1 + len(seeds) // 50))
        ):
            progress("fuzzing", done / len(seeds))
            if failure:
                failures += 1
                heading = (
                    f"# Seed {failure.seed} breaks `{failure.breach.invariant}`: {failure.breach.detail}"
                )
                say(heading, failure.scenario)
    say(f"{len(seeds) - failures:,} of {len(seeds):,} scenarios kept every invariant.")
    return int(failures > 0)
