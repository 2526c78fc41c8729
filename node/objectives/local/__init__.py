"""An agent's own objective for one instance, in working units."""

import math
from typing import NamedTuple

import numpy as np

from ....common import kinds
from ....common.errors import InputError, RunError
from ....common.lanes import Array, Lane, rule
from ....common.streams import bits, stream
from ...config import Settings
from ...rows import Rows
from ...units import Agreement, standard_rows
from .. import LinearModel, Objective
from ..linear import Linear

STEEPEST = 1e12  # rows beyond this curvature would drown the other numbers of a step
SAMPLE_ROWS, LEAST_SPREAD = 1000, 1e-4  # for the residuals' spread


class Shard(NamedTuple):
    features: Array
    targets: Array
    weight: float  # of one row's loss
    batch: int  # rows for each gradient; 0: all
    key: int  # of the stream that draws them


@rule
def sampling_key(key: Lane, instance: int) -> Lane:
    return bits(bits(key, instance), 2**62)


class LocalObjective:
    def __init__(self, settings: Settings, key: int) -> None:
        self.settings, self.objective = settings, settings.objective.build(Objective)
        linear = self.objective if isinstance(self.objective, LinearModel) else None
        self.penalised = bool(linear and (linear.strengths.ridge or linear.strengths.lasso))
        # The working units of a plain linear model go into its rows, and cost nothing at each step.
        self.plain = bool(linear and linear.code is not None and not self.penalised)
        self.loss = linear.code if linear and self.plain else None
        self.sampler = np.random.default_rng(stream(key, "rows")) if settings.batch else None
        self.agreement: Agreement | None = None
        self.key, self.sampling = key, 0

    def begin(self, instance: int) -> None:
        self.agreement, self.sampling = None, int(sampling_key(self.key, instance))

    def initial_state(self, seed: int) -> bytes:
        """Only a network brings one."""
        raise NotImplementedError

    def working_rows(self, rows: Rows) -> Rows:
        if not self.agreement:
            return rows
        features, targets = standard_rows(self.agreement.scaling, *rows)
        if self.plain and self.agreement.axes:
            features = features @ self.agreement.matrix(self.settings.dim)
        return features.clip(-1e50, 1e50), targets.clip(-1e50, 1e50)

    def load(self, features: Array, targets: Array) -> None:
        """Working rows. Beyond the public terms they count less, or they would convict their owner."""
        features = np.ascontiguousarray(features, np.float64)
        targets = np.ascontiguousarray(targets, np.float64)
        if not (np.isfinite(features).all() and np.isfinite(targets).all()):
            raise InputError("the agent's rows hold a value that is not a finite number")
        agreement, settings, terms = self.agreement, self.settings, self.settings.terms
        self.axes = (
            agreement.matrix(settings.dim) if agreement and agreement.axes and not self.plain else None
        )
        weight = agreement.weight if agreement else settings.weight
        if self.penalised:
            strengths = self.objective.penalties(agreement.scaling if agreement else settings.scaling)
            self.ridge, self.lasso = (weight * len(targets) * each for each in strengths)
        curvature, size = self._bounds(features, weight)
        self.part = 1.0
        if agreement or terms.convex or terms.size < math.inf:
            for own, public in ((curvature, min(terms.curvature, STEEPEST)), (size, terms.size)):
                if own > public * (1 + 1e-9):
                    self.part = min(self.part, public / own)
        self.curvature, self.size = self.part * curvature, self.part * size
        if self.penalised:
            self.ridge, self.lasso = self.part * self.ridge, self.part * self.lasso
        if isinstance(self.objective, LinearModel) and not settings.batch:
            features, targets = self.objective.compress(features, targets)
        self.shard = Shard(features, targets, self.part * weight, settings.batch, self.sampling)

    def curvature_at(self, state: Array) -> float:
        """Far below the bound `curvature`, once a logistic model tells its classes apart."""
        features, targets, weight = self.shard[:3]
        if not (self.settings.agreeing and self.settings.agreeing.renews and len(targets)):
            return self.curvature
        assert isinstance(self.objective, LinearModel)
        standard = state if self.axes is None else self.axes @ state
        least = self.objective.overshoot(standard, features, targets) if self.settings.continuous else 0.0
        hessian = weight * len(features) * self.objective.hessian(standard, features)
        return max(self._largest(hessian), least * self.curvature)

    def standard_error(self, rows: Rows, state: Array) -> float:
        """Roughly that of the pooled fit, in working units, if all residuals are like those of these rows."""
        agreement, (features, targets), spread = self.agreement, rows, 1.0
        if isinstance(self.objective, Linear) and len(targets) > 2 * len(state):
            sample = slice(None, None, 1 + len(targets) // SAMPLE_ROWS)
            standard = state if self.axes is None else self.axes @ state
            loss = self.objective.loss(standard, *self.working_rows((features[sample], targets[sample])))
            spread = min(1.0, max(math.sqrt(2 * loss), LEAST_SPREAD))
        return spread * math.sqrt((agreement or self.settings).weight / self.settings.agents)

    def gradient(self, state: Array, sampled: bool = True) -> Array:
        """Without a lasso, which has none at zero."""
        features, targets, weight = self.shard[:3]
        if not (rows := len(targets)):
            return np.zeros(len(state))
        if sampled and self.sampler and self.settings.batch < rows:
            chosen = self.sampler.integers(rows, size=self.settings.batch)
            features, targets = features[chosen], targets[chosen]
        standard = state if self.axes is None else self.axes @ state
        mean = self.objective.gradient(standard, features, targets)
        gradient = weight * rows * kinds.numbers(self.objective, "gradient", mean, state.shape)
        if not np.isfinite(gradient).all():
            raise RunError(f"the objective {self.settings.objective.kind} gave a gradient that is not finite")
        if self.penalised:
            gradient += self.ridge * standard
        return gradient if self.axes is None else gradient @ self.axes

    def subgradient(self, state: Array) -> Array:
        if not (self.penalised and self.lasso.any()):
            return self.gradient(state)
        axes = np.eye(len(state)) if self.axes is None else self.axes
        return np.asarray(self.gradient(state) + (self.lasso * np.sign(axes @ state)) @ axes)

    def _bounds(self, features: Array, weight: float) -> tuple[float, float]:
        """The curvature, and the longest gradient, that these rows can give."""
        objective, rows = self.objective, len(features)
        if not rows:
            return 0.0, 0.0
        if self.axes is not None:
            assert isinstance(objective, LinearModel)
            bound = np.kron(
                np.eye(len(self.axes) // features.shape[1]), objective.bend * weight * features.T @ features
            )
            curvature = self._largest(np.asarray(bound, float))
        else:
            curvature = weight * (objective.curvature(features) * rows) + (
                self.ridge.max() if self.penalised else 0
            )
        if not isinstance(objective, LinearModel) or objective.steepest == math.inf or self.penalised:
            return curvature, math.inf
        return curvature, objective.steepest * math.sqrt(weight * rows * curvature / objective.bend)

    def _largest(self, hessian: Array) -> float:
        hessian = hessian + np.diag(self.ridge) if self.penalised else hessian
        return float(
            np.linalg.eigvalsh(hessian if self.axes is None else self.axes.T @ hessian @ self.axes)[-1]
        )
