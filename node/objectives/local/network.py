"""An agent's own objective, where that is a network's mean loss. Every agent's counts the same."""

import numpy as np
from numpy.typing import NDArray

from ....common.lanes import Array
from ....common.streams import stream
from ...config import Settings
from ...rows import Rows
from ...units import standard_rows
from ..neural import TorchObjective
from . import STEEPEST, LocalObjective, Shard

FARTHEST = 1e6  # in spreads, so that a row fits in float32
BATCHES_DRAWN = 64  # at once, as each draw has a fixed cost


class LocalNetwork(LocalObjective):
    objective: TorchObjective

    def __init__(self, settings: Settings, key: int) -> None:
        super().__init__(settings, key)
        self.objective.seed_dropout(stream(key, "dropout"))

    def initial_state(self, seed: int) -> bytes:
        assert self.settings.neural
        first = self.objective.initial_state(self.settings.neural.features, seed)
        return first.clip(*self.settings.start).tobytes()  # or a narrow box would convict its owner

    def working_rows(self, rows: Rows) -> Rows:
        return standard_rows(self.agreement.scaling, *rows) if self.agreement else rows

    def load(self, features: Array, targets: Array) -> None:
        if features.dtype != np.float32:
            features = features.clip(-FARTHEST, FARTHEST).astype(np.float32)
        self.shard, self.batches = (
            Shard(features, targets, 1.0, self.settings.batch, 0),
            list[NDArray[np.int64]](),
        )
        self.curvature, self.size = self.settings.terms.curvature, self.settings.terms.size

    def gradient(self, state: Array, sampled: bool = True) -> Array:
        """Zero where it overflows, so that no neighbour's state can crash the agent."""
        features, targets, _, batch, _ = self.shard
        if not len(targets):
            return np.zeros_like(state)
        if sampled and self.sampler:
            if not self.batches:
                self.batches = list(self.sampler.integers(len(targets), size=(BATCHES_DRAWN, batch)))
            chosen = self.batches.pop()
            features, targets = features.take(chosen, 0), targets.take(chosen)
        with np.errstate(all="ignore"):
            gradient = self.objective.gradient(state, features, targets)
            return gradient if gradient @ gradient < STEEPEST**2 else np.zeros_like(state)
