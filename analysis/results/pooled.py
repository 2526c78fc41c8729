"""A run's right answer: the fit of its honest agents' rows, pooled. States are in standard units here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError
from ...common.lanes import Array, Lane
from ...node.agreement.summary import moments, relative_curvatures, scaling_of
from ...node.config import Scaling
from ...node.objectives import LinearModel
from ...node.objectives.linear import Linear
from ...node.units import Agreement, standard_rows, user_state
from ...scenarios.plan import Plan
from ...scenarios.problems import Members
from ...scenarios.problems.least_squares import LeastSquares
from ...scenarios.problems.table import TableProblem
from .solver import NEWTON_DIM, Loss, minimise

MAX_LOSS_TERMS = 5e8  # beyond this many rows times states, the excess loss averages a sample of the agents
LEAST_SPREAD = 1e-7  # of the residuals, for rows that a model fits exactly
SEPARATED = 1e-9  # the part of its first curvature that a direction keeps when classes are separable


class Fit(NamedTuple):
    """How the members' states compare with their pooled optimum, by instance."""

    excess_loss: Array
    tolerance: (
        Array  # the excess loss below which the fit counts as converged, where it has no standard errors
    )


class Precision(NamedTuple):
    """How sharply the pooled rows fix the optimum."""

    root: Array  # a difference times this is as long as it is many standard errors
    uncertainties: list[float | None]  # each coefficient's standard error, in the user's units

    def distances(self, differences: Array) -> Array:
        return np.asarray(np.linalg.norm(differences @ self.root, axis=-1))


class PooledDraws:
    """The papers' problem."""

    scaling: Scaling | None = None

    def __init__(self, problem: LeastSquares) -> None:
        self.draw = problem.draw

    def optimum(self, instances: Sequence[int], members: Members, guess: Array) -> Array:
        """By instance; the one nearest to `guess` if there are several."""
        features, targets = (part[:, members] for part in self.draw(instances))
        return np.asarray(guess + np.matvec(np.linalg.pinv(features), targets - np.matvec(features, guess)))

    def fit(self, instances: Sequence[int], members: Members, states: Array, optimum: Array) -> Fit:
        """Judge the members' own states. Axes: instance, member, coordinate."""
        features = self.draw(instances)[0][:, members]
        # Above its minimum, a squared loss is |R·(x − x*)|², with R from the rows' QR form.
        root = np.asarray(np.linalg.qr(features, mode="r")) / math.sqrt(features.shape[1])
        excess = (((states - optimum[:, None]) @ root.mT) ** 2).sum(axis=2).mean(axis=1)
        return Fit(excess, _tolerance((np.matvec(root, optimum) ** 2).sum(axis=1)))

    def precision(self, members: Members, optimum: Array) -> Precision | None:
        return None


class PooledTable:
    """A user's table. Each row weighs the same."""

    def __init__(self, plan: Plan, problem: TableProblem, agreement: Agreement | None) -> None:
        self.problem, self.objective = problem, problem.objective
        self.box, rows = plan.scenario.problem.box or math.inf, (problem.features, problem.targets)
        # Other models are defined in the agreed units. These two are not, so no liar can move their scores.
        self.has_errors = isinstance(self.objective, Linear) or (
            isinstance(self.objective, LinearModel) and self.objective.labels
        )
        if agreement and (not self.has_errors or self.box < math.inf):
            self.scaling = agreement.scaling
        else:
            self.scaling = scaling_of(plan.settings, *moments(rows), self.objective.labels)
        self.losses: dict[bytes, Loss] = {}

    def optimum(self, instances: Sequence[int], members: Members, guess: Array) -> Array:
        return np.broadcast_to(minimise(self.loss(members), self.box, guess[-1]), guess.shape)

    def fit(self, instances: Sequence[int], members: Members, states: Array, optimum: Array) -> Fit:
        loss = self.loss(members)
        least, untrained = loss(optimum[0]), loss(np.zeros(self.problem.dim))
        sample = states[
            :, :: math.ceil(states.shape[0] * states.shape[1] * len(loss.rows[1]) / MAX_LOSS_TERMS)
        ]
        excess = np.array([loss.mean(each) - least for each in sample])
        if isinstance(self.objective, LinearModel):  # what one standard error costs in least squares
            tolerance = max(least / loss.count, LEAST_SPREAD**2)
        else:
            tolerance = _tolerance((untrained - least) * (1 if self.objective.convex else 5))
        return Fit(excess.clip(min=0), np.full(len(excess), tolerance))

    def separable(self, members: Members, optimum: Array) -> bool:
        """Whether the coefficients can grow without end, as some rows are then told apart perfectly."""
        if not (self.has_errors and self.objective.labels and len(optimum) <= NEWTON_DIM):
            return False
        loss = self.loss(members)
        return bool(relative_curvatures(loss.hessian(optimum), loss.hessian(0 * optimum))[0] < SEPARATED)

    def precision(self, members: Members, optimum: Array) -> Precision | None:
        """From the observed information, for linear and logistic models."""
        if not self.has_errors or len(optimum) > NEWTON_DIM or self.separable(members, optimum):
            return None
        loss = self.loss(members)
        values, axes = np.linalg.eigh(loss.count * loss.hessian(optimum))
        seen = values > 1e-15 * values[-1]
        if not self.objective.labels:
            squares = 2 * loss.count * loss.factor * self.objective.loss(optimum, *loss.rows)
            values /= max(squares / max(1, loss.count - seen.sum()), LEAST_SPREAD**2)
        to_user = user_state(self.scaling, np.vstack([axes.T, 0 * optimum]))
        to_user = to_user[:-1] - to_user[-1]
        errors = np.sqrt((to_user[seen] ** 2 / values[seen, None]).sum(axis=0))
        loose = np.abs(to_user[~seen]).sum(axis=0) > 1e-6 * np.abs(to_user).sum(axis=0)
        uncertainties = [None if free else error for error, free in zip(errors.tolist(), loose, strict=True)]
        return Precision(axes[:, seen] * np.sqrt(values[seen]), uncertainties)

    def loss(self, members: Members) -> Loss:
        if (key := members.tobytes()) not in self.losses:
            kept = members.repeat(np.diff(self.problem.offsets))
            if not kept.any():
                raise InputError("the honest agents hold no rows, so there is nothing to fit")
            rows = standard_rows(self.scaling, self.problem.features[kept], self.problem.targets[kept])
            self.losses = {key: Loss(self.objective, *rows, self.objective.penalties(self.scaling))}
        return self.losses[key]


Pooled = PooledDraws | PooledTable


def pool(plan: Plan, agreement: Agreement | None) -> Pooled:
    if isinstance(plan.problem, LeastSquares):
        return PooledDraws(plan.problem)
    assert isinstance(plan.problem, TableProblem)
    return PooledTable(plan, plan.problem, agreement)


def _tolerance(gain: Lane) -> Lane:
    """98% of the loss that the optimum gains over a state of zeros."""
    return 0.02 * gain + 5e-4
