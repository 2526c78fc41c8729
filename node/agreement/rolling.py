"""Agreeing again and again, as the rows change, with no clock that the agents share.

The *level* is the round that more than a third of the committee has reached. A declaration counts up to one
round above it, and honest members pause after each rise. So a few liars cannot hurry the rounds on, and an
agent that was away catches up from the declarations alone.
"""

import math

from ...common.lanes import Array
from ..messages import Declaration
from ..rows import Rows
from ..terms import PERIOD
from .negotiation import DECLARES, ROUND, Entry, Negotiation
from .summary import Summariser, differ, read_summary

PAUSE = 32  # checks; a metric that follows the states needs every round


class RollingNegotiation(Negotiation):
    level, rose = 0, -math.inf
    level_seen = 0

    def start(self, now: float, saved: bytes) -> None:
        super().start(now, saved)
        own = self.summariser and read_summary(self._entry(self.shared.info.id)[2], self.shared.settings)
        if self.summariser and own and self.agreeing.renews:
            self.summariser.keep_curvature(own)

    def take_rows(self, rows: Rows) -> None:
        if earlier := self.summariser:
            self.summariser = Summariser(self.shared.settings, earlier.objective, rows)
            if self.agreeing.renews:
                self.summariser.keep_curvature(earlier.latest)

    def _first_round(self) -> int:
        return self.level

    def _renew(self, now: float, number: int, state: Array | None) -> None:
        if self.level != self.level_seen:
            self.level_seen, self.rose = self.level, now
        if not self.summariser:
            return
        own = self.held[self.shared.info.id][0].round
        pause = (ROUND if self.agreeing.renews else PAUSE) * PERIOD * self.shared.settings.agents
        allowed = self.level + (now >= self.rose + pause)
        if own >= allowed:
            return
        # The level rises only if others follow a member that has news.
        follows = any(versions[0].round == self.level + 1 == allowed for versions in self.held.values())
        if (number % ROUND == DECLARES and self._has_news(state)) or follows:
            self._declare(allowed)

    def _has_news(self, state: Array | None) -> bool:
        assert self.summariser
        renewed = self.agreeing.renews and state is not None and self.summariser.renew(state)
        said = read_summary(self._entry(self.shared.info.id)[2], self.shared.settings)
        return bool(renewed or not said or differ(said, self.word(self.summariser.latest)))

    def _is_news(self, new: Declaration) -> bool:
        return not self._is_early(new.author) and super()._is_news(new)

    def _is_timely(self, new: Declaration) -> bool:
        return True

    def _is_early(self, author: str) -> bool:
        return author in self.held and self.held[author][0].round > self.level + 1

    def _hold(self, new: Declaration) -> None:
        super()._hold(new)
        rounds = sorted((versions[0].round for versions in self.held.values()), reverse=True)
        level = max(rounds[len(self.agreeing.committee) // 3 :], default=0)
        if level != self.level:
            self.level = level
            self.hashes = {author: self._hash(author) for author in self.held}

    def _entry(self, author: str) -> Entry:
        """All early declarations of an author are alike, so agents need not hold the same one."""
        return (author, -1, b"") if self._is_early(author) else super()._entry(author)
