from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Strength, average


class SignFlip(Attack, frozen=True):
    """Publishes its neighbours' mean state times −`scale`."""

    scale: Strength = 1.0

    provable = True
    tuning = {"scale": (0.1, 1.0, 10.0)}

    @staticmethod
    def rule(turn: Turn, scale: float) -> None:
        average(turn, turn.out)
        for k in lanes(len(turn.out)):
            turn.out[k] *= -scale
