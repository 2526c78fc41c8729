"""Traces on disk, a file for each agent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ..common.errors import InputError
from ..common.ids import slug
from ..node import trace
from ..node.config import AgentInfo
from ..node.trace import Ended, Record

SUFFIX = ".trace"


def trace_path(folder: Path, agent: str) -> Path:
    return folder / f"{slug(agent)}{SUFFIX}"


class TraceWriter:
    """Holds no file open, since a simulation may have more agents than a process has descriptors."""

    def __init__(self, path: Path, info: AgentInfo) -> None:
        self.path, self.neural = path, bool(info.settings.neural)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(trace.header_bytes(info))

    def append(self, records: Sequence[Record]) -> None:
        if self.neural:  # a network's states would outweigh all the rest
            records = [replace(each, state=b"") if type(each) is Ended else each for each in records]
        with self.path.open("ab", buffering=0) as file:
            data = memoryview(trace.record_bytes(records))
            while data:
                data = data[file.write(data) :]


def find_traces(place: Path) -> list[Path]:
    """One trace file, or those of a run's or a device's folder."""
    if place.is_file():
        return [place]
    if not place.is_dir():
        raise InputError(f"{place}: no such file or folder")
    if found := sorted(place.glob(f"traces/*{SUFFIX}")) or sorted(place.glob(f"*{SUFFIX}")):
        return found
    raise InputError(f"{place}: holds no traces. `batch` runs, and runs with `--trace off`, record none")


@contextmanager
def open_trace(path: Path) -> Iterator[tuple[AgentInfo, Iterator[list[Record]]]]:
    """A trace's header, and its records in batches, read as they are asked for."""
    with path.open("rb") as file:
        yield trace.read(file, str(path))
