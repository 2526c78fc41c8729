from typing import Literal

import numpy as np

from ..agreement.summary import RowSummary
from .weak_spot import WeakSpot

FACTOR = 1e4


class FalseSummary(WeakSpot, frozen=True):
    """A `weak-spot` that also lies about its rows' `curvature`, their `spreads` or their `count`.

    It makes its flattest direction look steep, which would loosen the limit just where it pulls.
    """

    about: Literal["curvature", "spreads", "count"] = "curvature"

    tuning = {"about": ("spreads", "count", "curvature"), "rank": (1, 0)}

    def declare(self, summary: RowSummary) -> RowSummary:
        if self.about == "count":
            return summary._replace(rows=FACTOR * summary.rows)
        if self.about == "spreads":
            return summary._replace(
                centres=summary.centres + FACTOR * summary.spreads, spreads=FACTOR * summary.spreads
            )
        hessian = summary.hessian
        if len(hessian):
            flat = np.linalg.eigh(hessian).eigenvectors[:, min(self.rank, len(hessian) - 1)]
            hessian = FACTOR * np.outer(flat, flat)
        return summary._replace(curvature=FACTOR * summary.curvature, hessian=hessian)
