"""A device's trace, bounded: `traces/AGENT.trace`, and the few before it in `traces/older`."""

import os
from pathlib import Path

from ...engines.tracefile import SUFFIX, TraceWriter, trace_path
from ...node.config import AgentInfo
from ...node.trace import Agreed, Began, Learned, Record

MAX_FILE_BYTES = 16 * 2**20
OLDER_FILES = 3


class RotatingTrace:
    def __init__(self, folder: Path, info: AgentInfo, max_bytes: int = MAX_FILE_BYTES) -> None:
        self.path, self.info, self.max_bytes = trace_path(folder, info.id), info, max_bytes
        self._writer: TraceWriter | None = None
        self._began: Began | None = None
        self._opening: Began | None = None  # the `Began` that the file's next records belong to
        self._agreed: Agreed | None = None
        self._learned: dict[str, Learned] = {}  # by detector: replay needs these in every file

    def append(self, records: list[Record]) -> None:
        """Raises OSError if the records are lost. The file then still ends with a whole record."""
        began, agreed, learned = self._began, self._agreed, list(self._learned.values())
        for record in records:
            if type(record) is Began:
                self._began, self._agreed = record, None
            elif type(record) is Agreed:
                self._agreed = record
            elif type(record) is Learned:
                self._learned[record.calibration.detector.kind] = record
        if not (self._writer and self.path.exists() and self.path.stat().st_size < self.max_bytes):
            self._rotate()
        assert self._writer
        if began and began is not self._opening:
            now = records[0].tick
            resumed = Began(now, began.instance, began.elapsed + max(0.0, now - began.tick))
            units = [Agreed(now, agreed.agreement)] if agreed else []
            records = [resumed, *units, *(Learned(now, each.calibration) for each in learned), *records]
        size = self.path.stat().st_size
        try:
            self._writer.append(records)
        except OSError:
            os.truncate(self.path, size)
            raise
        self._opening = self._began

    def _rotate(self) -> None:
        self._writer = self._opening = None
        older = self.path.parent / "older"
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        if self.path.exists():
            older.mkdir(exist_ok=True)
            newest_first = [self.path, *(older / f"{age}{SUFFIX}" for age in range(1, OLDER_FILES + 1))]
            for age in reversed(range(OLDER_FILES)):
                if newest_first[age].exists():
                    newest_first[age].replace(newest_first[age + 1])
        try:
            self._writer = TraceWriter(self.path, self.info)
        except OSError:
            self.path.unlink(missing_ok=True)
            raise
