import numpy as np

from ...common.lanes import lanes
from ..config import Settings
from . import Attack, Turn
from ._moves import Fraction, pull


class FarStart(Attack, frozen=True):
    """Starts a `part` of the way to a corner of the box, and then obeys every rule while it pulls back there.

    Only the first state breaks a rule, so after a late start nothing is provable until the next instance.
    """

    part: Fraction = 0.9

    lies_first = True
    provable = True
    tuning = {"part": (0.3, 0.9)}

    def must_show(self, settings: Settings, heard_from_the_start: bool) -> bool:
        return heard_from_the_start

    @staticmethod
    def rule(turn: Turn, part: float) -> None:
        corner = np.empty(len(turn.out))
        for k in lanes(len(corner)):
            corner[k] = turn.out[k] = np.copysign(part * turn.terms.box, turn.target[k])
        if turn.seq or len(turn.around):
            pull(turn, corner, 1.0, 1.0)
