import numpy as np

from ...common.errors import InputError
from ...common.lanes import Array
from . import Metric


class BalancedAccuracy(Metric, frozen=True):
    """The mean of each class's own accuracy, so that a rare class counts as much as a common one."""

    def score(self, outputs: Array, targets: Array) -> float:
        if outputs.ndim == 1:
            raise InputError("problem.metrics: balanced-accuracy needs a target of classes")
        right = outputs.argmax(axis=1) == targets
        return float(np.mean([right[targets == label].mean() for label in np.unique(targets)]))
