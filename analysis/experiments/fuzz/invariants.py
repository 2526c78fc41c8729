"""What must hold in every simulated run. Each check returns what went wrong, or None."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ....common.lanes import floats
from ....engines.outcome import Outcome
from ....engines.replay import replay_trace
from ....engines.sim import run_sim
from ....engines.tracefile import find_traces, open_trace
from ....node.attacks import Attack
from ....node.config import AttackerConfig
from ....node.defences import Need, needs
from ....node.trace import ORACLE, Took, Verdict
from ....node.units import standard_state
from ....scenarios.plan import Plan
from ....scenarios.problems.table import TableProblem
from ...results.metrics import Accuracy, excess_over_time, measure
from ...results.scoring import summarise
from ...results.summary import Summary

NEWS_TICKS = 60  # for a proof to travel, under the longest latency that is drawn
NEWTON_STEPS = 30
RECOVERY = 10  # times the excess loss of the same network with no fault or attack


@dataclass(frozen=True)
class Trial:
    plan: Plan
    traces: Path
    outcome: Outcome
    accuracy: Accuracy
    summary: Summary

    @classmethod
    def run(cls, plan: Plan, traces: Path) -> "Trial":
        outcome = run_sim(plan, traces)
        accuracy = measure(plan, outcome)
        return cls(plan, traces, outcome, accuracy, summarise(plan, outcome, accuracy))

    def stored(self) -> list[bytes]:
        return [self.summary.to_json(), *(path.read_bytes() for path in find_traces(self.traces))]


def no_honest_agent_is_cut(trial: Trial) -> str | None:
    wrong = [cut for cut in trial.summary.cuts if cut.agent not in (trial.summary.attackers or ())]
    return f"agent {wrong[0].by} cut {wrong[0].agent}: {wrong[0].reason}" if wrong else None


def rule_breakers_are_cut(trial: Trial) -> str | None:
    """By every honest neighbour, unless a fault that never ends keeps the two apart."""
    plan, ids = trial.plan, trial.plan.graph.agents
    if Need.ACCUSATIONS not in needs(plan.settings):
        return None
    cuts = {(cut.by, cut.agent) for cut in trial.summary.cuts}
    end = plan.settings.instances * plan.settings.ticks
    early = [cut for cut in trial.summary.cuts if cut.tick < end - NEWS_TICKS]
    for i, attacker in plan.attackers.items():
        liar, provers = ids[i], [cut.by for cut in early if cut.agent == ids[i]]
        for judge in (ids[j] for j in plan.neighbours(i) if j not in plan.attackers):
            sources = [*provers, liar] if _must_show(plan, attacker) else provers
            if (judge, liar) not in cuts and any(_in_touch(plan, judge, source) for source in sources):
                return f"agent {judge} never cut {liar} ({attacker.attack.kind})"
    return None


def _in_touch(plan: Plan, one: str, other: str) -> bool:
    """At the end of the run."""
    lasting = [fault for fault in plan.scenario.fault if fault.stop is None]
    down = any(fault.kind == "crash" and {one, other} & set(fault.agents) for fault in lasting)
    return not (down or any(fault.separates(1e18, one, other) for fault in lasting))


def _must_show(plan: Plan, attacker: AttackerConfig) -> bool:
    """Whether an attack is sure to break a rule within earshot."""
    scenario = plan.scenario
    # Sampled gradients, momentum, or a box so small that every state is near, can make a lie legal.
    if not plan.settings.terms.convex or scenario.problem.box:
        return False
    heard = not (attacker.start or scenario.fault or scenario.network.loss)
    return attacker.attack.build(Attack).must_show(plan.settings, heard)


def states_stay_inside_the_box(trial: Trial) -> str | None:
    for path in find_traces(trial.traces):
        with open_trace(path) as (info, batches):
            steps = (each.step for each in chain.from_iterable(batches) if isinstance(each, Took))
            if not (np.abs(floats(b"".join(step.after for step in steps))) <= info.settings.terms.box).all():
                return f"a state of agent {info.id} is not finite, or lies outside X"
    return None


def converges_once_faults_stop(trial: Trial) -> str | None:
    plan, summary = trial.plan, trial.summary
    if summary.missed or summary.split or any(fault.stop is None for fault in plan.scenario.fault):
        return None
    settled = max(
        [0, *(fault.stop or 0 for fault in plan.scenario.fault), *(cut.tick for cut in summary.cuts)]
    )
    if settled > (plan.settings.instances - 0.4) * plan.settings.ticks:
        return None
    accuracy, last = trial.accuracy, range(plan.settings.instances - 1, plan.settings.instances)
    untrained = accuracy.pooled.fit(
        last, accuracy.members, np.zeros((1, 1, plan.settings.dim)), accuracy.optimum[-1:]
    )
    excess, tolerance = _late_excess(plan, trial.outcome), 0.02 * untrained.excess_loss[0] + 5e-4
    if excess <= tolerance:
        return None
    # A run that names an agent as held back may end as far off as the limit leaves a calm one.
    limited = summary.held_back or plan.scenario.defence.budget
    defence = {"defence": (ORACLE, "guard")} if limited else {"defence": ORACLE, "audits": False}
    calm = plan.without_faults().with_settings(**defence)
    reference = _late_excess(calm, run_sim(calm))
    if excess > RECOVERY * reference + tolerance:
        return f"the excess loss is {excess:.3g}, against {reference:.3g} without faults and attackers"
    return None


def _late_excess(plan: Plan, outcome: Outcome) -> float:
    """The median over the last tenth of the run, as one snapshot of sampled gradients is too noisy."""
    last, accuracy = np.array([plan.settings.instances - 1]), measure(plan, outcome)
    return float(np.median(excess_over_time(last, accuracy.states[last, -10:], accuracy)))


def converged_means_one_standard_error(trial: Trial) -> str | None:
    """By Newton's method on the raw rows, which shares nothing with the solver that scored the run."""
    plan, problem, members = trial.plan, trial.plan.problem, trial.accuracy.members
    section = plan.scenario.problem
    has_errors = isinstance(problem, TableProblem) and section.model in ("linear", "logistic")
    if trial.summary.status != "converged" or not has_errors or section.box:
        return None
    assert isinstance(problem, TableProblem)
    kept = members.repeat(np.diff(problem.offsets))
    features, targets = np.column_stack([problem.features[kept], np.ones(kept.sum())]), problem.targets[kept]
    best = np.zeros(features.shape[1])
    ridge = len(targets) * section.parameters.get("penalty", 0) * np.diag(np.arange(len(best))[::-1] > 0)
    for _ in range(NEWTON_STEPS):
        fitted, variances = features @ best, np.ones(len(targets))
        if section.model == "logistic":
            fitted = (1 + np.tanh(fitted / 2)) / 2
            variances = fitted * (1 - fitted)
        information = features.T * variances @ features + ridge
        # The honest agents' rows may hold a constant column.
        best -= np.linalg.lstsq(information, features.T @ (fitted - targets) + ridge @ best)[0]
    if section.model == "linear":
        information /= ((fitted - targets) ** 2).sum() / (len(targets) - len(best))
    errors = trial.outcome.states[-1, -1, members] - best
    if (off := np.sqrt((errors @ information * errors).sum(axis=1).max())) > 1 + 1e-6:
        return f"the run says converged, and an agent is {off:.3g} standard errors off"
    return None


