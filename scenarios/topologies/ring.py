from typing import Annotated

import numpy as np
from msgspec import Meta

from ..graph import Graph
from . import MAX_AGENTS, Topology


class Ring(Topology, frozen=True):
    """A circle: each agent has two neighbours."""

    n: Annotated[int, Meta(ge=2, le=MAX_AGENTS)] = 9

    def graph(self, seed: int) -> Graph:
        agents = np.arange(self.n)
        angles = 2 * np.pi * agents / self.n
        positions = np.column_stack([np.sin(angles), np.cos(angles)])
        return Graph.numbered(self.n, np.column_stack([agents, np.roll(agents, 1)]), positions)
