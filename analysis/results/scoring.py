"""Scoring a run: its verdicts, and its fit beside the right answer."""

from collections import defaultdict

import numpy as np

from ...common.kinds import label
from ...common.lanes import Array
from ...common.wording import count, some
from ...engines.modelfile import Estimate, Model, Network, described, timestamp
from ...engines.outcome import Outcome
from ...node.units import parameter_names, user_state
from ...scenarios.plan import Plan
from ...scenarios.problems import Members
from ...scenarios.problems.table import TableProblem
from .findings import add_verdicts, is_held_back
from .held_out import Scorer, rows_to_score
from .metrics import Accuracy, measure
from .pooled import PooledTable, Precision
from .summary import Summary
from .training import Training, score_training

STILL = 0.1  # settled agents lie within this part of their distance from the optimum, and one standard error
ZERO = 1e-7  # a lasso's coefficient that is smaller, in standard units, is rounding


def score(plan: Plan, outcome: Outcome) -> Accuracy | Training:
    return score_training(plan, outcome) if plan.settings.neural else measure(plan, outcome)


def metrics_of(plan: Plan, scored: Accuracy | Training) -> dict[str, float]:
    if isinstance(scored, Training):
        return scored.metrics
    if not (isinstance(scored.pooled, PooledTable) and scored.members.any()):
        return {}
    rows = rows_to_score(plan, scored.members)
    return Scorer(plan, scored.pooled.scaling, rows)(scored.states[-1, -1, scored.members])


def summarise(plan: Plan, outcome: Outcome, accuracy: Accuracy | Training) -> Summary:
    ids, settings = plan.graph.agents, plan.settings
    summary = Summary(
        name=plan.scenario.name,
        seed=plan.scenario.seed,
        instances=settings.instances,
        defence=label(settings.defence),
        optimiser=label(settings.optimiser.kind) if settings.optimiser else "dps",
        agents=ids,
        attackers=[ids[i] for i in plan.attackers],
        parameters=parameter_names(settings),
        updates=outcome.updates,
        notes=list(plan.notes),
    )
    add_verdicts(summary, outcome, plan.graph)
    summary.held_back = _held_back(plan, outcome)
    _note_absences(summary, plan, accuracy.members)
    if isinstance(accuracy, Training):
        summary.status = accuracy.status
        summary.estimate = None if accuracy.estimate is None else accuracy.estimate.tolist()
    elif accuracy.members.any():
        _add_fit(summary, plan, accuracy)
    summary.metrics = metrics_of(plan, accuracy)
    if summary.metrics and isinstance(plan.problem, TableProblem) and not len(plan.problem.held_out[1]):
        summary.scored_on = "training"
    return summary


def model_of(plan: Plan, summary: Summary, accuracy: Accuracy | Training) -> Model | None:
    if summary.estimate is None:
        return None
    problem, members, last = plan.problem, accuracy.members, plan.settings.instances - 1
    completed = Estimate(
        last,
        summary.estimate,
        timestamp(),
        int(np.diff(problem.offsets)[members].sum() if isinstance(problem, TableProblem) else members.sum()),
        [plan.graph.agents[i] for i in np.flatnonzero(members)],
        summary.status in ("converged", "settled"),
    )
    network = None
    if isinstance(accuracy, Training) and isinstance(problem, TableProblem):
        network = Network(plan.settings.objective.parameters, accuracy.scaling, problem.columns)
    return Model(
        **described(plan.settings),
        agent="",
        status=summary.status,
        network=network,
        current=Estimate(last, [] if network else summary.estimate),
        completed=completed,
        steps=summary.updates,
        cuts=sorted({cut.agent for cut in summary.cuts}),
        finished=True,
    )


def _held_back(plan: Plan, outcome: Outcome) -> list[str]:
    honest, namers = plan.honest, defaultdict(set)
    for by, found in outcome.held_back:
        for agent in found.agents if honest[plan.index[by]] else ():
            namers[plan.index[agent]].add(plan.index[by])
    named = (
        i for i, by in namers.items() if is_held_back(i in by, len(by), honest[plan.neighbours(i)].sum())
    )
    return [plan.graph.agents[i] for i in sorted(named)]


def _note_absences(summary: Summary, plan: Plan, members: Members) -> None:
    if down := [plan.graph.agents[i] for i in np.flatnonzero(plan.honest & ~members)]:
        summary.notes.append(
            f"{count(len(down), 'honest agent')} did not finish, and the fit leaves them out: {some(down)}"
        )
    if summary.split:
        summary.notes.append("the cuts split the graph, so each part fitted only its own rows")


def _add_fit(summary: Summary, plan: Plan, accuracy: Accuracy) -> None:
    notes, members, pooled = summary.notes, accuracy.members, accuracy.pooled
    final, optimum, precision = accuracy.states[-1, -1, members], accuracy.optimum[-1], None
    reported = np.array([final.mean(axis=0), optimum])
    summary.error = float(np.nanmean(accuracy.error))
    summary.excess_loss = float(np.nanmean(accuracy.excess_loss))
    reached = accuracy.excess_loss[-1] <= accuracy.tolerance[-1]
    if isinstance(pooled, PooledTable):
        reported[(np.abs(reported) < ZERO) & (pooled.loss(members).lasso > 0)] = 0.0
        if precision := pooled.precision(members, optimum):
            summary.standard_errors = float(precision.distances(final - optimum).max())
            summary.uncertainties, reached = precision.uncertainties, summary.standard_errors <= 1
            if None in precision.uncertainties:
                notes.append("some columns follow from the others, so their coefficients have no one value")
        elif pooled.separable(members, optimum):
            notes.append(
                "some classes can be told apart perfectly, so no finite fit exists; set problem.penalty"
            )
            reached = False
    summary.estimate, summary.optimum = user_state(pooled.scaling, reported).tolist()

    if plan.scenario.defence.budget and not reached and not summary.missed:
        notes.append(
            "if the budget is too tight for honest gradients, it moves the fit; try without defence.budget"
        )
    box = plan.settings.terms.box
    at_edge = np.abs(final).max() >= box * (1 - 1e-12)
    if at_edge or np.abs(optimum).max() >= box:
        notes.append(f"the fit touches the edge of the box ±{box:g}, in working units (see problem.box)")
    if reached and not precision and accuracy.error[-1] > 0.1 * max(1.0, float(np.linalg.norm(optimum))):
        notes.append(
            "the loss is near its minimum, but some parameters are not: the data barely tell them apart"
        )
    if reached:
        summary.status = "converged"
    elif accuracy.excess_loss[-1] > (1000 * accuracy.tolerance[-1] if at_edge else 1e9):
        summary.status = "diverged"
    else:
        settled = _has_settled(accuracy.states[-1][:, members], optimum, precision)
        summary.status = "settled" if settled else "not converged"


def _has_settled(snapshots: Array, optimum: Array, precision: Precision | None) -> bool:
    """Whether the agents agree, and their mean has stood still for the last half of the instance."""
    late = snapshots[len(snapshots) // 2 :]
    if len(late) < 2 or np.isnan(late).all(axis=(1, 2)).any():
        return False
    means = np.nanmean(late, axis=1)
    differences = np.vstack([optimum, late[-1], means]) - means[-1]
    off, *moves = precision.distances(differences) if precision else np.linalg.norm(differences, axis=1)
    return bool(max(moves) <= min(STILL * off, 1.0 if precision else STILL))
