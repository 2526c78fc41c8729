import numpy as np

from ....common.lanes import lanes
from . import Aggregator, Meeting
from ._tools import Size, line_up, middle


class Median(Aggregator, frozen=True):
    """BRIDGE-M: moves a `share` of the way to each coordinate's median over itself and its neighbours."""

    share: Size = 1.0

    tuning = {"share": (0.25, 0.5, 1.0)}

    @staticmethod
    def rule(meeting: Meeting, share: float) -> None:
        own, out = meeting.own, meeting.out
        rows = np.empty((len(meeting.around) + 1, len(own)))
        line_up(meeting, rows)
        middle(rows, out)
        for k in lanes(len(own)):
            out[k] = own[k] + share * (out[k] - own[k])
