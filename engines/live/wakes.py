"""When a live agent wakes: a Poisson clock that hurries after an outage. Times are in ticks."""

import random
from collections.abc import Iterator

from ...node.defences.limit.answers import ANSWERS_PER_WAKE

CATCH_UP_WAKES = 8  # more than these, missed in a pause or under load, are skipped
HURRY = ANSWERS_PER_WAKE  # times the usual rate: as fast as `guard` answers
OUTAGE_S, OUTAGE_WAKES = 2.0, 20  # a silence longer than both is an outage
ASK_S = 0.1


class WakeClock:
    def __init__(self, gap: float, ticks_per_s: float, key: int) -> None:
        """`gap` is the mean time between two wakes."""
        self.gap, self.random = gap, random.Random(key)
        self.outage = max(OUTAGE_S * ticks_per_s, OUTAGE_WAKES * gap)
        self.ask_gap = ASK_S * ticks_per_s
        self.next_wake = self.random.expovariate(1 / gap)
        self._heard = self._hurry_until = 0.0
        self.contact: dict[str, float] = {}  # when each neighbour's last step came, or it was last asked

    def wakes(self, now: float) -> Iterator[float]:
        """For each wake that is due, the draw that picks its partner."""
        if (missed := int((now - self.next_wake) / self.gap) - CATCH_UP_WAKES) > 0:
            self.next_wake += missed * self.gap
        while self.next_wake <= now:
            yield self.random.random()
            self.next_wake += self.random.expovariate((HURRY if now < self._hurry_until else 1) / self.gap)

    def start_at(self, now: float) -> None:
        """After a silence that was meant."""
        self.next_wake, self._heard = now + self.random.expovariate(1 / self.gap), now

    def may_ask(self, now: float, neighbour: str) -> bool:
        """Only a quiet neighbour is asked to repeat its step. Otherwise delay would breed more traffic."""
        if now < self.contact.get(neighbour, -self.ask_gap) + self.ask_gap:
            return False
        self.contact[neighbour] = now
        return True

    def ends_outage(self, now: float, instance_ends: float) -> bool:
        """Note a sign of life from the network. True if it is the first after an outage."""
        silence, self._heard = now - self._heard, now
        if silence > self.outage:
            self.make_up(now, silence, instance_ends)
        return silence > self.outage

    def make_up(self, now: float, lost: float, instance_ends: float) -> None:
        """With fewer steps than the others, mine would stay longer and bias the fit.

        A wake is worth two steps: my own, and the answer to a neighbour's.
        """
        self._hurry_until = min(max(now, self._hurry_until) + 2 * lost / (HURRY - 1), instance_ends)
