from ...common.lanes import lanes, norm
from ..config import Settings
from ..terms import budget, step_size
from . import Attack, Turn
from ._moves import Strength


class Bias(Attack, frozen=True):
    """Adds a vector of length `size`, in its target's direction, to each honest step."""

    size: Strength = 0.1

    provable = True
    tuning = {"size": (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)}

    def must_show(self, settings: Settings, heard_from_the_start: bool) -> bool:
        """It is a lawful tilt, until steps are too short to hold it. Only a `budget` makes that sure."""
        terms, midway = settings.terms, settings.ticks // settings.agents
        return not settings.agreeing and self.size > 2 * step_size(terms, midway) * budget(terms, midway)

    @staticmethod
    def rule(turn: Turn, size: float) -> None:
        scale = size / max(norm(turn.target), 1e-100)
        for k in lanes(len(turn.out)):
            turn.out[k] += scale * turn.target[k]
