import argparse

from . import options
from .results import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--mode",
        choices=["sim", "live", "batch"],
        default="sim",
        help="a simulated network (default), a process per agent over MQTT, or a compiled ideal network",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="in place of the scenario's seed")
    options.add_broker(parser, "an MQTT broker for live mode (default: an embedded one)")
    parser.add_argument("--trace", choices=["on", "off"], default="on", help="record traces for replay")
    parser.add_argument("--picture", choices=["on", "off"], default="on", help="draw overview.png")
    options.add_out(parser)


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.runs import run

    result = options.call(run, arguments, arguments.scenario, trace=arguments.trace == "on")
    show(result, arguments.picture == "on")
