"""Scoring models on the held-out rows or, if they have no other score, on the honest agents' own."""

import math
from collections.abc import Iterator

import numpy as np

from ...common import kinds
from ...common.lanes import Array
from ...node.attacks import Attack
from ...node.config import Scaling
from ...node.objectives import LinearModel
from ...node.objectives.neural import TorchObjective
from ...node.rows import Rows
from ...node.units import standard_rows
from ...scenarios.parts import build_part, metrics
from ...scenarios.plan import Plan
from ...scenarios.problems import Members
from ...scenarios.problems.table import TableProblem

LARGEST = 1e38
MAX_PREDICTIONS = 5e7  # beyond this many rows times states, an even sample of the agents is scored


def ranked_by(plan: Plan, scores: dict[str, float]) -> str:
    """The score by which such runs are compared. Only a convex objective has one optimum to measure from."""
    if has_optimum(plan):
        return "excess_loss"
    return "accuracy" if "accuracy" in scores else "loss"


def has_optimum(plan: Plan) -> bool:
    return plan.problem.objective.convex and not plan.settings.neural


def rows_to_score(plan: Plan, members: Members) -> Rows:
    problem = plan.problem
    assert isinstance(problem, TableProblem)
    if len(problem.held_out[1]) or (has_optimum(plan) and not plan.scenario.problem.metrics):
        return problem.held_out
    kept = members.repeat(np.diff(problem.offsets))
    return problem.features[kept], problem.targets[kept]


class Scorer:
    def __init__(self, plan: Plan, scaling: Scaling, rows: Rows) -> None:
        self.objective, self.scaling = plan.problem.objective, scaling
        self.own = metrics(plan.scenario.problem)
        features, self.targets = standard_rows(scaling, *rows)
        self.features: Array = features.astype(plan.settings.dtype, copy=False)
        self.backdoor: tuple[Array, int] | None = None
        if plan.settings.neural and self.objective.labels:
            self.backdoor = next(self._backdoors(plan), None)

    def __call__(self, states: Array) -> dict[str, float]:
        """Means over some agents' states, and the least accuracy among them."""
        if not len(self.targets):
            return {}
        sample = states[:: math.ceil(len(states) * len(self.targets) / MAX_PREDICTIONS)]
        with np.errstate(all="ignore"):  # an attack may have driven the weights to overflow
            scores = [self._scores(state) for state in sample]
            means = {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}
        # JSON has no infinity. A user's metric that has no value is left out.
        means = {
            name: each if math.isfinite(each) else LARGEST
            for name, each in means.items()
            if math.isfinite(each) or name not in self.own
        }
        if "accuracy" not in means:
            return means
        return {"accuracy": means["accuracy"], "worst_accuracy": min(e["accuracy"] for e in scores)} | means

    def _scores(self, state: Array) -> dict[str, float]:
        objective, targets = self.objective, self.targets
        if isinstance(objective, TorchObjective):
            outputs = objective.outputs(state, self.features)
            scores = {"loss": objective.loss_of(outputs, targets)}
        else:
            scores = {"loss": objective.loss(state, self.features, targets)}
            if not isinstance(objective, LinearModel):
                return scores
            outputs = objective.predict(state, self.features)
        if objective.labels and outputs.ndim == 2 and outputs.shape[1] > 1:
            scores["accuracy"] = float((outputs.argmax(axis=1) == targets).mean())
        elif not objective.labels and outputs.size == len(targets):
            centre, scale = self.scaling.target_centre, self.scaling.target_scale
            outputs, targets = centre + scale * outputs.ravel(), centre + scale * targets
            scores["rmse"] = float(np.sqrt(((outputs - targets) ** 2).mean()))
        if self.backdoor and isinstance(objective, TorchObjective):
            marked, wanted = self.backdoor
            scores["backdoor"] = float((objective.outputs(state, marked).argmax(axis=1) == wanted).mean())
        for name, metric in self.own.items():
            value = metric.score(outputs, targets)
            scores[name] = float(
                value if isinstance(value, float | np.floating) else kinds.numbers(metric, "score", value, ())
            )
        return scores

    def _backdoors(self, plan: Plan) -> Iterator[tuple[Array, int]]:
        """Rows of the wanted class say nothing of the trigger. With no attacker, it gives the base rate."""
        for section in plan.scenario.attacker:
            found = build_part(Attack, section, "attacker").triggered(self.features)
            if found and (others := self.targets != found[1]).any():
                yield found[0][others], found[1]
