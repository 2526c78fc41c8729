import numpy as np

from . import Aggregator, Meeting
from ._tools import EITHER, Count, drop_farthest, move, sum_pulls


class CsPlus(Aggregator, frozen=True):
    """CS+: shortens the `clipped` longest differences from its own state to the next one's length.

    The paper clips two for each attacker among the neighbours.
    """

    clipped: Count = 2
    pairwise: bool = False

    counts = "clipped"
    tuning = {"clipped": (1, 2, 3, 4, 6), "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, clipped: float, pairwise: float) -> None:
        radius = drop_farthest(meeting, clipped, np.empty(len(meeting.around)))
        move(meeting, 1 / (sum_pulls(meeting, pairwise, radius, True) + 1))
