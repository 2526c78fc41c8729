"""Tell a graph file's format, and hand it to its reader."""

import re
from pathlib import Path

from ....common.errors import InputError
from ....common.ids import agent_id
from ...graph import Graph
from ..cells import Cells
from ..delimited import read_delimited
from ..files import decode, read_bytes, suffix
from ..options import GraphSource
from ..sheets import is_binary, read_cells
from .assembly import assemble
from .coordinates import read_coordinates
from .documents import read_gml, read_graphml, read_node_link
from .edge_lists import find_ends, read_edge_list, read_neighbour_lists
from .matrices import read_matrix

_DOCUMENTS = {"graphml": read_graphml, "gml": read_gml, "json": read_node_link}
_OPENINGS = {
    "graphml": r"\A\s*<(\?xml|!--|!DOCTYPE|graphml)",
    "gml": r"(?im)^\s*graph\s*\[",
    "json": r'\A\s*\{\s*"',
}
_UNREAD = r"(?i)\s*(\*vertices|\*network|%%MatrixMarket|(strict )?(di)?graph\b[^\n]*\{)"


def read_graph(source: GraphSource) -> Graph:
    path = Path(source.path)
    content = read_bytes(path)
    if is_binary(content):
        return _from_cells(read_cells(path, content, source, source.ends or ()), source)
    text = decode(path, content, source.encoding)
    form = source.format or _document_format(path, text[:4096])
    if form not in _DOCUMENTS:
        return _from_cells(read_delimited(path, text, source), source)
    if source.radio_range is not None:
        raise InputError(
            f"{path}: radio_range needs a table of coordinates, and this file lists its own edges"
        )
    graph = _DOCUMENTS[form](path, text).graph()
    if source.labels_as_ids:
        return assemble(
            path,
            [agent_id(label) for label in graph.labels or graph.agents],
            graph.edges,
            graph.notes,
            positions=graph.positions,
        )
    if graph.labels and graph.labels != graph.agents and all(map(str.isdigit, graph.labels)):
        graph.notes.append("agents go by their ids, which differ from their labels. See labels_as_ids.")
    return graph


def _document_format(path: Path, opening: str) -> str:
    if re.match(_UNREAD, opening):
        raise InputError(f"{path}: Pajek, Matrix Market and DOT files are not read. Export GraphML instead.")
    return next((form for form, sign in _OPENINGS.items() if re.search(sign, opening)), suffix(path)[1:])


def _from_cells(cells: Cells, source: GraphSource) -> Graph:
    if source.radio_range is not None:
        return read_coordinates(cells, source.radio_range)
    if source.format == "neighbours" or (not source.format and suffix(cells.path) == ".adjlist"):
        return read_neighbour_lists(cells)
    may_be_matrix = source.format is None and source.ends is None and find_ends(cells) is None
    if source.format == "matrix" or may_be_matrix:
        graph = read_matrix(cells, is_certain=not may_be_matrix)
        if graph is not None:
            return graph
    return read_edge_list(cells, source)
