import numpy as np

from ....common.lanes import norm
from . import Meeting
from ._tools import add_scaled, add_trimmed_mean, drop_farthest, line_up_differences, mix_nearest
from .nnm import Nnm

BEYOND = 1 + 1e-9  # or rounding would decide whether a shortened difference is farther than the next one


class Arc(Nnm, frozen=True):
    """Adaptive robust clipping before `nnm`: of n differences, shortens the ⌊2·f·(n − f)/n⌋ longest."""

    @staticmethod
    def rule(meeting: Meeting, f: float, share: float) -> None:
        count = len(meeting.around) + 1
        rows, mixed = np.empty((count, len(meeting.own))), np.empty((count, len(meeting.own)))
        faulty = min(int(f), (count - 1) // 2)
        radius = BEYOND * drop_farthest(meeting, 2 * faulty * (count - faulty) // count, np.empty(count - 1))
        line_up_differences(meeting, rows)
        for row in range(count):
            length = norm(rows[row])
            if length > radius:
                add_scaled(rows[row], radius / length - 1, rows[row])
        mix_nearest(rows, count - faulty, mixed, np.empty((count, count)))
        add_trimmed_mean(mixed, faulty, share, meeting.out)
