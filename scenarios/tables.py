"""A user's table as arrays, and its rows dealt out to agents."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ..common.errors import InputError
from ..common.kinds import suggest
from ..common.wording import count, quoted, some
from .readers.options import TableSource
from .readers.tables import Table

__all__ = ["Table", "TableSource", "dirichlet_split", "load_table", "split_notes", "split_rows"]


def load_table(source: TableSource, labels: bool = False) -> Table:
    """With `labels`, the target is a class, numbered from 0 in the order of `Table.classes`."""
    from .readers.arrays import holds_arrays
    from .readers.tables import images
    from .readers.tables.encoding import encode
    from .readers.tables.sources import read_source

    if source.dataset == "fashion-mnist" or (source.path and holds_arrays(Path(source.path))):
        return images.read_images(images.arrays_path(source), source, labels)
    if not source.shape:
        return encode(read_source(source), source, labels)
    table = encode(read_source(source), replace(source, keep_constant=True), labels)
    return images.as_images(table, source.shape)


def dirichlet_split(table: Table, agents: int, concentration: float, seed: int) -> list[NDArray[np.intp]]:
    """Each class is dealt out in parts that are drawn from a symmetric Dirichlet distribution."""
    random, holders = np.random.default_rng(seed), np.empty(len(table.target), np.intp)
    for label in np.unique(table.target):
        rows = np.flatnonzero(table.target == label)
        holders[rows] = random.choice(agents, len(rows), p=random.dirichlet(np.full(agents, concentration)))
    order = random.permutation(len(holders))
    order = order[np.argsort(holders[order], kind="stable")]
    return np.split(order, np.cumsum(np.bincount(holders, minlength=agents))[:-1])


def split_rows(table: Table, agents: list[str], seed: int) -> list[NDArray[np.intp]]:
    """Each agent's rows: by owner, or else in equal shares of the sorted or shuffled table."""
    rows, n = len(table.target), len(agents)
    if table.owners is not None:
        holders = _holders(table, agents)
        order, sizes = np.argsort(holders, kind="stable"), np.bincount(holders, minlength=n)
    else:
        key = table.sort_key
        order = (
            np.random.default_rng(seed).permutation(rows) if key is None else np.argsort(key, kind="stable")
        )
        sizes = rows // n + (np.arange(n) < rows % n)
    return [order[start:stop] for start, stop in pairwise([0, *np.cumsum(sizes).tolist()])]


def split_notes(agents: list[str], shares: list[NDArray[np.intp]]) -> list[str]:
    """What a user should know about a split."""
    notes = []
    if idle := [agent for agent, share in zip(agents, shares, strict=True) if not len(share)]:
        notes.append(f"no rows for {count(len(idle), 'agent')}: {some(idle)}")
    sizes = [len(share) for share in shares if len(share)]
    if max(sizes) >= 10 * min(sizes):
        notes.append(f"agents hold between {min(sizes):,} and {max(sizes):,} rows")
    return notes


def _holders(table: Table, agents: list[str]) -> NDArray[np.intp]:
    index = {agent: i for i, agent in enumerate(agents)}
    try:
        return np.fromiter(map(index.__getitem__, table.owners or ()), np.intp)
    except KeyError as error:
        owner = error.args[0]
        cause = f"the owner {quoted(owner)} is not an agent of the graph"
        raise InputError(f"{table.origin}: {cause}. {suggest(owner, agents[:10_000])}") from None
