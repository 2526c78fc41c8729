from typing import Annotated

import numpy as np
from msgspec import Meta

from ..graph import Graph, check_size
from . import Topology


class Complete(Topology, frozen=True):
    """Every agent is every other's neighbour."""

    n: Annotated[int, Meta(ge=2)] = 9

    def __post_init__(self) -> None:
        check_size(self.n, self.n * (self.n - 1) // 2)

    def graph(self, seed: int) -> Graph:
        return Graph.numbered(self.n, np.column_stack(np.triu_indices(self.n, 1)))
