from typing import Literal

from ..rows import Rows
from . import Attack
from ._moves import Strength


class WrongRows(Attack, frozen=True):
    """Follows the protocol on rows that were wrong before it summarised them, as a broken sensor's are.

    Targets are mirrored about their mean, or shifted, by `size` of their spreads. Classes move on by one.
    """

    mode: Literal["mirror", "shift"] = "mirror"
    size: Strength = 3.0

    tuning = {"mode": ("shift", "mirror"), "size": (1.0, 10.0)}

    def tamper(self, rows: Rows, classes: int) -> Rows:
        features, targets = rows
        if classes:
            return features, (targets + 1) % classes
        if not len(targets):
            return rows
        if self.mode == "shift" or len(targets) == 1:
            return features, targets + self.size * (targets.std() or 1.0)
        return features, targets.mean() - self.size * (targets - targets.mean())
