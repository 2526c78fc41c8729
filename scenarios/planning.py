"""Reading and checking all that a scenario names, into a plan."""

import hashlib
import math
from collections.abc import Callable

import msgspec

from ..common.errors import InputError
from ..common.kinds import stacked
from ..common.streams import stream
from ..node.config import Part, Settings
from ..node.objectives import Objective
from ..node.optimisers import Optimiser
from .graph import Graph
from .parts import build_part, defences
from .plan import Plan, agent_indices
from .problems import Problem
from .problems.least_squares import least_squares
from .problems.table import table_problem
from .schema import OptimiserSection, Scenario
from .tables import Table, TableSource, load_table
from .topologies import Topology

TableReader = Callable[[TableSource, bool], Table]
MAX_STATE_NUMBERS = 10**8  # agents times parameters
MAX_AUDITED_NUMBERS = 4 * 10**7  # links times parameters; the audit keeps 400 bytes for each


def make_plan(scenario: Scenario, read_table: TableReader = load_table) -> Plan:
    """Read and check all that a scenario names. Nothing is run, so there is no budget or threshold yet."""
    topology = build_part(Topology, scenario.topology, "topology")
    objective = build_part(Objective, scenario.problem, "problem")
    optimiser = build_part(Optimiser, stepping := scenario.optimiser, "optimiser")
    section, chosen = scenario.defence, defences(scenario.defence).settings
    graph = topology.graph(stream(scenario.seed, "graph") % 2**32)
    if not isinstance(graph, Graph):
        raise InputError(
            f"topology: {scenario.topology.kind} must give a Graph, such as Graph.from_pairs(edges)"
        )
    problem = _problem(scenario, graph, objective, read_table)
    n = len(graph.agents)
    if chosen["audits"] and 2 * len(graph.edges) * problem.dim > MAX_AUDITED_NUMBERS:
        raise InputError(
            f"defence: for the audit, edges times parameters may be {MAX_AUDITED_NUMBERS // 2:,} at most"
        )
    ticks = scenario.ticks or max(2000, math.ceil(round(n * problem.ticks_per_agent, 6)))
    settings = Settings(
        run="sim",
        agents=n,
        graph=hashlib.sha256(msgspec.msgpack.encode(graph.agents) + graph.edges.tobytes()).digest(),
        instances=scenario.instances,
        ticks=ticks,
        wake_ms=scenario.network.wake_ms,
        dim=problem.dim,
        terms=optimiser.promises(problem.terms),
        start=problem.start,
        objective=Part(scenario.problem.model, scenario.problem.parameters),
        weight=problem.weight,
        batch=scenario.problem.batch,
        scaling=problem.scaling,
        optimiser=None if stepping == OptimiserSection() else Part(stepping.kind, stepping.parameters),
        cuts=section.action == "cut",
        window=section.window,
        observe=min(section.observe, problem.dim),
        expire=section.expire,
        **chosen,
    )
    resolved = msgspec.structs.replace(scenario, ticks=ticks)
    plan = Plan(resolved, graph, problem, settings, notes=[*graph.notes, *problem.notes])
    for number, fault in enumerate(scenario.fault, 1):
        agent_indices(plan, fault.agents, f"fault[{number}].agents")
    plan = plan.with_attackers(*scenario.attacker)
    plan.notes += _cautions(plan)
    return plan


def _problem(scenario: Scenario, graph: Graph, objective: Objective, read_table: TableReader) -> Problem:
    section = scenario.problem
    problem: Problem
    if section.local:
        from .problems.local import local_problem

        problem = local_problem(section, graph.agents, objective)
    elif section.kind == "table":
        table = read_table(section, objective.labels)
        problem = table_problem(section, graph.agents, objective, scenario.seed, table)
    else:
        problem = least_squares(section, len(graph.agents), scenario.seed)
    if len(graph.agents) * problem.dim > MAX_STATE_NUMBERS:
        raise InputError(f"problem: agents times parameters may be {MAX_STATE_NUMBERS:,} at most")
    if not -problem.terms.box <= problem.start[0] <= problem.start[1] <= problem.terms.box:
        raise InputError(f"problem.start: expected [low, high] inside the box ±{problem.terms.box:g}")
    return problem


def _cautions(plan: Plan) -> list[str]:
    settings, notes = plan.settings, []
    end = settings.instances * settings.ticks or math.inf
    if any(attacker.start >= end for attacker in plan.attackers.values()):
        notes.append(f"an attack starts after the run ends, at tick {end:,}")
    if any(
        attacker.target and max(map(abs, attacker.target)) > settings.terms.box
        for attacker in plan.attackers.values()
    ):
        notes.append("an attacker's target lies outside the box, so it aims at the nearest point inside")
    if detectors := [part.kind for part in defences(plan.scenario.defence).detectors]:
        if 0 < settings.instances < settings.window:
            notes.append(
                f"no decision falls: defence.window is {settings.window}, above the number of instances"
            )
        elif (
            settings.instances == settings.window
            and settings.cuts
            and {*stacked(settings.defence)} & {*detectors}
        ):
            notes.append(
                "a cut made after the last instance protects nothing; raise `instances` to see it work"
            )
    if settings.audits and not settings.terms.convex:
        cause = "gradients are sampled or the model is not convex"
        if plan.problem.terms.convex:
            cause = "the optimiser's steps reveal no gradients"
        notes.append(f"{cause}, so convexity and smoothness are not audited")
    return notes
