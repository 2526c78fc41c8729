"""What the agents solve: their rows, the public numbers that suit them, and the right answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.lanes import Array, Lane
from ...node.config import Scaling
from ...node.objectives import Objective
from ...node.rows import Drawn, Stored
from ...node.terms import Terms

Members = NDArray[np.bool_]  # which agents' rows count


class Fit(NamedTuple):
    """How the members' states compare with their pooled optimum, by instance."""

    excess_loss: Array
    tolerance: Array  # the excess loss below which the fit counts as converged


@dataclass(kw_only=True, eq=False)
class Problem:
    objective: Objective
    dim: int
    weight: float
    terms: Terms
    start: tuple[float, float]
    ticks_per_agent: float
    scaling: Scaling | None = None
    notes: list[str] = field(default_factory=list)

    def rows(self, agent: int) -> Stored | Drawn:
        raise NotImplementedError

    def gradients(self, instances: Sequence[int], states: Array) -> Array:
        """Each agent's gradient at its own state. Axes: instance, agent, coordinate."""
        raise NotImplementedError

    def optimum(self, instances: Sequence[int], members: Members, guess: Array) -> Array:
        """The members' pooled optimum, by instance; the one nearest to `guess` if there are several."""
        raise NotImplementedError

    def fit(self, instances: Sequence[int], members: Members, states: Array, optimum: Array) -> Fit:
        """Judge the members' own states. Axes: instance, member, coordinate."""
        raise NotImplementedError

    def moments(self, instances: Sequence[int]) -> Array:
        """The features' second moments, which show where a linear model's loss is steep and where flat."""
        raise NotImplementedError

    def reseeded(self, seed: int) -> "Problem":
        """With other draws, if its rows are drawn."""
        return self


def tolerance_for(gain: Lane) -> Lane:
    """A fit has converged when it has 98% of the loss that the optimum gains over a state of zeros."""
    return 0.02 * gain + 5e-4
