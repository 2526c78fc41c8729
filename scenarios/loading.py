"""Scenario files and presets, and changes to them."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from ..common.kinds import suggest
from .parsing import REPEATED, SECTIONS, Tables, as_tables, parse, tidy
from .schema import Scenario

PRESETS = Path(__file__).parent / "presets"
MAX_BYTES = 16 * 2**20
RIVALS = {"attacker": ("agents", "count"), "problem": ("dataset", "path")}  # setting one drops the other

Source = str | Path | Mapping[str, Any] | Scenario


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}


def load_scenario(source: Source, changes: Mapping[str, Any] | None = None) -> Scenario:
    """From a file, a preset's name or tables. `changes` maps keys such as `defence.kind` to values."""
    with about(source):
        if isinstance(source, Scenario):
            if not changes:
                return source
            tables = as_tables(source)
        elif isinstance(source, Mapping):
            tables = tidy(source, Path.cwd())
        else:
            path = _find(source)
            tables = {"name": path.stem} | tidy(_read(path), path.parent)
        # A new kind drops the old one's parameters, so it goes before the keys that it may bring.
        for key, value in sorted((changes or {}).items(), key=lambda change: not change[0].endswith(".kind")):
            _change(tables, key, value)
        return parse(tidy(tables, Path.cwd()))


def parse_value(text: str) -> Any:
    """A value typed on the command line: TOML if it is, and otherwise text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return [parse_value(item.strip()) for item in text[1:-1].split(",")] if _is_list(text) else text


def scenario_text(scenario: Scenario) -> str:
    import tomli_w

    return tomli_w.dumps(as_tables(scenario))


@contextmanager
def about(source: Source) -> Iterator[None]:
    """Name the scenario in any complaint about it."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | Path) or str(error).startswith(f"{source}:"):
            raise
        raise InputError(f"{source}: {error}") from None


def _is_list(text: str) -> bool:
    return text.startswith("[") and text.endswith("]") and "[" not in text[1:]


def _find(source: str | Path) -> Path:
    if Path(source).is_file():
        return Path(source)
    if preset := presets().get(str(source).lower()):
        return preset
    raise InputError(f"no such scenario file or preset. {suggest(str(source), presets())}")


def _read(path: Path) -> Tables:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a scenario file may have {MAX_BYTES // 2**20} MiB at most")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except RecursionError:
        raise InputError("lists or tables are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None


def _change(tables: Tables, key: str, value: Any) -> None:
    section, *rest = key.strip().lower().split(".")
    if not rest:
        tables[section] = value
        return
    if section not in SECTIONS:
        raise InputError(f"{key}: unknown table {section!r}. {suggest(section, SECTIONS)}")
    if section not in REPEATED:
        entries = [tables.setdefault(section, {})]
    else:
        entries = tables[section] = tables.get(section) or [{}]
        if rest[0].isdecimal():
            if (number := int(rest.pop(0))) >= len(entries):
                raise InputError(f"{key}: there are {len(entries)} of these, counted from 0")
            entries = [entries[number]]
    if len(rest) != 1:
        raise InputError(f"{key}: expected a key such as defence.kind or attacker.0.start")
    for entry in entries:
        if rest == ["kind"] and entry.get("kind", value) != value and section != "problem":
            for stale in entry.keys() - set(SECTIONS[section].__struct_fields__):
                del entry[stale]
        if rest[0] in (rivals := RIVALS.get(section, ())):
            for rival in rivals:
                entry.pop(rival, None)
        entry[rest[0]] = value
