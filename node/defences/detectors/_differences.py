"""The two statistics of the papers."""

import numpy as np

from ....common.lanes import Array
from . import View


def temporal_differences(view: View) -> Array:
    """ξ = ⟨x(T) − x(0)⟩, for the observer and each neighbour."""
    return np.asarray((view.last - view.first).mean(axis=(1, 3)))


def spatial_differences(view: View) -> Array:
    """χ = ⟨Σ_t (x − x̄)⟩, with x̄ the mean of the observer and its neighbours."""
    sums = view.frames.mean(axis=(1, 3, 4)) * view.ticks
    return np.asarray(sums - sums.mean(axis=1, keepdims=True))
