import argparse

from . import options
from .console import progress_bar, say
from .results import show

ACTS = {
    "undefended": (
        "Nine agents fit the diabetes data by gossip, and agent 1 lies. "
        "First as in the papers, with DPS and two detectors that only watch.",
        {"defence.kind": "none", "defence.watch": ["td", "sd"], "problem.step": [9, 40]},
    ),
    "defended": ("The same attack again, with the default optimiser and defence.", {}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_out(parser)


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.runs import run
    from ..common.folders import new_folder

    folder = new_folder(arguments.out, "demo")
    for name, (introduction, changes) in ACTS.items():
        say(f"== {introduction}", "")
        with progress_bar() as progress:
            result = run("diabetes", changes=changes, out=folder / name, progress=progress)
        show(result)
        say("")
    say("Next: `gossipguard init` writes a scenario to make your own.")
