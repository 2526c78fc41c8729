"""Interchangeable parts, such as attacks, defences, optimisers, objectives and topologies.

A part is a class whose fields are its parameters. Ours are found by file name, so `sign-flip` is the class
in `attacks/sign_flip.py`. A user's is named as `file.py:Class` or `package.module:Class`.
"""

import dataclasses
import difflib
import hashlib
import importlib
import pkgutil
import sys
import traceback
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, TypeVar, cast, dataclass_transform

import msgspec
import numpy as np

from .errors import InputError, RunError
from .lanes import Array


class Kind(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part that a scenario names by `kind`."""

    tuning: ClassVar[dict[str, tuple[Any, ...]]] = {}  # the values of each parameter that the arena tries


@dataclass_transform(kw_only_default=True)
class Stateful:
    """A part of which each agent has an instance of its own, which may change."""

    tuning: ClassVar[dict[str, tuple[Any, ...]]] = {}

    def __init_subclass__(cls, frozen: bool = False) -> None:
        """`frozen` is taken, so that it can be written like any other kind."""
        dataclasses.dataclass(kw_only=True, eq=False)(cls)

    @cached_property
    def memory(self) -> dict[str, Any]:
        """What it keeps. Checkpoints hold it, so it takes numbers, text, arrays, lists and dicts."""
        return {}


K = TypeVar("K", bound=Kind | Stateful)
T = TypeVar("T")


def names(family: type) -> list[str]:
    """A family's built-in kinds: the public modules beside the `__init__` that holds its base class."""
    return _modules(family.__module__)


@cache
def _modules(package: str) -> list[str]:
    modules = pkgutil.iter_modules(sys.modules[package].__path__)
    return sorted(
        name.replace("_", "-") for _, name, is_folder in modules if not (is_folder or name[0] == "_")
    )


def is_plugin(name: str) -> bool:
    return ":" in name


def stacked(name: str | tuple[str, ...]) -> tuple[str, ...]:
    return (name,) if isinstance(name, str) else name


def label(name: str | tuple[str, ...]) -> str:
    """A kind, or several, as results name them: a plug-in's file without its folder."""
    return "+".join(Path(each).name for each in stacked(name))


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    known = list(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known[:40])}{', ...' if len(known) > 40 else ''}."


def find(family: type[K], name: str) -> type[K]:
    """The class behind a kind. Naming a plug-in runs its code, so only the user's own words may come here."""
    if is_plugin(name):
        source, _, attribute = name.rpartition(":")
        if not issubclass(found := plugin_class(name), family):
            raise InputError(f"{source} has no {family.__name__} class named {attribute!r}")
        return found
    if name not in (known := names(family)):
        raise InputError(f"unknown {family.__name__.lower()} {name!r}. {suggest(name, known)}")
    return cast(type[K], _built_in(cast(type, family), name))


@cache
def _built_in(family: Any, name: str) -> type:
    module = importlib.import_module(f"{family.__module__}.{name.replace('-', '_')}")
    return next(
        found
        for found in vars(module).values()
        if isinstance(found, type) and issubclass(found, family) and found.__module__ == module.__name__
    )


def build(
    family: type[K], name: str, parameters: Mapping[str, Any], place: str = "", beside: Iterable[str] = ()
) -> K:
    """Find a kind and validate its parameters."""
    try:
        found = find(family, name)
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None
    return convert(parameters, found, place or name, beside)


def keys_of(shape: Any) -> tuple[str, ...]:
    """The keys of a scenario's table that a struct or a kind takes."""
    if dataclasses.is_dataclass(shape):
        return tuple(field.name for field in dataclasses.fields(shape))
    return tuple(shape.__struct_encode_fields__)


def convert(values: Mapping[str, Any], shape: type[T], place: str, beside: Iterable[str] = ()) -> T:
    """Validate one table of a scenario against a struct, naming the key at fault.

    `beside` are other keys that the same table may hold, which a misspelt one may have meant.
    """
    keys = keys_of(shape)
    for key in values:
        if key not in keys:
            hint = suggest(key, [*keys, *beside]) if keys or beside else "This kind takes no parameters."
            raise InputError(f"{place}: unknown key {key!r}. {hint}")
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$")
        raise InputError(f"{place}{key.rstrip('`')}: {cause[0].lower()}{cause[1:]}") from None


def plugin_class(name: str) -> type:
    """`object`, if the plug-in has no class of this name."""
    source, _, attribute = name.rpartition(":")
    return found if isinstance(found := getattr(_plugin_module(source), attribute, None), type) else object


def _plugin_module(source: str) -> ModuleType:
    try:
        return _run_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        top = next((frame for frame in frames if frame.name == "<module>"), None)
        line = f", line {top.lineno}" if top else ""
        raise InputError(f"cannot load the plug-in {source}{line}: {type(error).__name__}: {error}") from None


def _run_file(path: Path) -> ModuleType:
    # Named by content, so that an edited file is loaded again in a notebook.
    code = path.read_bytes()
    name = f"gossipguard_plugin_{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # it may import the files beside it, which shadow nothing
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def numbers(part: Kind | Stateful, method: str, values: object, shape: tuple[int, ...]) -> Array:
    """What a part's method returned, if it is numbers of the right shape."""
    array = np.asarray(values)
    if array.shape != shape or array.dtype.kind not in "fiub":
        gave = "None" if values is None else f"{array.dtype.name} of shape {array.shape}"
    elif np.isnan(array).any():
        gave = "NaN"
    else:
        return array.astype(np.float64, copy=False)
    code = getattr(part, method).__code__
    raise RunError(
        f"{code.co_filename}, line {code.co_firstlineno}: "
        f"{type(part).__name__}.{method} must give numbers of shape {shape}, and gave {gave}"
    )


def knobs(part: Kind) -> Array:
    """A part's numeric parameters, in the order of its fields."""
    return np.array([each for each in msgspec.structs.astuple(part) if isinstance(each, int | float)], float)


def rule_arguments(part: Kind) -> list[float]:
    """The parameters that a part's `rule` names after its first argument."""
    code = type(part).rule.__code__  # type: ignore[attr-defined]
    try:
        return [float(getattr(part, name)) for name in code.co_varnames[1 : code.co_argcount]]
    except (AttributeError, TypeError, ValueError) as error:
        place = f"{code.co_filename}, line {code.co_firstlineno}"
        raise InputError(f"{place}: a `rule` can name only numeric parameters: {error}") from None
