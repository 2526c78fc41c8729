"""What there is to choose from, and a scenario to start from."""

from pathlib import Path

from ..common import kinds
from ..common.errors import InputError
from .loading import presets
from .parts import FAMILIES

TEMPLATE = Path(__file__).with_name("template.toml")


def catalogue() -> dict[str, dict[str, str]]:
    """Each preset and built-in kind with a line about it, by family."""
    lines = {name: path.read_text("utf-8").partition("\n")[0] for name, path in presets().items()}
    listed = {"presets": {name: line.lstrip("# ") for name, line in lines.items()}}
    for title, family in FAMILIES.items():
        listed[title] = {name: _describe(kinds.find(family, name)) for name in kinds.names(family)}
    return listed


def init(path: str | Path = "scenario.toml") -> Path:
    """Write a commented scenario file."""
    try:
        with Path(path).open("xb") as file:
            file.write(TEMPLATE.read_bytes())
    except FileExistsError:
        raise InputError(f"{path}: already exists, and nothing is overwritten") from None
    return Path(path)


def _describe(part: type[kinds.Kind | kinds.Stateful]) -> str:
    summary = " ".join((part.__doc__ or "").split("\n\n")[0].split())
    keys = ", ".join(kinds.keys_of(part))
    return f"{summary} Keys: {keys}." if keys else summary
