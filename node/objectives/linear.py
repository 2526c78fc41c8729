import math

import numpy as np

from ...common.lanes import Array
from . import SQUARED, LinearModel


class Linear(LinearModel, frozen=True):
    """Least squares: half the squared residual."""

    code = SQUARED
    steepest = math.inf

    def penalty(self, predictions: Array, targets: Array) -> Array:
        return (predictions - targets) ** 2 / 2

    def compress(self, features: Array, targets: Array) -> tuple[Array, Array]:
        rows, dim = features.shape
        if rows <= dim:
            return features, targets
        triangle = np.asarray(np.linalg.qr(np.column_stack([features, targets]), mode="r"))[:dim]
        return triangle[:, :dim].copy(), triangle[:, dim].copy()

    def minimise(self, features: Array, targets: Array, box: float, guess: Array) -> Array:
        # Where the rows leave a direction free, the nearest minimum to the guess is the fair one.
        free = guess + np.linalg.lstsq(features, targets - features @ guess, rcond=1e-10)[0]
        return free if np.abs(free).max() <= box else super().minimise(features, targets, box, guess)
