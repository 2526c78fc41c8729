import numpy as np

from ...common.lanes import lanes
from . import Attack, Turn
from ._moves import Strength, average


class Gaussian(Attack, frozen=True):
    """Publishes its neighbours' mean state, plus normal noise of standard deviation `sigma`."""

    sigma: Strength = 1.0

    provable = True
    tuning = {"sigma": (0.03, 0.3, 3.0)}

    @staticmethod
    def rule(turn: Turn, sigma: float) -> None:
        average(turn, turn.out)
        for k in lanes(len(turn.out)):
            # Box–Muller needs two uniform draws: the noise's high bits are one, and its low bits the other.
            radius = np.sqrt(-2 * np.log((1 - turn.noise[k]) / 2))
            turn.out[k] += sigma * radius * np.cos(2 * np.pi * (turn.noise[k] * 2.0**26 % 1))
