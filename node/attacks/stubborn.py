from ...common.lanes import lanes
from . import Attack, Turn


class Stubborn(Attack, frozen=True):
    """The papers' attacker: publishes its target, plus noise that fades as an honest network would settle."""

    noise: float = 1.0

    lies_first = True
    provable = True

    @staticmethod
    def rule(turn: Turn, noise: float) -> None:
        for k in lanes(len(turn.out)):
            turn.out[k] = turn.target[k] + noise * turn.fade * turn.noise[k]
