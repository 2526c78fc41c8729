"""Compiling the agent's rules with Numba. Compiled code is cached on disk until a rule in it changes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any, cast, get_type_hints

import numba
import structlog
from numba import types
from numba.extending import register_jitable

from ...common.errors import InputError, RunError
from ...common.lanes import RULES, Array, F, Key, Matrices, Matrix, State
from .fingerprint import fingerprint
from .lanes import INLINED, MATRIX, VECTOR, Function, take

TYPES = {bool: types.boolean, int: types.int64, float: types.float64, Key: types.uint64}
TYPES |= {
    Array: VECTOR,
    Matrix: MATRIX,
    Matrices: types.float64[:, :, ::1],
    State: numba.typeof(b""),
    tuple[float, float]: numba.typeof((0.0, 0.0)),
}

warnings.filterwarnings("ignore", category=numba.NumbaExperimentalFeatureWarning)
_registered: set[Function] = set()


@cache
def compiled(function: F) -> F:
    """A rule's entry point for `sim` and replay, which skips Numba's look-up of argument types."""
    dispatcher = _cached(numba.njit, function, _nrt=function not in RULES, no_cfunc_wrapper=True)
    return cast(F, dispatcher.compile(_argument_types(function)))


def jit(function: Function) -> Function:
    """Compile a loop that calls rules, to run on several threads at once."""
    return cast(Function, _cached(numba.njit, function, nogil=True, _nrt=False, no_cfunc_wrapper=True))


@cache
def pointer(function: Function, first: type) -> Any:
    """An attack's or aggregator's `rule` as a value, so that one compiled loop serves them all.

    It takes a `first`, and an array of the parameters that the rule names.
    """
    places, shape = tuple(range(function.__code__.co_argcount - 1)), _numba_type(first)
    ours, called = function.__module__.startswith("gossipguard."), function

    def call(known: Any, arguments: Array) -> None:
        called(known, *take(arguments, places))

    signature = types.void(shape, VECTOR)
    if ours:
        _admit(function, error_model="numpy", forceinline=True, _nrt=True)
        return _cached(lambda **options: numba.cfunc(signature, **options), call, _nrt=False)
    _admit_rules()
    try:  # a plug-in's folder is not ours to cache in
        checked = numba.njit((shape, *[types.float64] * len(places)), error_model="numpy", boundscheck=True)
        called = checked(function)
    except numba.NumbaError as error:
        code = function.__code__
        place = f"{code.co_filename}, line {error.loc.line if error.loc else code.co_firstlineno}"
        cause = next(line for line in str(error).splitlines() if not line.startswith("Failed in"))
        raise InputError(f"{place}: Numba cannot compile this `rule`: {cause}") from None
    return numba.cfunc(signature)(call)


@contextmanager
def raising() -> Iterator[None]:
    """An exception cannot leave a `pointer`. Python would only print it, and the run would go on."""
    usual, lost = sys.unraisablehook, list[BaseException | None]()

    def keep(event: Any) -> None:
        if "numba" not in f"{event.object} {event.err_msg}":
            usual(event)
        elif not lost:
            lost.append(event.exc_value)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = usual
    if lost:
        raise RunError(f"a plug-in's compiled `rule` raised {lost[0]!r}; --mode sim names its file and line")


def _cached(decorator: Function, function: Function, **options: Any) -> Any:
    """Numba names a cache file after its function, so a copy is named after all the code in it."""
    _admit_rules()
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{fingerprint(function)}"
    try:
        return decorator(cache=True, error_model="numpy", **options)(copy)
    except RuntimeError as error:
        if "cannot cache" not in str(error):
            raise
        _warn_of_no_cache()
        return decorator(error_model="numpy", **options)(copy)


@cache
def _warn_of_no_cache() -> None:
    structlog.get_logger().warning("compiled code cannot be kept, so each run compiles; set NUMBA_CACHE_DIR")


def _admit_rules() -> None:
    for function in RULES:
        _admit(function, **INLINED)


def _admit(function: Function, **options: Any) -> None:
    if function not in _registered:
        _registered.add(function)
        register_jitable(**options)(function)


def _argument_types(annotated: Any) -> tuple[Any, ...]:
    hints = get_type_hints(annotated, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any) -> Any:
    return TYPES[hint] if hint in TYPES else types.NamedTuple(_argument_types(hint), hint)
