import numpy as np

from ...common.lanes import Array
from . import HUBER, LinearModel


class Huber(LinearModel, frozen=True):
    """Squared loss within one standard deviation of the target, and absolute loss beyond."""

    code = HUBER

    def row_losses(self, predictions: Array, targets: Array) -> Array:
        size = np.abs(predictions - targets)
        return np.where(size <= 1, size**2 / 2, size - 0.5)
