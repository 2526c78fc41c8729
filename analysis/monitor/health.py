"""What follows from all the heartbeats together: the model, and what is wrong with the fleet."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from ...broker.mqtt.status import Completed
from ...common.wording import count
from ...scenarios.graph import Graph
from ..results.findings import is_held_back
from ..results.verdict import SHOWN, named
from .member import Member
from .state import FleetState

APART_S = 3.0  # neighbours lose each other for a moment at each instance and agreement
STALE_S = 3600.0


def common_model(fleet: FleetState) -> Completed | None:
    """That of the agent nearest to the median, so a few liars cannot choose it."""
    proved = fleet.proved()
    members = fleet.trusted() or {a: member for a, member in fleet.members.items() if a not in proved}
    if not (models := [member.model for member in members.values() if member.model]):
        return None
    estimates = np.array([model.estimate for model in models])
    return models[int(np.abs(estimates - np.median(estimates, axis=0)).max(axis=1).argmin())]


def groups(fleet: FleetState) -> list[list[str]]:
    """The trusted agents that are up, as far as they mix with each other."""
    up = {agent: member for agent, member in fleet.trusted().items() if not member.finished}

    def mixes(agent: str, other: str) -> bool:
        return other not in up[agent].cuts and up[agent].unmixed.get(other, np.inf) > fleet.now - APART_S

    index = {agent: i for i, agent in enumerate(up)}
    links = [(a, b) for a in up for b in up[a].neighbours if b in up and mixes(a, b) and mixes(b, a)]
    graph = Graph.from_indices(list(up), [(index[a], index[b]) for a, b in links]) if up else None
    parts: dict[int, list[str]] = {}
    for agent, part in zip(up, graph.components().tolist() if graph else (), strict=True):
        parts.setdefault(part, []).append(agent)
    return sorted(parts.values(), key=len, reverse=True)


def has_majority(fleet: FleetState) -> bool:
    """Whether a group is large enough to replace the model."""
    return any(2 * len(group) > len(fleet.members) for group in groups(fleet))


def is_settled(fleet: FleetState) -> bool:
    return has_majority(fleet) and all(member.settled and member.model for member in fleet.trusted().values())


def held_back(fleet: FleetState) -> set[str]:
    trusted = fleet.trusted()
    namers = Counter(agent for by, member in trusted.items() for agent in member.held_back - {by})
    return {
        agent
        for agent, member in trusted.items()
        if is_held_back(
            agent in member.held_back, namers[agent], sum(n in trusted for n in member.neighbours)
        )
    }


def troubles(fleet: FleetState) -> list[str]:
    """Sentences on what needs an operator."""
    parts, sentences = groups(fleet), []
    if len(parts) > 1:
        sentences.append(f"These groups do not mix: {'; '.join(map(named, parts[:SHOWN]))}.")
    if fleet.settings.continuous and parts and not has_majority(fleet):
        sentences.append("No group has more than half of the agents, so the devices keep their last model.")
    facts: dict[str, Callable[[Member], object]] = {
        "Other settings than this monitor's bundle": lambda member: member.mismatched,
        "Two copies of one bundle are running": lambda member: member.duplicated,
    }
    for fact, holds in facts.items():
        if agents := [agent for agent, member in _speaking(fleet).items() if holds(member)]:
            sentences.append(f"{fact}: {named(agents)}.")
    return [
        *sentences,
        *_each(fleet, lambda m: m.unwritable and f"cannot write {m.unwritable[0]}"),
        *_each(fleet, lambda m: m.rows and m.rows.trouble and f"cannot read its rows: {m.rows.trouble}"),
    ]


def remarks(fleet: FleetState) -> list[str]:
    """Sentences on the logs, which may or may not matter."""

    def stale(member: Member) -> object:
        rows = member.rows
        return rows and rows.age_s > STALE_S and f"has had no new row for {duration(rows.age_s)}"

    def skipped(member: Member) -> object:
        rows = member.rows
        return (
            rows
            and rows.skipped
            and f"skipped {count(rows.skipped, 'bad line')}. The latest is {rows.last_skipped}"
        )

    def wild(member: Member) -> object:
        rows = member.rows
        return (
            rows and rows.set_aside and f"set aside {count(rows.set_aside, 'wild reading')}: {rows.last_wild}"
        )

    return [sentence for words in (stale, skipped, wild) for sentence in _each(fleet, words)]


def duration(seconds: float) -> str:
    size, unit = next(
        ((s, u) for s, u in ((86_400, "day"), (3600, "hour"), (60, "minute")) if seconds >= 2 * s), (1, "")
    )
    return count(int(seconds // size), unit) if unit else f"{seconds:.0f} s"


def _speaking(fleet: FleetState) -> dict[str, Member]:
    return fleet.being("up", "waiting", "finished")


def _each(fleet: FleetState, words: Callable[[Member], object]) -> Iterator[str]:
    said = [(agent, text) for agent, member in _speaking(fleet).items() if (text := words(member))]
    for agent, text in said[:SHOWN]:
        yield f"Agent {agent} {str(text).rstrip('.')}."
    if len(said) > SHOWN:
        yield f"The like holds for {named([agent for agent, _ in said[SHOWN:]])}."
