from . import Attack, Turn
from ._moves import Fraction, Strength, pull


class FakeObjective(Attack, frozen=True):
    """Obeys every rule, on a made-up convex objective whose minimum is `reach` times its target.

    Its curvature is `stiffness` times the public limit, and it clips itself to the budget.
    """

    reach: Strength = 1.0
    stiffness: Fraction = 1.0

    tuning = {"reach": (1.0, 4.0, 64.0), "stiffness": (0.1, 1.0)}

    @staticmethod
    def rule(turn: Turn, reach: float, stiffness: float) -> None:
        pull(turn, turn.target, reach, stiffness)
