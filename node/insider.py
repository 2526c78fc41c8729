"""A malicious agent: an honest one until its attack starts, and then whatever the attack's hooks make it."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ..common import kinds
from ..common.lanes import Array, Key, Lane, Matrix, clamp, lanes, rule, tail
from ..common.streams import bits, fill
from .agent import Agent
from .agreement.summary import RowSummary
from .config import AgentConfig, AttackerConfig
from .messages import FlowReport, Step, encode
from .neighbourhood import Effects, Link
from .optimisers import Optimiser
from .rows import Rows
from .stack import Stack
from .stepper import offered
from .terms import HALF, STATED, Terms, descent_terms
from .units import Agreement, standard_state

TARGET_RANGE = (-0.5, 0.5)
OWN_UPDATES = 16


class Turn(NamedTuple):
    """What an attacker knows when it is about to publish a state."""

    out: Array  # the state that an honest step gave
    before: Array
    mixed: Array
    target: Array  # α
    noise: Array  # fresh and uniform on [−1, 1]
    around: Matrix  # the last heard state of each neighbour, or of all that it watches, a row each
    knobs: Array  # the attack's numeric parameters, in the order of its fields
    terms: Terms  # its own, with the step along its gradient
    seq: int  # steps taken before this one
    tick: float  # since the attack, or this instance, began
    fade: float  # λ^tick
    shift: Array  # what its link corrections take off `mixed`; empty unless the optimiser keeps any


class Citation(NamedTuple):
    """The partner's state that a step mixes with, as the step will name it."""

    partner: str | None
    state: bytes
    share: float
    epoch: int = 0
    seq: int = 0
    opens: bool = False
    receipt: bytes = b""


