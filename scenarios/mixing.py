"""How a graph mixes: its expected mixing matrix is I − Λ/2n, with Λ the Laplacian of the exchange rates."""

import warnings
from functools import lru_cache

import numpy as np

from ..common.lanes import Array
from .graph import Graph

DENSE_LIMIT = 1100
SOLVED_LIMIT = 256
USUAL_PULL = 0.7  # in limits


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
    """The most that a link has to relay, in limits, if each agent pulls as hard as a usual one.

    Pulls spread over the links as currents do over resistors. Half the agents is always a bound.
    """
    n, rates, degrees = len(graph.agents), exchange_rates(graph), np.bincount(graph.edges.ravel())
    if not 1 < n <= SOLVED_LIMIT or graph.components().any():
        return n / 2
    potentials, (first, second) = np.linalg.inv(laplacian(graph, rates) + 1 / n), graph.edges.T
    currents = rates[:, None] * (potentials[first] - potentials[second])
    heaviest = np.abs(currents - np.median(currents, axis=1)[:, None]).sum(axis=1).max() * USUAL_PULL
    # When a link is lost, an agent's others share its load. Each also carries a part of one limit anyway.
    fewest = max(2, degrees.min())
    return round(float(np.clip(heaviest * fewest / (fewest - 1) - 1 / degrees.max(), 0.25, n / 2)), 6)
