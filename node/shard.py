"""An agent's own objective for one instance, held to the public limits."""

import math
from typing import NamedTuple

import numpy as np

from ..common import kinds
from ..common.errors import InputError, RunError
from ..common.lanes import Array
from ..common.streams import stream
from .config import Settings
from .objectives import LinearModel, Objective


class Shard(NamedTuple):
    features: Array
    targets: Array
    weight: float  # of one row's loss


def limits(objective: Objective, features: Array, weight: float) -> tuple[float, float]:
    """The curvature, and the longest gradient, that these rows can give."""
    rows = len(features)
    if not rows:
        return 0.0, 0.0
    curvature = objective.curvature(features) * rows
    if not isinstance(objective, LinearModel) or objective.steepest == math.inf:
        return weight * curvature, math.inf
    return weight * curvature, weight * objective.steepest * math.sqrt(rows * curvature / objective.bend)


def load_shard(objective: Objective, settings: Settings, features: Array, targets: Array) -> Shard:
    """Rows steeper than the public limits would convict their owner, so they are weighed down to fit."""
    features, targets = np.ascontiguousarray(features, np.float64), np.ascontiguousarray(targets, np.float64)
    if not (np.isfinite(features).all() and np.isfinite(targets).all()):
        raise InputError("the agent's rows hold a value that is not a finite number")
    weight, terms = settings.weight, settings.terms
    if terms.convex or terms.size < math.inf:
        for own, public in zip(
            limits(objective, features, weight), (terms.curvature, terms.size), strict=True
        ):
            if own > public * (1 + 1e-9):
                weight = min(weight, settings.weight * public / own)
    if isinstance(objective, LinearModel) and not settings.batch:
        features, targets = objective.compress(features, targets)
    return Shard(features, targets, weight)


class LocalObjective:
    def __init__(self, settings: Settings, key: int) -> None:
        self.settings, self.objective = settings, settings.objective.build(Objective)
        exact = isinstance(self.objective, LinearModel) and not settings.batch
        self.loss = self.objective.code if exact else None  # type: ignore[attr-defined]
        self.sampler = np.random.default_rng(stream(key, "rows")) if settings.batch else None

    def load(self, features: Array, targets: Array) -> None:
        self.shard = load_shard(self.objective, self.settings, features, targets)

    def gradient(self, state: Array) -> Array:
        features, targets, weight = self.shard
        if not (rows := len(targets)):
            return np.zeros(len(state))
        if self.sampler and self.settings.batch < rows:
            chosen = self.sampler.integers(rows, size=self.settings.batch)
            features, targets = features[chosen], targets[chosen]
        mean = self.objective.gradient(state, features, targets)
        gradient = weight * rows * kinds.numbers(self.objective, "gradient", mean, state.shape)
        if not np.isfinite(gradient).all():
            raise RunError(f"the objective {self.settings.objective.kind} gave a gradient that is not finite")
        return gradient
