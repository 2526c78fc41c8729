import numpy as np

from . import Aggregator, Meeting
from ._tools import EITHER, Count, drop_farthest, move, sum_pulls


class Nna(Aggregator, frozen=True):
    """Nearest-neighbour averaging: leaves out the `f` neighbours farthest from its own state."""

    f: Count = 1
    pairwise: bool = False

    tuning = {"f": (1, 2, 3), "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, f: float, pairwise: float) -> None:
        radius = drop_farthest(meeting, f, np.empty(len(meeting.around)))
        move(meeting, 1 / (sum_pulls(meeting, pairwise, radius, False) + 1))
