"""Reading and checking all that a scenario names, into a plan."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from ..common.errors import InputError
from ..common.kinds import is_plugin, stacked
from ..common.streams import bits, stream
from ..node.config import Agreeing, Continuous, Part, Settings
from ..node.defences import Need, needs_of
from ..node.objectives import LinearModel, Objective
from ..node.objectives.neural import TorchObjective
from ..node.objectives.softmax import Softmax
from ..node.optimisers import Optimiser
from ..node.optimisers.sgd import Sgd
from ..node.terms import STATED, Terms
from .graph import Graph
from .mixing import SOLVED_LIMIT, heaviest_flow
from .parts import build_part, defences, metrics
from .plan import Plan, agent_indices
from .problems import Problem
from .problems.least_squares import least_squares
from .problems.network import DIGITS_SHAPE, audited
from .problems.table import table_problem
from .schema import DefenceSection, Scenario
from .tables import Table, TableSource, load_table
from .topologies import Topology

TableReader = Callable[[TableSource, bool], Table]
COMMITTEE = (
    32  # the most agents whose summaries count, so that agreeing costs each agent the same in any network
)
MAX_METRIC_DIM = 128
METRIC_STEP_DELAY = 12.0  # with no flat direction to wait for, a step may fade sooner
UNSOLVED_FLOW = 2.0
MAX_STATE_NUMBERS = 10**8  # agents times parameters
MAX_AUDITED_NUMBERS = 4 * 10**7  # links times parameters; the audit keeps 400 bytes for each


def make_plan(scenario: Scenario, read_table: TableReader = load_table) -> Plan:
    """Read and check all that a scenario names. Nothing is run, so there is no threshold yet."""
    topology = build_part(Topology, scenario.topology, "topology")
    objective = build_part(Objective, scenario.problem, "problem")
    section, chosen = scenario.defence, defences(scenario.defence).settings
    graph = topology.graph(stream(scenario.seed, "graph") % 2**32)
    if not isinstance(graph, Graph):
        raise InputError(
            f"topology: {scenario.topology.kind} must give a Graph, such as Graph.from_pairs(edges)"
        )
    problem = _problem(scenario, graph, objective, read_table)
    n, guards = len(graph.agents), Need.LIMIT in needs_of(section.kind)
    stepping, optimiser = _optimiser(scenario, problem, chosen)
    agreeing = _agreeing(scenario, graph, problem, guards or bool(chosen["aggregator"]))
    terms, weighs = problem.terms, (guards or chosen["in_metric"]) and not optimiser.corrects
    metric = problem.metric() if weighs else None
    if agreeing and agreeing.metric:
        terms = terms._replace(step_scale=METRIC_STEP_DELAY, step_delay=METRIC_STEP_DELAY)
    terms = optimiser.promises(terms)
    if (
        isinstance(problem.objective, LinearModel)
        and problem.objective.strengths.lasso
        and not optimiser.corrects
    ):
        terms = terms._replace(smooth=False)
    if chosen["audits"] and problem.neural:
        assert isinstance(problem.objective, TorchObjective)
        terms = audited(terms, problem.objective, problem.neural)
    elif chosen["audits"] and 2 * len(graph.edges) * problem.dim > MAX_AUDITED_NUMBERS:
        raise InputError(
            f"defence: for the audit, edges times parameters may be {MAX_AUDITED_NUMBERS // 2:,} at most"
        )
    synchronous = isinstance(optimiser, Sgd) and optimiser.synchronous
    if synchronous and chosen["audits"] and not problem.neural:
        raise InputError(
            "optimiser.synchronous: only a network's rounds can be audited; choose another defence"
        )
    wakes = problem.ticks_per_agent * (1 + synchronous)  # an exchange gives two steps, and a round's wake one
    ticks = scenario.ticks or max(2000, math.ceil(round(n * wakes, 6)))
    reports = guards and not problem.neural
    settings = Settings(
        run="sim",
        agents=n,
        graph=hashlib.sha256(msgspec.msgpack.encode(graph.agents) + graph.edges.tobytes()).digest(),
        instances=scenario.instances,
        ticks=ticks,
        wake_ms=scenario.network.wake_ms,
        dim=problem.dim,
        terms=_limited(terms, section, graph, reports) if guards else terms,
        start=problem.start,
        objective=_model(scenario, problem),
        weight=problem.weight,
        batch=problem.batch,
        scaling=problem.scaling,
        classes=problem.classes,
        categories=problem.categories,
        agreeing=agreeing,
        continuous=_continuous(scenario, graph, problem),
        neural=problem.neural,
        synchronous=synchronous,
        stated=_stated(problem, optimiser, bool(guards or agreeing)),
        degree=int(np.bincount(graph.edges.ravel()).max(initial=0)) * reports,
        trust=section.trust,
        metric=b"" if metric is None else metric.tobytes(),
        optimiser=None if stepping == Part("dps") else stepping,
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
    if section.trust:
        agent_indices(plan, section.trust, "defence.trust")
    plan = plan.with_attackers(*scenario.attacker)
    plan.notes += _cautions(plan)
    return plan


def _problem(scenario: Scenario, graph: Graph, objective: Objective, read_table: TableReader) -> Problem:
    section = scenario.problem
    problem: Problem
    if metrics(section) and not isinstance(objective, LinearModel | TorchObjective):
        raise InputError("problem.metrics: need a model that predicts: a built-in one, or a TorchObjective")
    if section.local:
        from .problems.local import local_problem

        problem = local_problem(section, graph.agents, objective, scenario.seed)
    elif section.kind == "table":
        ours = isinstance(objective, TorchObjective) and not is_plugin(section.model)
        if ours and section.dataset == "digits" and not (section.shape or section.features):
            section = msgspec.structs.replace(section, shape=DIGITS_SHAPE)
        table = read_table(section, objective.labels)
        problem = table_problem(section, graph.agents, objective, scenario.seed, table)
    else:
        problem = least_squares(section, len(graph.agents), scenario.seed)
    if len(graph.agents) * problem.dim > MAX_STATE_NUMBERS:
        raise InputError(f"problem: agents times parameters may be {MAX_STATE_NUMBERS:,} at most")
    if not -problem.terms.box <= problem.start[0] <= problem.start[1] <= problem.terms.box:
        raise InputError(f"problem.start: expected [low, high] inside the box ±{problem.terms.box:g}")
    return problem


def _model(scenario: Scenario, problem: Problem) -> Part:
    if isinstance(problem.objective, Softmax):
        return Part("softmax", scenario.problem.parameters | {"outcomes": problem.objective.outcomes})
    if isinstance(network := problem.objective, TorchObjective):
        sizes = {"outcomes": network.outcomes, "row_shape": list(network.row_shape)}
        return Part(scenario.problem.model, scenario.problem.parameters | sizes)
    return Part(scenario.problem.model, scenario.problem.parameters)


def _stated(problem: Problem, optimiser: Optimiser, own_terms: bool) -> int:
    """A network's terms are all public."""
    if problem.neural:
        return 0
    return STATED + 2 * problem.dim if optimiser.corrects else STATED * own_terms


