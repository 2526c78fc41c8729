"""One neighbour's recent steps, and the search for a proof among them.

A proof is one or two steps of one agent, instance, epoch and agreement that no delay, loss or crash could
draw from an honest agent. Steps may arrive in any order, and a missing one proves nothing.
"""

from collections.abc import Sequence
from functools import lru_cache
from threading import get_ident
from typing import NamedTuple

from ....common.lanes import Array, Compiler, uncompiled
from ...config import Settings, stamp
from ...keys import Keys, NetworkKeys
from ...messages import DIGEST_BYTES, Step, outline, well_formed
from .. import Need, needs
from . import inequalities, networks
from .inequalities import DEPTH, FAR_START, SIZE

BREACHES = {
    SIZE: "reveals a longer gradient than the public limit",
    inequalities.CONVEXITY: "reveal gradients that no convex objective has",
    inequalities.SMOOTHNESS: "reveal a gradient that changes faster than the public curvature allows",
    FAR_START: "starts outside the public range of first states",
}


class Proof(NamedTuple):
    breach: str
    steps: tuple[Step, ...]

    @property
    def reason(self) -> str:
        return describe({step.seq for step in self.steps}, self.breach)


def describe(numbers: set[int], breach: str) -> str:
    return f"its step{'s' * (len(numbers) > 1)} {' and '.join(map(str, sorted(numbers)))} {breach}"


def proofs_cut(settings: Settings) -> bool:
    """An audit that is only watched reports them."""
    return settings.cuts and Need.AUDIT in needs(settings)


@lru_cache(maxsize=4)
def _work(dim: int, thread: int) -> Array:
    """One for all of a thread's logs, so that it stays in the processor's cache."""
    return inequalities.blank_step(dim)


class StepLog:
    __slots__ = (
        "cited", "compiler", "examine", "history", "reveals", "settings", "steps", "terms", "vouched", "work",
    )  # fmt: skip

    def __init__(
        self, settings: Settings, neighbours: tuple[str, ...], keys: Keys, compiler: Compiler
    ) -> None:
        self.settings, self.terms, self.compiler = settings, settings.terms, compiler
        self.vouched, self.reveals = keys.vouched, not settings.neural  # a network's log holds outlines
        if self.reveals:
            self.examine, self.work = compiler(inequalities.examine), _work(settings.dim, get_ident())
            self.history = inequalities.blank_history(settings.dim)
        self.steps: list[Step | None] = [None] * DEPTH
        self.cited: dict[str, Step | None] = dict.fromkeys(neighbours)  # the latest step to cite each

    def add(self, step: Step) -> Proof | None:
        """Add a well-formed, authentic step."""
        seq, steps, partner = step.seq, self.steps, step.partner
        held = steps[seq % DEPTH]
        if held and held.seq >= seq:
            twice = held.seq == seq and held != step
            return Proof("was published in two versions", (held, step)) if twice else None

        earlier, later = steps[(seq - 1) % DEPTH], steps[(seq + 1) % DEPTH]
        if earlier and earlier.after != step.before and earlier.seq == seq - 1:
            return Proof("do not join up: the state jumps between them", (earlier, step))
        if later and later.seq == seq + 1 and later.before != step.after:
            return Proof("do not join up: the state jumps between them", (later, step))
        if seq <= 1 and self.reveals and self._starts_outside(step):
            return Proof(BREACHES[FAR_START], (step,))

        if partner is not None:
            if partner not in self.cited:
                return Proof("cites an agent that is not its neighbour", (step,))
            if not self.vouched(step):
                return Proof("cites a state that its partner never published", (step,))
            last = self.cited[partner]
            if last is None or last.seq < seq:
                if last and step.partner_seq <= last.partner_seq and step.partner_epoch <= last.partner_epoch:
                    return Proof("cite a partner's state twice, or out of order", (last, step))
                self.cited[partner] = step

        if step.partner_state and self.reveals:
            found = self.examine(
                self.terms,
                step.stated,
                self.history,
                self.work,
                seq,
                step.share,
                step.before,
                step.partner_state,
                step.after,
            )
            if found:
                return self._numerical(step, *divmod(found, DEPTH))
        steps[seq % DEPTH] = step
        if not step.partner_state and self.reveals:
            self.history[:, seq % DEPTH] = 0
        return None

    def _starts_outside(self, step: Step) -> bool:
        if Need.LIMIT not in needs(self.settings) or (step.seq == 1 and not step.partner_state):
            return False
        return self.compiler(inequalities.starts_outside)(step.before, self.settings.start)

    def _numerical(self, step: Step, broken: int, row: int) -> Proof:
        other = None if broken == SIZE else self.steps[row]
        return Proof(BREACHES[broken], (other, step) if other else (step,))


def exhibit_proves(step: Step, settings: Settings) -> Proof | None:
    """What follows from the states that a network's step gives whole."""
    if not step.seq and Need.LIMIT in needs(settings) and networks.starts_outside(step, settings):
        return Proof(BREACHES[FAR_START], (step,))
    whole = all(len(each) not in (0, DIGEST_BYTES) for each in (step.before, step.partner_state, step.after))
    if whole and not settings.synchronous and networks.is_too_long(step, settings):
        return Proof(BREACHES[SIZE], (step,))
    return None


def verify(
    steps: Sequence[Step], settings: Settings, neighbours: tuple[str, ...], keys: Keys,
    compiler: Compiler = uncompiled,
) -> Proof | None:  # fmt: skip
    """Check steps from anywhere. `neighbours` are those of the agent that took them."""
    first, log = steps[0], StepLog(settings, neighbours, keys, compiler)
    expected = settings.run, stamp(settings.digest(), neighbours), first.who, first.instance, first.epoch
    for step in steps:
        if (
            step.run,
            step.settings,
            step.who,
            step.instance,
            step.epoch,
        ) != expected or step.agreement != first.agreement:
            return None
        if not (well_formed(step, settings, exhibit=True) and keys.authentic(step)):
            return None
        if isinstance(keys, NetworkKeys):
            if proof := exhibit_proves(step, settings):
                return proof
            step = outline(keys.brief(step))
        if proof := log.add(step):
            return proof
    return None
