from typing import Literal

import numpy as np

from ...common.lanes import Array
from ..rows import Rows
from . import Attack
from ._moves import Strength, are_classes


class PoisonedData(Attack, frozen=True):
    """Follows the protocol on targets that are shifted by `size`, times −`size`, or stuck at `size`.

    Classes move to the next one, are reversed, or all become the first.
    """

    mode: Literal["shift", "flip", "stuck"] = "shift"
    size: Strength = 3.0

    tuning = {"mode": ("shift", "flip", "stuck"), "size": (1.0, 10.0)}

    def poison(self, rows: Rows, target: Array) -> Rows:
        features, targets = rows
        if are_classes(targets):
            last = targets.max(initial=1)
            spoilt = {"shift": (targets + 1) % (last + 1), "flip": last - targets, "stuck": 0 * targets}
        else:
            stuck = np.full_like(targets, self.size)
            spoilt = {"shift": targets + self.size, "flip": -self.size * targets, "stuck": stuck}
        return features, spoilt[self.mode]
