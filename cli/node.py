import argparse
import os
from pathlib import Path

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bundle", type=Path, metavar="BUNDLE", help="an agent's folder from `gossipguard deploy`"
    )
    parser.add_argument(
        "--state",
        type=Path,
        metavar="DIR",
        help="for the checkpoint, traces and model.json (default: BUNDLE/state)",
    )
    options.add_broker(parser)
    parser.add_argument("--data", type=Path, metavar="FILE", help="in place of the scenario's problem.local")
    parser.add_argument("--trace", choices=["on", "off"], default="on", help="record traces for replay")
    parser.add_argument(
        "--wait",
        type=float,
        default=60,
        metavar="S",
        help="how long to wait for all agents at the first start",
    )
    parser.add_argument("--stay", action="store_true", help="after the last instance, idle until stopped")


def main(arguments: argparse.Namespace) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin after each tiny product
    from ..deploy.device import run_node

    run_node(
        arguments.bundle,
        arguments.state,
        broker=arguments.broker,
        allow_plain=arguments.allow_plain,
        data=arguments.data,
        trace=arguments.trace == "on",
        patience_s=arguments.wait,
        stay=arguments.stay,
    )
