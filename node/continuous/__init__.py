"""An agent that learns for good: one instance, in which rows arrive, and which goes quiet when all settle.

A quiet agent takes no step, so nobody can move it. It says now and then that it is there, and goes back to
work when new rows are worth a fit, at a change in who can be reached, or when a neighbour does.
"""

import math
from collections import deque
from typing import NamedTuple

from ...common.lanes import Array
from ..agent import WAITING, Agent
from ..agreement.rolling import RollingNegotiation
from ..checkpoint import Checkpoint
from ..insider import Insider
from ..messages import Declaration, Message, Presence, Request, Step
from ..neighbourhood import NOTHING, RADIUS, Effects, Link
from ..rows import Stored
from ..terms import PERIOD
from ..units import Agreement
from .backlog import Backlog
from .roster import Roster
from .settling import ROUND, Settling

# These are in checks.
SILENT = 12  # without a word, after which a busy agent's neighbour is absent
QUIET_GAP = 100  # between two words of a quiet agent
QUIET_SILENT = 3.5 * QUIET_GAP
ROWS_WAIT = 128  # the longest that new rows wait for the fit of the earlier ones

ABSURD = 10.0  # as the length of a state in working units, where a fit of a number is about 1 at most


class Settled(NamedTuple):
    estimate: Array  # in the units of `settings.scaling`
    agents: tuple[str, ...]
    rows: int


