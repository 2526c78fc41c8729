"""Whether an agent has stopped moving, beside its neighbours. Distances are in standard errors."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ...common.lanes import Array

ROUND = 8  # checks
WINDOWS = (1, 4, 16)  # in rounds: a short one for a state that is still, a long one for one that jitters
SPEED = 0.01  # the most that a settled state moves in a round
APART = 1.0  # from the median of its neighbourhood


class Settling:
    def __init__(self) -> None:
        self.rounds: deque[Array] = deque(maxlen=3 * WINDOWS[-1])  # means of the state, and of that median
        self.checks: list[Array] = []
        self.state: Array | None = None  # where it has settled, if it has

    def clear(self) -> None:
        self.rounds.clear()
        self.checks, self.state = [], None

    def add(self, own: Array, neighbours: list[Array], standard_error: Callable[[], float]) -> None:
        self.checks.append(np.array([own, np.median([own, *neighbours], axis=0)]))
        if len(self.checks) == ROUND:
            self.rounds.append(np.mean(self.checks, axis=0))
            self.checks, self.state = [], self._settled(standard_error())

    def _settled(self, standard_error: float) -> Array | None:
        """Three windows in a row must agree, as two also do where an oscillation turns."""
        rounds = np.array(self.rounds)
        for size in (size for size in WINDOWS if 3 * size <= len(rounds)):
            own, around = rounds[-3 * size :].reshape(3, size, 2, -1).mean(axis=1).swapaxes(0, 1)
            moved = np.linalg.norm(np.diff(own, axis=0), axis=1).max()
            apart = np.linalg.norm(own[-1] - around[-1])
            if moved <= SPEED * size * standard_error and apart <= APART * standard_error:
                return np.asarray(own[-1])
        return None
