import math

from ...common.lanes import lanes, norm, total
from . import Turn
from ._moves import Strength, average
from .weak_spot import WeakSpot


class Lurk(WeakSpot, frozen=True):
    """A `weak-spot` that stands only `z` times as far from its neighbours' mean as they do themselves."""

    z: Strength = 1.0

    provable = True
    tuning = {"rank": (0, 1), "z": (0.5, 0.8, 1.2, 2.0)}

    @staticmethod
    def rule(turn: Turn, z: float) -> None:
        way, variance = turn.out.copy(), 0.0
        for k in lanes(len(way)):
            way[k] -= turn.mixed[k]  # its made-up rows step along the flat direction
        average(turn, turn.out)
        for row in range(len(turn.around)):
            for k in lanes(len(way)):
                variance += total((turn.around[row, k] - turn.out[k]) ** 2) / len(turn.around)
        scale = z * math.sqrt(variance) / max(norm(way), 1e-100)
        for k in lanes(len(way)):
            turn.out[k] += scale * way[k]
