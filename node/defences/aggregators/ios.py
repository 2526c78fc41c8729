import numpy as np

from ....common.lanes import lanes
from . import Aggregator, Meeting
from ._tools import EITHER, Count, distance, farthest, move, sum_pulls


class Ios(Aggregator, frozen=True):
    """Iterative outlier scissor: `f` times, discards the neighbour farthest from the mean of those left."""

    f: Count = 1
    pairwise: bool = False

    counts = "f"
    tuning = {"f": (1, 2, 3), "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, f: float, pairwise: float) -> None:
        own, around, mean, count = meeting.own, meeting.around, meeting.out, len(meeting.around) + 1
        move(meeting, 1 / (sum_pulls(meeting, 0.0, np.inf, False) + 1))
        distances, partner_stays = np.empty(len(around)), True
        for row in range(len(around)):
            distances[row] = 0.0  # negative once discarded
        for _ in range(min(int(f), len(around) - 1)):
            for row in range(len(around)):
                if distances[row] >= 0:
                    distances[row] = distance(around[row], mean)
            outlier = farthest(distances)
            partner_stays &= distance(meeting.partner, mean) < distances[outlier]
            distances[outlier], count = -1.0, count - 1
            for k in lanes(len(own)):
                mean[k] += (mean[k] - around[outlier, k]) / count
        if pairwise:
            sum_pulls(meeting, 1.0, np.inf, False)
            move(meeting, partner_stays / 2)
