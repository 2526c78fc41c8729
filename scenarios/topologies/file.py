from dataclasses import replace
from pathlib import Path

from ...common.errors import InputError
from ..graph import Graph
from ..readers.options import GraphSource
from . import Topology


class File(GraphSource, Topology, frozen=True):
    """Your own graph: GraphML, GML, node-link JSON, an edge list, a matrix, or coordinates."""

    def graph(self, seed: int) -> Graph:
        from ..readers.graphs import read_graph

        graph = read_graph(self)
        if len(graph.agents) < 2:
            raise InputError(
                f"{self.path}: a graph needs at least 2 agents, and this has {len(graph.agents)}"
            )
        if self.largest_component:
            graph = graph.largest_component()
        return replace(graph, notes=[f"{Path(self.path).name}: {note}" for note in graph.notes])
