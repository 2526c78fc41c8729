"""The agent. It does no I/O and owns no clock.

A driver hands it the time, in ticks, and one event, and gets back that event's effects. The driver also calls
`deadline` when the time reaches `due`.
"""

import math
from typing import ClassVar

import numpy as np

from ..common.lanes import Array
from .agreement.instances import InstanceSync
from .agreement.negotiation import Negotiation
from .agreement.summary import RowSummary, Summariser
from .checkpoint import Checkpoint
from .config import AgentConfig
from .messages import (
    UNHEARD,
    Accusation,
    Ask,
    Declaration,
    FlowReport,
    Message,
    Request,
    Step,
    Weights,
    well_formed,
)
from .neighbourhood import NOTHING, Effects, carry_accounts
from .optimisers import Optimiser, state_terms
from .rows import Rows, Stored
from .stack import Stack
from .stepper import Stepper
from .trace import Agreed, Began, Ended, Heard, Notice
from .units import Agreement

WAITING = -1  # as the id of an agent's agreement, before it has one


class Agent(Stepper):
    __slots__ = (
        "began", "due", "early", "ends", "epoch", "finished", "first_seq", "held", "local", "mismatched",
        "negotiation", "rows", "sync",
    )  # fmt: skip
    negotiating: ClassVar[type[Negotiation]] = Negotiation

    def __init__(self, config: AgentConfig, optimiser: Optimiser, defences: Stack) -> None:
        super().__init__(config, optimiser, defences)
        self.rows, self.local, self.sync = config.rows, optimiser.local, InstanceSync(self.neighbourhood)
        self.negotiation: Negotiation | None = None
        self.early: dict[str, Step] = {}  # each neighbour's newest step under an agreement that I lack
        self.epoch = self.first_seq = 0
        self.began, self.ends, self.due = -math.inf, math.inf, math.inf
        self.finished = False
        self.mismatched: set[str] = set()

    @property
    def quiet(self) -> bool:
        """It takes no steps, so a driver may leave out its wakes."""
        return self.neighbourhood.quiet

    @property
    def steps(self) -> int:
        """Taken in this instance since the last start."""
        return self.latest.seq - self.first_seq

    @property
    def estimate(self) -> Array:
        """Its state, in the units of `settings.scaling`. Empty while it waits for an agreement."""
        return self.local.agreement.user_states(self.state) if self.local.agreement else self.state

    def checkpoint(self, now: float) -> Checkpoint:
        return Checkpoint.take(
            now, self.defences, self.optimiser, instance=self.instance, elapsed=now - self.began,
            epoch=self.epoch, negotiated=self.negotiation.saved() if self.negotiation else b"",
        )  # fmt: skip

    # Events

    def start(self, now: float, epoch: int = 0) -> Effects:
        self.epoch = epoch
        self._begin(now, 0)
        return self._effects()

    def resume(self, now: float, saved: Checkpoint, epoch: int) -> Effects:
        """Start from a checkpoint. `epoch` must exceed every one that this agent has used in the run."""
        self.epoch = epoch
        saved.restore(now, self.defences, self.optimiser)
        self._go_on_from(now, saved)
        return self._effects()

    def wake(self, now: float, draw: float) -> Effects:
        """The agent's own clock rang. `draw`, uniform in [0, 1), picks the partner."""
        if now >= self.due:
            self._pass_time(now)
        if self.negotiation and not self.finished:
            self.negotiation.wake()
        if not self.finished and self.agreement != WAITING:
            for defence in self.defences.announces:
                defence.announce(True)
            self._woke(now, draw)
            for defence in self.defences.wakes:
                defence.wake(now)
        return self._effects()

    def hear(self, now: float, message: Message) -> Effects:
        """Any authentic message came."""
        if now >= self.due:
            self._pass_time(now)
        if not self.finished and message.run == self.settings.run and self.began > -math.inf:
            self._take_message(now, message)
        return self._effects()

    def hear_step(self, now: float, step: Step) -> Effects:
        """The same, sooner, for a well-formed step of a neighbour in this run, while nothing is due."""
        link, shared, defences = self.links[step.who], self.neighbourhood, self.defences
        if step.instance != self.instance:
            self._take_other_instance(now, step)
            return self._effects()
        if step.agreement != self.agreement:
            if self.negotiation and not link.cut:
                self.early[step.who], self.negotiation.apart = step, True
            return self._effects()
        if shared.tracing:
            shared.records += (Heard(now, step),)
        earlier = link.latest
        if not defences.admit(now, link, step):
            for defence in defences.announces:
                defence.announce(False)
        elif step.partner == self.id:
            if self.optimiser.corrects:
                self.optimiser.hear(link, step)
            if step.opens and step.seq - 1 > link.spent:
                for defence in defences.answers:
                    if not defence.answers(now, link):
                        break
                else:
                    # A network's opening state came with the step before. If that was lost, this one serves.
                    held = step.digest and (earlier.epoch, earlier.seq) == (step.epoch, step.seq - 1)
                    self.exchange(now, link, earlier if held else step, False)
        return self._effects() if shared.messages or shared.records else NOTHING

    def new_rows(self, now: float, rows: Stored) -> Effects:
        """They count from the next instance on, since neighbours hold each instance to one objective."""
        self.rows = rows
        return self.deadline(now) if now >= self.due else NOTHING

    def deadline(self, now: float) -> Effects:
        self._pass_time(now)
        return self._effects()

    def readmit(self, now: float, agent: str) -> Effects:
        self.defences.readmit(now, agent)
        return self._effects()

    def stop(self, now: float) -> Effects:
        """End the run here."""
        if not self.finished:
            self._end(now)
            self.finished, self.due = True, math.inf
        return self._effects()

    _woke = Stepper.open

    def _effects(self) -> Effects:
        shared = self.neighbourhood
        if shared.due < self.due and not self.finished:
            self.due = shared.due
        effects = Effects(shared.messages, shared.records)
        shared.messages = shared.records = ()
        return effects

    def _take_message(self, now: float, message: Message) -> None:
        if isinstance(message, Accusation | FlowReport):
            self.defences.receive(now, message)
        elif not (link := self.links.get(message.who)):
            return
        elif message.settings != link.stamp:
            if link.id not in self.mismatched:
                self.mismatched.add(link.id)
                text = f"{link.id} has other settings, so its states are not mixed"
                self.neighbourhood.records += (Notice(now, text),)
        elif isinstance(message, Step):
            if well_formed(message, self.settings):
                self._reopen(self.hear_step(now, message))
        elif isinstance(message, Weights):
            self.defences.receive(now, message)
        elif isinstance(message, Declaration | Request):
            if self.negotiation:
                self.negotiation.hear(message)
                self._follow_agreement(now)
        elif isinstance(message, Ask) and message.of == self.id and not link.cut:
            self._repeat(now)

    def _reopen(self, effects: Effects) -> None:
        """Go on gathering after an event that was part of another."""
        if effects is not NOTHING:
            self.neighbourhood.messages, self.neighbourhood.records = effects.messages, effects.records

    def _take_other_instance(self, now: float, step: Step) -> None:
        if (later := self.sync.hear(now, step, self.instance, self.ends)) is not None:
            self._move_on(now, later, now)

    def _go_on_from(self, now: float, saved: Checkpoint) -> None:
        self.sync.come_back()
        passed, elapsed = divmod(saved.elapsed, self.settings.ticks)
        usable = saved.suits(self.settings) and not passed
        self._begin(now, saved.instance + int(passed), elapsed, saved if usable else None)

    def _pass_time(self, now: float) -> None:
        while not self.finished and now >= self.ends:
            self.defences.deadline(self.ends)
            lag = self.sync.lagging(self.ends)
            if lag and lag[0] == self.instance - 1:  # its clock runs fast, or it started early
                self.ends = max(lag[1] + self.settings.ticks, now + 1)
            elif lag:
                self.epoch += 1  # it may have been in that instance before
                self._move_on(now, lag[0] + 1, now)
            else:
                # After a long pause, whole instances have passed.
                passed = int((now - self.ends) // self.settings.ticks)
                self._move_on(now, self.instance + 1 + passed, self.ends + passed * self.settings.ticks)
        if not self.finished:
            self.defences.deadline(now)
            if self.negotiation and now >= self.negotiation.due:
                self.negotiation.deadline(now, self.estimate if self.local.agreement else None)
                self._follow_agreement(now)
            self._schedule()

    def _schedule(self) -> None:
        self.due = min(
            self.ends, self.neighbourhood.due, self.negotiation.due if self.negotiation else math.inf
        )

    def _begin(
        self, now: float, instance: int, elapsed: float = 0.0, saved: Checkpoint | None = None
    ) -> None:
        if 0 < self.settings.instances <= instance:
            self.finished, self.due = True, math.inf
            return
        self.instance, self.began, self.ends = instance, now - elapsed, now - elapsed + self._length()
        self.neighbourhood.records += (Began(now, instance, elapsed),)
        self.defences.begin(now, elapsed)
        self.neighbourhood.latest, self.first_seq = UNHEARD, UNHEARD.seq
        self.local.begin(instance)
        self.early, self.held = {step.who: step for step in self.sync.arrive(instance)}, self._own_rows(now)
        if not saved:
            self.optimiser.memory.clear()
        if agreeing := self.settings.agreeing:
            speaks, self.agreement = self.id in agreeing.committee, WAITING
            summariser = Summariser(self.settings, self.local.objective, self.held) if speaks else None
            self.negotiation = self.negotiating(
                self.neighbourhood, instance, self.began, summariser, self._declared
            )
            self.negotiation.start(now, saved.negotiated if saved else b"")
            self._follow_agreement(now, saved)
        else:
            self._announce(now, *((saved.seq, saved.state) if saved else (0, b"")))
        self._schedule()

    def _follow_agreement(self, now: float, saved: Checkpoint | None = None) -> None:
        """Take up any new agreement, and carry the state and the links' pulls into its units."""
        assert self.negotiation
        old = self.local.agreement
        new = self.negotiation.agreement
        if new is old or not new:
            return
        seq, state = (saved.seq, saved.state) if saved else (0, b"")
        if old:
            seq, state = self._seq_after_a_change(), self.settings.packed(self._carry(old, new))
            self.optimiser.memory.clear()
        self.local.agreement, self.agreement = new, new.id
        self.neighbourhood.records += (Agreed(now, new),)
        self.defences.agreed(now)
        self._announce(now, seq, state)

    def _carry(self, old: Agreement, new: Agreement) -> Array:
        if self.neighbourhood.accounts.size:
            carry_accounts(self.neighbourhood.accounts, new.gradient_map(old, self.settings.dim))
        return new.carry_states(old, self.state, self.settings.terms.box)

    def _length(self) -> float:
        return self.settings.ticks

    def _seq_after_a_change(self) -> int:
        """Steps 0 and 1 would have to start inside the range of first states."""
        return max(self.latest.seq + 1, 2)

    def _announce(self, now: float, seq: int, state: bytes) -> None:
        """Load the rows, and publish the state to go on from: a first one, if none is given."""
        self._load_rows(now, self.settings.vector(state))
        self.first_seq, state = seq - self.steps, state or self.first_state(now)
        place, stated = (self.instance, self.epoch, seq), self.neighbourhood.stated.tobytes()
        self._publish(
            now,
            Step(*self.neighbourhood.sender, *place, state, state, agreement=self.agreement, stated=stated),
        )
        early, self.early = self.early, {}
        for step in early.values():
            self._reopen(self.hear_step(now, step))

    def _load_rows(self, now: float, state: Array) -> None:
        self.local.load(*self._working_rows(now))
        state_terms(
            self.optimiser,
            self.local,
            state if len(state) else np.zeros(self.settings.dim),
            self.neighbourhood.stated,
        )

    def _own_rows(self, now: float) -> Rows:
        return self.rows.load(self.instance)

    def _declared(self, summary: RowSummary) -> RowSummary:
        return summary

    def _working_rows(self, now: float) -> Rows:
        return self.local.working_rows(self.held)

    def _end(self, now: float) -> None:
        self.defences.end(now, self.instance)
        if self.latest is not UNHEARD:
            self.neighbourhood.records += (Ended(now, self.instance, self.latest.after, self.steps),)

    def _move_on(self, now: float, instance: int, began: float) -> None:
        self._end(min(now, self.ends))
        self._begin(now, instance, now - began)
