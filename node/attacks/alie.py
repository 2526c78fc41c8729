import numpy as np

from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Strength, average


class Alie(Attack, frozen=True):
    """A little is enough: in each coordinate, stays `z` standard deviations from its neighbours' mean."""

    z: Strength = 1.5

    provable = True
    tuning = {"z": (0.5, 1.0, 1.5, 3.0, 10.0)}

    @staticmethod
    def rule(turn: Turn, z: float) -> None:
        average(turn, turn.out)
        count = len(turn.around)
        for k in lanes(len(turn.out)):
            variance = 0.0
            for row in range(count):
                variance += (turn.around[row, k] - turn.out[k]) ** 2 / max(count - 1, 1)
            turn.out[k] += np.copysign(z * np.sqrt(variance), turn.target[k])
