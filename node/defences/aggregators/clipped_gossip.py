import math

import numpy as np

from . import Aggregator, Meeting
from ._tools import EITHER, Count, Size, drop_farthest, move, sum_pulls

RADII = tuple(float(f"{1.6**power:.2g}") for power in range(-11, 10))


class ClippedGossip(Aggregator, frozen=True):
    """Clips each difference from its own state to a `radius`, which is times the step size if it `shrinks`.

    Radius 0 is the paper's adaptive one: √(Σ distance² / f), over all neighbours but the `f` farthest.
    """

    radius: Size = 0.0
    shrinks: bool = True
    pairwise: bool = False
    f: Count = 1

    counts = "f"
    tuning = {"radius": (0.0, *RADII), "shrinks": EITHER, "pairwise": EITHER}

    @staticmethod
    def rule(meeting: Meeting, radius: float, shrinks: float, pairwise: float, f: float) -> None:
        if not radius:
            distances = np.empty(len(meeting.around))
            drop_farthest(meeting, f, distances)
            for kept in distances:
                radius += kept * kept / max(f, 1.0)
            radius = math.sqrt(radius)
        elif shrinks:
            radius *= meeting.step
        move(meeting, 1 / (sum_pulls(meeting, pairwise, radius, True) + 1))
