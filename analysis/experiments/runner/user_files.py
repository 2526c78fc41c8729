"""The user's files and plug-ins that an experiment needs, read once to be copied to its workers."""

import ast
import glob
import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from ....common.errors import InputError
from ....common.kinds import is_plugin
from ....scenarios.parsing import REPEATED, SECTIONS, as_tables, parse
from ....scenarios.parts import plugins
from ....scenarios.readers.arrays import idx_files
from ....scenarios.schema import Scenario

MAX_BYTES = 2 * 2**30


class UserFiles:
    def __init__(self, extras: Iterable[str | Path] = ()) -> None:
        self.release = version("gossipguard")
        self.working_folder = str(Path.cwd())
        self.files: dict[str, bytes] = {}  # by absolute path
        self.packages: dict[str, str] = {}  # the folder that each plug-in package is imported from
        self._digests: dict[str, str] = {}
        self._size = 0
        self._extras = sorted(map(self._add_place, extras))

    def pack(self, scenario: Scenario, mode: str) -> str:
        """Add what a scenario names. Returns a hash of it all, which stays when the user's folder moves."""
        sources = [kind.rpartition(":")[0] for kind in plugins(scenario)]
        packages = [self._add_package(name.partition(".")[0]) for name in sources if not name.endswith(".py")]
        contents = as_tables(relocate(scenario, self._add_place))
        # A plug-in's parameter may name a file that it reads.
        sections: list[Any] = [scenario.topology, scenario.problem, scenario.optimiser, scenario.defence]
        sections += scenario.attacker
        words = {
            word for section in sections for word in section.parameters.values() if isinstance(word, str)
        }
        named = sorted(map(self._add_place, filter(os.path.isfile, words)))
        return _hash([self.release, mode, contents, packages, named, self._extras])

    def _add_place(self, place: str | Path) -> str:
        if (place := os.path.abspath(place)) not in self._digests:  # noqa: PTH100
            path = Path(place)
            if path.suffix == ".py" and path.is_file():
                files = _with_imports([path], path.parent)
            else:
                files = idx_files(path) if path.is_file() and idx_files(path) else _files_at(path)
            if not files:
                raise InputError(f"{place}: no such file, or none in this folder")
            self._digests[place] = _hash([path.name, self._add(files)])
        return self._digests[place]

    def _add_package(self, name: str) -> str:
        if name == "gossipguard":
            return name
        if name not in self._digests:
            spec = None if name == "__main__" else importlib.util.find_spec(name)
            if not spec:
                raise InputError(f"workers cannot import {name}; move the plug-in to a file of its own")
            home = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).absolute()
            files = _files_at(home)
            if home.parent.name not in ("site-packages", "dist-packages"):
                files = _with_imports(files, home.parent)
            self.packages[name], self._digests[name] = str(home.parent), self._add(files)
        return self._digests[name]

    def _add(self, files: list[Path]) -> str:
        for file in files:
            if str(file) not in self.files:
                self._size += file.stat().st_size
                if self._size > MAX_BYTES:
                    raise InputError(f"{file}: workers are sent {MAX_BYTES // 2**30} GiB at most")
                self.files[str(file)] = file.read_bytes()
        base = os.path.commonpath([file.parent for file in files])
        return _hash({file.relative_to(base).as_posix(): self.files[str(file)] for file in files})


def relocate(scenario: Scenario, move: Callable[[str], str]) -> Scenario:
    """The scenario with `move` applied to each path in it."""

    def moved(key: str, value: Any) -> Any:
        if key in ("kind", "watch", "attacks", "metrics") and isinstance(value, list | tuple):
            return [moved("kind", kind) for kind in value]
        if key == "models" and isinstance(value, dict):
            return {moved("kind", kind): moved("path", path) for kind, path in value.items()}
        if key in ("kind", "model", "path") and isinstance(value, str):
            source, _, name = value.rpartition(":")
            if key != "path" and is_plugin(value) and source.endswith(".py"):
                return f"{move(source)}:{name}"
            if Path(value).is_absolute():
                return move(value)
        return value

    tables = as_tables(scenario)
    for name in SECTIONS.keys() & tables.keys():
        for table in tables[name] if name in REPEATED else [tables[name]]:
            table.update({key: moved(key, value) for key, value in table.items()})
    return parse(tables)


def _files_at(place: Path) -> list[Path]:
    """A file, those under a folder, or a pattern's matches."""
    if place.is_dir():
        inside = (path.relative_to(place) for path in place.rglob("*"))
        found = [place / path for path in inside if not any(map(_is_clutter, path.parts))]
    else:
        found = [place] if place.exists() else [Path(match) for match in glob.glob(str(place))]  # noqa: PTH207
    return sorted(path for path in found if path.is_file())


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__pycache__"


def _with_imports(files: list[Path], folder: Path) -> list[Path]:
    """The files, and the modules in `folder` that they import, directly or not."""
    found = list(files)
    for file in found:
        for name in _imported(file) - {"gossipguard", *sys.stdlib_module_names}:
            own = [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]
            found += [module for module in own if module not in found]
    return sorted(found)


def _imported(file: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes()))) if file.suffix == ".py" else []
    except SyntaxError:  # importing it would fail too, and say where
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(value, order="deterministic")).hexdigest()[:20]
