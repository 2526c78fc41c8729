"""The last step of every graph reader: ids in one order, so that a graph is the same in any format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ....common.errors import InputError
from ....common.ids import in_natural_order
from ....common.wording import quoted, some
from ...graph import Graph, check_size


def assemble(
    path: Path,
    agents: list[str],
    pairs: NDArray[np.integer],
    notes: list[str],
    labels: Sequence[str] | None = None,
    positions: NDArray[np.float64] | None = None,
) -> Graph:
    """`pairs`, `labels` and `positions` follow the order of `agents`, as the file gave it."""
    place = {agent: i for i, agent in enumerate(agents)}
    if len(place) < len(agents):
        raise InputError(f"{path}: two agents have the id {quoted(Counter(agents).most_common(1)[0][0])}")
    try:
        check_size(len(agents), 0)
        "".join(agents).encode()  # JSON can spell half a character
        ordered = in_natural_order(agents)
        order = np.array([place[agent] for agent in ordered], dtype=np.intp)
        graph = Graph.from_indices(ordered, np.argsort(order)[pairs])
    except (InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from None
    spellings = Counter(map(str.casefold, ordered))
    if alike := [agent for agent in ordered if spellings[agent.casefold()] > 1]:
        notes = [*notes, f"kept ids apart that differ only in letter case: {some(alike)}"]
    return replace(
        graph,
        notes=[*notes, *graph.notes],
        labels=[labels[i] for i in order] if labels else None,
        positions=None if positions is None else positions[order],
    )


def from_ends(path: Path, first: pl.Series, second: pl.Series, notes: list[str]) -> Graph:
    """An edge with one end missing still names an agent."""
    ends = pl.concat([first, second])
    agents = ends.drop_nulls().unique()
    indices = ends.cast(pl.Enum(agents)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    pairs = indices.reshape(2, -1).T
    return assemble(path, agents.to_list(), pairs[(pairs >= 0).all(axis=1)], notes)
