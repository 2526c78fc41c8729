"""Between a scenario's plain tables and its validated form. Nothing here loads a plug-in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ..broker.network import Fault, Network
from ..common import kinds
from ..common.errors import InputError
from ..common.ids import agent_id
from ..node.config import Learning
from .parts import defence_names
from .schema import (
    VERSION,
    AttackerSection,
    DefenceSection,
    OptimiserSection,
    ProblemSection,
    Scenario,
    TopologySection,
)
from .tables import TableSource

Tables = dict[str, Any]

SECTIONS: dict[str, Any] = {
    "topology": TopologySection,
    "problem": ProblemSection,
    "optimiser": OptimiserSection,
    "attacker": AttackerSection,
    "defence": DefenceSection,
    "learning": Learning,
    "network": Network,
    "fault": Fault,
}
REPEATED = ("attacker", "fault")
WORDS = ("kind", "model", "action", "dataset", "mode", "merge", "weights")
LISTS = ("agents", "watch", "features", "trust", "metrics")
PAPER_KEYS = ("dim", "noise")
TABLE_KEYS = (
    *TableSource.__struct_fields__,
    "model",
    "batch",
    "holdout",
    "dirichlet",
    "metrics",
    "local",
    "public",
    "arrivals",
    "window",
    "valid",
)


def tidy(tables: Mapping[str, Any], base: Path) -> Tables:
    """One spelling for what people type in several ways, and paths made absolute."""
    tidied = _lower_keys(tables, "")
    for name in SECTIONS.keys() & tidied.keys():
        value = tidied[name]
        entries = value if isinstance(value, list | tuple) and name in REPEATED else [value]
        if not all(isinstance(entry, Mapping) for entry in entries):
            heading = f"[[{name}]]" if name in REPEATED else f"[{name}]"
            raise InputError(f"{name}: expected a table such as {heading}, got {value!r}")
        entries = [_tidy_section(_lower_keys(entry, f"{name}."), name, base) for entry in entries]
        tidied[name] = entries if name in REPEATED else entries[0]
    return tidied


def parse(tables: Tables) -> Scenario:
    """Validate tidy tables."""
    if tables.get("version", VERSION) != VERSION:
        raise InputError(f"version: scenario version {tables['version']!r} needs a newer gossipguard")
    sections = {
        name: tuple(_section(name, entry, f"{name}[{n}]") for n, entry in enumerate(value, 1))
        if name in REPEATED
        else _section(name, value, name)
        for name, value in tables.items()
        if name in SECTIONS
    }
    if tables.get("problem", {}).get("local"):
        tables = {"instances": 0} | tables
    try:
        top = kinds.convert({key: tables[key] for key in tables if key not in SECTIONS}, Scenario, "")
    except InputError as error:
        raise InputError(str(error).lstrip(".: ")) from None
    return msgspec.structs.replace(top, **sections)


def as_tables(scenario: Scenario) -> Tables:
    """Every key with its value, as `parse` reads them."""
    tables = _flatten(msgspec.to_builtins(scenario))
    unused = PAPER_KEYS if scenario.problem.kind == "table" else TABLE_KEYS
    tables["problem"] = {key: value for key, value in tables["problem"].items() if key not in unused}
    for table in tables["attacker"]:
        if "count" in table:
            del table["agents"]
    return tables


def _flatten(table: Tables) -> Tables:
    flat = {key: value for key, value in table.items() if key != "parameters" and value not in (None, {})}
    for name in SECTIONS.keys() & flat.keys():
        flat[name] = [_flatten(entry) for entry in flat[name]] if name in REPEATED else _flatten(flat[name])
    return flat | dict(table.get("parameters", {}))


def _section(name: str, table: Tables, place: str) -> Any:
    shape = SECTIONS[name]
    if name == "problem":
        table = {"kind": "table" if table.keys() & {"path", "dataset", "local"} else "least-squares"} | table
        foreign = (
            PAPER_KEYS if table["kind"] == "table" else TABLE_KEYS if table["kind"] == "least-squares" else ()
        )
        if misplaced := [key for key in table if key in foreign]:
            raise InputError(f"problem.{misplaced[0]}: does not apply to a problem of kind {table['kind']!r}")
    if name == "attacker" and table.keys() >= {"agents", "count"}:
        raise InputError(f"{place}: give agents or count, not both")
    if "parameters" in shape.__struct_fields__:
        own = {key: table[key] for key in table if key in shape.__struct_fields__ and key != "parameters"}
        table = own | {"parameters": {key: table[key] for key in table if key not in own}}
    return kinds.convert(table, shape, place)


def _lower_keys(table: Mapping[str, Any], prefix: str) -> Tables:
    lowered: Tables = {}
    for key, value in table.items():
        if (plain := key.strip().lower().replace("-", "_")) in lowered:
            raise InputError(f"{prefix}{plain}: given twice")
        lowered[plain] = value
    return lowered


def _tidy_section(table: Tables, name: str, base: Path) -> Tables:
    for key, value in table.items():
        if key in LISTS and not isinstance(value, list | tuple):
            value = [value]
        if key == "agents" or (name, key) == ("defence", "trust"):
            value = [agent_id(agent) for agent in value]
        elif (name, key) == ("defence", "kind"):
            value = _stack(value, base)
        elif key in ("watch", "metrics") or (
            (name, key) == ("defence", "attacks") and isinstance(value, list | tuple)
        ):
            value = [_word(word, base) for word in value]
        elif isinstance(value, str | Path) and (key == "path" or (name, key) == ("defence", "model")):
            value = _absolute(value, base)
        elif key == "models" and isinstance(value, Mapping):
            value = {_word(kind, base): _absolute(path, base) for kind, path in value.items()}
        elif key in WORDS:
            value = _word(value, base)
        table[key] = value
    if name == "topology" and "path" in table:
        table.setdefault("kind", "file")
    return table


def _stack(kind: Any, base: Path) -> Any:
    """One kind, or a tuple of several, from a list or from `guard+ios`. A path may hold a plus sign too."""
    if isinstance(kind, str):
        text, kind = kind, []
        for piece in text.split("+"):
            if kind and ":" in text and not _is_whole(kind[-1]):
                kind[-1] += f"+{piece}"
            else:
                kind.append(piece)
    if not isinstance(kind, list | tuple):
        return kind
    words = tuple(_word(word.strip() if isinstance(word, str) else word, base) for word in kind)
    return words[0] if len(words) == 1 else words


def _is_whole(kind: str) -> bool:
    return bool(re.search(r":\w+\s*$", kind)) or _word(kind, Path()) in defence_names()


def _word(word: Any, base: Path) -> Any:
    if not isinstance(word, str):
        return word
    if not kinds.is_plugin(word):
        return word.strip().lower().replace("_", "-").replace(" ", "-")
    source, _, name = word.rpartition(":")
    return f"{_absolute(source, base)}:{name}" if source.endswith(".py") else word


def _absolute(path: str | Path, base: Path) -> str:
    return os.path.normpath(base.absolute() / Path(str(path).replace("\\", "/")).expanduser())
