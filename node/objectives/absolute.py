import numpy as np

from ...common.lanes import Array
from . import ABSOLUTE, LinearModel


class Absolute(LinearModel, frozen=True):
    """Least absolute deviations: the median's regression."""

    code = ABSOLUTE
    smooth = False

    def penalty(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.abs(predictions - targets))

    def minimise(self, features: Array, targets: Array, box: float, guess: Array) -> Array:
        from scipy.optimize import linprog

        # The dual programme has one constraint per parameter, and its multipliers are the fit.
        dual = linprog(
            -targets, A_eq=features.T, b_eq=np.zeros(len(guess)), bounds=(-1, 1), method="highs-ipm"
        )
        return np.asarray(np.clip(-dual.eqlin.marginals, -box, box))
