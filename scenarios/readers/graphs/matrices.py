"""Adjacency matrices, with or without ids along the top and down the side."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ....common.errors import InputError
from ....common.ids import agent_id
from ....common.wording import count, some
from ...graph import Graph
from ..cells import Cells, is_number
from ..numbers import number_share, numbers
from ..spelling import fold
from .assembly import assemble


def read_matrix(cells: Cells, is_certain: bool) -> Graph | None:
    """Any entry but zero or blank is a link. None means that the cells are better read as an edge list."""
    starts = (cells.filled() > 1).arg_true()
    cells = cells.from_row(starts[0] if len(starts) else 0)
    layout = _layout(cells)
    if layout is None:
        if is_certain:
            shape = f"{count(cells.frame.height, 'row')} and {count(cells.frame.width, 'column')}"
            raise InputError(f"{cells.path}: a matrix must be square, and this has {shape}")
        return None
    body, top, side = layout
    n = body.frame.height
    if n < 2 and not is_certain:
        return None
    if set(top) != set(side):  # a header row may have been put in capitals
        spelling = {fold(agent): agent for agent in side}
        top = [spelling.get(fold(agent), agent) for agent in top]
    # A few short rows are square by chance, so they must also look like a matrix.
    must_prove = not is_certain and not (top and side and set(top) == set(side))
    if must_prove and n <= 4 and any(column.count() and number_share(column) < 1 for column in body.frame):
        return None
    entries = np.column_stack([numbers(body, at) for at in range(n)])
    weights = np.nan_to_num(entries)
    if must_prove and not _looks_like_matrix(weights, has_ids=bool(top or side)):
        return None
    agents = top or side or [str(i + 1) for i in range(n)]
    if top and side:
        if odd := sorted(set(top) ^ set(side)):
            raise InputError(
                f"{cells.path}: the matrix's rows and columns name different agents: {some(odd)}"
            )
        row_of = {agent: i for i, agent in enumerate(side)}
        weights = weights[[row_of[agent] for agent in top]]
    links = weights != 0
    notes = [
        *cells.notes,
        f"read a {n} by {n} adjacency matrix{'' if top or side else ', counting agents from 1'}",
    ]
    if blanks := int(np.isnan(entries).sum()):
        notes.append(f"read {count(blanks, 'missing cell')} as no link")
    if one_way := int((links & ~links.T).sum()):
        notes.append(f"made {count(one_way, 'one-way link')} two-way")
    if (weights[links] != 1).any():
        notes.append("ignored the weights: any entry but zero is a link")
    return assemble(cells.path, agents, np.argwhere(np.triu(links | links.T)), notes)


def _layout(cells: Cells) -> tuple[Cells, list[str], list[str]] | None:
    """The square of entries, the ids above it and the ids beside it."""
    height, width = cells.frame.shape
    if abs(height - width) > 1 or width < 2:
        return None
    row, column = cells.frame.row(0), cells.frame.to_series(0)
    lacks_corner = row[-1] is None and row[0] == column[1:].first()  # as R writes it
    has_both = height == width and (
        (lacks_corner and all(row[:-1])) or (not is_number(row[0]) and all(row[1:]))
    )
    has_both = has_both and len(set(row)) == width
    has_top, has_side = int(has_both or height > width), int(has_both or width > height)
    top = [agent_id(text or "") for text in (row[:-1] if lacks_corner else row[has_side:])] if has_top else []
    side = [agent_id(text or "") for text in column[has_top:]] if has_side else []
    if not has_both and any("" in ids or len(set(ids)) < len(ids) for ids in (top, side)):
        return None
    body = cells.rows(has_top)
    titles = top or [str(i + 1) for i in range(has_side, width)]
    return replace(body, frame=body.frame[:, has_side:], titles=titles), top, side


def _looks_like_matrix(weights: NDArray[np.float64], has_ids: bool) -> bool:
    is_symmetric, is_hollow = np.array_equal(weights, weights.T), not weights.diagonal().any()
    if len(weights) <= 2:
        return is_symmetric and is_hollow
    if len(weights) <= 4 and has_ids:
        return is_symmetric and (is_hollow or bool(np.isin(weights, (0, 1)).all()))
    return (
        is_hollow
        or bool(np.isin(weights, (0, 1)).all())
        or (is_symmetric and (len(weights) > 3 or not weights.all()))
    )
