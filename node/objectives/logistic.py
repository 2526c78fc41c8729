import numpy as np

from ...common.lanes import Array
from . import LOGISTIC, LinearModel


class Logistic(LinearModel, frozen=True):
    """Logistic regression on a target of classes. With more than two, it becomes `softmax`."""

    code = LOGISTIC
    labels = True
    bend = 0.25

    def row_losses(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.logaddexp(0, predictions) - targets * predictions)

    def hessian(self, state: Array, features: Array) -> Array:
        return np.asarray(features.T * self.predict(state, features).prod(axis=1) @ features / len(features))

    def predict(self, state: Array, features: Array) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, np.outer(features @ state, [1, -1]))))
