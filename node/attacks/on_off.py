from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Several, Strength


class OnOff(Attack, frozen=True):
    """Takes `off` honest steps, then publishes `reach` times its target for `on` steps, and so on."""

    reach: Strength = 1.0
    on: Several = 1
    off: Several = 9

    provable = True
    tuning = {"reach": (1.0, 8.0), "on": (1, 30)}

    @staticmethod
    def rule(turn: Turn, reach: float, on: float, off: float) -> None:
        if turn.seq % (on + off) >= off:
            for k in lanes(len(turn.out)):
                turn.out[k] = reach * turn.target[k]
