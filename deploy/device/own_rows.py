"""An agent's rows from the device's own table, read again whenever the file has changed.

The table readers need more memory than an agent may keep, so they run in a short-lived process: this module.
"""

import asyncio
import sys
import time
from pathlib import Path
from subprocess import PIPE
from typing import Any

import msgspec
import structlog

from ...common.errors import InputError
from ...node.config import Scaling
from ...node.rows import Stored

log = structlog.get_logger()


class OwnRows:
    def __init__(self, source: dict[str, Any], scaling: Scaling, labels: bool, public: bool) -> None:
        self.path = Path(source["path"])
        self._question = msgspec.msgpack.encode((source, scaling, labels, public))
        self._seen: tuple[int, ...] = ()
        self.seconds = 0.0  # that the last reading took

    async def read_if_changed(self) -> Stored | None:
        try:
            return await self.read() if self._fingerprint() != self._seen else None
        except InputError as error:
            log.error(f"{error}; keeping the rows read before")
            return None

    async def read(self) -> Stored:
        self._seen, began = self._fingerprint(), time.monotonic()
        command = sys.executable, "-P", "-m", __name__
        reader = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        try:
            answer, complaint = await reader.communicate(self._question)
        finally:
            if reader.returncode is None:
                reader.kill()
        if reader.returncode:
            last_words = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(last_words or f"{self.path}: its reader ended with status {reader.returncode}")
        rows, notes = msgspec.msgpack.decode(answer, type=tuple[Stored, list[str]])
        log.info("read the table", path=str(self.path), rows=len(rows.targets) // 8, notes=notes)
        self.seconds = time.monotonic() - began
        return rows

    def _fingerprint(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns


def main() -> None:
    from ...scenarios.problems.local import read_own_rows
    from ...scenarios.tables import TableSource

    question = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=tuple[TableSource, Scaling, bool, bool])
    try:
        sys.stdout.buffer.write(msgspec.msgpack.encode(read_own_rows(*question)))
    except InputError as error:
        sys.exit(str(error).replace("\n", " "))


if __name__ == "__main__":
    main()
