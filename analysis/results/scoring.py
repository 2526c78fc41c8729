"""Scoring a run: its verdicts, and its fit beside the right answer."""

import numpy as np

from ...common.kinds import label
from ...common.wording import count, some
from ...engines.outcome import Outcome
from ...node.defences import Need, needs
from ...node.terms import budget
from ...scenarios.plan import Plan
from ...scenarios.scaling import parameter_names, user_state
from .findings import add_verdicts
from .metrics import Accuracy
from .summary import Summary


def summarise(plan: Plan, outcome: Outcome, accuracy: Accuracy) -> Summary:
    ids, settings = plan.graph.agents, plan.settings
    summary = Summary(
        name=plan.scenario.name,
        seed=plan.scenario.seed,
        instances=settings.instances,
        defence=label(settings.defence),
        agents=ids,
        attackers=[ids[i] for i in plan.attackers],
        parameters=parameter_names(settings.scaling, settings.dim),
        updates=outcome.updates,
        notes=list(plan.notes),
    )
    add_verdicts(summary, outcome, plan.graph)
    _add_fit(summary, plan, outcome, accuracy)
    return summary


def _add_fit(summary: Summary, plan: Plan, outcome: Outcome, accuracy: Accuracy) -> None:
    settings, notes, members = plan.settings, summary.notes, accuracy.members
    if down := [plan.graph.agents[i] for i in np.flatnonzero(plan.honest & ~members)]:
        notes.append(
            f"{count(len(down), 'honest agent')} did not finish, and the fit leaves them out: {some(down)}"
        )
    if summary.split:
        notes.append("the cuts split the graph, so each part fitted only its own rows")
    if not members.any():
        return
    final = outcome.states[-1, -1]
    estimate, optimum = final[members].mean(axis=0), accuracy.optimum[-1]
    summary.estimate, summary.optimum = (
        user_state(settings.scaling, each).tolist() for each in (estimate, optimum)
    )
    summary.error = float(np.nanmean(accuracy.error))
    summary.excess_loss = float(np.nanmean(accuracy.excess_loss))

    settled = accuracy.excess_loss[-1] <= accuracy.tolerance[-1]
    at_edge = np.abs(final[members]).max() >= settings.terms.box
    if at_edge or np.abs(optimum).max() >= settings.terms.box:
        notes.append(
            f"the fit touches the edge of the box ±{settings.terms.box:g}, in working units (see problem.box)"
        )
    if Need.BUDGET in needs(settings) and (clipped := _clipped(plan, accuracy)):
        notes.append(
            f"the budget is too tight: {count(clipped, 'honest agent')} would clip even at the optimum"
        )
        settled = False
    if settled and accuracy.error[-1] > 0.1 * max(1.0, float(np.linalg.norm(optimum))):
        notes.append(
            "the loss is near its minimum, but some parameters are not: the data barely tell them apart"
        )
    blown_up = at_edge and accuracy.excess_loss[-1] > 1000 * accuracy.tolerance[-1]
    summary.status = "converged" if settled else "diverged" if blown_up else "not converged"


def _clipped(plan: Plan, accuracy: Accuracy) -> int:
    settings = plan.settings
    if not plan.problem.objective.convex:
        return 0
    states = np.tile(accuracy.optimum[-1], (1, settings.agents, 1))
    (gradients,) = plan.problem.gradients(range(settings.instances - 1, settings.instances), states)
    allowed = budget(settings.terms, 2 * settings.ticks // settings.agents)
    return int((np.linalg.norm(gradients[accuracy.members], axis=1) > allowed).sum())
