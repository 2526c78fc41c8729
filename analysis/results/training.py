"""Scoring a run that trained a network. It has no optimum to compare with, so only its predictions count."""

from typing import NamedTuple

import numpy as np

from ...common.errors import InputError
from ...common.lanes import Array
from ...engines.outcome import Outcome
from ...node.config import Scaling
from ...scenarios.plan import Plan
from ...scenarios.problems import Members
from .held_out import Scorer, rows_to_score
from .metrics import usual_agreement
from .summary import Status

COURSE_ROWS = 400  # on which the snapshots before the end are scored
DIVERGED = 1000.0  # as a loss, where guessing costs about 1
BETTER = 0.9  # a network has learnt something once it has less than this part of a guess's error


class Training(NamedTuple):
    members: Members  # the honest agents that finished the last instance
    scaling: Scaling
    estimate: Array | None  # their mean state
    metrics: dict[str, float]
    status: Status


def score_training(plan: Plan, outcome: Outcome) -> Training:
    finals, agreement = outcome.states[-1, -1], usual_agreement(plan, outcome)
    members = plan.honest & ~np.isnan(finals[:, 0])
    scaling = agreement.scaling if agreement else plan.settings.scaling
    assert scaling
    if not members.any():
        return Training(members, scaling, None, {}, "unknown")
    scorer = Scorer(plan, scaling, rows_to_score(plan, members))
    if not (metrics := scorer(finals[members])):
        raise InputError("the honest agents hold no rows, so there is nothing to fit")
    return Training(members, scaling, finals[members].mean(axis=0), metrics, _status(metrics, scorer.targets))


def metrics_over_time(plan: Plan, states: Array, training: Training) -> dict[str, Array]:
    """By instance and snapshot. The last is the summary's, and the others are on a sample of its rows."""
    curves = {name: np.full(states.shape[:2], np.nan) for name in training.metrics}
    if not curves:
        return curves
    features, targets = rows_to_score(plan, training.members)
    sample = np.random.default_rng(0).permutation(len(targets))[:COURSE_ROWS]
    scorer = Scorer(plan, training.scaling, (features[sample], targets[sample]))
    *earlier, last = np.ndindex(states.shape[:2])
    for moment in earlier:
        running = states[moment][training.members & ~np.isnan(states[moment][:, 0])]
        alike = len(running) > 1 and (running[1:] == running[0]).all()  # as at the start
        scores = scorer(running[:1] if alike else running) if len(running) else {}
        for name, curve in curves.items():
            curve[moment] = scores.get(name, np.nan)
    for name, value in training.metrics.items():
        curves[name][last] = value
    return curves


def _status(metrics: dict[str, float], targets: Array) -> Status:
    """Against guessing the commonest class, or the mean. Every honest agent must beat that on classes."""
    if not metrics["loss"] < DIVERGED:
        return "diverged"
    learnt = True  # a criterion of the user's own has no guess to compare with
    if "accuracy" in metrics:
        guessed = np.unique(targets, return_counts=True)[1].max() / len(targets)
        learnt = 1 - metrics["worst_accuracy"] < BETTER * (1 - guessed)
    elif "rmse" in metrics:
        learnt = metrics["loss"] < BETTER * targets.var() / 2
    return "trained" if learnt else "not converged"
