"""Graphs written as one edge, or one agent and its neighbours, to a row."""

import re
from dataclasses import replace

import polars as pl

from ....common.wording import count, quoted, some
from ...graph import Graph
from ..cells import Cells, is_number, with_titles
from ..numbers import number_share, present
from ..options import GraphSource
from ..spelling import fold
from .assembly import from_ends

_THING = r"(node|bus|agent|vertex|id|name|site|end|endpoint)"
_END_TITLES = [
    [re.compile(rf"({_THING} ?)*({words})( ?{_THING})*") for words in pair]
    for pair in [
        ("source|src", "target|dst|dest|destination|sink|tgt"),
        ("from|f", "to|t"),
        ("origin|start|sender|parent", "destination|dest|end|receiver|child"),
        (f"{_THING} ?(1|a)", f"{_THING} ?(2|b)"),
        ("u|i", "v|j"),
    ]
]


def find_ends(cells: Cells) -> tuple[int, int, int] | None:
    """The row and the two columns of a header such as `source,target` or `From Bus,To Bus`."""
    for row, texts in enumerate(cells.head()):
        titles = [fold(text).lstrip("#").replace("-", " ") for text in texts]
        for patterns in _END_TITLES:
            first, second = (
                [at for at, title in enumerate(titles) if each.fullmatch(title)] for each in patterns
            )
            if len(first) == len(second) == 1 and not _are_agents(cells, row, first[0], second[0]):
                return row, first[0], second[0]
        if any(map(is_number, texts)) and all(map(is_number, filter(None, texts[:2]))):
            break  # the data has begun
    return None


def _are_agents(cells: Cells, row: int, first: int, second: int) -> bool:
    """Whether either of a row's two words also stands in a different edge."""
    a, b = cells.frame[row, first] or "", cells.frame[row, second] or ""
    left, right = cells.frame.to_series(first), cells.frame.to_series(second)
    return bool(((left.is_in([a, b]) | right.is_in([a, b])) & ~((left == a) & (right == b))).any())


def read_edge_list(cells: Cells, source: GraphSource) -> Graph:
    if source.comments is None:
        cells = _without_comments(cells)
    body, first, second = _edge_columns(cells, source)
    if unused := [title for at, title in enumerate(body.titles) if title and at not in (first, second)]:
        titles = f"{body.titles[first]!r} and {body.titles[second]!r}"
        body.notes.append(f"took the ends from {titles}, and ignored {some(unused)}")
    elif not body.titles and body.frame.width > 2:
        body.notes.append("took the ends from the first two columns, and ignored the rest")
    left, right = body.ids(first), body.ids(second)
    if number_share(ends := pl.concat([left, right]).unique()) > 0.7:  # among numbers, NA is no name
        left, right = present(left), present(right)
        if words := sorted(present(ends).filter(~ends.str.contains(r"^[-\d.]+$")).drop_nulls()):
            body.notes.append(f"most ids are numbers, but not {some(words)}")
    for at, ids in (first, left), (second, right):
        _check_ids(body, at, ids, source)
    if len(halves := (left.is_null() | right.is_null()).arg_true()):
        rows = count(len(halves), "row")
        body.notes.append(
            f"made no edge from {rows} with an end missing, the first on line {body.lines[halves[0]]}"
        )
    return from_ends(body.path, left, right, body.notes)


def read_neighbour_lists(cells: Cells) -> Graph:
    agents = cells.ids(0)
    neighbours = [cells.ids(at) for at in range(cells.frame.width)]
    neighbours[0] = agents.clear(len(agents))  # an agent alone on its row still counts
    return from_ends(cells.path, pl.concat([agents] * len(neighbours)), pl.concat(neighbours), cells.notes)


