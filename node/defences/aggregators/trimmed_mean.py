import numpy as np

from ....common.lanes import lanes
from . import Aggregator, Meeting
from ._tools import EITHER, Count, line_up, middle, sort_ends


class TrimmedMean(Aggregator, frozen=True):
    """BRIDGE-T: averages each coordinate with the neighbours', less the `f` lowest and the `f` highest."""

    f: Count = 1
    pairwise: bool = False

    counts = "f"
    tuning = {"f": (1, 2, 3), "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, f: float, pairwise: float) -> None:
        own, partner, out, degree = meeting.own, meeting.partner, meeting.out, len(meeting.around)
        trimmed = int(f)
        rows = np.empty((degree + 1, len(own)))
        line_up(meeting, rows)
        if degree <= 2 * trimmed:  # nobody would be left
            middle(rows, out)
            return
        sort_ends(rows, degree, trimmed + 1)
        for k in lanes(len(own)):
            if pairwise:
                low = np.minimum(rows[trimmed, k], own[k])
                high = np.maximum(rows[degree - trimmed - 1, k], own[k])
                out[k] = (own[k] + np.minimum(np.maximum(partner[k], low), high)) / 2
            else:
                out[k] = own[k]
                for row in range(trimmed, degree - trimmed):
                    out[k] += rows[row, k]
                out[k] /= degree - 2 * trimmed + 1
