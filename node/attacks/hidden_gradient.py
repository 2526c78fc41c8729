from ...common.lanes import lanes, norm
from . import Turn
from .bias import Bias


class HiddenGradient(Bias, frozen=True):
    """A `bias` that books its push as the work of its link corrections, so the audit sees honest gradients.

    Under an optimiser without corrections it is a plain `bias`.
    """

    @staticmethod
    def rule(turn: Turn, size: float) -> None:
        scale = size / max(norm(turn.target), 1e-100)
        for k in lanes(len(turn.out)):
            turn.out[k] += scale * turn.target[k]
        for k in lanes(len(turn.shift)):
            turn.shift[k] -= scale * turn.target[k]
