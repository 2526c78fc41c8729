"""An agent, by its own account. Times are seconds since the monitor started."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...broker.mqtt.status import HEARTBEAT_S, Completed, Heartbeat, RowStatus

MISSED_BEATS = 3.5
MAX_DETECTORS, MAX_NAME = 8, 100
DUPLICATED_S = 60.0  # for which two processes that took turns still count

Presence = Literal["up", "waiting", "finished", "down", "unheard", "unknown"]


class Listening(NamedTuple):
    """The monitor's latest connection to the broker."""

    since: float
    heard: float  # when the broker last sent anything


@dataclass
class Member:
    neighbours: tuple[str, ...]
    heard: float = -math.inf
    every_s: float = HEARTBEAT_S
    instance: int = 0
    seq: int = 0
    state: bytes = b""
    finished: bool = False
    settled: bool = False
    mismatched: bool = False
    dropped: int = 0
    cuts: set[str] = field(default_factory=set)
    held_back: set[str] = field(default_factory=set)
    unmixed: dict[str, float] = field(default_factory=dict)  # since when it has not heard each
    scores: dict[str, tuple[float, float]] = field(default_factory=dict)  # ND and its threshold
    model: Completed | None = None
    rows: RowStatus | None = None
    unwritable: list[str] = field(default_factory=list)
    processes: deque[int] = field(default_factory=lambda: deque(maxlen=8))
    took_turns: float = -math.inf  # when an earlier process last spoke after a later one
    distance: float = math.nan  # from the consensus

    @property
    def duplicated(self) -> bool:
        return self.heard < self.took_turns + DUPLICATED_S

    def presence(self, now: float, listening: Listening, connected: bool) -> Presence:
        """Silence counts against an agent only while the broker is known to work."""
        patience = MISSED_BEATS * self.every_s
        if self.finished:
            return "finished"
        if connected and now <= self.heard + patience:
            return "up" if self.state or self.mismatched else "waiting"
        if connected and self.heard == -math.inf:
            return "unheard"
        is_down = connected and listening.heard > max(self.heard, listening.since) + patience
        return "down" if is_down else "unknown"

    def take(self, now: float, beat: Heartbeat, cuts: set[str], mismatched: bool) -> None:
        if not self.processes or beat.process != self.processes[-1]:
            self.took_turns = now if beat.process in self.processes else self.took_turns
            self.processes.append(beat.process)
        unheard = set() if beat.mixing is None else set(self.neighbours) - set(beat.mixing)
        self.unmixed = {other: self.unmixed.get(other, now) for other in unheard}
        self.held_back = {beat.who, *self.neighbours}.intersection(beat.held_back)
        self.scores = {
            each.detector[:MAX_NAME]: (each.nd, each.nd_threshold) for each in beat.scores[:MAX_DETECTORS]
        }
        self.heard, self.every_s, self.cuts, self.mismatched = now, beat.every_s, cuts, mismatched
        self.instance, self.seq, self.state = beat.instance, beat.seq, beat.state
        self.finished, self.settled, self.dropped = beat.finished, beat.settled, beat.dropped
        self.model, self.rows, self.unwritable = beat.model, beat.rows, beat.unwritable
