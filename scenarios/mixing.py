"""How a graph mixes: its expected mixing matrix is I − Λ/2n, with Λ the Laplacian of the exchange rates."""

import warnings
from functools import lru_cache

import numpy as np

from ..common.lanes import Array
from .graph import Graph

DENSE_LIMIT = 1100
SOLVED_LIMIT = 256


def exchange_rates(graph: Graph) -> Array:
    """Exchanges on each edge per wake period: either end may pick the other."""
    return np.asarray((1 / np.bincount(graph.edges.ravel())[graph.edges]).sum(axis=1))


def laplacian(graph: Graph, rates: Array) -> Array:
    matrix = np.zeros((len(graph.agents),) * 2)
    matrix[*graph.edges.T] = -rates
    matrix += matrix.T
    np.fill_diagonal(matrix, -matrix.sum(axis=1))
    return matrix


@lru_cache(maxsize=2)
def second_eigenvalue(graph: Graph) -> float:
    """λ, by which an honest network's disagreement shrinks each tick. It is estimated on large graphs."""
    n, rates = len(graph.agents), exchange_rates(graph)
    if n <= DENSE_LIMIT:
        return float(1 - np.linalg.eigvalsh(laplacian(graph, rates))[1] / (2 * n))

    from scipy import sparse

    links = sparse.csr_array((rates, tuple(graph.edges.T)), shape=(n, n))
    matrix, guess = sparse.csgraph.laplacian(links + links.T), np.cos(np.linspace(0, 2 * np.pi, n))[:, None]
    with warnings.catch_warnings(action="ignore"):  # it warns of stopping early, which is intended
        gaps, _ = sparse.linalg.lobpcg(matrix.tocsr(), guess, Y=np.ones((n, 1)), largest=False, maxiter=50)
    return float(1 - gaps[0] / (2 * n))


def heaviest_flow(graph: Graph) -> float:
    """The most that a link carries once the agents agree, if each of them pulls by at most one.

    Pulls spread over the links as currents do over resistors. Half the agents is always a bound.
    """
    n, rates = len(graph.agents), exchange_rates(graph)
    if n > SOLVED_LIMIT or graph.components().any():
        return n / 2
    potentials, (first, second) = np.linalg.inv(laplacian(graph, rates) + 1 / n), graph.edges.T
    currents = rates[:, None] * (potentials[first] - potentials[second])
    heaviest = np.abs(currents - np.median(currents, axis=1)[:, None]).sum(axis=1).max(initial=0.5)
    # When a link is lost, an agent's others share its load.
    degree = max(2, np.bincount(graph.edges.ravel()).min())
    return round(float(min(n / 2, heaviest * degree / (degree - 1))), 6)
