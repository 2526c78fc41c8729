"""Argument parsing and printing. Each command is a module with `add_arguments` and `main`."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from ..common.errors import InputError, RunError

COMMANDS = {
    "demo": "watch one liar steer a network, and then get caught",
    "init": "write a commented scenario file",
    "list": "show the presets, graphs, models, attacks and defences",
    "check": "read a scenario and its files, and run nothing",
    "run": "run a scenario, simulated or over MQTT",
    "predict": "apply a fitted model to new rows",
    "replay": "judge recorded traces again, perhaps with another detector",
    "verify": "check the proof of a cut, offline",
    "report": "write one HTML file on a run, sweep, arena or reproduction",
    "export": "write a run's steps, scores and verdicts as CSV or Parquet",
    "sweep": "run a scenario over values and seeds, on a Dask cluster",
    "arena": "set every attack against every defence",
    "figure": "plot each defence's worst case against the number of attackers",
    "train": "train a neural detector on rehearsals of a scenario",
    "reproduce": "redraw the papers' figures and test their claims",
    "fuzz": "draw whole scenarios from seeds and check the invariants",
    "deploy": "write a bundle for each agent and one for the broker",
    "broker": "start Mosquitto from its bundle",
    "node": "run one agent from its bundle",
    "readmit": "make an agent take back a neighbour that it cut",
    "monitor": "serve a read-only live page and metrics",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        "gossipguard",
        description="Agents fit one model by gossip, and find and drop the liars among them.",
        epilog="Start with `gossipguard demo`. Exit status: 0 done, 1 failed while running, 2 bad input.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if words and words[0] == name:
            module = importlib.import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.add_argument("-v", "--verbose", action="store_true", help="log what happens")
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(version("gossipguard"))
        return 0
    if not arguments.command:
        parser.print_help()
        return 0

    from .console import configure_logs, plain

    if arguments.command not in ("init", "list", "check", "verify"):  # these log nothing, and start sooner
        configure_logs(arguments.verbose or arguments.command in ("node", "broker", "monitor"))
    try:
        return int(module.main(arguments) or 0)
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        print("gossipguard: interrupted; what was recorded is kept", file=sys.stderr)
        return 130
    except (InputError, RunError, OSError, MemoryError) as error:
        print(f"gossipguard: {plain(str(error) or 'out of memory')}", file=sys.stderr)
        bad_path = isinstance(
            error, FileNotFoundError | NotADirectoryError | IsADirectoryError | PermissionError
        )
        return 2 if bad_path or isinstance(error, InputError) else 1
    except Exception as error:
        from ..common.tracebacks import explain

        if arguments.verbose or not (message := explain(error)):
            raise
        print(f"gossipguard: {plain(message)} (-v shows the traceback)", file=sys.stderr)
        return 1
