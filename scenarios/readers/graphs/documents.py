"""GraphML, GML and node-link JSON.

networkx refuses the repeated edges and labels of real files, and builds a dictionary per edge.
These readers keep only ids, labels and positions.
"""

import html
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from ....common.errors import InputError
from ....common.ids import agent_id
from ....common.wording import quoted
from ...graph import Graph
from .assembly import assemble

MAX_DEPTH = 100
_GML_ITEM = re.compile(r'#.*|(\w+)\s*(\[|"[^"]*"|(?<=\s)[^\s\[\]"]+)|(\S)')


@dataclass
class Document:
    path: Path
    nodes: list[dict[str, Any]] = field(default_factory=list)  # attributes, with keys in lower case
    ends: list[Any] = field(default_factory=list)  # source, target, source, ...
    is_directed: bool = False

    def graph(self) -> Graph:
        agents = [agent_id("" if node.get("id") is None else node["id"]) for node in self.nodes]
        if "" in agents:
            raise InputError(f"{self.path}: node number {agents.index('') + 1} has no id")
        if None in self.ends:
            raise InputError(
                f"{self.path}: edge number {self.ends.index(None) // 2 + 1} lacks a source or target"
            )
        spellings = {end: agent_id(end) for end in set(self.ends)}
        agents = agents or sorted(set(spellings.values()))
        index = {agent: i for i, agent in enumerate(agents)}
        place = {end: index.get(agent, -1) for end, agent in spellings.items()}
        pairs = np.fromiter(map(place.__getitem__, self.ends), np.intp)
        if len(unknown := np.flatnonzero(pairs < 0)):
            cause = f"ends at {quoted(self.ends[unknown[0]])}, which is not among the nodes"
            raise InputError(f"{self.path}: edge number {unknown[0] // 2 + 1} {cause}")
        labels = [str(node.get("label", node.get("name", ""))).strip() for node in self.nodes]
        shown = [label or agent for label, agent in zip(labels, agents, strict=True)] if any(labels) else None
        notes = ["read directed edges as two-way links"] if self.is_directed else []
        return assemble(self.path, agents, pairs.reshape(-1, 2), notes, shown, self._positions())

    def _positions(self) -> NDArray[np.float64] | None:
        """Only if every agent has one."""
        for x, y in ("longitude", "latitude"), ("lon", "lat"), ("x", "y"):
            try:
                positions = np.array([(float(node[x]), float(node[y])) for node in self.nodes])
            except (KeyError, TypeError, ValueError, OverflowError):
                continue
            if len(positions) and np.isfinite(positions).all():
                return positions
        return None


def read_graphml(path: Path, text: str) -> Document:
    document = Document(path)
    parser = expat.ParserCreate()
    titles: dict[str | None, str] = {}
    inside: list[str] = []
    words: list[str] = []
    graphs = 0
    title = ""

    def refuse(cause: str) -> InputError:
        return InputError(f"{path}, line {parser.CurrentLineNumber}: {cause}")

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal graphs, title
        inside.append(tag := name.rpartition(":")[2].lower())
        if tag == "edge":
            document.ends += attributes.get("source"), attributes.get("target")
        elif tag == "node":
            document.nodes.append({"id": attributes.get("id")})
        elif tag == "data" and inside[-2:-1] == ["node"]:
            title = titles.get(attributes.get("key"), attributes.get("key", ""))
            parser.CharacterDataHandler = words.append
        elif tag == "key":
            titles[attributes.get("id")] = attributes.get("attr.name", "").lower()
        elif tag == "graph":
            document.is_directed = attributes.get("edgedefault") == "directed"
            graphs += 1
        if graphs > 1 or tag == "hyperedge":
            raise refuse("a second graph, a nested graph or a hyperedge. Save one flat graph to a file.")
        if len(inside) > MAX_DEPTH:
            raise refuse(f"nested deeper than the limit of {MAX_DEPTH}")

    def end(name: str) -> None:
        if inside.pop() == "data" and inside[-1:] == ["node"]:
            document.nodes[-1].setdefault(title, "".join(words))
            parser.CharacterDataHandler = None
            words.clear()

    def entity(*declaration: object) -> None:
        raise refuse("XML entity declarations are not allowed")

    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, end, entity
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}"
        ) from None
    return document


def read_gml(path: Path, text: str) -> Document:
    document = Document(path)
    inside: list[tuple[str, dict[str, Any]]] = []
    record: dict[str, Any] = {}
    graphs = 0

    def refuse(item: re.Match[str], cause: str) -> InputError:
        line = text.count("\n", 0, item.start()) + 1
        return InputError(f"{path}, line {line}: {cause}")

    for item in _GML_ITEM.finditer(text):
        key, value, other = item.groups()
        if value == "[":
            inside.append((key.lower(), record))
            record = {}
            graphs += len(inside) == 1 and key.lower() == "graph"
            if graphs > 1:
                raise refuse(item, "a second graph. Save one graph to a file.")
            if len(inside) > MAX_DEPTH:
                raise refuse(item, f"nested deeper than the limit of {MAX_DEPTH}")
        elif key:
            record.setdefault(key.lower(), html.unescape(value[1:-1]) if value[0] == '"' else value)
        elif other == "]" and inside:
            closed, (kind, record) = record, inside.pop()
            if kind == "edge" and len(inside) == 1:
                document.ends += closed.get("source"), closed.get("target")
            elif kind == "node" and len(inside) == 1:
                document.nodes.append(closed)
            elif kind == "graphics":
                record.update({axis: closed[axis] for axis in "xy" if axis in closed})
            elif kind == "graph":
                document.is_directed = closed.get("directed") == "1"
        elif other:
            raise refuse(item, f"not valid GML at {quoted(text[item.start() : item.start() + 20])}")
    if inside:
        raise InputError(f"{path}: the file ends inside {inside[-1][0]!r}, so it may have been cut short")
    return document


def read_node_link(path: Path, text: str) -> Document:
    try:
        content = _lower_keys(json.loads(text))  # networkx writes NaN, which stricter parsers refuse
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    nodes, links = content.get("nodes", []), content.get("links", content.get("edges"))
    if not isinstance(nodes, list) or not isinstance(links, list):
        raise InputError(f'{path}: node-link JSON needs a list of "nodes", and one of "links" or "edges"')
    document = Document(path, is_directed=content.get("directed") is True)
    document.nodes = [_lower_keys(node) if isinstance(node, dict) else {"id": node} for node in nodes]
    document.ends = [
        end if type(end) in (int, str) else _json_id(end) for link in links for end in _json_ends(link)
    ]
    if not any(
        "id" in node for node in document.nodes
    ):  # D3's older form, whose links count the nodes from 0
        are_counted = all(isinstance(end, int) for end in document.ends)
        for i, node in enumerate(document.nodes):
            node["id"] = i if are_counted else node.get("name")
    return document


def _lower_keys(value: object) -> dict[str, Any]:
    return {key.lower(): each for key, each in value.items()} if isinstance(value, dict) else {}


def _json_ends(link: object) -> list[Any]:
    if isinstance(link, list) and len(link) >= 2:
        return link[:2]
    if isinstance(link, dict) and "source" in link and "target" in link:
        return [link["source"], link["target"]]
    keys = _lower_keys(link)
    return [keys.get("source", keys.get("from")), keys.get("target", keys.get("to"))]


def _json_id(end: object) -> object:
    """D3 writes a whole node where its id belongs, and networkx writes a tuple as a list."""
    end = end.get("id") if isinstance(end, dict) else end
    return str(end) if isinstance(end, list | dict | bool) else end
