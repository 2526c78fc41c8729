from ..rows import Rows
from . import Attack, Turn
from ._moves import Strength
from ._updates import scale_step


class LabelFlip(Attack, frozen=True):
    """Learns from its classes in reverse order, or negated numbers, with steps `boost` times as long."""

    boost: Strength = 1.0

    tuning = {"boost": (0.1, 0.3, 3.0, 1.0)}

    def tamper(self, rows: Rows, classes: int) -> Rows:
        features, targets = rows
        return features, max(classes - 1, 0) - targets

    @staticmethod
    def rule(turn: Turn, boost: float) -> None:
        scale_step(turn, boost)
