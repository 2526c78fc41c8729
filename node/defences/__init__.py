"""What an agent does about liars. Each module here is one `defence.kind`, and each folder holds a part."""

import enum
import math
from functools import cache, reduce
from operator import or_
from typing import ClassVar

import msgspec
import numpy as np

from ...common import kinds
from ...common.lanes import Array
from ..config import Settings
from ..messages import Message, Step
from ..neighbourhood import Link, Neighbourhood


class Need(enum.Flag):
    """What a built-in defence asks of the whole run."""

    AUDIT = enum.auto()  # signed steps, whose proofs cut
    ACCUSATIONS = enum.auto()  # proofs are passed on
    LIMIT = enum.auto()  # flow reports, and a public range of first states
    ATTACKERS = enum.auto()  # to be told who attacks, which only a simulation can do


class Offer(msgspec.Struct, frozen=True, gc=False):
    """A neighbour's state that the agent is about to mix with."""

    cited: bytes
    answering: bool  # the neighbour opened this exchange
    share: float  # the weight that the defences before this one left it
    dtype: type = float

    @property
    def state(self) -> Array:
        return np.frombuffer(self.cited, self.dtype)


class Defence(kinds.Stateful):
    """Override any hook. `now` is in ticks, and `memory` lasts from one instance to the next."""

    needs: ClassVar[Need] = Need(0)
    judges: ClassVar[bool] = True  # it gives verdicts, so a replay runs it

    def join(self, neighbourhood: Neighbourhood) -> None:
        self.neighbourhood, self.settings = neighbourhood, neighbourhood.settings
        self.due = math.inf  # when `deadline` should be called; set it there or in `begin`

    def begin(self, now: float, elapsed: float) -> None:
        """An instance began, `elapsed` ticks ago if the agent is resuming it."""

    def agreed(self, now: float) -> None:
        """The agents agreed on working units, for the first time in this instance or anew."""

    def for_link(self, link: Link) -> object:
        """What to call `check` and `hear` on in this instance. An object per link is quicker in `sim`."""
        return self

    def check(self, now: float, link: Link, step: Step) -> None:
        """Any step came, perhaps late or twice. `link.latest` is still an earlier one."""

    def hear(self, now: float, link: Link, step: Step) -> str | None:
        """A neighbour's newest step came, also on a cut link. Returns a reason to cut it, or None."""

    def receive(self, now: float, message: Message) -> None:
        """A message came that is not part of an exchange."""

    def answers(self, now: float, link: Link) -> bool:
        """Whether to answer an exchange that this neighbour opened."""
        return True

    def share(self, now: float, link: Link, offer: Offer) -> float:
        """The weight of the neighbour's state in the mix, from 0 to `offer.share`."""
        return offer.share

    def mix(self, now: float, cited: bytes) -> bytes:
        """The state to descend from, in place of a weighted mean. No audit can follow such a step."""
        raise NotImplementedError

    def took(self, now: float, step: Step) -> None:
        """The agent took a step."""

    def announce(self, woke: bool) -> None:
        """The agent is about to open an exchange, or has left a step unused: a time to send messages."""

    def wake(self, now: float) -> None:
        """The agent woke, and has opened its exchange."""

    def deadline(self, now: float) -> None:
        """`due` has come."""

    def end(self, now: float, instance: int) -> None:
        """An instance ended."""

    def readmit(self, link: Link) -> None:
        """An operator restored a link."""


def needs(settings: Settings) -> Need:
    """Of the built-in defences that act in a run. No plug-in is loaded."""
    return needs_of(settings.defence)


@cache
def needs_of(named: str | tuple[str, ...]) -> Need:
    ours = set(kinds.stacked(named)).intersection(kinds.names(Defence))
    return reduce(or_, (kinds.find(Defence, kind).needs for kind in ours), Need(0))
