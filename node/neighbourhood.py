"""What an agent knows of its neighbours, and which of its links stand."""

import math
from typing import Any

import msgspec
import numpy as np

from ..common.lanes import Array, Compiler, floats
from .config import AgentInfo, stamp
from .keys import Keys
from .messages import UNHEARD, Message, Step
from .terms import PERIOD
from .trace import ORACLE, Readmitted, Record, Verdict

# The rows of a link's account. Those before RADIUS are vectors in the units of a gradient. `exact` keeps
# the first two, and holds its correction to the ball that `guard` sets; `guard` keeps the rest.
CORRECTION, THEIRS, CENTRE, LEVEL, TAKEN, LASTING, GAP, RADIUS, DEPTH, MIXED_AT = range(ACCOUNT_ROWS := 10)
UNLIMITED = 1e12  # as a radius or a depth


class Effects(msgspec.Struct, frozen=True, gc=False):
    """All that one event asks of the driver."""

    messages: tuple[Message, ...]  # to publish
    records: tuple[Record, ...]  # for the trace


NOTHING = Effects((), ())


class Link:
    """What an agent knows of one neighbour."""

    __slots__ = (
        "account",
        "checks",
        "cut",
        "dtype",
        "hears",
        "id",
        "latest",
        "neighbours",
        "number",
        "readmitted",
        "spent",
        "stamp",
    )

    def __init__(
        self, agent: str, number: int, neighbours: tuple[str, ...], digest: bytes, account: Array, dtype: type
    ) -> None:
        self.id, self.number, self.neighbours, self.account = agent, number, neighbours, account
        self.stamp, self.dtype = stamp(digest, neighbours), dtype
        self.cut: Verdict | None = None
        self.readmitted = False  # by an operator, so old proofs that still travel do not count
        self.latest, self.spent = UNHEARD, -1  # `spent` is the newest of its states that was mixed
        self.checks: tuple[Any, ...] = ()  # the defences, or their parts for this link, that have each hook
        self.hears: tuple[Any, ...] = ()

    @property
    def state(self) -> Array:
        return np.frombuffer(self.latest.after, self.dtype)


class Neighbourhood:
    """The agent and its defences share it, and gather an event's effects in `messages` and `records`."""

    def __init__(self, info: AgentInfo, keys: Keys, compiler: Compiler, tracing: bool, judges: bool) -> None:
        self.info, self.settings, self.keys, self.compiler = info, info.settings, keys, compiler
        neural, dtype = self.settings.neural, self.settings.dtype
        self.tracing = tracing and not neural  # every step that it takes or hears, with the states
        self.outlining = tracing and bool(neural)  # only its own steps, without them
        self.judges = judges  # an attacker only follows its neighbours
        digest = self.settings.digest()
        self.sender = self.settings.run, stamp(digest, tuple(info.neighbours)), info.id  # opens each message
        self.accounts = np.zeros((len(info.neighbours), ACCOUNT_ROWS, 0 if neural else self.settings.dim))
        self.stated = np.ones(self.settings.stated)  # what the agent's next step will state
        self.metric = floats(self.settings.metric).reshape(-1, self.settings.dim)
        self.links = {
            agent: Link(agent, number, theirs, digest, self.accounts[number], dtype)
            for number, (agent, theirs) in enumerate(info.neighbours.items())
        }
        self.standing = list(self.links.values())
        self.latest = UNHEARD  # the agent's own step
        self.proofs: dict[str, tuple[Step, ...]] = {}  # by the convicted
        self.held_back: set[str] = set()  # by the limit, of this agent and its neighbours
        self.quiet = False  # the agent has settled, and takes no steps
        self.began = -math.inf  # this instance
        self.now = 0.0  # while deadlines are being made up, the true time
        self.due = math.inf  # no cut expires, and no defence has a deadline, before this
        self.messages: tuple[Message, ...] = ()
        self.records: tuple[Record, ...] = ()

    @property
    def state(self) -> Array:
        return self.settings.vector(self.latest.after)

    def around(self) -> Array:
        """The newest state of each standing neighbour that has been heard, a row each."""
        states = b"".join([link.latest.after for link in self.standing])
        return self.settings.vector(states).reshape(-1, self.settings.dim)

    def next_check(self, now: float, began: float) -> tuple[int, float]:
        """The number and time of the next regular check, in an instance that began then."""
        period = PERIOD * self.settings.agents
        number = math.floor((now - began) / period + 1e-6) + 1
        return number, began + number * period

    def conclude(self, verdict: Verdict) -> None:
        self.records += (verdict,)
        self.enforce(verdict)

    def enforce(self, verdict: Verdict) -> None:
        link = self.links[verdict.agent]
        if verdict.steps:
            self.proofs[link.id] = verdict.steps
        if verdict.cut:
            link.cut, link.account[:RADIUS] = verdict, 0.0
            self.standing[:] = [other for other in self.standing if other is not link]
            self.due = min(self.due, self.expiry(link))

    def restore(self, now: float, link: Link, by_operator: bool) -> None:
        link.cut = None
        self.standing[:] = [other for other in self.links.values() if not other.cut]
        self.records += (Readmitted(now, link.id, by_operator),)

    def expiry(self, link: Link) -> float:
        """Only a cut on suspicion ends."""
        if (cut := link.cut) and self.settings.expire and not cut.steps and cut.detector != ORACLE:
            return cut.tick + self.settings.expire
        return math.inf


def carry_accounts(accounts: Array, gradient_map: Array) -> None:
    """Into the working units of a new agreement."""
    accounts[:, :RADIUS] = (accounts[:, :RADIUS] @ gradient_map).clip(-UNLIMITED, UNLIMITED)
