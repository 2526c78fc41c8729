from typing import Annotated

import numpy as np
from msgspec import Meta

from ..graph import Graph, check_size
from . import Topology


class Torus(Topology, frozen=True):
    """A grid that wraps around at its borders, as in the papers."""

    rows: Annotated[int, Meta(ge=1)] = 3
    cols: Annotated[int, Meta(ge=1)] = 3

    def __post_init__(self) -> None:
        if self.rows * self.cols < 2:
            raise ValueError("a torus needs at least 2 agents")
        check_size(self.rows * self.cols, 2 * self.rows * self.cols)

    def graph(self, seed: int) -> Graph:
        grid = np.arange(self.rows * self.cols).reshape(self.rows, self.cols)
        pairs = [np.stack([grid, np.roll(grid, 1, axis)], axis=-1) for axis in (0, 1)]
        row, col = np.divmod(grid.ravel(), self.cols)
        return Graph.numbered(grid.size, pairs, np.column_stack([col, -row]).astype(float))
