"""An agent's rows from the device's own log, followed in a thread while the gossip goes on."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec
import numpy as np
import structlog

from ....broker.mqtt.status import MAX_WORDS, RowStatus
from ....common.errors import InputError
from ....common.lanes import Array
from ....node.config import Settings
from ....node.rows import Stored
from ....node.units import standard_rows
from ....scenarios.readers.options import LogSource
from ..state import StateFolder
from .columns import Columns
from .files import Log
from .wild import wild

LOOK_S = 2.0
TIME_OUT_S = 60.0
CORE_SHARE = 0.001  # that reading may take, and the agent as much again to use the rows
LONGEST_PAUSE_S = 600.0
COMPLAIN_S = 600.0  # between two log lines on skipped lines

log = structlog.get_logger()


class OwnRows:
    def __init__(self, local: dict[str, Any], settings: Settings, labels: bool, state: StateFolder) -> None:
        assert settings.scaling
        source, self.state = msgspec.convert(local, LogSource), state
        self.columns = Columns(source, settings.scaling, labels)
        self.public = None if settings.agreeing else settings.scaling
        self.log = Log(source, self.columns, state.header())
        self._status, self._grew, self._complained, self._pause_s = RowStatus(), 0.0, -COMPLAIN_S, LOOK_S

    @property
    def status(self) -> RowStatus:
        return msgspec.structs.replace(self._status, age_s=round(time.monotonic() - self._grew))

    async def read(self) -> Stored | None:
        """None if nothing has changed. Raises InputError if the log cannot be read at all."""
        job, before = asyncio.ensure_future(asyncio.to_thread(self._read)), self._status
        try:
            if not (await asyncio.wait([job], timeout=TIME_OUT_S))[0]:
                self._fail(f"{self.log.path}: reading it has taken over {TIME_OUT_S:.0f} s")
            rows = await job
        except asyncio.CancelledError:
            self.log.stop.set()
            raise
        self.state.keep_header(self.log.header)
        self._tell(before)
        return rows

    async def read_or_keep(self) -> Stored | None:
        try:
            return await self.read()
        except InputError as error:
            self._fail(str(error))
            self._pause_s = 5 * LOOK_S
            return None

    async def changes(self) -> AsyncIterator[Stored]:
        while True:
            await asyncio.sleep(self._pause_s)
            if rows := await self.read_or_keep():
                yield rows

    def _read(self) -> Stored | None:
        looked, table, began = time.thread_time(), self.log.read(), time.thread_time()
        counts = [(0, ""), *(count for each in self.log.files.values() if (count := each.skipped())[0])]
        skipped = {"skipped": sum(lines for lines, _ in counts), "last_skipped": counts[-1][1][:MAX_WORDS]}
        self._status = msgspec.structs.replace(self._status, trouble="", **skipped)
        if table is None:
            self._pause_for(began - looked)
            return None
        rows = self.columns.rows(self._without_wild_rows(table))
        stored = Stored.of(*(standard_rows(self.public, *rows) if self.public else rows))
        self._grew = time.monotonic() - max(0.0, time.time() - self.log.modified)
        self._pause_for(time.thread_time() - began)  # new lines cost the same whenever they are read
        return stored

    def _pause_for(self, work_s: float) -> None:
        self._pause_s = min(max(LOOK_S, work_s / CORE_SHARE), LONGEST_PAUSE_S)

    def _without_wild_rows(self, table: Array) -> Array:
        aside, named = np.zeros(len(table), bool), ""
        for column, values in zip(self.columns.all, table.T, strict=True):
            if not column.levels and (found := wild(values)).any():
                aside, named = aside | found, f"{column.name} = {values[found][-1]:g}"
        rows = len(table) - (set_aside := int(aside.sum()))
        self._status = msgspec.structs.replace(
            self._status, rows=rows, set_aside=set_aside, last_wild=named[-MAX_WORDS:]
        )
        return table[~aside] if set_aside else table

    def _tell(self, before: RowStatus) -> None:
        status, now = self._status, time.monotonic()
        if before.trouble or (status.rows and not before.rows):
            log.info("read the table", path=str(self.log.path), rows=status.rows)
        if status.set_aside > before.set_aside:
            log.warning("set wild readings aside", rows=status.set_aside, latest=status.last_wild)
        if status.skipped > before.skipped and now >= self._complained + COMPLAIN_S:
            self._complained = now
            log.warning("skipped bad lines", lines=status.skipped, latest=status.last_skipped)

    def _fail(self, trouble: str) -> None:
        if trouble[:MAX_WORDS] != self._status.trouble:
            log.error(f"{trouble}; keeping the rows read before")
            self._status = msgspec.structs.replace(self._status, trouble=trouble[:MAX_WORDS])
