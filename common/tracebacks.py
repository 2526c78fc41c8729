"""One message for a failure, which names the user's file and line if it came from a plug-in."""

import inspect
import sys
import traceback
from collections.abc import Iterator

from .errors import InputError, RunError
from .kinds import Kind, Stateful


def explain(error: BaseException) -> str | None:
    """None for a failure that is neither expected nor a plug-in's, and so is a bug of ours."""
    if isinstance(error, InputError | RunError):
        return str(error)
    plugins = [*_plugins(Kind), *_plugins(Stateful)]
    files = {part: getattr(sys.modules.get(part.__module__), "__file__", None) for part in plugins}
    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        code, part = frame.f_code, type(frame.f_locals.get("self"))
        if code.co_filename in files.values():
            return f"{code.co_filename}, line {line}, in {code.co_name}: {cause}"
        if part in files and isinstance(error, NotImplementedError):
            return f"{files[part]}: {part.__name__} needs a method `{code.co_name}`"
    # A call with the wrong arguments fails before it enters the method.
    for part in files:
        for name, method in vars(part).items():
            if inspect.isfunction(method) and cause.startswith(f"TypeError: {part.__qualname__}.{name}()"):
                return f"{method.__code__.co_filename}, line {method.__code__.co_firstlineno}: {cause}"
    return None


def _plugins(family: type) -> Iterator[type]:
    parts: list[type] = family.__subclasses__()
    for part in parts:
        if not part.__module__.startswith("gossipguard."):
            yield part
        yield from _plugins(part)
