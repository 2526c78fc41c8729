"""Further scores of a model on the held-out rows. Each module here is one of `problem.metrics`."""

from ...common.kinds import Kind
from ...common.lanes import Array


class Metric(Kind, frozen=True):
    """Override `score`. A run reports its mean over the honest agents."""

    def score(self, outputs: Array, targets: Array) -> float:
        """`outputs` has a row of scores for the classes 0, 1, ..., or a prediction in the target's unit."""
        raise NotImplementedError
