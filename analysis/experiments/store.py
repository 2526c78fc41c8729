"""An experiment's folder: a manifest of what was asked for, and a journal of each result as it arrived."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from ...common.errors import InputError, RunError
from ...common.files import UNREADABLE, read_json, write_file, write_json
from ...common.folders import new_folder
from .runner import Runner
from .runner.jobs import Entry, Job
from .runner.user_files import UserFiles

JOURNAL = "journal.jsonl"
ADVICE = "choose another --out"


class Manifest(msgspec.Struct, kw_only=True, tag_field="format"):
    kind: ClassVar[str]
    newest: ClassVar[int]
    version_1_results: ClassVar[str] = ""  # the folder that held a file for each cell, in place of a journal

    version: int

    @classmethod
    def read(cls, folder: Path) -> Self:
        return read_json(folder / f"{cls.kind}.json", cls, cls.newest)

    def conflict(self, held: Self) -> str | None:
        """What the folder holds, if this experiment cannot go on from it."""
        return None


class Store:
    def __init__(self, folder: Path, manifest: Manifest, jobs: list[Job]) -> None:
        self.folder, self.kind, self.journal = folder, manifest.kind, folder / JOURNAL
        self.jobs = {job.cell: job for job in jobs}
        self.done = {job.cell: np.zeros(len(job.seeds), bool) for job in jobs}
        if not self.journal.exists():
            write_file(self.journal, _lines(_version_1_entries(folder, manifest.version_1_results)), None)
        if self.journal.stat().st_size and (held := manifest.conflict(manifest.read(folder))):
            self._refuse(held)
        for entry in self._entries():  # failed runs are tried again, as the cause may have passed
            if not (job := self.jobs.get(entry.cell)) or entry.seed not in job.seeds:
                self._refuse("made with another scenario, option, file, plug-in or gossipguard version")
            else:
                self.done[entry.cell][entry.seed - job.seeds[0]] = not entry.failure

    def complete(
        self, runner: Runner, files: UserFiles | None = None, cells: Sequence[str] = (),
        first: Sequence[Callable[[], None]] = (),
    ) -> Iterator[Entry]:  # fmt: skip
        """Run what is missing of these cells, or of all. Each entry is kept before it is handed on."""
        jobs = [self.jobs[cell] for cell in cells or self.jobs]
        left = [job._replace(seeds=job.seeds[0] + np.flatnonzero(~self.done[job.cell])) for job in jobs]
        done = sum(int(self.done[job.cell].sum()) for job in jobs)
        with closing(runner.run(left, files, str(self.folder.resolve()), done, first)) as arrivals:
            for entries in arrivals:
                with self.journal.open("ab") as file:
                    file.write(_lines(entries))
                yield from entries

    def results(self, shape: Any) -> dict[str, Any]:
        """By cell, in the order of the jobs, for experiments whose cells have one run."""
        found = {entry.cell: entry.result for entry in self._entries() if not entry.failure}
        try:
            return {cell: msgspec.convert(found[cell], shape) for cell in self.jobs if cell in found}
        except msgspec.ValidationError as error:
            raise InputError(f"{self.journal}: damaged: {error}") from None

    def _entries(self) -> Iterator[Entry]:
        """A last line that an interruption tore is dropped."""
        with self.journal.open("rb+") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                    return
                try:
                    yield msgspec.json.decode(line, type=Entry)
                except UNREADABLE:
                    raise InputError(
                        f"{self.journal}, line {number}: damaged; delete the line to go on"
                    ) from None

    def _refuse(self, held: str) -> None:
        raise InputError(
            f"{self.folder}: its {self.kind} was {held}. Nothing is mixed or overwritten; {ADVICE}"
        )


@contextmanager
def open_store(out: str | Path | None, name: str, manifest: Manifest, jobs: list[Job]) -> Iterator[Store]:
    """A new folder, or one with part of this very experiment."""
    file = f"{manifest.kind}.json"
    if out is None or not (Path(out) / file).exists():
        write_json((out := new_folder(out, name)) / file, manifest)
    try:
        lock = FileLock(Path(out) / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"{out}: another {manifest.kind} is writing there") from None
    with lock:
        store = Store(Path(out), manifest, jobs)
        write_json(store.folder / file, manifest)
        yield store


def succeeded(entries: Iterator[Entry]) -> Iterator[Entry]:
    """For experiments that cannot do without a cell."""
    with closing(entries):  # type: ignore[type-var]
        for entry in entries:
            if entry.failure:
                raise RunError(entry.failure)
            yield entry


def _lines(entries: Sequence[Entry]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def _version_1_entries(folder: Path, results: str) -> list[Entry]:
    entries = []
    for path in sorted(folder.glob(f"{results}/*.json")) if results else ():
        with suppress(*UNREADABLE):  # torn by an interruption
            entries.append(Entry(cell=path.stem, seed=0, result=msgspec.json.decode(path.read_bytes())))
    return entries
