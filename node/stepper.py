"""Taking a step: whom to mix with, what to cite, and what to publish. An attack may call each part."""

import math

import numpy as np

from ..common.lanes import Array, Lane, rule
from ..common.streams import bits, fill
from .config import AgentConfig
from .messages import Ask, Step, outline
from .neighbourhood import Link
from .optimisers import Optimiser
from .stack import Stack
from .terms import HALF
from .trace import Took, outline_stride


class Stepper:
    """The part of an agent that works within one instance and agreement."""

    # Slots keep a large simulation's agents in the processor's cache.
    __slots__ = (
        "agreement", "config", "defences", "id", "instance", "keys", "links", "neighbourhood", "optimiser",
        "repeated", "settings", "standing",
    )  # fmt: skip

    def __init__(self, config: AgentConfig, optimiser: Optimiser, defences: Stack) -> None:
        self.config, self.optimiser, self.defences = config, optimiser, defences
        self.id, self.settings = config.info.id, config.info.settings
        self.neighbourhood = shared = defences.neighbourhood
        self.links, self.standing, self.keys = shared.links, shared.standing, shared.keys
        self.instance = self.agreement = 0
        self.repeated = -math.inf

    @property
    def latest(self) -> Step:
        return self.neighbourhood.latest

    @property
    def state(self) -> Array:
        return self.neighbourhood.state

    def open(self, now: float, draw: float) -> None:
        if not (standing := self.standing) or self.settings.synchronous:
            self.step(now, None, self.latest.after, 0.0, digest=self.latest.digest)
            return
        link = standing[int(draw * len(standing))]
        if link.latest.seq > link.spent:
            self.exchange(now, link, link.latest, True)
        else:
            self.neighbourhood.messages += (Ask(*self.neighbourhood.sender, link.id),)

    def exchange(self, now: float, link: Link, theirs: Step, opens: bool) -> None:
        """Mix with a neighbour: with its newest state to open, or with the one it opened from to answer."""
        seq, state = offered(theirs, opens)
        link.spent = seq
        share = self.defences.share(now, link, state, not opens) if self.defences.shares else HALF
        receipt = self.keys.receipt(theirs, seq)
        self.step(now, link.id, state, share, theirs.epoch, seq, opens, receipt, theirs.digest)

    def step(
        self, now: float, partner: str | None, cited: bytes, share: float,
        epoch: int = 0, seq: int = 0, opens: bool = False, receipt: bytes = b"", digest: bytes = b"",
    ) -> None:  # fmt: skip
        last = self.neighbourhood.latest
        after = self.next_state(now, last, cited, share, self.links.get(partner), opens)  # type: ignore[arg-type]
        step = Step(
            last.run, last.settings, last.who, last.instance, last.epoch, last.seq + 1,
            before=last.digest or last.after, after=after,
            partner=partner, partner_epoch=epoch, partner_seq=seq, partner_state=digest or cited,
            share=share, opens=opens, receipt=receipt,
            agreement=self.agreement, stated=self.neighbourhood.stated.tobytes(),
        )  # fmt: skip
        self._publish(now, step)

    def next_state(
        self, now: float, last: Step, cited: bytes, share: float, link: Link | None, opens: bool
    ) -> bytes:
        if self.defences.mixes and (share or (self.settings.synchronous and self._unspent())):
            mixed = self.defences.mixes[0].mix(now, cited)
        elif self.settings.synchronous:
            mixed = self.mix_with_all(now, defended=True)
        else:
            return self.optimiser.step(now, last.seq, share, last.after, cited, link, opens)
        return self.optimiser.step(now, last.seq, 0.0, mixed, mixed, link, opens)

    def mix_with_all(self, now: float, defended: bool) -> bytes:
        """For a synchronous round, with Metropolis weights. A defence's share scales a neighbour's."""
        own = self.state
        mixed = own.copy()
        for link in self._unspent():
            link.spent = link.latest.seq
            share = self.defences.share(now, link, link.latest.after, False) if defended else HALF
            mixed += share / HALF / (1 + max(len(self.links), len(link.neighbours))) * (link.state - own)
        return mixed.tobytes()

    def first_state(self, now: float) -> bytes:
        if (neural := self.settings.neural) and neural.seed is not None:
            return self.optimiser.local.initial_state(neural.seed + self.instance)
        first = np.empty(self.settings.dim)
        draw_first_state(first, self.config.key, self.instance, self.settings.start)
        return self.settings.packed(first)

    def _unspent(self) -> list[Link]:
        """The links with a state that has not been mixed yet, so that a dead agent has no pull."""
        return [link for link in self.standing if link.latest.seq > link.spent]

    def _repeat(self, now: float) -> None:
        if now >= self.repeated + 1 and self.latest.after:
            self.repeated = now
            self.neighbourhood.messages += (self.latest,)

    def _publish(self, now: float, step: Step) -> None:
        shared = self.neighbourhood
        shared.latest = step = self.keys.signed(step)
        shared.messages += (step,)
        if shared.tracing:
            shared.records += (Took(now, step),)
        elif shared.outlining and step.seq % outline_stride(self.settings) == 0:
            shared.records += (Took(now, outline(step)),)
        for defence in self.defences.tooks:
            defence.took(now, step)


def offered(theirs: Step, opens: bool) -> tuple[int, bytes]:
    """The number and the state to mix with. A network's step holds only one."""
    return (theirs.seq, theirs.after) if opens or theirs.digest else (theirs.seq - 1, theirs.before)


@rule
def draw_first_state(out: Array, key: Lane, instance: int, start: tuple[float, float]) -> None:
    fill(out, bits(key, instance), 0, start[0], start[1])
