from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Fraction, Strength


class Drift(Attack, frozen=True):
    """Ignores its partners, and creeps to `reach` times its target by a part `speed` of the way a step."""

    reach: Strength = 1.0
    speed: Fraction = 0.01

    provable = True
    tuning = {"reach": (1.0, 8.0), "speed": (0.001, 0.01, 1.0)}

    @staticmethod
    def rule(turn: Turn, reach: float, speed: float) -> None:
        for k in lanes(len(turn.out)):
            turn.out[k] = turn.before[k] + speed * (reach * turn.target[k] - turn.before[k])