class ContinuousAgent(Agent):
    negotiating = RollingNegotiation
    settled: Settled | None = None  # the latest fit that most of the members had a part in

    def wake(self, now: float, draw: float) -> Effects:
        return NOTHING if self.quiet and now < self.due else super().wake(now, draw)

    def new_rows(self, now: float, rows: Stored) -> Effects:
        """A busy agent first lets the earlier rows settle, or a log that grows fast would never get a fit."""
        self.rows, self.rows_wait = rows, True
        if self.began == -math.inf or self.finished:
            return NOTHING
        self.backlog.deliveries.append(now)
        if self.quiet or not len(self.held[1]):
            self._take_rows(now)
        return self.deadline(now)

    def exchange(self, now: float, link: Link, theirs: Step, opens: bool) -> None:
        if not self.quiet:
            super().exchange(now, link, theirs, opens)

    def _woke(self, now: float, draw: float) -> None:
        if not self.quiet:
            super()._woke(now, draw)

    def _begin(
        self, now: float, instance: int, elapsed: float = 0.0, saved: Checkpoint | None = None
    ) -> None:
        assert self.settings.continuous
        self.roster = Roster(self.settings.continuous, self.settings.agents, self.id)
        self.settling, self.period = Settling(), PERIOD * self.settings.agents
        self.backlog = Backlog(now, self.settings.dim, self.settings.agents, self.period)
        self.calm = self.fitted_rows = 0
        self.counted: deque[tuple[tuple[str, ...], int]] = deque(maxlen=2 * ROUND)
        self.rows_wait = self.rows_settled = self.neighbourhood.quiet = False
        self.took_rows = self.spoke = now
        self.check = self.neighbourhood.next_check(now, now - elapsed)[1]
        super()._begin(now, instance, elapsed, saved)

    def _go_on_from(self, now: float, saved: Checkpoint) -> None:
        usable = saved.suits(self.settings) and not saved.instance
        self._begin(now, 0, saved.elapsed, saved if usable else None)

    def _length(self) -> float:
        return self.settings.ticks if self.settings.instances else math.inf

    def _take_other_instance(self, now: float, step: Step) -> None:
        """There is no other."""

    def _take_message(self, now: float, message: Message) -> None:
        link = self.links.get(message.who)
        if link and link.cut and isinstance(message, Declaration | Request | Presence):
            return  # or a proved liar could go on waking everyone
        if type(message) is Presence and link and message.settings == link.stamp:
            self._take_presence(now, message)
            return
        super()._take_message(now, message)
        if self.quiet and self.negotiation and self.negotiation.unadopted:
            self._start_over(now)

    def _take_presence(self, now: float, theirs: Presence) -> None:
        apart, is_new = theirs.agreement != self.agreement, theirs.who not in self.roster.heard
        if not apart:
            self.roster.hear(now, theirs)
        elif self.negotiation:
            self.negotiation.apart = True
        if self.quiet and (apart or is_new or theirs.calm < self.roster.top - 1):
            self._start_over(now)
        elif self.quiet and theirs.calm < self.roster.top and now >= self.spoke + self.period:
            self._speak(now)  # it has missed my last word

    def _pass_time(self, now: float) -> None:
        if not self.quiet and now > self.due + SILENT * self.period:  # it was paused, and could hear nobody
            self.roster.wait_again(now)
            self.optimiser.woke(now)
        super()._pass_time(now)
        if not self.finished and now >= self.check:
            self._check(now)

    def _schedule(self) -> None:
        super()._schedule()
        self.due = min(self.due, self.check)

    def _check(self, now: float) -> None:
        roster, was_quiet = self.roster, self.quiet
        hops, reached, near = roster.hops, roster.reached, len(roster.heard)
        roster.keep(
            {link.id for link in self.standing}, now - (QUIET_SILENT if was_quiet else SILENT) * self.period
        )
        if self.backlog.due == math.inf:
            self.fitted_rows = len(self.held[1]) * bool(self.negotiation)  # without summaries, it is private
        roster.count(self.fitted_rows)
        if roster.reached != reached or (
            was_quiet and (len(roster.heard) != near or now >= self.backlog.due)
        ):
            self._start_over(now)
            return
        if not was_quiet and self.agreement != WAITING:
            heard = [self.links[who] for who in roster.heard]
            around = [link.state for link in heard if link.latest.after]
            self.settling.add(self.state, around, self._standard_error)
            steady = roster.hops == hops and not (self.negotiation and self.negotiation.unadopted)
            self.calm = roster.calm() if self.settling.state is not None and steady else 0
            self.neighbourhood.quiet = self.calm == roster.top
        self._note_fit()
        # All agents take their new rows at about the same time: when the fit is done, or is being redone.
        redone = self.rows_settled and self.settling.state is None
        if self.rows_wait and (self.quiet or redone or now >= self.took_rows + ROWS_WAIT * self.period):
            self._take_rows(now)
        if self.spoke < now:
            self._speak(now)
        self._plan_check(now)

    def _note_fit(self) -> None:
        roster, state, agreement = self.roster, self.settling.state, self.local.agreement
        # News of others' rows comes before their pull does.
        self.counted.append((roster.holders, roster.total_rows))
        if state is None:
            return
        self.rows_settled, (agents, rows) = True, self.counted[-1 if self.quiet else 0]
        if 2 * len(roster.reached) > len(roster.members) and (rows > len(state) or not agreement):
            self.settled = Settled(agreement.user_states(state) if agreement else state, agents, rows)

    def _take_rows(self, now: float) -> None:
        self.held, self.took_rows = self._own_rows(now), now
        self.rows_wait = self.rows_settled = False
        if isinstance(self.negotiation, RollingNegotiation):
            self.negotiation.take_rows(self.held)
        if self.agreement == WAITING:
            return
        before = self.local.gradient(self.state, sampled=False)
        if self.quiet:
            self._load_rows(now, self.state)
        else:
            self._announce(now, self.latest.seq + 1, self.latest.after)
        self.backlog.add(now, self.local.gradient(self.state, sampled=False) - before, self._standard_error())
        if self.quiet:
            self.check = min(self.check, max(now, self.backlog.due))
        elif self.backlog.due < math.inf:
            self._unsettle(now)

    def _start_over(self, now: float) -> None:
        """At an event that all agents meet, so that all fading steps are long again together."""
        if self.quiet:
            self.neighbourhood.quiet = False
            self.roster.wait_again(now)
            self.optimiser.woke(now)
            if isinstance(self.negotiation, RollingNegotiation):
                self.negotiation.due = now
        self._unsettle(now)
        if self.agreement != WAITING:
            self._announce(now, self._seq_after_a_change(), self.latest.after)
        self._speak(now)
        self._plan_check(now)

    def _seq_after_a_change(self) -> int:
        return super()._seq_after_a_change() if self.optimiser.corrects else 2

    def _carry(self, old: Agreement, new: Agreement) -> Array:
        """A few rows that hardly vary give huge slopes, which a loss with bounded slopes undoes slowly."""
        state = super()._carry(old, new)
        if new.axes and not self.local.objective.labels and state @ state > ABSURD**2:
            self.neighbourhood.accounts[:, :RADIUS] = 0.0
            return 0 * state
        return state

    def _follow_agreement(self, now: float, saved: Checkpoint | None = None) -> None:
        known = self.agreement
        super()._follow_agreement(now, saved)
        if self.agreement != known:
            self._unsettle(now)

    def _unsettle(self, now: float) -> None:
        self.settling.clear()
        self.backlog.clear(now)
        self.calm = 0

    def _announce(self, now: float, seq: int, state: bytes) -> None:
        """A proof needs two steps of one epoch, so in a new one the rows and the step may be any."""
        self.epoch += bool(self.latest.after)
        super()._announce(now, max(seq, 2) if state else seq, state)

    def _standard_error(self) -> float:
        return self.local.standard_error(self.held, self.state)

    def _speak(self, now: float) -> None:
        roster, self.spoke = self.roster, now
        self.neighbourhood.messages += (
            Presence(*self.neighbourhood.sender, self.agreement, self.calm, roster.hops, roster.rows),
        )

    def _plan_check(self, now: float) -> None:
        if self.quiet and self.negotiation:
            self.negotiation.due = math.inf
        later = now + (QUIET_GAP - 1) * self.period * self.quiet
        self.check = self.neighbourhood.next_check(min(later, max(now, self.backlog.due)), self.began)[1]
        self._schedule()


class ContinuousInsider(ContinuousAgent, Insider):
    """It goes quiet with the others, and wakes them when its attack starts."""

    def _check(self, now: float) -> None:
        super()._check(now)
        if self.quiet and not self.active and now - self.began >= self.delay:
            self._start_over(now)
