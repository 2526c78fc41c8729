"""A table that is not plain UTF-8 text under its header, such as Parquet or a workbook, read whole.

The table readers need more memory than an agent may keep, so they run in a short-lived process: this module.
"""

import subprocess
import sys
from pathlib import Path

import msgspec

from ....common.errors import InputError
from ....common.lanes import Array
from ....scenarios.readers.options import LogSource
from .lines import Lines

TIME_OUT_S = 300


def read_whole(path: Path, lines: Lines) -> Array:
    *features, target = (column.name for column in lines.columns.all)
    source = msgspec.structs.replace(lines.source, path=str(path), features=features, target=target)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=msgspec.msgpack.encode(source),
            capture_output=True,
            timeout=TIME_OUT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{path}: reading it took over {TIME_OUT_S} s") from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(last_words or f"{path}: its reader ended with status {done.returncode}")
    lines.number = 0
    table = lines.read(done.stdout.decode().splitlines())
    lines.layout = None  # it is that of the reader's output
    return table


def main() -> None:
    """Writes the needed columns as CSV."""
    import polars as pl

    from ....scenarios.readers.tables.sources import read_source

    source = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=LogSource)
    try:
        cells, names = read_source(source), [*(source.features or ()), source.target or ""]
        frame = pl.DataFrame({name: cells.frame.to_series(cells.find(name)) for name in names})
    except InputError as error:
        sys.exit(str(error).replace("\n", " "))
    frame.write_csv(
        sys.stdout.buffer, separator=source.separator or (";" if cells.separator == ";" else "\t")
    )


if __name__ == "__main__":
    main()
