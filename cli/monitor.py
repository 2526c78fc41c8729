import argparse
import os
from pathlib import Path

from ..common.errors import InputError
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bundle", type=Path, metavar="BUNDLE", help="a folder from `gossipguard deploy`, or its monitor/"
    )
    parser.add_argument(
        "--listen", default="127.0.0.1", metavar="HOST", help="the page has no login (default: 127.0.0.1)"
    )
    parser.add_argument("--port", type=int, default=8750, metavar="N", help="0: any free one (default: 8750)")
    options.add_broker(parser)
    parser.add_argument(
        "--record", type=Path, metavar="DIR", help="a new folder for traces that `replay` reads"
    )
    parser.add_argument(
        "--record-limit", type=float, default=1024, metavar="MIB", help="stop recording there (default: 1024)"
    )


def main(arguments: argparse.Namespace) -> None:
    if not arguments.listen or not 0 <= arguments.port < 2**16:
        raise InputError("--listen needs an address, and --port a number from 0 to 65535")
    if not arguments.record_limit > 0:
        raise InputError("--record-limit must be above 0")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ..analysis.monitor import monitor

    monitor(
        arguments.bundle,
        lambda url: print(f"The page is at {url} and the metrics at {url}metrics. Ctrl-C stops.", flush=True),
        host=arguments.listen,
        port=arguments.port,
        broker=arguments.broker,
        allow_plain=arguments.allow_plain,
        record=arguments.record,
        record_bytes=arguments.record_limit * 2**20,
    )
