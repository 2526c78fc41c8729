"""A scenario made concrete: the graph, the rows and the public settings, and who attacks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..common.errors import InputError
from ..common.kinds import suggest
from ..common.lanes import Array
from ..common.streams import bits, stream
from ..common.wording import count, some
from ..node.attacks import Attack
from ..node.config import AgentConfig, AgentInfo, AttackerConfig, Calibration, Part, Settings, TrainingData
from ..node.defences import Need, needs
from ..node.rows import Drawn, Stored
from ..node.units import parameter_names, standard_state
from .graph import Graph
from .mixing import second_eigenvalue
from .parts import build_part
from .problems import Members, Problem
from .problems.table import TableProblem
from .schema import AttackerSection, Scenario


class Thresholds(NamedTuple):
    """A detector, calibrated for each agent."""

    detector: Part
    nd: Array
    nl: Array
    model: bytes = b""
    training_data: tuple[
        TrainingData, ...
    ] = ()  # by agent, if they learn by gossip and set their own thresholds

    def of(self, agent: int) -> Calibration:
        limits = float(self.nd[agent]), float(self.nl[agent])
        return Calibration(self.detector, *limits, self.model, bool(self.training_data))


@dataclass(eq=False)
class Plan:
    scenario: Scenario
    graph: Graph
    problem: Problem
    settings: Settings
    attackers: dict[int, AttackerConfig] = field(default_factory=dict)  # by the attacker's index
    thresholds: list[Thresholds] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def adjacency(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        return self.graph.adjacency()

    @cached_property
    def index(self) -> dict[str, int]:
        return {agent: i for i, agent in enumerate(self.graph.agents)}

    @property
    def honest(self) -> Members:
        mask = np.ones(len(self.graph.agents), bool)
        mask[list(self.attackers)] = False
        return mask

    def neighbours(self, agent: int) -> list[int]:
        starts, neighbours = self.adjacency
        return list(neighbours[starts[agent] : starts[agent + 1]].tolist())

    def keys(self, name: str) -> NDArray[np.uint64]:
        """One random stream for each agent."""
        return np.asarray(bits(stream(self.scenario.seed, name), np.arange(len(self.graph.agents))))

    def rows(self, agent: int, deliveries: int = 0) -> Stored | Drawn:
        """What an agent holds at the start, or after so many deliveries."""
        section, problem = self.scenario.problem, self.problem
        if not (section.arrivals and isinstance(problem, TableProblem) and problem.logs):
            return problem.rows(agent)
        features, targets = problem.logs[agent]
        missing = section.arrivals.part * (1 - deliveries / section.arrivals.deliveries)
        last = len(targets) - round(missing * len(targets))
        held = slice(max(0, last - (section.window or last)), last)
        return Stored.of(features[held], targets[held])

    def configs(self) -> list[AgentConfig]:
        ids, keys = self.graph.agents, self.keys("agents").tolist()
        around = [tuple(ids[j] for j in self.neighbours(i)) for i in range(len(ids))]
        configs = []
        for i, agent in enumerate(ids):
            neighbours, honest = self.neighbours(i), i not in self.attackers
            calibrations = tuple(each.of(i) for each in self.thresholds if honest or each.training_data)
            training_data = tuple(each.training_data[i] for each in self.thresholds if each.training_data)
            knows = honest and Need.ATTACKERS in needs(self.settings)
            known_attackers = tuple(ids[j] for j in neighbours if knows and j in self.attackers)
            attacking = sum(j in self.attackers for j in neighbours) * self.settings.knows_count
            theirs = {ids[j]: around[j] for j in neighbours}
            info = AgentInfo(agent, theirs, self.settings, calibrations, known_attackers, attacking)
            configs.append(AgentConfig(info, self.rows(i), keys[i], self.attackers.get(i), training_data))
        return configs

    def with_settings(self, **changes: Any) -> "Plan":
        return replace(self, settings=msgspec.structs.replace(self.settings, **changes))

    def with_attackers(self, *sections: AttackerSection) -> "Plan":
        changed = replace(self, scenario=msgspec.structs.replace(self.scenario, attacker=sections))
        changed.attackers = _attackers(changed)
        return changed

    def without_faults(self) -> "Plan":
        return replace(self, scenario=msgspec.structs.replace(self.scenario, fault=()))

    def reseeded(self, seed: int) -> "Plan":
        """The same graph and table, with other wakes, first states, attack draws and drawn rows."""
        changed = replace(self, scenario=msgspec.structs.replace(self.scenario, seed=seed))
        return replace(changed, problem=self.problem.reseeded(seed)).with_attackers(*self.scenario.attacker)

    def obstacle(self) -> str | None:
        """Why the graph cannot be run, if it cannot."""
        components = self.graph.components()
        if not components.any():
            return None
        apart = [self.graph.agents[i] for i in np.flatnonzero(components != np.bincount(components).argmax())]
        return (
            f"the graph is not connected: {count(len(apart), 'agent')} cannot reach the others: "
            f"{some(apart)}. For a file, topology.largest_component = true leaves them out"
        )


def agent_indices(plan: Plan, agents: tuple[str, ...], place: str) -> list[int]:
    if not agents:
        raise InputError(f"{place}: name at least one agent")
    for agent in agents:
        if agent not in plan.index:
            raise InputError(
                f"{place}: unknown agent {agent!r}. {suggest(agent, plan.graph.agents[:10_000])}"
            )
    return [plan.index[agent] for agent in agents]


def _attackers(plan: Plan) -> dict[int, AttackerConfig]:
    sections, attackers = plan.scenario.attacker, dict[int, AttackerConfig]()
    if not sections:
        return attackers
    end = plan.settings.instances * plan.settings.ticks or math.inf
    decay, noise_keys = second_eigenvalue(plan.graph), plan.keys("noise")
    for number, section in enumerate(sections, 1):
        place = f"attacker[{number}]"
        attack = build_part(Attack, section, place)
        try:
            attack.check(plan.settings)
        except InputError as error:
            raise InputError(f"{place}.{error}") from None
        orders = Part(section.kind, section.parameters), section.start, _target(plan, section, place)
        for i in _members(plan, section, place, attackers):
            if i in attackers:
                raise InputError(f"{place}.agents: agent {plan.graph.agents[i]!r} is named twice")
            keys = stream(plan.scenario.seed, "target"), int(noise_keys[i])
            attackers[i] = AttackerConfig(
                *orders, *keys, decay, weights=section.weights, omniscient=section.omniscient
            )
    if len(attackers) == len(plan.graph.agents):
        raise InputError("attacker: at least one agent must be honest")
    attackers = {i: each for i, each in attackers.items() if each.start < end}  # the others never attack
    beside = {i: [j for j in plan.neighbours(i) if j in attackers] for i in attackers}
    ids = plan.graph.agents
    return {
        i: msgspec.structs.replace(
            attacker,
            accomplices=tuple(ids[j] for j in beside[i]),
            theirs=tuple(len(beside[j]) for j in beside[i]),
        )
        for i, attacker in sorted(attackers.items())
    }


def _members(plan: Plan, section: AttackerSection, place: str, taken: Iterable[int]) -> list[int]:
    """A larger `count` adds to the agents of a smaller one."""
    if section.count is None:
        return agent_indices(plan, section.agents, f"{place}.agents")
    named = {agent for each in plan.scenario.attacker if each.count is None for agent in each.agents}
    named |= {plan.graph.agents[i] for i in taken}
    free = [i for i in np.argsort(plan.keys("attackers")).tolist() if plan.graph.agents[i] not in named]
    if section.count > len(free):
        raise InputError(f"{place}.count: there are only {count(len(free), 'agent')} to draw from")
    return list(free[: section.count])


def _target(plan: Plan, section: AttackerSection, place: str) -> tuple[float, ...] | None:
    if section.target is None:
        return None
    settings = plan.settings
    if len(section.target) != settings.dim:
        names = some(parameter_names(settings), 12) or "the network's weights"
        raise InputError(f"{place}.target: expected {count(settings.dim, 'number')}, for {names}")
    return tuple(standard_state(settings.scaling, np.array(section.target)).tolist())