def _optimiser(scenario: Scenario, problem: Problem, defence: dict[str, Any]) -> tuple[Part, Optimiser]:
    """A correction on a link would undo an aggregation rule, as it grows until the two states meet."""
    section, terms = scenario.optimiser, problem.terms
    aggregates = defence["aggregator"] and not (
        defence["screens"] and Need.LIMIT in needs_of(defence["defence"])
    )
    suits = problem.scaling and terms.convex and terms.smooth and not (scenario.problem.step or aggregates)
    kind = section.kind or ("exact" if suits and not _detects(scenario) else "dps")
    if problem.neural and not (section.kind or scenario.problem.step):
        kind = "sgd"
    optimiser = build_part(Optimiser, msgspec.structs.replace(section, kind=kind), "optimiser")
    if optimiser.corrects and problem.neural:
        raise InputError(f"optimiser.kind: {kind} is for convex models. Use sgd for a network")
    if optimiser.corrects and aggregates:
        raise InputError(
            f"optimiser.kind: {kind} cannot run under {defence['aggregator'].kind} alone. "
            "Use dps, or stack the rule on guard"
        )
    return Part(kind, section.parameters), optimiser


def _agreeing(scenario: Scenario, graph: Graph, problem: Problem, wary: bool) -> Agreeing | None:
    """From the scenario alone. `step`, `box` and `start` are in standard units, so they rule out a metric."""
    section, objective = scenario.problem, problem.objective
    if problem.neural and not section.public:
        return Agreeing(_committee(scenario, graph), step=False, metric=False, renews=False, wary=wary)
    if problem.terms.curvature < math.inf:
        return None
    fits = isinstance(objective, LinearModel) and problem.dim <= MAX_METRIC_DIM
    metric = fits and not (section.step or section.box or section.start or _detects(scenario))
    # A detector compares states across a whole instance, so their units must stay.
    renews = metric and objective.labels and not defences(scenario.defence).detectors
    given = section.step or (scenario.optimiser.kind == "sgd" and "rate" in scenario.optimiser.parameters)
    return Agreeing(_committee(scenario, graph), not given, metric, renews, wary)


