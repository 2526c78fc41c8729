"""Where to draw a graph's agents and links. Pictures, reports and the monitor share it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.lanes import Array
from ...scenarios.graph import Graph

WHOLE = 2_000  # of a larger graph, only the surroundings of the agents of interest are drawn
EXCERPT = 150
MAX_LINKS = 8_000
MAX_BENT = 400  # among more links than this, nobody follows a single one
MAX_PARTED = 300
BEND = 0.2
STRESS_PAIRS = 2 * 10**7  # how many distances the layout may adjust in all

Indices = NDArray[np.int64]


class Layout(NamedTuple):
    shown: Indices  # of the agents that are drawn, ascending
    places: Array  # by shown agent, centred in the unit square, with y upwards
    links: Indices  # pairs of positions in `shown`
    bends: Array  # by link: its curve's control point lies this many lengths left of its middle
    caveat: str  # what was left out


def lay_out(graph: Graph, focus: Sequence[int] = ()) -> Layout:
    """`focus` lists the agents of interest, the most important first."""
    n, caveats = len(graph.agents), []
    shown = np.arange(n) if n <= WHOLE else _surroundings(graph, focus or [0])
    position = np.full(n, -1)
    position[shown] = np.arange(len(shown))
    links = position[graph.edges]
    links = links[(links >= 0).all(axis=1)]
    if n > WHOLE:
        caveats.append(f"{len(shown):,} of {n:,} agents")
    given = graph.positions is not None and n <= WHOLE and np.ptp(graph.positions, axis=0).any()
    places = _fitted(np.asarray(graph.positions) if given else _by_stress(len(shown), links))
    if len(shown) <= MAX_PARTED:
        places = _parted(places)
    if len(links) > MAX_LINKS:
        caveats.append(f"{MAX_LINKS:,} of {len(links):,} links")
        ordinary = ~np.isin(links, position[list(focus)]).any(axis=1)
        links = links[np.argsort(ordinary + np.random.default_rng(0).random(len(links)))[:MAX_LINKS]]
    return Layout(shown, places, links, _bends(places, links), " and ".join(caveats))


def _surroundings(graph: Graph, focus: Sequence[int]) -> Indices:
    """The agents nearest to the first few of `focus`, breadth first."""
    starts, neighbours = graph.adjacency()
    found = list(focus[:3])
    for agent in found:
        near = neighbours[starts[agent] : starts[agent + 1]][:EXCERPT].tolist()
        found += [other for other in near if other not in found][: EXCERPT - len(found)]
    return np.sort(found)


def _by_stress(n: int, links: Indices) -> Array:
    """Places whose distances are near the graph's: classical scaling, then stress majorisation."""
    angles = 2 * np.pi * np.arange(n) / n
    if n < 4 or 4 * len(links) >= n * (n - 1):
        return np.column_stack([np.sin(angles), np.cos(angles)])
    from scipy.sparse import coo_array, csgraph

    matrix = coo_array((np.ones(len(links)), tuple(links.T.astype(np.int32))), shape=(n, n))
    hops = csgraph.shortest_path(matrix, directed=False, unweighted=True).astype(np.float32)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    random = np.random.default_rng(0)
    squares = hops[:, random.permutation(n)[:50]] ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    axes = np.linalg.svd(centred, full_matrices=False)[0][:, :2]
    # The jitter parts agents that have the same neighbours.
    places = (_fitted(axes) * hops.max() + random.normal(0, 0.05, (n, 2))).astype(np.float32)
    np.fill_diagonal(hops, np.inf)
    weights = hops**-2
    for _ in range(min(300, STRESS_PAIRS // n**2)):
        x, y = places.T
        push = 1 / (hops * np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 + 1e-9))
        moved = (weights - push) @ places + push.sum(axis=1, keepdims=True) * places
        places = moved / weights.sum(axis=1, keepdims=True)
    return np.asarray(places, float)


def _parted(places: Array) -> Array:
    """Nudge apart agents that would hide each other, as near towns do on a map."""
    n = len(places)
    room = min(0.12, 0.45 / n**0.5, 2.5 / n + 0.015)
    points = places @ [1, 1j] + 1e-6 * np.exp(1j * np.arange(n))
    for _ in range(20):
        gaps = points[:, None] - points
        lengths = np.abs(gaps) + np.eye(n)
        points += (gaps / lengths * np.maximum(0, room - lengths)).sum(axis=1) / 3
    return _fitted(np.column_stack([points.real, points.imag]))


def _fitted(places: Array) -> Array:
    low, high = places.min(axis=0), places.max(axis=0)
    return np.asarray((places - (low + high) / 2) / ((high - low).max() or 1) + 0.5)


def _bends(places: Array, links: Indices) -> Array:
    """A link that would run through a third agent, as a torus's do, curves outwards."""
    if len(links) > MAX_BENT:
        return np.zeros(len(links))
    points = places @ [1, 1j]
    start, end = points[links.T]
    span = np.where(end == start, 1, end - start)
    along = (points - start[:, None]) / span[:, None]  # each agent, with the link from 0 to 1
    passed = ((np.abs(along.real - 0.5) < 0.49) & (np.abs(along.imag) < 0.03)).sum(axis=1)
    centre_is_left = ((0.5 + 0.5j - start) / span).imag > 1e-3
    return np.asarray((passed > 0) * np.where(centre_is_left, -BEND, BEND) / np.sqrt(np.maximum(1, passed)))
