import numpy as np

from ...common.lanes import Array
from . import ABSOLUTE, LinearModel


class Absolute(LinearModel, frozen=True):
    """Least absolute deviations: the median's regression."""

    code = ABSOLUTE
    smooth = False

    def __post_init__(self) -> None:
        if self.penalty:
            raise ValueError("`absolute` takes no penalty; `huber` does")

    def row_losses(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.abs(predictions - targets))
