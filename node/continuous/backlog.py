"""How far the rows that came since the last fit would move it, and when that is worth a new one.

Real readings drift by a standard error within minutes. Following each such move would never let a fleet rest.
"""

import math
from collections import deque

import numpy as np

from ...common.lanes import Array

NOTICED = 0.3  # standard errors, for all agents' new rows together
URGENT, URGENT_ERRORS = 0.05, 3.0  # a move must exceed both: of the target's spread, and standard errors
LONGEST_WAIT, SHORTEST_WAIT = 18_000, 50  # checks: by default an hour, and ten seconds
ENDED = 3.0  # times the longest recent gap between deliveries, after which the log has stopped


class Backlog:
    def __init__(self, now: float, dim: int, agents: int, period: float) -> None:
        self.agents, self.period = agents, period
        self.gradient, self.deliveries = np.zeros(dim), deque[float](maxlen=9)
        self.clear(now)

    def clear(self, now: float) -> None:
        self.gradient[:], self.since = 0.0, now
        self.due = math.inf  # when to fit again

    def add(self, now: float, change: Array, standard_error: float) -> None:
        """`change` is that of the agent's gradient. In working units, curvatures add up to the agents."""
        self.gradient += change
        move = float(np.linalg.norm(self.gradient)) / self.agents
        if move > max(URGENT, URGENT_ERRORS * standard_error):
            self.due = now
        elif move * math.sqrt(self.agents) > NOTICED * standard_error:  # the agents' news add up like noise
            pause = max(SHORTEST_WAIT * self.period, ENDED * np.diff(self.deliveries).max(initial=0.0))
            self.due = min(self.since + LONGEST_WAIT * self.period, self.deliveries[-1] + pause)
        else:
            self.due = math.inf
