from collections import deque

from msgspec.structs import replace

from ..messages import Accusation, Message, Step, outline
from ..neighbourhood import Link, Neighbourhood
from ..trace import AUDIT, Heard, Verdict
from . import Defence, Need, needs
from .proofs import Proof, StepLog, exhibit_proves, proofs_cut, verify

FRESH_WAKES = 8  # a proof is repeated at each of these, against loss
REMINDER_WAKES = 16  # and then this often, for the absent


class Audit(Defence):
    """Cuts a neighbour whose own steps prove that it breaks the rules."""

    needs = Need.AUDIT

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.accuses = Need.ACCUSATIONS in needs(self.settings)
        self.audited: dict[str, AuditedLink] = {}
        self.announced = self.wakes = 0  # proofs, and the wakes since the last new one

    def for_link(self, link: Link) -> "AuditedLink":
        self.audited[link.id] = AuditedLink(self)
        return self.audited[link.id]

    def readmit(self, link: Link) -> None:
        self.audited[link.id].restart(link)

    def receive(self, now: float, message: Message) -> None:
        """An accusation counts only for what its steps prove."""
        shared = self.neighbourhood
        if not (self.accuses and isinstance(message, Accusation) and message.accused in shared.links):
            return
        if shared.tracing:
            shared.records += (Heard(now, message),)
        link, steps = shared.links[message.accused], message.steps
        if not shared.judges or link.id in shared.proofs or link.readmitted or steps[0].who != link.id:
            return
        if proof := verify(steps, self.settings, link.neighbours, shared.keys, shared.compiler):
            self.convict(now, link, proof, f" (a proof passed on by {message.who})")

    def announce(self, woke: bool) -> None:
        if not ((proofs := self.neighbourhood.proofs) and self.accuses):
            return
        is_news, self.announced = len(proofs) > self.announced, len(proofs)
        self.wakes = 0 if is_news else self.wakes + woke
        if is_news or (woke and (self.wakes <= FRESH_WAKES or not self.wakes % REMINDER_WAKES)):
            sender = self.neighbourhood.sender
            self.neighbourhood.messages += tuple(Accusation(*sender, *proof) for proof in proofs.items())

    def convict(self, now: float, link: Link, proof: Proof, source: str) -> None:
        self.audited[link.id].open, cuts = False, proofs_cut(self.settings)
        self.neighbourhood.conclude(Verdict(now, link.id, AUDIT, cuts, proof.reason + source, proof.steps))


class AuditedLink(StepLog):
    __slots__ = ("audit", "open")

    def __init__(self, audit: Audit) -> None:
        self.audit, self.open = audit, False

    def restart(self, link: Link) -> None:
        """The neighbour starts with a clean log."""
        shared = self.audit.neighbourhood
        if shared.judges and link.id not in shared.proofs:
            super().__init__(shared.settings, link.neighbours, shared.keys, shared.compiler)
            self.open = True

    def check(self, now: float, link: Link, step: Step) -> None:
        if step.epoch != link.latest.epoch:
            self.restart(link)
        if self.open and (proof := self.add(step)):
            self.audit.convict(now, link, proof, "")


class NetworkAudit(Audit):
    """The same for a network, whose steps name their earlier states only by digest."""

    def begin(self, now: float, elapsed: float) -> None:
        self.own: deque[Step] = deque(maxlen=2)  # an answer cites the state before the newest

    def for_link(self, link: Link) -> AuditedLink:
        self.audited[link.id] = AuditedNetworkLink(self)
        return self.audited[link.id]

    def took(self, now: float, step: Step) -> None:
        self.own.append(step)


class AuditedNetworkLink(AuditedLink):
    __slots__ = ()
    audit: NetworkAudit

    def check(self, now: float, link: Link, step: Step) -> None:
        super().check(now, link, outline(step))
        mine = step.partner is None or step.partner == self.audit.neighbourhood.info.id
        if mine and self.open and (proof := exhibit_proves(self._whole(link.latest, step), self.settings)):
            self.audit.convict(now, link, proof, "")

    def _whole(self, earlier: Step, step: Step) -> Step:
        """With its earlier states, if this agent still holds both."""
        if earlier.digest == step.before:
            for held in (*self.audit.own, earlier):
                if held.digest == step.partner_state:
                    return replace(step, before=earlier.after, partner_state=held.after)
        return step
