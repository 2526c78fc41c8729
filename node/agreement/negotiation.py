"""Passing the committee's declarations along the links, until all agents hold the same ones.

An agreement follows from a set of declarations alone, and any two sets merge to one. So agents that can
reach each other end with the same agreement, whatever was lost, late or said in two versions.
"""

import hashlib
import math
from collections.abc import Callable, Iterable
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from ...common.lanes import Array
from ..config import Settings
from ..messages import Declaration, Request, encode
from ..neighbourhood import Neighbourhood
from ..objectives import Objective
from ..terms import Terms
from ..units import Agreement
from .combining import combine
from .summary import RowSummary, Summariser, read_summary

ROUND = 8  # checks from one chance to declare again to the next
DECLARES = ROUND - 2  # the check of a round at which that happens. It takes effect at the next

Entry = tuple[str, int, bytes]  # an author, a round and a summary; empty if two versions cancelled it


class Negotiated(msgspec.Struct):
    """What a checkpoint holds."""

    held: list[Declaration]
    agreement: Agreement | None


def agree(settings: Settings, summaries: Iterable[Entry]) -> Agreement:
    """Its id covers the settings, the rounds and the cancelled summaries, so that no id ever comes back."""
    # Without what tuning changes, the runs of an arena do the same sums once, as the agents of `sim` do.
    plain = replace(settings, terms=Terms(1.0, 1.0, 1.0, 1.0, 1.0), aggregator=None, optimiser=None)
    return _agree(encode(plain), tuple(sorted(summaries)))


@lru_cache(maxsize=16)
def _agree(encoded: bytes, summaries: tuple[Entry, ...]) -> Agreement:
    settings = msgspec.msgpack.decode(encoded, type=Settings)
    name = 1 + int.from_bytes(hashlib.sha256(encoded + encode(summaries)).digest()[:6])
    readable = [summary for _, _, data in summaries if (summary := read_summary(data, settings))]
    return combine(name, readable, settings, settings.objective.build(Objective))


class Negotiation:
    """One agent's part in one instance. `word` turns its summary into the one that it declares."""

    def __init__(
        self, shared: Neighbourhood, instance: int, began: float,
        summariser: Summariser | None, word: Callable[[RowSummary], RowSummary],
    ) -> None:  # fmt: skip
        assert shared.settings.agreeing
        self.shared = shared
        self.agreeing = shared.settings.agreeing
        self.instance = instance
        self.began = began
        self.summariser, self.word = summariser, word
        self.held: dict[str, list[Declaration]] = {}  # by author; two versions of a round cancel
        self.agreement: Agreement | None = None
        self.check, self.waited, self.due = 0, 0, math.inf
        self.changed = self.unadopted = self.apart = False
        self.hashes: dict[str, bytes] = {}  # of each author's entry
        self.owed: set[str] = set()  # the authors whose declarations a neighbour lacks

    def start(self, now: float, saved: bytes) -> None:
        self.check, self.due = self.shared.next_check(now, self.began)
        if saved:
            negotiated = msgspec.msgpack.decode(saved, type=Negotiated)
            for each in filter(self._is_valid, negotiated.held):  # the settings may have changed since
                self._hold(replace(each, settings=self.shared.sender[1]))
            if negotiated.agreement and negotiated.agreement.suits(self.shared.settings):
                self.agreement, self.apart = negotiated.agreement, True
        if self.summariser and self.shared.info.id not in self.held:
            self._declare(self._first_round())

    def saved(self) -> bytes:
        return encode(
            Negotiated([each for versions in self.held.values() for each in versions], self.agreement)
        )

    def hear(self, message: Declaration | Request) -> None:
        if message.instance != self.instance:
            return
        if isinstance(message, Request):
            theirs = set(message.held)
            self.owed |= {author for author, own in self.hashes.items() if own not in theirs}
            self.apart |= not theirs.issubset(self.hashes.values())
        elif self._is_news(message) and self._is_valid(message):
            self._pass_on(replace(message, settings=self.shared.sender[1], who=self.shared.info.id))

    def wake(self) -> None:
        """Only here are requests made and answered, so nobody can make an agent send faster."""
        if self.owed:
            self.shared.messages += tuple(each for author in sorted(self.owed) for each in self.held[author])
            self.owed.clear()
        if self.apart or not self.agreement:
            self.shared.messages += (
                Request(*self.shared.sender, self.instance, tuple(self.hashes.values())),
            )
            self.apart = False

    def deadline(self, now: float, state: Array | None) -> None:
        """`state` is the agent's, in the user's units."""
        number, self.check, self.due = self.check, *self.shared.next_check(now, self.began)
        # A first agreement waits until no more declarations come, as some members may never speak.
        # It waits one round at most, as others may never stop.
        self.waited += 1
        if self.unadopted and (number % 2 if self.agreement else not self.changed or self.waited >= ROUND):
            self._adopt()
        self.changed = False
        self._renew(now, number, state)

    def _first_round(self) -> int:
        return self.check // ROUND * self.agreeing.renews

    def _renew(self, now: float, number: int, state: Array | None) -> None:
        renews = self.agreeing.renews and number % ROUND == DECLARES
        if renews and self.summariser and state is not None and self.summariser.renew(state):
            self._declare(number // ROUND + 1)

    def _declare(self, number: int) -> None:
        assert self.summariser
        summary, shared = self.word(self.summariser.latest).to_bytes(), self.shared
        own = Declaration(*shared.sender, self.instance, shared.info.id, number, summary)
        if self._is_news(own):
            self._pass_on(replace(own, signature=shared.keys.sign(_statement(own))))

    def _is_news(self, new: Declaration) -> bool:
        if not (versions := self.held.get(new.author)) or new.round > versions[0].round:
            return True
        return new.round == versions[0].round and len(versions) == 1 and new.summary != versions[0].summary

    def _is_valid(self, new: Declaration) -> bool:
        return bool(
            new.author in self.agreeing.committee
            and new.instance == self.instance
            and self._is_timely(new)
            and self.shared.keys.verify(new.author, new.signature, _statement(new))
            and read_summary(new.summary, self.shared.settings)
        )

    def _is_timely(self, new: Declaration) -> bool:
        return new.round <= (self.check // ROUND + 1) * self.agreeing.renews

    def _pass_on(self, new: Declaration) -> None:
        self._hold(new)
        self.shared.messages += (new,)
        if not self.agreement and len(self.held) == len(self.agreeing.committee):
            self._adopt()

    def _hold(self, new: Declaration) -> None:
        rivals = [each for each in self.held.get(new.author, ()) if each.round == new.round]
        self.held[new.author] = [*rivals, new]
        self.hashes[new.author] = self._hash(new.author)
        self.changed = self.unadopted = True

    def _hash(self, author: str) -> bytes:
        return hashlib.sha256(encode(self._entry(author))).digest()[:12]

    def _entry(self, author: str) -> Entry:
        first, *rivals = self.held[author]
        return author, first.round, b"" if rivals else first.summary

    def _adopt(self) -> None:
        new, self.unadopted = agree(self.shared.settings, map(self._entry, self.held)), False
        if not self.agreement or new.id != self.agreement.id:
            self.agreement = new


def _statement(declaration: Declaration) -> bytes:
    """The same whoever passes it on."""
    return encode(replace(declaration, settings=b"", who="", signature=b""))
