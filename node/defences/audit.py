from ..messages import Accusation, Step, Weights
from ..neighbourhood import Link, Neighbourhood
from ..trace import AUDIT, Heard, Verdict
from . import Defence, Need, needs
from .proofs import Proof, StepLog, proofs_cut, verify

FRESH_WAKES = 8  # a proof is repeated at each of these, against loss
REMINDER_WAKES = 16  # and then this often, for the absent


class Audit(Defence):
    """Cuts a neighbour whose own steps prove that it breaks the rules."""

    needs = Need.AUDIT

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.accuses = Need.ACCUSATIONS in needs(self.settings)
        self.announced = self.wakes = 0  # proofs, and the wakes since the last new one

    def begin(self, now: float, elapsed: float) -> None:
        self.logs: list[StepLog | None] = [None] * len(self.neighbourhood.links)

    def check(self, now: float, link: Link, step: Step) -> None:
        if step.epoch != link.latest.epoch:
            self.readmit(link)
        if (log := self.logs[link.number]) and (proof := log.add(step)):
            self._convict(now, link, proof, "")

    def readmit(self, link: Link) -> None:
        """The neighbour starts with a clean log."""
        shared = self.neighbourhood
        if shared.judges and link.id not in shared.proofs:
            self.logs[link.number] = StepLog(self.settings, link.neighbours, shared.keys, shared.compiler)

    def receive(self, now: float, message: Accusation | Weights) -> None:
        """An accusation counts only for what its steps prove."""
        shared = self.neighbourhood
        if not (self.accuses and isinstance(message, Accusation) and message.accused in shared.links):
            return
        if shared.tracing:
            shared.records.append(Heard(now, message))
        link, steps = shared.links[message.accused], message.steps
        if not shared.judges or link.id in shared.proofs or link.readmitted or steps[0].who != link.id:
            return
        if proof := verify(steps, self.settings, link.neighbours, shared.keys, shared.compiler):
            self._convict(now, link, proof, f" (a proof passed on by {message.who})")

    def announce(self, woke: bool) -> None:
        if not ((proofs := self.neighbourhood.proofs) and self.accuses):
            return
        is_news, self.announced = len(proofs) > self.announced, len(proofs)
        self.wakes = 0 if is_news else self.wakes + woke
        if is_news or (woke and (self.wakes <= FRESH_WAKES or not self.wakes % REMINDER_WAKES)):
            sender = self.neighbourhood.sender
            self.neighbourhood.messages += [Accusation(*sender, *proof) for proof in proofs.items()]

    def _convict(self, now: float, link: Link, proof: Proof, source: str) -> None:
        self.logs[link.number], cuts = None, proofs_cut(self.settings)
        self.neighbourhood.conclude(Verdict(now, link.id, AUDIT, cuts, proof.reason + source, proof.steps))
