"""An undirected graph of named agents, held in arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..common.errors import InputError
from ..common.ids import agent_id, in_natural_order
from ..common.wording import count, some

MAX_AGENTS = 2_000_000
MAX_EDGES = 20_000_000


def check_size(agents: int, edges: int) -> None:
    for number, limit, noun in (agents, MAX_AGENTS, "agent"), (edges, MAX_EDGES, "edge"):
        if number > limit:
            raise InputError(f"the graph has {count(number, noun)}, and the limit is {limit:,}")


@dataclass(frozen=True, eq=False)
class Graph:
    agents: list[str]
    edges: NDArray[np.int32]  # E x 2 indices into `agents`: i < j, unique, sorted
    notes: list[str] = field(default_factory=list)  # what was merged or dropped
    labels: list[str] | None = None
    positions: NDArray[np.float64] | None = None  # n x 2

    @classmethod
    def from_pairs(cls, pairs: Iterable[Iterable[object]], agents: Iterable[object] = ()) -> "Graph":
        """From pairs of ids. `agents` come first, in their order, and need no link."""
        ends = [agent_id(end) for first, second in pairs for end in (first, second)]
        ids = list(dict.fromkeys([*map(agent_id, agents), *in_natural_order(set(ends))]))
        index = {agent: i for i, agent in enumerate(ids)}
        return cls.from_indices(ids, [index[end] for end in ends])

    @classmethod
    def from_indices(cls, agents: list[str], pairs: ArrayLike) -> "Graph":
        """From pairs of positions in `agents`, noting the repeats and self-loops that this removes."""
        first, second = np.asarray(pairs, dtype=np.int64).reshape(-1, 2).T
        keys = (np.minimum(first, second) * len(agents) + np.maximum(first, second))[first != second]
        keys.sort()
        unique = keys[np.diff(keys, prepend=-1) != 0]
        check_size(len(agents), len(unique))
        notes = []
        if repeats := len(keys) - len(unique):
            notes.append(f"merged {count(repeats, 'repeated edge')}")
        if loops := len(first) - len(keys):
            notes.append(f"dropped {count(loops, 'self-loop')}")
        return cls(agents, np.column_stack(np.divmod(unique, len(agents))).astype(np.int32), notes)

    @classmethod
    def numbered(cls, n: int, pairs: ArrayLike, positions: NDArray[np.float64] | None = None) -> "Graph":
        """A generated graph, whose agents count from "1"."""
        agents = list(map(str, range(1, n + 1)))
        return cls(agents, cls.from_indices(agents, pairs).edges, positions=positions)

    def adjacency(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Agent i's neighbours are `neighbours[starts[i]:starts[i + 1]]`, ascending."""
        low, high = self.edges.T
        owners = np.concatenate([high, low])
        starts = np.zeros(len(self.agents) + 1, dtype=np.int64)
        np.cumsum(np.bincount(owners, minlength=len(self.agents)), out=starts[1:])
        return starts, np.concatenate([low, high])[np.argsort(owners, kind="stable")]

    def span(self) -> int:
        """At least the diameter: twice the depth of a breadth-first search."""
        starts, neighbours = (each.tolist() for each in self.adjacency())
        depth, seen, front = 0, {0}, {0}
        while front := {j for i in front for j in neighbours[starts[i] : starts[i + 1]]} - seen:
            seen |= front
            depth += 1
        return 2 * depth

    def components(self) -> NDArray[np.int64]:
        """Each agent's component, numbered from 0 in order of first appearance."""
        # Hook and shortcut (Shiloach and Vishkin): importing SciPy's search costs more than running this.
        roots = np.arange(len(self.agents))
        links = self.edges.astype(np.int64)
        while len(links):
            np.minimum.at(roots, np.maximum(*links.T), np.minimum(*links.T))
            while not np.array_equal(jumped := roots[roots], roots):
                roots = jumped
            links = roots[links]
            links = links[links[:, 0] != links[:, 1]]
        return np.unique(roots, return_inverse=True)[1]

    def largest_component(self) -> "Graph":
        components = self.components()
        kept = components == np.bincount(components).argmax()
        if kept.all():
            return self
        dropped = list(compress(self.agents, ~kept))
        note = f"kept the largest component, and dropped {count(len(dropped), 'agent')}: {some(dropped)}"
        return Graph(
            list(compress(self.agents, kept)),
            (np.cumsum(kept) - 1)[self.edges[kept[self.edges[:, 0]]]].astype(np.int32),
            [*self.notes, note],
            self.labels and list(compress(self.labels, kept)),
            None if self.positions is None else self.positions[kept],
        )
