"""What `guard` holds agents to, from attack-free rehearsals on their true rows.

The budget's floor stays above every agent's gradient at the pooled optimum, also when some agents drop out,
so clipping never moves the fit. Its surge covers the longer gradients on the way there. Each agent's
allowance and the flow through a link follow from the same gradients.
"""

from dataclasses import replace

import numpy as np

from ...common.lanes import Array
from ...common.streams import stream
from ...node.defences.limit import BUCKET_DEPTH
from ...node.objectives import LinearModel
from ...node.terms import Terms, budget, step_size
from ...scenarios.mixing import exchange_rates
from ...scenarios.plan import Plan
from ...scenarios.problems.table import TableProblem
from ..batch.network import IdealNetwork
from ..batch.support import obstacle
from ..outcome import HISTORY_NUMBERS
from ..sim import run_sim
from .needs import Needs, lengths, needs_at_optimum, sampled_need

MARGIN = 1.15
CUSHION = 0.05  # of the floor, on each agent's allowance
SURGE_MARGIN = 2.0
FLOW_MARGIN = 1.5
LEAST_FLOOR = 0.08  # of the first gradients: room to recover from a partition when all agents agree
AGREEMENT = 0.15  # agents nearly agree if gradients at the optimum are under this part of the first ones
TRAVEL = 0.5  # of the first gradients, for the allowance of agents that agree fully
LEAST_FLOW = 0.1
FLATTEST = 0.01  # no direction counts as flatter than this part of the steepest
MAX_METRIC_DIM = 32  # weighing costs dim² a step
STEPS = 1000  # that each agent takes in a rehearsal, at most
RUNS = 3


def rehearse_budget(plan: Plan) -> Plan:
    (steps, runs), problem, n = _calm_runs(plan), plan.problem, plan.settings.agents
    gradients = np.array(
        [[problem.gradients(range(len(run)), each) for each in run.swapaxes(0, 1)] for run in runs]
    )
    envelope, settled = lengths(gradients).max(axis=(0, 2, 3)), runs[-1][-1, -1].mean(axis=0)
    metric = _metric(plan)
    # Where there is no one optimum, the rehearsal's end stands in for it.
    needs = (
        needs_at_optimum(plan, settled, metric)
        if problem.objective.convex
        else Needs(envelope[-1], np.ones(n), np.inf)
    )
    least = max(LEAST_FLOOR * envelope[0], MARGIN * sampled_need(plan, settled), 1e-9)
    terms = _fitted(plan.settings.terms, steps, envelope, max(MARGIN * needs.longest, least))

    # Scaled so that the neediest agent's gradient is as long in the metric as the longest is without it.
    scale = needs.longest / needs.weighed.max() if needs.weighed.max() > 1e-9 else 1.0
    if metric is not None:
        metric = metric * scale
        plan = plan.with_settings(metric=metric.tobytes())
    # Agents that nearly agree need next to nothing at the optimum, and far more on the long way there.
    on_the_way = TRAVEL * max(0.0, envelope[0] - needs.longest / AGREEMENT)
    allowances = (
        np.maximum(MARGIN * scale * needs.weighed, least) + on_the_way
    ) / terms.budget_floor + CUSHION
    early = [_early_flow(plan, terms, steps, run, metric) for run in runs]
    flow = max(LEAST_FLOW, FLOW_MARGIN * scale * needs.current / terms.budget_floor, *early)
    # No link can have to carry more than the gradients of half the agents.
    plan = plan.with_settings(terms=terms._replace(flow=float(min(flow, n / 2))))
    return replace(plan, allowances=allowances)


def _fitted(terms: Terms, steps: Array, envelope: Array, floor: float) -> Terms:
    """With the budget that fades soonest while it covers the envelope."""
    surge = max(envelope.max() - floor, 0.0)
    above = ((envelope - floor) / max(surge, 1e-300)).clip(0, 0.9)
    fade = max(1.0, (steps * above / (1 - above)).max())
    return terms._replace(
        budget_floor=float(floor), budget_surge=float(SURGE_MARGIN * surge), budget_fade=float(fade)
    )


def _metric(plan: Plan) -> Array | None:
    """The inverse square root of the features' second moments, in which every direction is equally steep."""
    problem, settings = plan.problem, plan.settings
    if not (
        isinstance(problem.objective, LinearModel)
        and problem.terms.convex
        and 1 < settings.dim <= MAX_METRIC_DIM
    ):
        return None
    steepness, axes = np.linalg.eigh(problem.moments(range(min(settings.instances or 16, 16))))
    return np.asarray(axes / np.sqrt(steepness / steepness[-1] + FLATTEST) @ axes.T)


def _calm_runs(plan: Plan) -> tuple[Array, list[Array]]:
    """Steps per agent at some snapshots, and each run's states, laid out as in an `Outcome`."""
    n, dim = plan.settings.agents, plan.settings.dim
    ticks = min(plan.settings.ticks, STEPS * n // 2)
    calm = plan.undisturbed().with_settings(ticks=ticks, instances=1)
    seeds = [
        stream(plan.scenario.seed, f"budget {number}") for number in range(RUNS if n * dim < 1000 else 1)
    ]
    runs = [replace(calm.reseeded(seed), problem=plan.problem) for seed in seeds]
    if obstacle(calm):
        outcome = run_sim(runs[0])
        return outcome.ticks[::4] * 2 / n, [outcome.states[:, ::4]]
    count = int(np.clip(HISTORY_NUMBERS // (n * dim), 3, 10))
    snapshots = np.unique([0, *np.geomspace(min(n, ticks), ticks, count).astype(int)])
    instances = range(1 if isinstance(plan.problem, TableProblem) else min(plan.settings.instances or 4, 4))
    return snapshots * 2 / n, [IdealNetwork(run, snapshots).play(instances).snapshots for run in runs]


def _early_flow(plan: Plan, terms: Terms, steps: Array, states: Array, metric: Array | None) -> float:
    """The most that a link carries, in budgets, while the first states are still evening out."""
    first, second = plan.graph.edges.T
    rates, flow = exchange_rates(plan.graph), 0.0
    for snapshot in np.flatnonzero(steps >= BUCKET_DEPTH):
        gaps = lengths(states[:, snapshot, first] - states[:, snapshot, second], metric)
        # An exchange moves half the gap, and an agent takes two steps per wake.
        flow = max(
            flow,
            (rates * gaps).max() / 4 / step_size(terms, steps[snapshot]) / budget(terms, steps[snapshot]),
        )
    return flow