def _without_comments(cells: Cells) -> Cells:
    """`#7,8` is an edge if names here start with `#`, and a comment if 7 is an agent or 8 is none."""
    first = cells.frame.to_series(0)
    marked = first.str.starts_with("#").fill_null(False)
    if not marked.any() or cells.frame.width < 2 or cells.frame.to_series(1).str.starts_with("#").any():
        return cells
    if header := find_ends(cells):
        if header[1] != 0:
            return cells
        marked[header[0]] = False
    rest = cells.where(~marked)
    known = pl.concat([rest.frame.to_series(0), rest.frame.to_series(1)]).implode()
    is_linked = cells.frame.to_series(1).is_in(known)
    if len(unclear := (marked & is_linked & ~first.str.slice(1).is_in(known)).arg_true()):
        cause = f"{quoted(first[unclear[0]])} may be an agent or a comment. Set comments to true or false."
        raise cells.error(unclear[0], cause)
    if rest.frame.is_empty() or not marked.any():
        return cells
    return replace(rest, notes=[*cells.notes, f"skipped {count(int(marked.sum()), 'line')} starting with #"])


def _edge_columns(cells: Cells, source: GraphSource) -> tuple[Cells, int, int]:
    if source.ends:
        body = with_titles(cells, source.ends)
        return body, body.find(source.ends[0]), body.find(source.ends[1])
    if source.header is not False and (found := find_ends(cells)):
        row, *ends = found
        body = cells.under_header(row)
        first, second = (body.find(cells.frame[row, at]) for at in ends)
        return body, first, second
    starts = (cells.filled() > 1).arg_true()
    if not len(starts):
        raise cells.error(0, "an edge needs two ends, and no row has two cells. Is separator right?")
    body = cells.from_row(starts[0])
    if _has_header(body) if source.header is None else source.header:
        titled = body.under_header(0)
        if body.frame.width > 2 and not (source.header or source.format):
            hint = 'Set ends = ["...", "..."], or radio_range if these are coordinates.'
            raise body.error(0, f"which of {some(titled.titles, 20)} are the two ends of an edge? {hint}")
        titled.notes.append(f"took line {body.lines[0]} for a header: {some(titled.titles)}")
        return titled, 0, 1
    sizes = body.filled()
    if source.format is None and (body.frame.width > 4 or sizes.filter(sizes > 1).n_unique() > 1):
        hint = 'Set format to "edges", "neighbours" or "matrix", and quote names that contain the separator.'
        raise body.error(
            sizes.arg_max() or 0, f"{sizes.max()!s} cells are neither an edge nor a matrix row. {hint}"
        )
    binary = body.frame.select(pl.all_horizontal(pl.nth(0, 1).str.contains(r"^[01]([.,]0*)?$"))).to_series()
    if source.format is None and body.frame.width > 2 and binary.sum() > max(1, len(binary) / 2):
        raise body.error(
            0, 'this looks like a matrix, but is no square of numbers. If it is not, set format = "edges".'
        )
    return body, 0, 1


def _has_header(cells: Cells) -> bool:
    top = [text or "" for text in cells.frame.row(0)]
    unclear = cells.error(0, f"{some(top)} may be a header or an edge. Set header to true or false.")
    if any(
        first.fullmatch(fold(top[0])) and second.fullmatch(fold(top[1])) for first, second in _END_TITLES[:2]
    ):
        raise unclear  # `source,target`, above an agent named `source`
    if cells.frame.height == 1 or any(map(is_number, top[:2])) or _are_agents(cells, 0, 0, 1):
        return False
    if any(
        title and not is_number(title) and number_share(column[1:]) > 0.5
        for title, column in zip(top, cells.frame, strict=True)
    ):
        return True
    if any(map(is_number, top)):
        return False
    raise unclear


def _check_ids(cells: Cells, at: int, ids: pl.Series, source: GraphSource) -> None:
    if source.comments is None and len(rows := ids.str.contains(r"\s#\s").arg_true()):
        cause = f"{quoted(ids[rows[0]])} may end in a comment. Set comments to true or false."
        raise cells.error(rows[0], cause, at)
    is_guess = source.format is None and not cells.titles
    if is_guess and len(rows := ids.str.contains(r"^-?\d*[.,]\d+([eE][-+]?\d+)?$").arg_true()):
        hint = 'Set radio_range if these are coordinates, or else format to "edges" or "matrix".'
        raise cells.error(rows[0], f"{quoted(ids[rows[0]])} is an odd id for an agent. {hint}", at)
