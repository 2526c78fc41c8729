import numpy as np

from . import Aggregator, Meeting
from ._tools import Count, Size, add_trimmed_mean, line_up_differences, mix_nearest


class Nnm(Aggregator, frozen=True):
    """Nearest-neighbour mixing: each state becomes the mean of all but the `f` farthest from it.

    The agent then moves a `share` of the way to the trimmed mean of those.
    """

    f: Count = 1
    share: Size = 1.0

    counts = "f"
    tuning = {"f": (1, 2, 3), "share": (0.5, 1.0)}

    @staticmethod
    def rule(meeting: Meeting, f: float, share: float) -> None:
        count = len(meeting.around) + 1
        rows, mixed = np.empty((count, len(meeting.own))), np.empty((count, len(meeting.own)))
        faulty = min(int(f), (count - 1) // 2)
        line_up_differences(meeting, rows)
        mix_nearest(rows, count - faulty, mixed, np.empty((count, count)))
        add_trimmed_mean(mixed, faulty, share, meeting.out)
