import math

import numpy as np
from msgspec.structs import replace

from ..messages import UNHEARD, FlowReport, Message, Step, encode
from ..neighbourhood import DEPTH, GAP, LASTING, MIXED_AT, RADIUS, UNLIMITED, Link, Neighbourhood
from ..terms import LARGEST, PERIOD, WEIGHT, budget
from ..trace import HeldBack
from . import Defence, Need, Offer, limit
from .limit import balance
from .limit.reports import Reports


class Guard(Defence):
    """The audit, shared proofs, and a limit on each agent's pull, which the agents set themselves."""

    needs = Need.AUDIT | Need.LIMIT | Need.ACCUSATIONS
    judges = False  # the audit that it needs does that

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.known = self.settings.terms, neighbourhood.stated, neighbourhood.metric
        self.allow = neighbourhood.compiler(limit.allow)
        self.note_step = neighbourhood.compiler(limit.note_step)
        near = [neighbourhood.info.id, *neighbourhood.info.within_two()]
        self.reports = Reports(self.settings, near, neighbourhood.compiler)

    def begin(self, now: float, elapsed: float) -> None:
        self.began, self.started = now - elapsed, False
        self.effort = np.zeros((limit.EFFORT_ROWS, self.settings.dim))
        self.reports.held.clear()
        self.neighbourhood.held_back = set()
        self.check_number, self.due = self.neighbourhood.next_check(now, self.began)

    def agreed(self, now: float) -> None:
        self.reports.held.clear()
        limit.forget(self.effort)

    def share(self, now: float, link: Link, offer: Offer) -> float:
        own = self.neighbourhood.latest
        terms, stated, metric = self.known
        return self.allow(
            terms, stated, metric, link.account, self.effort, own.seq, own.after, offer.cited, offer.share
        )

    def took(self, now: float, step: Step) -> None:
        if step.partner_state:
            self.note_step(
                *self.known, self.effort, step.seq, step.share, step.before, step.partner_state, step.after
            )
            return
        shared = self.neighbourhood
        if self.due == math.inf:  # the agent was quiet
            self.due = shared.next_check(now, self.began)[1]
            shared.due = min(shared.due, self.due)
        shared.accounts[:, MIXED_AT, 0] = shared.accounts[:, MIXED_AT, 0].clip(max=step.seq)
        if not self.started:
            self.started = True
            shared.compiler(balance.first_limit)(
                *self.known[:2], self.settings.start, shared.accounts, self.effort
            )
            shared.accounts[:, MIXED_AT, 0] = step.seq

    def receive(self, now: float, message: Message) -> None:
        own = self.neighbourhood.latest
        if type(message) is FlowReport and (message.instance, message.agreement) == (
            own.instance,
            own.agreement,
        ):
            self.reports.add(self.check_number, message)

    def deadline(self, now: float) -> None:
        if self.neighbourhood.quiet:  # its checks are not counted, so the reports stay fresh
            return
        # A busy processor skips wakes, and checks that came as often as ever would leave it no time to step.
        now = max(now, self.neighbourhood.now - PERIOD * self.settings.agents)
        number, self.due = self.check_number, self.neighbourhood.next_check(now, self.began)[1]
        self.check_number += 1
        if self.neighbourhood.latest is UNHEARD:
            return
        if not self.settings.stated:
            self._use_the_budget()
        elif balance.is_busy(number) and number % 2 == 0:
            self._report()
        elif balance.is_busy(number):
            self._balance(number)

    def end(self, now: float, instance: int) -> None:
        shared = self.neighbourhood
        if shared.held_back and shared.judges:
            standing = {shared.info.id, *(link.id for link in shared.standing)}
            shared.records += (HeldBack(now, instance, tuple(sorted(shared.held_back & standing))),)

    def _report(self) -> None:
        shared, effort = self.neighbourhood, self.effort
        shared.compiler(limit.sum_up)(shared.accounts, effort)
        own, flows = shared.latest, shared.accounts[:, LASTING : GAP + 1].tobytes()
        need, jitter = effort[[limit.NEED, limit.JITTER], 0].clip(max=LARGEST).tolist()
        place, weight = (own.instance, own.agreement, tuple(shared.links)), shared.stated.item(WEIGHT)
        report = FlowReport(*shared.sender, *place, need, jitter, weight, flows)
        self.reports.add(self.check_number, report)
        shared.messages += (replace(report, signature=shared.keys.sign(encode(report))),)

    def _balance(self, number: int) -> None:
        shared, effort, reports, trust = self.neighbourhood, self.effort, self.reports, self.settings.trust
        known, me, grant = self.known[:2], shared.info.id, shared.compiler(balance.grant)
        reports.drop_stale(number)
        needs, jitters = reports.needs()
        shared.compiler(balance.set_limit)(*known, effort, needs, jitters, shared.latest.seq, me in trust)
        gap = shared.compiler(balance.own_gap)(shared.accounts, effort, np.empty(len(shared.links)))
        shared.held_back = {me} if shared.stated[WEIGHT] < 1 else set()
        for link in shared.standing:
            if link.id in trust:
                link.account[RADIUS : DEPTH + 1] = UNLIMITED
                continue
            claims, (echoes, degrees) = reports.claims(link), reports.echoes(link)
            over = grant(
                *known, link.account, effort, claims, echoes, degrees, link.neighbours.index(me), gap
            )
            if over or reports.holds_itself_back(link):
                shared.held_back.add(link.id)

    def _use_the_budget(self) -> None:
        """Agents from a version 1 bundle have no topic for reports, so each link may carry the whole flow."""
        shared, terms = self.neighbourhood, self.settings.terms
        radius = budget(terms, shared.latest.seq) * terms.flow
        shared.accounts[:, RADIUS], shared.accounts[:, DEPTH] = radius, balance.BUCKET_DEPTH * radius
