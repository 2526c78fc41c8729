import numpy as np

from ...common.lanes import Array
from . import LOGISTIC, LinearModel


class Logistic(LinearModel, frozen=True):
    """Logistic regression on a two-valued target."""

    code = LOGISTIC
    labels = True
    bend = 0.25

    def penalty(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.logaddexp(0, predictions) - targets * predictions)
