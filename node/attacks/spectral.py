import numpy as np

from ...common.lanes import inner, lanes, norm
from . import Attack, Turn
from ._moves import Strength, average

ITERATIONS = 4


class Spectral(Attack, frozen=True):
    """Spectral heterogeneity: pushes its partner outwards, `zeta` times, along the slowest disagreement.

    The paper's attacker projects all honest states on the graph's Fiedler vector. This one hears only its
    neighbours, and takes the direction in which their states differ most, which is the mode that lasts.
    """

    zeta: Strength = 1.0

    provable = True
    tuning = {"zeta": (0.3, 1.0, 3.0, 10.0)}

    @staticmethod
    def rule(turn: Turn, zeta: float) -> None:
        centre, offsets = turn.out, turn.around.copy()
        average(turn, centre)
        partner, way = np.empty(len(centre)), turn.noise.copy()
        for k in lanes(len(centre)):
            partner[k] = 2 * turn.mixed[k] - turn.before[k] - centre[k]
            for row in range(len(offsets)):
                offsets[row, k] -= centre[k]
        for _ in range(ITERATIONS):
            last, scale = way.copy(), 1 / max(norm(way), 1e-100)
            for k in lanes(len(way)):
                way[k] = 0.0
            for row in range(len(offsets)):
                along = scale * inner(offsets[row], last)
                for k in lanes(len(way)):
                    way[k] += along * offsets[row, k]
        push = zeta * inner(partner, way) / max(norm(way) ** 2, 1e-200)
        for k in lanes(len(centre)):
            centre[k] += partner[k] + push * way[k]
