import numpy as np

from . import Detector, Scores, View
from ._differences import temporal_differences


class TemporalDifference(Detector, frozen=True):
    """Suspects the neighbour whose state moved least from the start of an instance to its end."""

    def score(self, view: View) -> Scores:
        xi = temporal_differences(view)[:, 1:]
        return Scores(nd=np.abs(xi - xi.mean(axis=1, keepdims=True)).mean(axis=1), nl=-np.abs(xi))
