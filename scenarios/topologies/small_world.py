from typing import Annotated

from msgspec import Meta

from ...common.errors import InputError
from ..graph import Graph, check_size
from . import Topology


class SmallWorld(Topology, frozen=True):
    """A connected Watts–Strogatz graph: a ring lattice with a share of its edges rewired."""

    n: Annotated[int, Meta(ge=3)] = 20
    degree: Annotated[int, Meta(ge=2, multiple_of=2)] = 8
    rewire: Annotated[float, Meta(ge=0, le=1)] = 0.2

    def __post_init__(self) -> None:
        if self.degree >= self.n:
            raise ValueError(f"degree ({self.degree}) must be less than n ({self.n})")
        check_size(self.n, self.n * self.degree // 2)

    def graph(self, seed: int) -> Graph:
        import networkx as nx

        try:
            drawn = nx.connected_watts_strogatz_graph(self.n, self.degree, self.rewire, seed=int(seed))
        except nx.NetworkXError:
            raise InputError(
                "no small-world graph in 100 was connected. Raise degree or lower rewire."
            ) from None
        return Graph.numbered(self.n, list(drawn.edges))