def all_settle_on_the_fit_of_the_last_rows(trial: Trial) -> str | None:
    """Where rows arrive. It asks only what `exact` can do in the drawn ticks, with no attacker left."""
    plan, summary, fits = trial.plan, trial.summary, trial.outcome.settled
    lasting = any(fault.stop is None for fault in plan.scenario.fault)
    # A constant step never settles on sampled gradients, or on a loss with kinks.
    exact = summary.optimiser == "exact" and plan.problem.terms.convex and plan.problem.terms.smooth
    if not (fits and exact) or summary.missed or summary.split or lasting:
        return None
    honest, accuracy = [plan.graph.agents[i] for i in np.flatnonzero(plan.honest)], trial.accuracy
    precision = accuracy.pooled.precision(accuracy.members, accuracy.optimum[-1])
    for agent in honest:
        if not (fit := fits[plan.index[agent]]) or list(fit.agents) != honest:
            return f"agent {agent} has no model of all the honest agents, but {fit and fit.agents}"
        error = standard_state(accuracy.pooled.scaling, fit.estimate) - accuracy.optimum[-1]
        limited = summary.held_back or plan.scenario.defence.budget or plan.scenario.problem.box
        if precision and not limited and (off := precision.distances(error)) > 1:
            return f"agent {agent} has settled {off:.3g} standard errors off"
    return None


def replay_gives_the_same_verdicts(trial: Trial) -> str | None:
    for path in find_traces(trial.traces):
        with open_trace(path) as (info, batches):
            again = [each for each in replay_trace(info, info, batches) if isinstance(each, Verdict)]
        first = [each for by, each in trial.outcome.findings if by == info.id and isinstance(each, Verdict)]
        if again != first and trial.plan.index[info.id] not in trial.plan.attackers:
            return f"agent {info.id} had {len(first)} verdicts, and its replay has {len(again)} that differ"
    return None


def a_rerun_gives_the_same_bytes(trial: Trial) -> str | None:
    again = Trial.run(trial.plan, trial.traces.with_name("again"))
    return None if again.stored() == trial.stored() else "the summary or a trace differs"


INVARIANTS: list[Callable[[Trial], str | None]] = [
    states_stay_inside_the_box,
    no_honest_agent_is_cut,
    rule_breakers_are_cut,
    converges_once_faults_stop,
    converged_means_one_standard_error,
    all_settle_on_the_fit_of_the_last_rows,
    replay_gives_the_same_verdicts,
    a_rerun_gives_the_same_bytes,
]
