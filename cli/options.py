"""Options that several commands take."""

import argparse
from collections.abc import Callable
from typing import Any, TypeVar

from ..common.errors import InputError
from .console import progress_bar

T = TypeVar("T")


def add_scenario(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", metavar="SCENARIO", help="a scenario file, or a preset's name")
    add_changes(parser)


def add_changes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a key, as in defence.kind=none",
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", help="the folder for the result (default: a new one in runs/)"
    )


def changes(arguments: argparse.Namespace) -> dict[str, Any]:
    from ..scenarios.loading import parse_value

    pairs = [assignment.partition("=") for assignment in arguments.set]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set {key}: expected KEY=VALUE")
    return {key: parse_value(value.strip()) for key, _, value in pairs}


def add_cluster(parser: argparse.ArgumentParser, workers: str = "one per core", sends: bool = True) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help=f"local processes (default: {workers})")
    parser.add_argument("--scheduler", metavar="URL", help="a Dask scheduler, in place of a local cluster")
    if sends:
        purpose = "a further file or folder that a plug-in reads"
        parser.add_argument("--send", action="append", default=[], metavar="PATH", help=purpose)


def add_broker(parser: argparse.ArgumentParser, purpose: str = "in place of the bundle's broker") -> None:
    parser.add_argument("--broker", metavar="URL", help=purpose)
    parser.add_argument("--allow-plain", action="store_true", help="allow MQTT without TLS to another host")


def call(function: Callable[..., T], arguments: argparse.Namespace, *first: Any, **more: Any) -> T:
    """Call the Python API under a progress bar. Its keyword parameters have the names of the options."""
    with progress_bar() as progress:
        given = vars(arguments) | {"progress": progress} | more
        if "set" in arguments:
            given["changes"] = changes(arguments)
        return function(*first, **{key: given[key] for key in function.__kwdefaults__ or () if key in given})
