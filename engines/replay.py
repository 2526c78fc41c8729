"""Judging an agent's trace again, with the defences that the agent had or with others."""

from collections.abc import Iterable
from itertools import chain, dropwhile

from msgspec.structs import replace

from ..node.assembly import defences_of
from ..node.config import AgentInfo, Settings
from ..node.defences.detection import Detection
from ..node.defences.proofs import verify
from ..node.keys import keys_for
from ..node.messages import DIGEST_BYTES, Step
from ..node.neighbourhood import Neighbourhood
from ..node.stack import Stack
from ..node.trace import (
    ORACLE,
    Agreed,
    Began,
    Ended,
    Heard,
    Learned,
    Notice,
    Readmitted,
    Record,
    Took,
    Verdict,
)
from .compiler import compiled


def replay_trace(info: AgentInfo, recorded: AgentInfo, batches: Iterable[list[Record]]) -> list[Record]:
    """What an agent with `info` concludes from the records of the one with `recorded`, with their `Ended`."""
    shared = Neighbourhood(info, keys_for(recorded.settings), compiled, tracing=False, judges=True)
    stack = Stack(shared, {name: each for name, each in defences_of(info).items() if each.judges})
    found: list[Record] = []
    links, size = shared.links, info.settings.state_bytes
    shared.latest = replace(shared.latest, after=bytes(size))  # a rotated trace may start with a heard step
    for record in dropwhile(lambda each: not isinstance(each, Began), chain.from_iterable(batches)):
        if shared.records:
            found += shared.records
            shared.records = ()
        now = record.tick
        if now >= shared.due:
            stack.deadline(now)
        if type(record) is Heard:
            if isinstance(message := record.message, Step):
                _check_sizes(message, info.settings)
                stack.admit(now, links[message.who], message)
            else:
                stack.receive(now, message)
        elif type(record) is Took and (record.step.digest or not recorded.settings.neural):
            _check_sizes(step := record.step, info.settings)
            if stack.shares and step.partner is not None:  # a defence may learn from what it is offered
                stack.share(now, links[step.partner], step.partner_state, not step.opens)
            shared.latest = step
            for defence in stack.tooks:
                defence.took(now, step)
        elif isinstance(record, Began):
            stack.begin(now, record.elapsed)
        elif isinstance(record, Agreed):
            stack.agreed(now)
        elif isinstance(record, Ended):
            stack.end(now, record.instance)
            shared.records += (record,)
        elif isinstance(record, Readmitted) and record.by_operator:
            stack.readmit(now, record.agent)
        elif isinstance(record, Learned) and isinstance(detection := stack.named.get("detection"), Detection):
            detection.adopt(record.calibration)
        elif isinstance(record, Notice) or (recorded.settings.neural and _still_holds(recorded, record)):
            shared.records += (record,)
    return [*found, *shared.records]


def _still_holds(info: AgentInfo, record: Record) -> bool:
    """A network's agent records states only in its proofs, so those are all that can be judged again."""
    if not isinstance(record, Verdict) or record.detector == ORACLE:
        return False
    if not record.steps:
        return True
    neighbours, keys = info.neighbours[record.agent], keys_for(info.settings)
    return record.steps[0].who == record.agent and bool(verify(record.steps, info.settings, neighbours, keys))


def _check_sizes(step: Step, settings: Settings) -> None:
    """Compiled rules trust these sizes, and a trace may come from anywhere."""
    size = settings.state_bytes
    earlier = DIGEST_BYTES if settings.neural else size
    if (
        len(step.stated) != 8 * settings.stated
        or (len(step.before), len(step.after)) != (earlier, size)
        or len(step.partner_state) not in (0, earlier)
    ):
        raise ValueError(f"step {step.seq} of {step.who!r} has states of the wrong length")
