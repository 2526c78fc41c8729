"""A user's table, dealt out to the agents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...common.errors import InputError
from ...common.lanes import Array
from ...common.streams import stream
from ...node.objectives import LinearModel, Objective
from ...node.objectives.linear import Linear
from ...node.rows import Rows, Stored
from ...node.shard import limits
from ...node.terms import Terms
from ..scaling import fit_scaling, working_rows
from ..schema import ProblemSection
from ..tables import Table, split_notes, split_rows
from . import Fit, Members, Problem, tolerance_for

STEP_DELAY = 40.0
SMALLEST_BOX = 10.0
MAX_LOSS_TERMS = 5e8  # beyond this many rows times states, the excess loss averages a sample of the agents


@dataclass(kw_only=True, eq=False)
class TableProblem(Problem):
    """A user's table. Each row weighs the same, so the optimum is the pooled fit."""

    features: Array  # working units, agent after agent
    targets: Array
    offsets: NDArray[np.int64]

    def shard(self, agent: int) -> Rows:
        own = slice(self.offsets[agent], self.offsets[agent + 1])
        return self.features[own], self.targets[own]

    def rows(self, agent: int) -> Stored:
        return Stored.of(*self.shard(agent))

    @cached_property
    def compact(self) -> tuple[Array, Array, NDArray[np.int64]]:
        """Rows with the same gradients for each agent, fewer where the loss allows it."""
        counts = np.diff(self.offsets)
        if not isinstance(self.objective, Linear) or counts.max() <= self.dim:
            return self.features, self.targets, self.offsets
        return stack([self.objective.compress(*self.shard(agent)) for agent in range(len(counts))])

    def gradients(self, instances: Sequence[int], states: Array) -> Array:
        return self.weight * np.array([self.objective.gradients(each, *self.compact) for each in states])

    def optimum(self, instances: Sequence[int], members: Members, guess: Array) -> Array:
        best = self.objective.minimise(*self._pooled(members), self.terms.box, guess[-1])
        return np.broadcast_to(best, guess.shape)

    def fit(self, instances: Sequence[int], members: Members, states: Array, optimum: Array) -> Fit:
        rows = self._pooled(members)
        # Compact rows change the loss by a constant and this factor.
        factor = len(rows[1]) / np.diff(self.offsets)[members].sum()
        least, untrained = (self.objective.loss(state, *rows) for state in (optimum[0], np.zeros(self.dim)))
        sample = states[:, :: math.ceil(states.shape[0] * states.shape[1] * len(rows[1]) / MAX_LOSS_TERMS)]
        excess = np.array([self.objective.mean_loss(each, *rows) - least for each in sample])
        tolerance = tolerance_for(factor * (untrained - least) * (1 if self.objective.convex else 5))
        return Fit(factor * excess.clip(min=0), np.full(len(excess), tolerance))

    def moments(self, instances: Sequence[int]) -> Array:
        return self.compact[0].T @ self.compact[0]

    def _pooled(self, members: Members) -> Rows:
        features, targets, offsets = self.compact
        kept = members.repeat(np.diff(offsets))
        if not kept.any():
            raise InputError("the honest agents hold no rows, so there is nothing to fit")
        return features[kept], targets[kept]


def stack(shards: list[Rows]) -> tuple[Array, Array, NDArray[np.int64]]:
    """Agents' rows in one pair of arrays, with the offset of each agent's."""
    features, targets = zip(*shards, strict=True)
    return np.concatenate(features), np.concatenate(targets), np.cumsum([0, *map(len, targets)])


def table_problem(
    section: ProblemSection, agents: list[str], objective: Objective, seed: int, table: Table
) -> TableProblem:
    _check_classes(table, objective)
    shares = split_rows(table, agents, stream(seed, "split"))
    scaling = fit_scaling(objective, table.names, table.features, section.target or "target", table.target)
    order, offsets = np.concatenate(shares), np.cumsum([0, *map(len, shares)])
    features, targets = working_rows(scaling, table.features[order], table.target[order])
    weight = len(agents) / len(targets)
    own = [limits(objective, features[start:stop], weight) for start, stop in pairwise(offsets.tolist())]
    curvature, size = (float(limit) for limit in np.max(own, axis=0))
    step = section.step or (STEP_DELAY / curvature, STEP_DELAY)
    exact = objective.convex and not section.batch
    terms = Terms(
        *step, section.box or SMALLEST_BOX, curvature, float(len(targets)), size if exact else math.inf
    )
    problem = TableProblem(
        objective=objective,
        dim=objective.dimension(features.shape[1]),
        weight=weight,
        terms=terms._replace(convex=exact, smooth=objective.smooth),
        start=section.start or (-0.1, 0.1),
        ticks_per_agent=1000,
        scaling=scaling,
        notes=[*table.notes, *split_notes(agents, shares)],
        features=features,
        targets=targets,
        offsets=offsets,
    )
    if not section.box:
        _widen_box(problem)
    return problem


def _widen_box(problem: TableProblem) -> None:
    """Make X three times as wide as the pooled fit, unless that runs off, as on separable classes."""
    if isinstance(problem.objective, LinearModel):
        features, targets, _ = problem.compact
        # Least squares tells the size of any regression's coefficients, at a fraction of the cost.
        solver, limit = (problem.objective, 100.0) if problem.objective.labels else (Linear(), 1e6)
        widest = np.abs(solver.minimise(features, targets, limit, np.zeros(problem.dim))).max()
        if widest < limit:
            problem.terms = problem.terms._replace(box=max(SMALLEST_BOX, float(math.ceil(3 * widest))))


def _check_classes(table: Table, objective: Objective) -> None:
    if isinstance(objective, LinearModel) and table.classes and len(table.classes) != 2:
        cause = f"logistic regression needs a target with two values, and this one has {len(table.classes)}"
        raise InputError(f"{table.origin}: {cause}")
