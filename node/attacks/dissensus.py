from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Index, Strength, average


class Dissensus(Attack, frozen=True):
    """Pulls one `neighbour` away from the others, `epsilon` times as hard as they pull it in."""

    epsilon: Strength = 1.0
    neighbour: Index = 0

    provable = True
    tuning = {"epsilon": (0.2, 1.0, 5.0), "neighbour": (0, 1)}

    @staticmethod
    def rule(turn: Turn, epsilon: float, neighbour: float) -> None:
        count = len(turn.around)
        if count:
            victim = turn.around[int(neighbour) % count]
            average(turn, turn.out)
            for k in lanes(len(turn.out)):
                turn.out[k] = victim[k] - epsilon * count * (turn.out[k] - victim[k])
