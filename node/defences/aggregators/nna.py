import numpy as np

from ....common.lanes import lanes
from . import Aggregator, Meeting
from ._tools import EITHER, Count, distance, drop_farthest, move, sum_pulls


class Nna(Aggregator, frozen=True):
    """Nearest-neighbour averaging: leaves out the `f` neighbours farthest from its own state."""

    f: Count = 1
    pairwise: bool = False

    counts = "f"
    tuning = {"f": (1, 2, 3), "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, f: float, pairwise: float) -> None:
        distances = np.empty(len(meeting.around))
        radius = drop_farthest(meeting, f, distances)
        count = sum_pulls(meeting, pairwise, radius, False)
        # A neighbour that was left out may lie exactly as far as the farthest that stays.
        for row in range(len(distances) if radius else 0):
            other = meeting.around[row]
            tied = not distances[row] and distance(other, meeting.own) == radius
            if tied and count and (not pairwise or not distance(other, meeting.partner)):
                count -= 1
                for k in lanes(len(other)):
                    meeting.out[k] -= other[k] - meeting.own[k]
        move(meeting, 1 / (count + 1))