class Insider(Agent):
    def __init__(self, config: AgentConfig, optimiser: Optimiser, defences: Stack, attack: Any) -> None:
        """`attack` has the hooks of an `Attack`, each of which is handed this insider."""
        super().__init__(config, optimiser, defences)
        assert config.attacker
        self.attacker, self.attack, self.knobs = config.attacker, attack, kinds.knobs(attack)
        self.memory: dict[str, Any] = {}  # the attack's own notes, cleared at each instance
        self.active, self.lies = False, attack.lies
        self.draw_noise = self.neighbourhood.compiler(draw_noise) if self.lies else draw_noise
        self.watched: list[Agent] = []  # the honest agents, which a simulation shows an omniscient attacker

    def around(self) -> Matrix:
        """The honest states that it knows."""
        if not (watched := self._in_view()):
            return self.neighbourhood.around()
        return np.array([agent.state for agent in watched])

    def updates(self, turn: Turn) -> Matrix:
        """What honest steps lately took off their mixed states. Its own stand in, unless it is omniscient."""
        if watched := self._in_view():
            return np.array([agent.optimiser.last_update() for agent in watched])
        own = self.memory.setdefault("updates", deque(maxlen=OWN_UPDATES))
        own.append(turn.mixed - turn.out)
        return np.array(own)

    def signed(self, step: Step, **changes: Any) -> Step:
        """A changed copy of a step, under the insider's own signature."""
        return self.keys.signed(replace(step, **changes, signature=b""))

    def rewrite(self, step: Step, **changes: Any) -> Step:
        """Change the step just taken, and go on from the changed one."""
        self.neighbourhood.latest = changed = self.signed(step, **changes)
        self.epoch = changed.epoch
        self.first_seq += changed.seq - step.seq  # skipped numbers are no work done
        return changed

    def citation(self, theirs: Step, opens: bool) -> Citation:
        """An honest citation of a step that was heard."""
        seq, state = offered(theirs, opens)
        return Citation(theirs.who, state, HALF, theirs.epoch, seq, opens, self.keys.receipt(theirs, seq))

    def exchange(self, now: float, link: Link, theirs: Step, opens: bool) -> None:
        if not self._attacks(now):
            super().exchange(now, link, theirs, opens)
            return
        honest = self.citation(theirs, opens)
        link.spent = honest.seq
        if citation := self.attack.cite(self, honest):
            self.step(now, *citation)

    def next_state(
        self, now: float, last: Step, cited: bytes, share: float, link: Link | None, opens: bool
    ) -> bytes:
        if not self._attacks(now):
            return super().next_state(now, last, cited, share, link, opens)
        before = self.mix_with_all(now, defended=False) if self.settings.synchronous else last.after
        after = self.optimiser.step(now, last.seq, share, before, cited, link, opens)
        if not self.lies:
            return after
        honest, mixed = self.optimiser.after, self.optimiser.mixed
        return self._lie(now, honest, self.settings.vector(last.after), mixed, last.seq, last.seq + 1)

    def first_state(self, now: float) -> bytes:
        honest = super().first_state(now)
        if not (self.active and self.attack.lies_first):
            return honest
        first = self.settings.vector(honest)
        return self._lie(now, first.copy(), first, first, 0, 0)

    def _in_view(self) -> list[Agent]:
        return [agent for agent in self.watched if agent.latest.after and agent.agreement == self.agreement]

    def _woke(self, now: float, draw: float) -> None:
        if self._attacks(now):
            self.attack.wake(self, now, draw)
        else:
            self.open(now, draw)

    def hear_step(self, now: float, step: Step) -> Effects:
        known = (link := self.links[step.who]).latest
        effects = super().hear_step(now, step)
        if not (self.active and link.latest is step is not known):
            return effects
        self._reopen(effects)
        self.attack.hear(self, now, step)
        return self._effects()

    def _publish(self, now: float, step: Step) -> None:
        super()._publish(now, step)
        if self.active:
            shared = self.neighbourhood
            shared.messages, signed = shared.messages[:-1], shared.messages[-1]
            sent = tuple(self.attack.send(self, signed))
            shared.messages += sent

    def _pass_time(self, now: float) -> None:
        super()._pass_time(now)
        shared = self.neighbourhood
        if self.active:
            shared.messages = tuple(
                self._reported(each) if type(each) is FlowReport else each for each in shared.messages
            )

    def _reported(self, report: FlowReport) -> FlowReport:
        changed: FlowReport = replace(self.attack.report(self, report), signature=b"")
        return replace(changed, signature=self.keys.sign(encode(changed)))

    def _own_rows(self, now: float) -> Rows:
        attacker, rows = self.attacker, super()._own_rows(now)
        self.noise_key = int(bits(attacker.noise_key, self.instance))
        self.delay = attack_delay(attacker.start, self.instance, self.settings.ticks)
        self.active = now - self.began >= self.delay
        return self.attack.tamper(rows, len(self.settings.classes)) if self.active else rows

    def _declared(self, summary: RowSummary) -> RowSummary:
        return self.attack.declare(summary) if self.active else summary

    def _working_rows(self, now: float) -> Rows:
        self.true_rows = rows = super()._working_rows(now)
        self.target = target_of(self.attacker, self.instance, self.settings.dim, self.local.agreement)
        self.memory.clear()
        return self.attack.poison(rows, self.target) if self.active else rows

    def _attacks(self, now: float) -> bool:
        if not self.active and now - self.began >= self.delay:
            self.held = self._own_rows(now)
            self._load_rows(now, self.state)
        return self.active

    def _lie(self, now: float, honest: Array, before: Array, mixed: Array, seq: int, draw: int) -> bytes:
        noise, tick, stated = np.empty(len(honest)), now - self.began - self.delay, self.neighbourhood.stated
        terms, shift = descent_terms(self.settings.terms, stated, seq), tail(stated, STATED + len(honest))
        self.draw_noise(noise, self.noise_key, draw)
        known = (self.target, noise, self.around(), self.knobs, terms)
        if self.settings.neural:  # attacks are written for float64
            honest, before, mixed = (each.astype(float) for each in (honest, before, mixed))
        turn = Turn(honest, before, mixed, *known, seq, tick, self.attacker.decay**tick, shift)
        lie = kinds.numbers(self.attack, "lie", self.attack.choose(self, turn), honest.shape)
        return self.settings.packed(clamp(lie, -terms.box, terms.box))


def target_of(attacker: AttackerConfig, instance: int, dim: int, agreement: Agreement | None = None) -> Array:
    """In the agreement's working units. A drawn target is drawn in standard ones."""
    target = np.empty(dim)
    draw_target(target, given_target(attacker, dim, agreement), attacker.target_key, instance)
    return agreement.working(target) if agreement else target


def given_target(attacker: AttackerConfig, dim: int, agreement: Agreement | None) -> Array:
    given = np.array(attacker.target or [math.nan] * dim, float)
    return standard_state(agreement.scaling if agreement else None, given)


@rule
def draw_target(out: Array, given: Array, key: Lane, instance: int) -> None:
    """The target that the scenario gives, or, if that is NaN, one drawn for this instance."""
    for k in lanes(len(out)):
        out[k] = given[k]
    if math.isnan(given[0]):
        fill(out, bits(key, instance), 0, TARGET_RANGE[0], TARGET_RANGE[1])


@rule
def draw_noise(out: Array, key: Key, draw: int) -> None:
    fill(out, key, draw, -1.0, 1.0)


@rule
def attack_delay(start: float, instance: int, ticks: int) -> float:
    """The ticks for which an attacker behaves in an instance. Its `start` counts on across instances."""
    return max(0.0, start - instance * ticks)
