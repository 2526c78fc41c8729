"""Generated graphs, and the arrays that hold any graph."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossipguard.common.errors import InputError
from gossipguard.common.kinds import build
from gossipguard.scenarios.graph import Graph
from gossipguard.scenarios.topologies import Topology


def generate(kind, seed=1, **parameters):
    return build(Topology, kind, parameters).graph(seed)


def neighbours(graph, agent):
    starts, others = graph.adjacency()
    i = graph.agents.index(agent)
    return [graph.agents[j] for j in others[starts[i] : starts[i + 1]]]


def test_the_torus_counts_row_by_row_and_wraps_around():
    assert neighbours(generate("torus"), "1") == ["2", "3", "4", "7"]
    assert neighbours(generate("torus", rows=3, cols=4), "1") == ["2", "4", "5", "9"]


@pytest.mark.parametrize(
    ("kind", "parameters", "agents", "edges"),
    [
        ("torus", {"rows": 2, "cols": 2}, 4, 4),
        ("torus", {"rows": 1, "cols": 5}, 5, 5),
        ("ring", {"n": 2}, 2, 1),
        ("complete", {"n": 4}, 4, 6),
        ("small-world", {}, 20, 80),
    ],
)
def test_generated_graphs_are_simple_and_connected(kind, parameters, agents, edges):
    graph = generate(kind, **parameters)
    assert (len(graph.agents), len(graph.edges), graph.notes) == (agents, edges, [])
    assert not graph.components().any()


@pytest.mark.parametrize(("n", "degree"), [(500, 2), (8, 3), (20, 4), (60, 57), (6, 5)])
def test_a_random_regular_graph_is_regular_and_connected(n, degree):
    for seed in range(5):
        graph = generate("random-regular", seed, n=n, degree=degree)
        assert set(np.diff(graph.adjacency()[0])) == {degree}
        assert nx.is_connected(nx.Graph(graph.edges.tolist()))


@pytest.mark.parametrize("kind", ["small-world", "random-regular"])
def test_the_seed_decides_a_random_graph(kind):
    assert (
        generate(kind, 1).edges.tolist()
        == generate(kind, 1).edges.tolist()
        != generate(kind, 2).edges.tolist()
    )


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        ("torus", {"rows": 0}, "rows"),
        ("torus", {"rows": 10**6, "cols": 10**6}, "limit"),
        ("complete", {"n": 100_000}, "limit"),
        ("small-world", {"n": 5}, "less than n"),
        ("random-regular", {"n": 5, "degree": 3}, "even"),
        ("file", {}, "needs a path"),
    ],
)
def test_impossible_parameters_are_refused(kind, parameters, cause):
    with pytest.raises(InputError, match=cause):
        generate(kind, **parameters)


@given(st.lists(st.tuples(st.integers(0, 24), st.integers(0, 24)), max_size=40))
def test_neighbours_and_components_agree_with_networkx(pairs):
    graph = Graph.from_pairs(pairs, agents=range(25))
    expected = nx.empty_graph(25)
    expected.add_edges_from((a, b) for a, b in pairs if a != b)
    assert graph.edges.tolist() == sorted(map(sorted, expected.edges))
    labels = graph.components()
    for agent in expected:
        assert neighbours(graph, str(agent)) == list(map(str, sorted(expected[agent])))
        assert set(np.flatnonzero(labels == labels[agent])) == nx.node_connected_component(expected, agent)
    largest = expected.subgraph(max(nx.connected_components(expected), key=len))
    kept = graph.largest_component()
    assert {(int(kept.agents[i]), int(kept.agents[j])) for i, j in kept.edges} == set(
        map(tuple, map(sorted, largest.edges))
    )


def test_a_torus_needs_no_heavy_library():
    script = (
        "import sys, gossipguard.scenarios.tables; from gossipguard.scenarios.topologies.torus import Torus;"
        "Torus().graph(1).components(); print({'networkx', 'scipy', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
