import math

import numpy as np

from ...common.lanes import Array
from . import SQUARED, LinearModel


class Linear(LinearModel, frozen=True):
    """Least squares: half the squared residual."""

    code = SQUARED
    steepest = math.inf

    def row_losses(self, predictions: Array, targets: Array) -> Array:
        return (predictions - targets) ** 2 / 2

    def compress(self, features: Array, targets: Array) -> tuple[Array, Array]:
        rows, dim = features.shape
        if rows <= dim:
            return features, targets
        triangle = np.asarray(np.linalg.qr(np.column_stack([features, targets]), mode="r"))[:dim]
        return triangle[:, :dim].copy(), triangle[:, dim].copy()
