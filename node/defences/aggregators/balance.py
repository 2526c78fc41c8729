import math

from ....common.lanes import norm
from . import Aggregator, Meeting
from ._tools import EITHER, Size, move, sum_pulls


class Balance(Aggregator, frozen=True):
    """BALANCE: mixes with the neighbours within gamma·exp(−kappa·progress) times its own state's length.

    Its own state keeps the weight `alpha`.
    """

    gamma: Size = 0.3
    kappa: Size = 1.0
    alpha: Size = 0.5
    pairwise: bool = False

    tuning = {"gamma": (0.1, 0.3, 1.0, 3.0), "kappa": (1.0, 2.5, 4.0, 5.5), "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, gamma: float, kappa: float, alpha: float, pairwise: float) -> None:
        radius = gamma * math.exp(-kappa * meeting.progress) * norm(meeting.own)
        move(meeting, (1 - alpha) / max(1, sum_pulls(meeting, pairwise, radius, False)))
