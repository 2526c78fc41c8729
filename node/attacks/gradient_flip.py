from . import Turn
from ._moves import Strength
from ._updates import UpdateAttack, scale_step


class GradientFlip(UpdateAttack, frozen=True):
    """Mixes by the rules, and then steps up its own loss, `scale` times as far as it would step down."""

    scale: Strength = 1.0

    tuning = {"scale": (0.25, 0.5, 2.0, 8.0, 1.0)}

    @staticmethod
    def rule(turn: Turn, scale: float) -> None:
        scale_step(turn, -scale)
