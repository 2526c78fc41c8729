"""An agent's defences, called one after another. A replay runs them without the agent."""

import math
from collections.abc import Mapping
from typing import Any

from ..common import kinds
from .defences import Defence, Offer
from .messages import UNHEARD, Message, Step
from .neighbourhood import RADIUS, UNLIMITED, Link, Neighbourhood
from .terms import HALF, blank_stated
from .trace import Verdict


class Stack:
    def __init__(self, neighbourhood: Neighbourhood, defences: Mapping[str, Defence]) -> None:
        """`defences` are by the name that their verdicts and checkpoints go under."""
        self.neighbourhood, self.named, self.all = neighbourhood, defences, list(defences.values())
        for defence in self.all:
            defence.join(neighbourhood)
        self.answers, self.shares, self.mixes, self.tooks, self.announces, self.wakes = (
            _having(hook, self.all) for hook in ("answers", "share", "mix", "took", "announce", "wake")
        )
        self.reported: set[tuple[str, str]] = set()

    def begin(self, now: float, elapsed: float) -> None:
        self.neighbourhood.began = now - elapsed
        for link in self.neighbourhood.links.values():
            parts = [defence.for_link(link) for defence in self.all]
            link.latest, link.spent = UNHEARD, -1
            link.checks, link.hears = _having("check", parts), _having("hear", parts)
        self.neighbourhood.accounts[:], self.neighbourhood.accounts[:, RADIUS] = 0.0, UNLIMITED
        self.neighbourhood.stated[:] = blank_stated(len(self.neighbourhood.stated))
        self.reported.clear()
        for defence in self.all:
            defence.begin(now, elapsed)
        self._schedule()

    def agreed(self, now: float) -> None:
        """States that were heard so far are in other units."""
        for link in self.neighbourhood.links.values():
            link.latest, link.spent = UNHEARD, -1
        for defence in self.all:
            defence.agreed(now)
        self._schedule()

    def admit(self, now: float, link: Link, step: Step) -> bool:
        """Judge a step of this instance. True if it is now the newest state of a standing neighbour."""
        latest = link.latest
        if step.epoch != latest.epoch:
            if step.epoch < latest.epoch:
                return False
            link.spent, latest = -1, UNHEARD
        for defence in link.checks:
            defence.check(now, link, step)
        if step.seq <= latest.seq:
            return False
        link.latest = step
        for defence in link.hears:
            if reason := defence.hear(now, link, step):
                self._suspect(now, link, defence, reason)
        return link.cut is None

    def share(self, now: float, link: Link, cited: bytes, answering: bool) -> float:
        share = HALF
        for defence in self.shares:
            given = defence.share(now, link, Offer(cited, answering, share, link.dtype))
            if type(given) is not float or math.isnan(given):
                given = float(kinds.numbers(defence, "share", given, ()))
            if given < share:
                share = max(given, 0.0)
        return share

    def receive(self, now: float, message: Message) -> None:
        for defence in self.all:
            defence.receive(now, message)

    def deadline(self, now: float) -> None:
        neighbourhood = self.neighbourhood
        neighbourhood.now = now
        while (due := neighbourhood.due) <= now:
            for link in neighbourhood.links.values():
                if neighbourhood.expiry(link) <= due:
                    neighbourhood.restore(due, link, by_operator=False)
            for defence in self.all:
                if (own := defence.due) <= due:
                    defence.due = math.inf
                    defence.deadline(own)
            self._schedule()

    def end(self, now: float, instance: int) -> None:
        for defence in self.all:
            defence.end(now, instance)

    def readmit(self, now: float, agent: str) -> None:
        if (link := self.neighbourhood.links[agent]).cut:
            link.readmitted = True
            self.neighbourhood.proofs.pop(agent, None)
            for defence in self.all:
                defence.readmit(link)
            self.neighbourhood.restore(now, link, by_operator=True)

    def _suspect(self, now: float, link: Link, defence: Defence, reason: object) -> None:
        """An alert is given once an instance, and not at every step."""
        neighbourhood, cuts = self.neighbourhood, self.neighbourhood.settings.cuts
        name = next(name for name, each in self.named.items() if each is defence)
        if neighbourhood.judges and not link.cut and (cuts or (name, link.id) not in self.reported):
            self.reported.add((name, link.id))
            neighbourhood.conclude(Verdict(now, link.id, name, cuts, str(reason)))

    def _schedule(self) -> None:
        neighbourhood = self.neighbourhood
        expiries = map(neighbourhood.expiry, neighbourhood.links.values())
        neighbourhood.due = min([math.inf, *expiries, *(defence.due for defence in self.all)])


def _having(hook: str, defences: list[Any]) -> tuple[Any, ...]:
    """Hooks that run at every step are called only where they do something."""
    idle = getattr(Defence, hook)
    return tuple([each for each in defences if getattr(type(each), hook, idle) is not idle])
