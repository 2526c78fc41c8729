"""Agents wait for each other at the start, though each hears only its neighbours.

An agent's *reach* says that every agent within that many hops is up: one more than its neighbours' least.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable

import structlog

REPEAT_S = 1.0
STARTED = 2**32 - 1

log = structlog.get_logger()


class Barrier:
    def __init__(self, neighbours: Iterable[str], span: int, announce: Callable[[bytes], None]) -> None:
        """`span` is at least the graph's diameter."""
        self.reaches = dict.fromkeys(neighbours, -1)
        self.span, self.announce = span, announce
        self._changed = asyncio.Event()

    def hear(self, neighbour: str, payload: bytes) -> None:
        self._note(neighbour, int.from_bytes(payload[:4]))

    def hear_started(self, neighbour: str) -> None:
        self._note(neighbour, STARTED)

    def repeat(self) -> None:
        self.announce(min(self.reach, self.span).to_bytes(4))

    @property
    def reach(self) -> int:
        return 1 + min(self.reaches.values(), default=STARTED)

    async def wait(self, patience_s: float) -> None:
        """Until all are up, or most neighbours have started, or patience is over and one neighbour is up."""
        began, complained = time.monotonic(), False
        while self.reach < self.span and list(self.reaches.values()).count(STARTED) <= len(self.reaches) / 2:
            absent = [neighbour for neighbour, reach in self.reaches.items() if reach < 0]
            waited = time.monotonic() - began
            if waited > patience_s and len(absent) < len(self.reaches):
                log.warning("starting though some agents are not up", absent_neighbours=absent)
                break
            if absent and waited > 5 and not complained:
                complained = True
                log.info("waiting for neighbours that are down, or whose topics are denied", absent=absent)
            self.repeat()
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), REPEAT_S)
        self.repeat()

    def _note(self, neighbour: str, reach: int) -> None:
        if reach > (known := self.reaches.get(neighbour, STARTED)):
            before = self.reach
            self.reaches[neighbour] = reach
            if known < 0 or reach == STARTED or self.reach > before:
                self._changed.set()
