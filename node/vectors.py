"""Work on long states in place, as new arrays would cost more than the sums."""

from functools import lru_cache
from threading import get_ident

import numpy as np

from ..common.lanes import Array
from .config import Settings
from .terms import HALF

SKETCH_SIZE = 4093  # a prime, so that no layer's rows fold on to each other


def scratch(settings: Settings, purpose: str) -> tuple[Array, Array]:
    """Two states' room, which a thread's agents share so that it stays in the processor's cache."""
    return _scratch(settings.dim, settings.dtype, purpose, get_ident())


@lru_cache(maxsize=4)
def _scratch(dim: int, dtype: type, purpose: str, thread: int) -> tuple[Array, Array]:
    return np.zeros(dim, dtype), np.zeros(dim, dtype)


def mix_into(out: Array, own: Array, other: Array, share: float) -> None:
    if share == HALF:
        np.add(own, other, out=out)
        out *= HALF
    elif share:
        np.subtract(other, own, out=out)
        out *= share
        out += own
    else:
        out[:] = own


class Sketch:
    """Folds a long vector into a short one, with signs that keep lengths and angles nearly as they were."""

    def __init__(self, dim: int) -> None:
        self.size = min(dim, SKETCH_SIZE)
        self.signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), dim // self.size)

    def __call__(self, vector: Array) -> Array:
        if len(vector) == self.size:
            return vector
        whole = len(self.signs) * self.size
        folded = self.signs @ vector[:whole].reshape(-1, self.size)
        folded[: len(vector) - whole] += vector[whole:]
        return np.asarray(folded)
