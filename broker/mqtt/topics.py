"""A run's topics, and who may use them. A topic ends with the only agent that may publish on it."""

import msgspec

from ...common.ids import slug
from ...node.config import AgentInfo
from ...node.defences import Need, needs
from ...node.messages import Accusation, FlowReport, Message, Weights

STEPS, ACCUSATIONS, WEIGHTS, FLOWS, READY, STATUS = "s", "a", "w", "f", "ready", "status"


class Access(msgspec.Struct, frozen=True):
    """The topics that a client may publish on, and subscribe to. A last level of `+` stands for any agent."""

    writes: tuple[str, ...]
    reads: tuple[str, ...]


def topic(run: str, kind: str, *agents: str) -> str:
    return "/".join(["gg", slug(run), kind, *map(slug, agents)])


def topic_of(message: Message) -> str:
    """The one topic on which a message counts."""
    if isinstance(message, Accusation):
        return topic(message.run, ACCUSATIONS, message.accused, message.who)
    if isinstance(message, Weights):
        return topic(message.run, WEIGHTS, message.to, message.who)
    return topic(message.run, FLOWS if isinstance(message, FlowReport) else STEPS, message.who)


def agent_access(info: AgentInfo) -> Access:
    run, me = info.settings.run, info.id
    writes = [topic(run, kind, me) for kind in (STEPS, READY, STATUS)]
    reads = [topic(run, kind, other) for kind in (STEPS, READY) for other in info.neighbours]
    if Need.ACCUSATIONS in needs(info.settings):
        writes += [topic(run, ACCUSATIONS, other, me) for other in info.neighbours]
        reads += [f"{topic(run, ACCUSATIONS, other)}/+" for other in info.neighbours]
    if Need.LIMIT in needs(info.settings) and info.settings.stated:
        writes += [topic(run, FLOWS, me)]
        reads += [topic(run, FLOWS, other) for other in info.within_two()]
    if any(calibration.model for calibration in info.calibrations):
        writes += [topic(run, WEIGHTS, other, me) for other in info.neighbours]
        reads += [topic(run, WEIGHTS, me, other) for other in info.neighbours]
    return Access(tuple(writes), tuple(reads))


def monitor_access(run: str) -> Access:
    return Access((), (f"{topic(run, STEPS)}/+", f"{topic(run, STATUS)}/+", f"{topic(run, ACCUSATIONS)}/+/+"))


def max_packet_bytes(info: AgentInfo) -> int:
    """Room for an accusation, a declaration, a flow report or a detector's weights."""
    settings, models = info.settings, sum(len(calibration.model) for calibration in info.calibrations)
    columns = sum(len(name) + 32 for name in settings.scaling.features) if settings.scaling else 0
    reported = (16 * settings.dim + 64) * settings.degree
    return 2**18 + 12 * settings.state_bytes + columns + reported + 2 * models