def _committee(scenario: Scenario, graph: Graph) -> tuple[str, ...]:
    order = np.argsort(bits(stream(scenario.seed, "committee"), np.arange(len(graph.agents))))
    return tuple(graph.agents[i] for i in sorted(order[:COMMITTEE]))


def _continuous(scenario: Scenario, graph: Graph, problem: Problem) -> Continuous | None:
    """The papers' problem has new rows in each instance, and a detector needs each to start afresh."""
    section, detectors = scenario.problem, defences(scenario.defence).detectors
    afresh = detectors or problem.neural  # a network never settles on one fit
    if section.arrivals and (scenario.instances != 1 or afresh or section.local):
        raise InputError(
            "problem.arrivals: needs one instance of a table, no statistical detector and no neural network"
        )
    if section.window and not (section.local or section.arrivals):
        raise InputError("problem.window: needs rows that arrive, from problem.local or problem.arrivals")
    if section.valid and not section.local:
        raise InputError("problem.valid: needs problem.local")
    if section.arrivals or (problem.scaling and not (scenario.instances or afresh)):
        return Continuous(_committee(scenario, graph), graph.span())
    return None


def _detects(scenario: Scenario) -> bool:
    """Whether a statistical detector acts. They were made for plain DPS, and name few attackers otherwise."""
    return any(part.kind in stacked(scenario.defence.kind) for part in defences(scenario.defence).detectors)


def _limited(terms: Terms, section: DefenceSection, graph: Graph, reports: bool) -> Terms:
    # What a trusted agent puts in has no limit, and others must be able to pass it on.
    flow = section.flow or (math.inf if section.trust and reports else heaviest_flow(graph))
    if not (reports or section.flow) and len(graph.agents) > SOLVED_LIMIT:
        flow = UNSOLVED_FLOW  # the bound of half the agents would leave a network's limit little to do
    terms = terms._replace(flow=flow)
    if not section.budget:
        return terms
    return terms._replace(
        budget_floor=section.budget, budget_surge=section.budget_surge, budget_fade=section.budget_fade
    )


def _cautions(plan: Plan) -> list[str]:
    settings, notes = plan.settings, []
    end = settings.instances * settings.ticks or math.inf
    if any(attacker.start >= end for attacker in plan.scenario.attacker):
        notes.append(f"an attack starts after the run ends, at tick {end:,}, so its agents count as honest")
    if not settings.agreeing and any(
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
    if settings.audits and not (settings.terms.convex or settings.neural):
        cause = "gradients are sampled or the model is not convex"
        if plan.problem.terms.convex:
            cause = "the optimiser's steps reveal no gradients"
        notes.append(f"{cause}, so convexity and smoothness are not audited")
    return notes
