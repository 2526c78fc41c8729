from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Index


class Mimic(Attack, frozen=True):
    """Repeats the state of one `neighbour`, counted from 0, so that this agent's rows weigh too much."""

    neighbour: Index = 0

    provable = True
    tuning = {"neighbour": (0, 1, 2, 3)}

    @staticmethod
    def rule(turn: Turn, neighbour: float) -> None:
        if len(turn.around):
            copied = turn.around[int(neighbour) % len(turn.around)]
            for k in lanes(len(turn.out)):
                turn.out[k] = copied[k]
