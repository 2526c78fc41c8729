"""What a driver hands back, whichever it is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..common.lanes import Array
from ..node.config import Settings
from ..node.continuous import Settled
from ..node.trace import Agreed, Ended, HeldBack, Notice, Readmitted, Record, Scored, Verdict
from ..node.units import Agreement

Finding = Verdict | Scored | Readmitted | Notice

MAX_SNAPSHOTS = 100  # of one instance
HISTORY_NUMBERS = 4 * 10**6
NETWORK_SNAPSHOTS, NETWORK_NUMBERS = 10, 4 * 10**7  # fewer, as each is scored on the held-out rows
MAX_SCORES = 20_000


@dataclass(eq=False)
class Outcome:
    ticks: NDArray[np.int64]  # of the snapshots, within an instance; the last is its end
    # Axes: instance, snapshot, agent, coordinate. In the units of `settings.scaling`; NaN without a state.
    states: Array
    findings: list[tuple[str, Finding]] = field(
        default_factory=list
    )  # each with its agent; the first scores only
    decisions: Counter[str] = field(default_factory=Counter)  # by detector
    alarms: Counter[str] = field(default_factory=Counter)  # the decisions in which ND fired
    updates: int = 0
    agreements: dict[int, Agreement] = field(default_factory=dict)  # each agent's latest
    held_back: list[tuple[str, HeldBack]] = field(default_factory=list)  # in the last instance
    settled: dict[int, Settled | None] = field(default_factory=dict)  # each agent's fit, where rows arrive
    settings: Settings | None = None  # as the agents had them, with a live run's name and keys

    @classmethod
    def blank(cls, settings: Settings) -> "Outcome":
        size = settings.instances * settings.agents * settings.dim
        most, room = (
            (NETWORK_SNAPSHOTS, NETWORK_NUMBERS) if settings.neural else (MAX_SNAPSHOTS, HISTORY_NUMBERS)
        )
        count = min(most, 8 * most // settings.instances, room // size, settings.ticks)
        ticks = (
            np.linspace(0, settings.ticks, count + 1).astype(np.int64)
            if count
            else np.array([settings.ticks])
        )
        states: Array = np.full(
            (settings.instances, len(ticks), settings.agents, settings.dim), np.nan, settings.dtype
        )
        return cls(ticks, states, settings=settings)

    def absorb(self, index: int, agent: str, records: Iterable[Record]) -> None:
        """Take in what one agent recorded."""
        for record in records:
            if isinstance(record, Ended):
                state, agreement = np.frombuffer(record.state, self.states.dtype), self.agreements.get(index)
                self.states[record.instance, -1, index] = agreement.user_states(state) if agreement else state
                self.updates += record.steps
            elif isinstance(record, Agreed):
                self.agreements[index] = record.agreement
            elif isinstance(record, HeldBack):
                if record.instance == len(self.states) - 1:
                    self.held_back.append((agent, record))
            elif isinstance(record, Scored):
                self.decisions[record.detector] += 1
                self.alarms[record.detector] += record.nd > record.nd_threshold
                if self.decisions[record.detector] <= MAX_SCORES:
                    self.findings.append((agent, record))
            elif isinstance(record, Verdict | Readmitted | Notice):
                self.findings.append((agent, record))
