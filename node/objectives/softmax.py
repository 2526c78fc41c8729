from typing import Annotated

import numpy as np
from msgspec import Meta

from ...common.lanes import Array
from . import LinearModel


class Softmax(LinearModel, frozen=True):
    """Logistic regression on any number of classes. Each but the first has a score against that one."""

    outcomes: Annotated[int, Meta(ge=2)] = 2  # the table sets it

    labels = True
    bend = 0.5
    steepest = 2**0.5

    def dimension(self, features: int) -> int:
        return features * (self.outcomes - 1)

    def loss(self, state: Array, features: Array, targets: Array) -> float:
        return float(-self._log_chances(state, features)[np.arange(len(targets)), targets.astype(int)].mean())

    def mean_loss(self, states: Array, features: Array, targets: Array) -> float:
        return float(np.mean([self.loss(state, features, targets) for state in states]))

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        errors = self.predict(state, features)[:, 1:] - (targets[:, None] == np.arange(1, self.outcomes))
        return np.asarray((errors.T @ features).ravel() / len(targets))

    def hessian(self, state: Array, features: Array) -> Array:
        chances, width = self.predict(state, features)[:, 1:], features.shape[1]
        weighted = (chances[:, :, None] * features[:, None]).reshape(len(features), -1)
        hessian = -weighted.T @ weighted
        for start in range(0, len(state), width):
            own = slice(start, start + width)
            hessian[own, own] += weighted[:, own].T @ features
        return np.asarray(hessian / len(features))

    def predict(self, state: Array, features: Array) -> Array:
        return np.exp(self._log_chances(state, features))

    def _log_chances(self, state: Array, features: Array) -> Array:
        scores = np.zeros((len(features), self.outcomes))
        scores[:, 1:] = features @ state.reshape(self.outcomes - 1, -1).T
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))
