"""Traces for `replay`: each agent's own steps and its neighbours', in the order that they were heard."""

from collections import defaultdict, deque
from pathlib import Path

import structlog

from ...deploy.bundle import MonitorBundle
from ...engines.tracefile import TraceWriter, trace_path
from ...node.config import AgentInfo, stamp
from ...node.keys import keys_for
from ...node.messages import Accusation, Step, well_formed
from ...node.trace import Agreed, Began, Ended, Heard, Record, Took
from ...node.units import Agreement

MAX_PENDING_BYTES = 2**20
MAX_WAITING = 512  # steps of one agent

log = structlog.get_logger()


class Recorder:
    def __init__(self, folder: Path, bundle: MonitorBundle, max_bytes: float) -> None:
        self.folder, self.settings, self.neighbours = folder, bundle.settings, bundle.neighbours
        self.max_bytes, self.stopped = max_bytes, ""  # why it stopped, if it has
        settings, digest = bundle.settings, bundle.settings.digest()
        self._keys = keys_for(settings)
        self._stamps = {agent: stamp(digest, theirs) for agent, theirs in bundle.neighbours.items()}
        self._ticks_per_s = 1000 * settings.agents / settings.wake_ms
        self._first: dict[str, int] = {}  # the `seq` at which each agent was first heard in its instance
        self._latest: dict[str, Step] = {}
        self._agreements: dict[str, Agreement] = {}  # as each agent's last heartbeat gave it
        self._waiting: dict[str, deque[tuple[float, Step]]] = defaultdict(lambda: deque(maxlen=MAX_WAITING))
        self._pending: dict[str, list[Record]] = defaultdict(list)
        self._pending_bytes = 0
        self._writers: dict[str, TraceWriter] = {}
        self._sizes: dict[str, int] = {}

    @property
    def written(self) -> int:
        return sum(self._sizes.values())

    def hear_step(self, now: float, step: Step) -> bool:
        """False if the step's neighbours would not have taken it either."""
        if self.stopped:
            return True
        if step.settings != self._stamps[step.who] or not well_formed(step, self.settings):
            return False
        if not self._keys.authentic(step):
            return False
        if step.agreement and (
            step.who not in self._agreements or self._agreements[step.who].id != step.agreement
        ):
            self._waiting[step.who].append((now, step))
        else:
            self._take(now, step)
        return True

    def hear_agreement(self, agent: str, agreement: Agreement) -> None:
        """A state means nothing without it, so steps wait for it."""
        self._agreements[agent] = agreement
        for now, step in self._waiting.pop(agent, ()):
            if step.agreement == agreement.id:
                self._take(now, step)

    def _take(self, now: float, step: Step) -> None:
        tick, last = now * self._ticks_per_s, self._latest.get(step.who)
        if not last or (step.epoch, step.instance) > (last.epoch, last.instance):
            self._begin(tick, step)
        elif (step.epoch, step.instance) == (last.epoch, last.instance) and step.seq > last.seq:
            if step.agreement != last.agreement:
                self._agree(tick, step)
            self._latest[step.who] = step
            self._add(step.who, Took(tick, step))
        for agent in self.neighbours[step.who]:
            if (own := self._latest.get(agent)) and (own.instance, own.agreement) == (
                step.instance,
                step.agreement,
            ):
                self._add(agent, Heard(tick, step))

    def hear_accusation(self, now: float, accusation: Accusation) -> None:
        for agent in (self._latest.keys() & self.neighbours[accusation.accused]) - {accusation.who}:
            self._add(agent, Heard(now * self._ticks_per_s, accusation))

    def count(self, heard_bytes: int) -> None:
        self._pending_bytes += heard_bytes
        if self._pending_bytes > MAX_PENDING_BYTES:
            self.flush()

    def flush(self) -> None:
        """A full disk or the limit ends the recording, and not the monitor."""
        pending, self._pending, self._pending_bytes = self._pending, defaultdict(list), 0
        try:
            for agent, records in pending.items():
                if not self.stopped:
                    self._write(agent, records)
        except OSError as error:
            self._stop(str(error.strerror).lower())

    def close(self, now: float) -> None:
        for agent in self._latest:
            self._end(now * self._ticks_per_s, agent)
        self.flush()

    def _begin(self, tick: float, step: Step) -> None:
        agent = step.who
        if agent in self._latest:
            self._end(tick, agent)
        self._latest[agent], self._first[agent] = step, step.seq
        # An agent takes two steps, on average, for each of its wakes.
        elapsed = min(step.seq * self.settings.agents / 2, self.settings.ticks)
        self._add(agent, Began(tick, step.instance, elapsed))
        self._agree(tick, step)
        self._add(agent, Took(tick, step))
        for neighbour in self.neighbours[agent]:
            if (early := self._latest.get(neighbour)) and (early.instance, early.agreement) == (
                step.instance,
                step.agreement,
            ):
                self._add(agent, Heard(tick, early))

    def _agree(self, tick: float, step: Step) -> None:
        if step.agreement:
            self._add(step.who, Agreed(tick, self._agreements[step.who]))

    def _end(self, tick: float, agent: str) -> None:
        last = self._latest[agent]
        self._add(agent, Ended(tick, last.instance, last.after, last.seq - self._first[agent]))

    def _add(self, agent: str, record: Record) -> None:
        self._pending[agent].append(record)

    def _write(self, agent: str, records: list[Record]) -> None:
        if agent not in self._writers:
            info = AgentInfo(
                agent, {other: self.neighbours[other] for other in self.neighbours[agent]}, self.settings
            )
            self._writers[agent] = TraceWriter(trace_path(self.folder, agent), info)
        self._writers[agent].append(records)
        self._sizes[agent] = self._writers[agent].path.stat().st_size
        if self.written >= self.max_bytes:
            self._stop(f"it reached the limit of {self.max_bytes / 2**20:g} MiB")

    def _stop(self, cause: str) -> None:
        self.stopped = cause
        log.error(f"the recording stopped: {cause}", folder=str(self.folder))
