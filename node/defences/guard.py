import math

import numpy as np
from msgspec.structs import replace

from ..config import stamp
from ..messages import UNHEARD, FlowReport, Message, Step, encode, inside
from ..neighbourhood import DEPTH, GAP, LASTING, MIXED_AT, RADIUS, UNLIMITED, Link, Neighbourhood
from ..terms import LARGEST, WEIGHT, budget
from ..trace import HeldBack
from . import Defence, Need, Offer, limit
from .limit import balance

STALE = 24  # checks after which a report no longer counts


class Guard(Defence):
    """The audit, shared proofs, and a limit on each agent's pull, which the agents set themselves."""

    needs = Need.AUDIT | Need.LIMIT | Need.ACCUSATIONS
    judges = False  # the audit that it needs does that

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.known = self.settings.terms, neighbourhood.stated, neighbourhood.metric
        self.allow, self.note_step = (
            neighbourhood.compiler(limit.allow),
            neighbourhood.compiler(limit.note_step),
        )
        self.near = set(neighbourhood.info.within_two())
        self.digest, self.places = (
            self.settings.digest(),
            dict[bytes, tuple[tuple[str, ...], dict[str, int]]](),
        )

    def begin(self, now: float, elapsed: float) -> None:
        self.began, self.due, self.started = now - elapsed, math.inf, False
        self.effort = np.zeros((limit.EFFORT_ROWS, self.settings.dim))
        self.reports: dict[str, tuple[int, FlowReport]] = {}  # each with the check before which it came
        self.held_back: set[str] = set()
        self.check_number, self.due = self.neighbourhood.next_check(now, self.began)

    def agreed(self, now: float) -> None:
        self.reports.clear()
        limit.forget(self.effort)

    def share(self, now: float, link: Link, offer: Offer) -> float:
        own = self.neighbourhood.latest
        return self.allow(
            *self.known, link.account, self.effort, own.seq, own.after, offer.cited, offer.share
        )

    def took(self, now: float, step: Step) -> None:
        if step.partner_state:
            self.note_step(
                *self.known, self.effort, step.seq, step.share, step.before, step.partner_state, step.after
            )
        elif not self.started:
            shared, self.started = self.neighbourhood, True
            shared.compiler(balance.first_limit)(
                *self.known[:2], self.settings.start, shared.accounts, self.effort
            )
            shared.accounts[:, MIXED_AT, 0] = step.seq

    def receive(self, now: float, message: Message) -> None:
        own = self.neighbourhood.latest
        if (
            type(message) is FlowReport
            and message.who in self.near
            and (message.instance, message.agreement) == (own.instance, own.agreement)
        ):
            self.reports[message.who] = self.check_number, message

    def deadline(self, now: float) -> None:
        """Agents report at one check, and act on the reports at the next."""
        number, self.check_number, self.due = (
            self.check_number,
            *self.neighbourhood.next_check(now, self.began),
        )
        if self.neighbourhood.latest is UNHEARD:
            return
        if not self.settings.stated:
            self._use_the_budget()
        elif number % 2 == 0:
            self._report()
        elif number > 1:
            self._balance(number)

    def end(self, now: float, instance: int) -> None:
        if self.held_back and self.neighbourhood.judges:
            standing = {self.neighbourhood.info.id, *(link.id for link in self.neighbourhood.standing)}
            self.neighbourhood.records += (HeldBack(now, instance, tuple(sorted(self.held_back & standing))),)

    def _report(self) -> None:
        shared, effort = self.neighbourhood, self.effort
        shared.compiler(limit.sum_up)(shared.accounts, effort)
        own, flows = shared.latest, shared.accounts[:, LASTING : GAP + 1].tobytes()
        numbers = (
            min(effort.item(limit.NEED, 0), LARGEST),
            min(effort.item(limit.JITTER, 0), LARGEST),
            shared.stated.item(WEIGHT),
        )
        report = FlowReport(*shared.sender, own.instance, own.agreement, tuple(shared.links), *numbers, flows)
        self.reports[own.who] = self.check_number, report
        shared.messages += (replace(report, signature=shared.keys.sign(encode(report))),)

    def _balance(self, number: int) -> None:
        shared, effort, trust, width = (
            self.neighbourhood,
            self.effort,
            self.settings.trust,
            16 * self.settings.dim,
        )
        fresh = {
            who: each
            for who, (came, each) in self.reports.items()
            if came > number - STALE and self._is_sound(each)
        }
        needs, jitters = (
            np.array([(each.need, each.jitter) for each in fresh.values() if each.jitter])
            .reshape(-1, 2)
            .T.copy()
        )
        shared.compiler(balance.set_limit)(
            *self.known[:2], effort, needs, jitters, shared.latest.seq, shared.info.id in trust
        )
        gap = shared.compiler(balance.own_gap)(shared.accounts, effort, np.empty(len(shared.links)))
        self.held_back = {shared.info.id} if shared.stated[WEIGHT] < 1 else set()
        silent, grant = bytes(width), shared.compiler(balance.grant)

        def entry(who: str, about: str) -> bytes:
            if (
                not (report := fresh.get(who))
                or (place := self.places[report.settings][1].get(about)) is None
            ):
                return silent
            return report.flows[place * width : (place + 1) * width]

        for link in shared.standing:
            if link.id in trust:
                link.account[RADIUS : DEPTH + 1] = UNLIMITED
                continue
            report = fresh.get(link.id)
            claims = (
                report.flows if report and report.settings == link.stamp else silent * len(link.neighbours)
            )
            echoes = b"".join([entry(other, link.id) for other in link.neighbours])
            place = link.neighbours.index(shared.info.id)
            if grant(*self.known[:2], link.account, effort, claims, echoes, place, gap) or (
                report and report.weight < 1
            ):
                self.held_back.add(link.id)

    def _is_sound(self, report: FlowReport) -> bool:
        known = self.places.get(report.settings)
        if not known and report.settings == stamp(self.digest, report.neighbours):
            if len(self.places) > 4 * len(self.near):
                self.places = {
                    key: self.places[key]
                    for _, each in self.reports.values()
                    if (key := each.settings) in self.places
                }
            known = self.places[report.settings] = (
                report.neighbours,
                {other: k for k, other in enumerate(report.neighbours)},
            )
        return bool(
            known
            and known[0] == report.neighbours
            and 0 <= report.need <= LARGEST
            and 0 <= report.jitter <= LARGEST
            and len(report.flows) == 16 * self.settings.dim * len(report.neighbours) > 0
            and inside(report.flows, LARGEST)
        )

    def _use_the_budget(self) -> None:
        """Agents from a version 1 bundle have no topic for reports, so each link may carry the whole flow."""
        shared, terms = self.neighbourhood, self.settings.terms
        radius = budget(terms, shared.latest.seq) * terms.flow
        shared.accounts[:, RADIUS], shared.accounts[:, DEPTH] = radius, balance.BUCKET_DEPTH * radius
