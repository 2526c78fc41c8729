"""What follows from all the heartbeats together: the model, and what is wrong with the fleet."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...broker.mqtt.status import Completed, RowStatus
from ...common.wording import count
from ...scenarios.graph import Graph
from ..results.findings import is_held_back
from ..results.verdict import SHOWN, named
from .member import Member
from .state import FleetState

APART_S = 3.0  # neighbours lose each other for a moment at each instance and agreement
STALE_S = 3600.0


class Health:
    """At one moment."""

    def __init__(self, fleet: FleetState) -> None:
        self.fleet, self.trusted = fleet, fleet.trusted()
        self.speaking = fleet.being("up", "waiting", "finished")
        self.groups = _groups(self.trusted, fleet.now)
        # Only such a group replaces the model.
        self.has_majority = any(2 * len(group) > len(fleet.members) for group in self.groups)
        self.is_settled = self.has_majority and all(m.settled and m.model for m in self.trusted.values())
        self.held_back = _held_back(self.trusted)

    def model(self) -> Completed | None:
        """That of the agent nearest to the median, so a few liars cannot choose it."""
        proved = self.fleet.proved()
        members = self.trusted or {a: member for a, member in self.fleet.members.items() if a not in proved}
        if not (models := [member.model for member in members.values() if member.model]):
            return None
        estimates = np.array([model.estimate for model in models])
        return models[int(np.abs(estimates - np.median(estimates, axis=0)).max(axis=1).argmin())]

    def troubles(self) -> list[str]:
        """Sentences on what needs an operator."""
        sentences = []
        if len(self.groups) > 1:
            sentences.append(f"These groups do not mix: {'; '.join(map(named, self.groups[:SHOWN]))}.")
        if self.fleet.settings.continuous and self.groups and not self.has_majority:
            sentences.append(
                "No group has more than half of the agents, so the devices keep their last model."
            )
        if agents := [agent for agent, member in self.speaking.items() if member.mismatched]:
            sentences.append(f"Other settings than this monitor's bundle: {named(agents)}.")
        if agents := [agent for agent, member in self.speaking.items() if member.duplicated]:
            sentences.append(f"Two copies of one bundle are running: {named(agents)}.")
        disks = {a: f"cannot write {m.unwritable[0]}" for a, m in self.speaking.items() if m.unwritable}
        logs = {a: f"cannot read its rows: {log.trouble}" for a, log in self._logs() if log.trouble}
        return [*sentences, *_sentences(disks), *_sentences(logs)]

    def remarks(self) -> list[str]:
        """Sentences on the logs, which may or may not matter."""
        stale, skipped, wild = {}, {}, {}
        for agent, log in self._logs():
            if log.age_s > STALE_S:
                stale[agent] = f"has had no new row for {duration(log.age_s)}"
            if log.skipped:
                skipped[agent] = f"skipped {count(log.skipped, 'bad line')}. The latest is {log.last_skipped}"
            if log.set_aside:
                wild[agent] = f"set aside {count(log.set_aside, 'wild reading')}: {log.last_wild}"
        return [*_sentences(stale), *_sentences(skipped), *_sentences(wild)]

    def _logs(self) -> list[tuple[str, RowStatus]]:
        return [(agent, member.rows) for agent, member in self.speaking.items() if member.rows]


def _groups(trusted: dict[str, Member], now: float) -> list[list[str]]:
    """Those that are up, as far as they mix with each other."""
    if not (up := {agent: member for agent, member in trusted.items() if not member.finished}):
        return []

    def mixes(agent: str, other: str) -> bool:
        return other not in up[agent].cuts and up[agent].unmixed.get(other, np.inf) > now - APART_S

    index = {agent: i for i, agent in enumerate(up)}
    links = [(a, b) for a in up for b in up[a].neighbours if b in up and mixes(a, b) and mixes(b, a)]
    graph = Graph.from_indices(list(up), [(index[a], index[b]) for a, b in links])
    parts: dict[int, list[str]] = {}
    for agent, part in zip(up, graph.components().tolist(), strict=True):
        parts.setdefault(part, []).append(agent)
    return sorted(parts.values(), key=len, reverse=True)


def _held_back(trusted: dict[str, Member]) -> set[str]:
    namers = Counter(agent for by, member in trusted.items() for agent in member.held_back - {by})
    return {
        agent
        for agent, member in trusted.items()
        if is_held_back(
            agent in member.held_back, namers[agent], sum(n in trusted for n in member.neighbours)
        )
    }


def duration(seconds: float) -> str:
    size, unit = next(
        ((s, u) for s, u in ((86_400, "day"), (3600, "hour"), (60, "minute")) if seconds >= 2 * s), (1, "")
    )
    return count(int(seconds // size), unit) if unit else f"{seconds:.0f} s"


def _sentences(said: dict[str, str]) -> Iterator[str]:
    agents = list(said)
    for agent in agents[:SHOWN]:
        yield f"Agent {agent} {said[agent].rstrip('.')}."
    if len(agents) > SHOWN:
        yield f"The like holds for {named(agents[SHOWN:])}."
