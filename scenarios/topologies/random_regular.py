import random
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from ..graph import Graph, check_size
from . import Topology


class RandomRegular(Topology, frozen=True):
    """A connected random graph in which every agent has `degree` neighbours."""

    n: Annotated[int, Meta(ge=3)] = 20
    degree: Annotated[int, Meta(ge=2)] = 4

    def __post_init__(self) -> None:
        if self.degree >= self.n:
            raise ValueError(f"degree ({self.degree}) must be less than n ({self.n})")
        if self.n * self.degree % 2:
            raise ValueError(f"n ({self.n}) or degree ({self.degree}) must be even")
        check_size(self.n, self.n * self.degree // 2)

    def graph(self, seed: int) -> Graph:
        rng = random.Random(int(seed))
        while True:  # nearly every draw is connected
            graph = Graph.numbered(self.n, self._draw(rng))
            if not graph.components().any():
                return graph

    def _draw(self, rng: random.Random) -> list[tuple[int, int]]:
        import networkx as nx

        if self.degree == 2:  # only a single cycle is connected
            order = rng.sample(range(self.n), self.n)
            return list(pairwise([*order, order[0]]))
        if 2 * self.degree > self.n:  # pairing stubs stalls on dense graphs, so draw the missing edges
            return list(nx.complement(nx.random_regular_graph(self.n - 1 - self.degree, self.n, rng)).edges)
        return list(nx.random_regular_graph(self.degree, self.n, rng).edges)
