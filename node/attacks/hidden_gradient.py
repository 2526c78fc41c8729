from ...common.lanes import lanes, norm
from ..config import Settings
from ..terms import STATED
from . import Turn
from .bias import Bias


class HiddenGradient(Bias, frozen=True):
    """A `bias` that books its push as the work of its link corrections, so the audit sees honest gradients.

    Under an optimiser without corrections it is a plain `bias`.
    """

    def must_show(self, settings: Settings, heard_from_the_start: bool) -> bool:
        return settings.stated == STATED and super().must_show(settings, heard_from_the_start)

    @staticmethod
    def rule(turn: Turn, size: float) -> None:
        scale = size / max(norm(turn.target), 1e-100)
        for k in lanes(len(turn.out)):
            turn.out[k] += scale * turn.target[k]
        for k in lanes(len(turn.shift)):
            turn.shift[k] -= scale * turn.target[k]
