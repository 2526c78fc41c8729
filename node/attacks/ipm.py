from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Strength, average


class Ipm(Attack, frozen=True):
    """Inner-product manipulation: from its neighbours' mean, takes `epsilon` honest steps backwards."""

    epsilon: Strength = 10.0

    provable = True
    tuning = {"epsilon": (0.5, 3.0, 10.0, 100.0)}

    @staticmethod
    def rule(turn: Turn, epsilon: float) -> None:
        honest = turn.out.copy()
        average(turn, turn.out)
        for k in lanes(len(turn.out)):
            turn.out[k] -= epsilon * (honest[k] - turn.mixed[k])
