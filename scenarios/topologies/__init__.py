"""Who talks to whom. Each module here is one `[topology]` kind."""

from ...common.kinds import Kind
from ..graph import MAX_AGENTS, MAX_EDGES, Graph, check_size

__all__ = ["MAX_AGENTS", "MAX_EDGES", "Graph", "Topology", "check_size"]


class Topology(Kind, frozen=True):
    """A recipe for a graph. Its fields are its parameters."""

    def graph(self, seed: int) -> Graph:
        """The same seed gives the same graph, which need not be connected."""
        raise NotImplementedError
