"""What the agents solve: their rows, and the public numbers that suit them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ...common.lanes import Array
from ...node.config import Neural, Scaling
from ...node.objectives import Objective
from ...node.rows import Drawn, Stored
from ...node.terms import Terms

Members = NDArray[np.bool_]  # which agents' rows count


@dataclass(kw_only=True, eq=False)
class Problem:
    objective: Objective
    dim: int
    weight: float
    terms: Terms
    start: tuple[float, float]
    ticks_per_agent: float
    batch: int = 0
    neural: Neural | None = None
    scaling: Scaling | None = None
    classes: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def rows(self, agent: int) -> Stored | Drawn:
        raise NotImplementedError

    def metric(self) -> Array | None:
        """In which `guard` measures pulls, where the scenario alone tells where the loss is flat."""
        return None

    def reseeded(self, seed: int) -> "Problem":
        """With other draws, if its rows are drawn."""
        return self
