"""A log on disk: its file, and the rotated ones beside it. Only what was appended is read."""

import gzip
import os
import re
import threading
import time
import zlib
from pathlib import Path

import numpy as np

from ....common.errors import InputError
from ....common.lanes import Array
from ....scenarios.readers.options import LogSource
from .columns import Columns
from .lines import Lines
from .sheets import read_whole

BLOCK_BYTES = 2**20  # and the longest line
END_BYTES = 256  # of what was read, by which a file that was rewritten is known
HALF_WRITTEN_S = 60
MAX_ROWS, MAX_CELLS = 20_000_000, 200_000_000
NOT_TEXT = {".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".zip", ".bz2", ".xz"}
ROTATED = r"[.-]\d[\d_-]*(\.gz)?"  # rows.csv.1, rows.csv.2.gz, rows.csv-20270102


class LogFile:
    def __init__(self, path: Path, source: LogSource, columns: Columns, keep: int) -> None:
        self.lines, self.keep = Lines(path.name, source, columns), keep
        self.table = np.empty((0, len(columns.all)))
        self.offset, self.end, self.seen = 0, b"", (-1, -1)
        self.is_overlong = self.is_whole = False

    def skipped(self) -> tuple[int, str]:
        """How many lines, and the cause of the latest. One that has long lacked its end counts too."""
        lines, (size, modified_ns) = self.lines, self.seen
        is_text = not (self.is_whole or lines.name.endswith(".gz"))
        if is_text and self.offset < size and time.time() > modified_ns / 1e9 + HALF_WRITTEN_S:
            return lines.skipped + 1, f"{lines.name}, line {lines.number + 1:,}: it has no line end"
        return lines.skipped, lines.last_skipped

    def continues(self, path: Path, status: os.stat_result) -> bool:
        """Whether the file still starts with what was read of it."""
        if (status.st_size, status.st_mtime_ns) == self.seen:
            return True
        if self.is_whole or path.suffix == ".gz" or status.st_size <= self.seen[0]:
            return False
        with path.open("rb") as file:
            file.seek(self.offset - len(self.end))
            return file.read(len(self.end)) == self.end

    def read(self, path: Path, status: os.stat_result, header: str, stop: threading.Event) -> bool:
        """True if there are new rows. `header` serves for a file that has none of its own."""
        if (seen := (status.st_size, status.st_mtime_ns)) == self.seen:
            return False
        parts, self.lines.name = [self.table], path.name
        if path.suffix.lower() not in NOT_TEXT:
            with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
                file.seek(self.offset)
                while not stop.is_set() and (lines := self._whole_lines(file.read(BLOCK_BYTES))):
                    if not self.lines.layout and not self._has_titles(lines):
                        self.lines.layout = self.lines.layout_of(header)
                    parts.append(self.lines.read(lines))
                    while sum(map(len, parts[1:])) >= self.keep:
                        del parts[0]
                    file.seek(self.offset)
        if not self.lines.layout and (self.offset or path.suffix.lower() in NOT_TEXT):
            self.is_whole, parts = True, [read_whole(path, self.lines)]
        earlier, self.seen = self.table, seen
        if len(grown := [part for part in parts if len(part) and part is not earlier]):
            self.table = np.concatenate(parts)[-self.keep :]
        return bool(grown)

    def _whole_lines(self, block: bytes) -> list[str]:
        """A last line without its end may be half written, so it waits."""
        length = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
        if overlong := not length and len(block) == BLOCK_BYTES:
            length = len(block)
        if not length:
            return []
        self.offset, self.end = self.offset + length, (self.end + block[:length])[-END_BYTES:]
        text = block[:length].decode(self.lines.source.encoding or "utf-8", "replace")
        lines = re.split(r"\r\n?|\n", text)[:-1] or [""]
        if self.is_overlong:
            lines[0] = ""
        elif overlong:
            self.lines.skip("it is longer than 1 MiB")
        self.is_overlong = overlong
        return lines

    def _has_titles(self, lines: list[str]) -> bool:
        top = "\n".join(lines[:50]).casefold().replace("_", " ").replace("\0", "")
        return any(re.search(rf"\b{re.escape(title)}\b", top) for title in self.lines.columns.titles)


class Log:
    """Its rows follow from the files alone, so a restart gives the same ones."""

    def __init__(self, source: LogSource, columns: Columns, header: str) -> None:
        self.source, self.columns, self.header, self.path = source, columns, header, Path(source.path or "")
        self.keep = min(source.window or MAX_ROWS, MAX_ROWS, MAX_CELLS // len(columns.all))
        self.files: dict[int, LogFile] = {}  # by inode, which a rotated file keeps; the oldest first
        self.stop, self.modified, self.untold = threading.Event(), 0.0, True

    def read(self) -> Array | None:
        """The newest rows, unless they are the same as before."""
        files = {}
        for path, status in self._paths():
            known = self.files.pop(status.st_ino, None)
            try:
                if not (known and known.continues(path, status)):
                    known, self.untold = LogFile(path, self.source, self.columns, self.keep), True
                self.untold |= known.read(path, status, self.header, self.stop)
            except (OSError, EOFError, zlib.error, LookupError) as error:
                raise InputError(f"{path}: cannot read it: {getattr(error, 'strerror', error)}") from None
            files[status.st_ino] = self.files[status.st_ino] = known
            self.header = known.lines.layout.header if known.lines.layout else self.header
            self.modified = status.st_mtime
        changed, self.files, self.untold = self.untold or len(files) < len(self.files), files, False
        spare = self.keep
        for each in reversed(files.values()):
            if len(each.table) > spare:
                each.table = each.table[len(each.table) - spare :].copy()
            spare -= len(each.table)
        return np.concatenate([each.table for each in files.values()]) if changed else None

    def _paths(self) -> list[tuple[Path, os.stat_result]]:
        """The oldest first. A file that is being compressed counts once."""
        rotated = re.compile(re.escape(self.path.name) + ROTATED)
        try:
            paths = {path for path in self.path.parent.iterdir() if rotated.fullmatch(path.name)}
            paths = {path for path in paths if not (path.suffix == ".gz" and path.with_suffix("") in paths)}
            found = sorted(((path, path.stat()) for path in paths), key=lambda each: each[1].st_mtime_ns)
            if self.path.exists() or not found:
                found.append((self.path, self.path.stat()))
        except OSError as error:
            raise InputError(f"{self.path}: cannot read it: {error.strerror}") from None
        if odd := [path for path, _ in found if not path.is_file()]:
            raise InputError(f"{odd[0]}: is not a plain file")
        return found
