"""Which members an agent can reach, and how far around it all have settled, from its neighbours' word."""

from ..config import Continuous
from ..messages import Presence

MAX_ROWS = 10**12


class Roster:
    """The `hops` to a member are one more than the nearest neighbour's. At `agents`, it is absent."""

    def __init__(self, continuous: Continuous, agents: int, me: str) -> None:
        self.members, self.agents, self.me = continuous.members, agents, me
        self.top = continuous.span + 2  # the `calm` at which all have settled
        self.heard: dict[str, tuple[float, Presence]] = {}  # the neighbours that are not silent
        self.hops = self.rows = (0,) * len(self.members)
        self.count(0)

    @property
    def reached(self) -> tuple[str, ...]:
        return tuple(who for who, hops in zip(self.members, self.hops, strict=True) if hops < self.agents)

    @property
    def holders(self) -> tuple[str, ...]:
        """Those that can be reached and hold rows, if they say how many."""
        return tuple(who for who, rows in zip(self.members, self.rows, strict=True) if rows) or self.reached

    @property
    def total_rows(self) -> int:
        """Where the members are a sample of the agents, an estimate."""
        return min(sum(self.rows) * self.agents // len(self.members), MAX_ROWS)

    def hear(self, now: float, presence: Presence) -> None:
        if len(presence.hops) == len(presence.rows) == len(self.members):
            self.heard[presence.who] = now, presence

    def keep(self, standing: set[str], since: float) -> None:
        self.heard = {who: each for who, each in self.heard.items() if who in standing and each[0] >= since}

    def wait_again(self, now: float) -> None:
        self.heard = {who: (now, presence) for who, (_, presence) in self.heard.items()}

    def count(self, own_rows: int) -> None:
        nearest = [(self.agents, 0)] * len(self.members)
        for _, theirs in self.heard.values():
            offered = zip((hops + 1 for hops in theirs.hops), theirs.rows, strict=True)
            nearest = list(map(min, nearest, offered))
        if self.me in self.members:
            nearest[self.members.index(self.me)] = 0, own_rows
        self.hops = tuple(hops for hops, _ in nearest)
        self.rows = tuple(min(rows, MAX_ROWS) for _, rows in nearest)

    def calm(self) -> int:
        """Of an agent that has settled: one more than its neighbours' least."""
        return min([self.top, *(theirs.calm + 1 for _, theirs in self.heard.values())])
