"""The agent. It does no I/O and owns no clock.

A driver hands it the time, in ticks, and one event, and gets back that event's effects. The driver also calls
`deadline` when the time reaches `due`.
"""

import math

import numpy as np
from msgspec.structs import replace

from ..common.kinds import Stateful
from ..common.lanes import Array, Lane, rule
from ..common.streams import bits, fill
from . import checkpoint
from .checkpoint import Checkpoint, pack_memory, unpack_memory
from .config import AgentConfig
from .instances import InstanceSync
from .messages import UNHEARD, Accusation, Ask, Message, Step, Weights, well_formed
from .neighbourhood import NOTHING, Effects, Link
from .optimisers import Optimiser
from .rows import Rows, Stored
from .stack import Stack
from .terms import HALF
from .trace import Began, Ended, Heard, Notice, Took


class Agent:
    def __init__(self, config: AgentConfig, optimiser: Optimiser, defences: Stack) -> None:
        self.config, self.optimiser, self.defences = config, optimiser, defences
        self.id, self.settings, self.rows = config.info.id, config.info.settings, config.rows
        self.neighbourhood = shared = defences.neighbourhood
        self.links, self.standing, self.keys = shared.links, shared.standing, shared.keys
        self.sync = InstanceSync()
        self.instance = self.epoch = self.first_seq = 0
        self.began = self.repeated = -math.inf
        self.ends = self.due = math.inf
        self.finished = False
        self.mismatched: set[str] = set()

    @property
    def latest(self) -> Step:
        return self.neighbourhood.latest

    @property
    def state(self) -> Array:
        return self.neighbourhood.state

    @property
    def steps(self) -> int:
        """Taken in this instance since the last start."""
        return self.latest.seq - self.first_seq

    @property
    def row_weight(self) -> float:
        """Below 1 where the rows were weighed down to fit the public limits."""
        return self.optimiser.local.shard.weight / self.settings.weight

    def checkpoint(self, now: float) -> Checkpoint:
        cuts = [replace(link.cut, tick=link.cut.tick - now) for link in self.links.values() if link.cut]
        readmitted = [link.id for link in self.links.values() if link.readmitted]
        memories = {name: pack_memory(part.memory, name) for name, part in self._parts() if part.memory}
        place = (self.instance, now - self.began, self.latest.seq, self.latest.after)
        return Checkpoint(checkpoint.VERSION, self.settings.run, *place, cuts, readmitted, memories)

    # Events

    def start(self, now: float, epoch: int = 0) -> Effects:
        self.epoch = epoch
        self._begin(now, 0)
        return self._effects()

    def resume(self, now: float, saved: Checkpoint, epoch: int) -> Effects:
        """Start from a checkpoint. `epoch` must exceed every one that this agent has used in the run."""
        self.epoch = epoch
        for link in self.links.values():
            link.readmitted = link.id in saved.readmitted
        for cut in saved.cuts:
            if cut.agent in self.links:
                self.neighbourhood.enforce(replace(cut, tick=cut.tick + now))
        for name, part in self._parts():
            part.memory = unpack_memory(saved.memories[name]) if name in saved.memories else {}
        passed, elapsed = divmod(saved.elapsed, self.settings.ticks)
        last = Step("", b"", "", 0, 0, saved.seq, saved.state, saved.state)
        usable = not passed and saved.seq and well_formed(last, self.settings.dim, self.settings.terms.box)
        self._begin(now, saved.instance + int(passed), elapsed, last if usable else None)
        return self._effects()

    def wake(self, now: float, draw: float) -> Effects:
        """The agent's own clock rang. `draw`, uniform in [0, 1), picks the partner."""
        if now >= self.due:
            self._pass_time(now)
        if not self.finished:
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
        if (
            not self.finished
            and message.run == self.settings.run
            and self.neighbourhood.latest is not UNHEARD
        ):
            self._take_message(now, message)
        return self._effects()

    def hear_step(self, now: float, step: Step) -> Effects:
        """The same, sooner, for a well-formed step of a neighbour in this run, while nothing is due."""
        link, shared, defences = self.links[step.who], self.neighbourhood, self.defences
        if step.instance != self.instance:
            self._take_other_instance(now, step)
            return self._effects()
        if shared.tracing:
            shared.records += (Heard(now, step),)
        if not defences.admit(now, link, step):
            for defence in defences.announces:
                defence.announce(False)
        elif step.partner == self.id and step.opens and step.seq - 1 > link.spent:
            for defence in defences.answers:
                if not defence.answers(now, link):
                    break
            else:
                self.exchange(now, link, step, False)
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

    # The parts of an exchange, which an attack may also call

    def open(self, now: float, draw: float) -> None:
        if not (standing := self.standing):
            self.step(now, None, self.latest.after, 0.0)
            return
        link = standing[int(draw * len(standing))]
        if link.latest.seq > link.spent:
            self.exchange(now, link, link.latest, True)
        else:
            self.neighbourhood.messages += (Ask(*self.neighbourhood.sender, link.id),)

    def exchange(self, now: float, link: Link, theirs: Step, opens: bool) -> None:
        """Mix with a neighbour: with its newest state to open, or with the one it opened from to answer."""
        seq, state = (theirs.seq, theirs.after) if opens else (theirs.seq - 1, theirs.before)
        link.spent = seq
        share = self.defences.share(now, link, state, not opens) if self.defences.shares else HALF
        self.step(now, link.id, state, share, theirs.epoch, seq, opens, self.keys.receipt(theirs, seq))

    def step(
        self, now: float, partner: str | None, cited: bytes, share: float,
        epoch: int = 0, seq: int = 0, opens: bool = False, receipt: bytes = b"",
    ) -> None:  # fmt: skip
        last = self.neighbourhood.latest
        step = Step(
            last.run, last.settings, last.who, last.instance, last.epoch, last.seq + 1,
            before=last.after, after=self.next_state(now, last, cited, share),
            partner=partner, partner_epoch=epoch, partner_seq=seq, partner_state=cited,
            share=share, opens=opens, receipt=receipt,
        )  # fmt: skip
        self._publish(now, step)

    def next_state(self, now: float, last: Step, cited: bytes, share: float) -> bytes:
        if self.defences.mixes and share:
            mixed = self.defences.mixes[0].mix(now, cited)
            return self.optimiser.step(last.seq, 0.0, mixed, mixed)
        return self.optimiser.step(last.seq, share, last.after, cited)

    def first_state(self, now: float) -> bytes:
        first = np.empty(self.settings.dim)
        draw_first_state(first, self.config.key, self.instance, self.settings.start)
        return first.tobytes()

    _woke = open

    def _effects(self) -> Effects:
        shared = self.neighbourhood
        if shared.due < self.due and not self.finished:
            self.due = shared.due
        effects = Effects(shared.messages, shared.records)
        shared.messages = shared.records = ()
        return effects

    def _take_message(self, now: float, message: Message) -> None:
        if isinstance(message, Accusation):
            self.defences.receive(now, message)
        elif not (link := self.links.get(message.who)):
            return
        elif message.settings != link.stamp:
            if link.id not in self.mismatched:
                self.mismatched.add(link.id)
                text = f"{link.id} has other settings, so its states are not mixed"
                self.neighbourhood.records += (Notice(now, text),)
        elif isinstance(message, Step):
            if well_formed(message, self.settings.dim, self.settings.terms.box):
                self._reopen(self.hear_step(now, message))
        elif isinstance(message, Weights):
            self.defences.receive(now, message)
        elif message.of == self.id and not link.cut and now >= self.repeated + 1:
            self.repeated = now
            self.neighbourhood.messages += (self.latest,)

    def _reopen(self, effects: Effects) -> None:
        """Go on gathering after an event that was part of another."""
        if effects is not NOTHING:
            self.neighbourhood.messages, self.neighbourhood.records = effects.messages, effects.records

    def _take_other_instance(self, now: float, step: Step) -> None:
        if step.partner is not None and not self.keys.vouched(step):
            return
        self.sync.note(step, self.instance)
        agreed = self.sync.agreed([link.id for link in self.standing], self.id)
        if agreed is not None and not 0 < self.settings.instances <= agreed:
            self._move_on(now, agreed, now)

    def _publish(self, now: float, step: Step) -> None:
        shared = self.neighbourhood
        shared.latest = step = self.keys.signed(step)
        shared.messages += (step,)
        if shared.tracing:
            shared.records += (Took(now, step),)
        for defence in self.defences.tooks:
            defence.took(now, step)

    def _pass_time(self, now: float) -> None:
        while not self.finished and now >= self.ends:
            self.defences.deadline(self.ends)
            unheard = [link.id for link in self.standing if link.latest is UNHEARD]
            if not self.settings.instances and self.sync.waits(unheard, len(self.standing)):
                self.ends = now + self.settings.ticks
            else:
                # After a long pause, whole instances have passed.
                passed = int((now - self.ends) // self.settings.ticks)
                self._move_on(now, self.instance + 1 + passed, self.ends + passed * self.settings.ticks)
        if not self.finished:
            self.defences.deadline(now)
            self.due = min(self.ends, self.neighbourhood.due)

    def _begin(self, now: float, instance: int, elapsed: float = 0.0, saved: Step | None = None) -> None:
        if 0 < self.settings.instances <= instance:
            self.finished, self.due = True, math.inf
            return
        self.instance, self.began, self.ends = instance, now - elapsed, now - elapsed + self.settings.ticks
        self.neighbourhood.records += (Began(now, instance, elapsed),)
        self.defences.begin(now, elapsed)
        self.due = min(self.ends, self.neighbourhood.due)
        self.optimiser.local.load(*self._rows(now))
        if not saved:
            self.optimiser.memory.clear()
        self.first_seq, state = (saved.seq, saved.after) if saved else (0, self.first_state(now))
        self._publish(
            now, Step(*self.neighbourhood.sender, instance, self.epoch, self.first_seq, state, state)
        )
        for step in self.sync.arrive(instance):
            self._reopen(self.hear_step(now, step))

    def _rows(self, now: float) -> Rows:
        return self.rows.load(self.instance)

    def _end(self, now: float) -> None:
        self.defences.end(now, self.instance)
        self.neighbourhood.records += (Ended(now, self.instance, self.latest.after, self.steps),)

    def _move_on(self, now: float, instance: int, began: float) -> None:
        self._end(min(now, self.ends))
        self._begin(now, instance, now - began)

    def _parts(self) -> list[tuple[str, Stateful]]:
        return [(type(self.optimiser).__name__, self.optimiser), *self.defences.named.items()]


@rule
def draw_first_state(out: Array, key: Lane, instance: int, start: tuple[float, float]) -> None:
    fill(out, bits(key, instance), 0, start[0], start[1])
