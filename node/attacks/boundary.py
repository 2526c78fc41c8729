import numpy as np

from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Fraction


class Boundary(Attack, frozen=True):
    """Holds a `part` of its coordinates on the edge of the box, where a step hides its gradient."""

    part: Fraction = 1.0

    provable = True
    tuning = {"part": (0.0, 1.0)}

    @staticmethod
    def rule(turn: Turn, part: float) -> None:
        for k in lanes(max(1, int(part * len(turn.out)))):
            turn.out[k] = np.copysign(turn.terms.box, turn.target[k])
