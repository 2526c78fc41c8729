"""Loops that NumPy runs at once and Numba unrolls, so that each rule is written once.

Run as plain Python, `for k in lanes(d)` makes one pass in which `k` is a slice over all coordinates.
Compiled, it is `range(d)`, and the reductions below see single numbers. `engines/compiler/lanes.py` holds
the compiled meaning of each word here.
"""

import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Matrix = Annotated[Array, "matrix"]
Matrices = Annotated[Array, "matrices"]
State = bytes | Array  # float64 coordinates; bytes are what messages carry
Lane = Any  # one number when compiled, an array of them otherwise
Key = Annotated[Lane, "key"]  # of a random stream: 64 bits, unsigned
F = TypeVar("F", bound=Callable[..., Any])

RULES: list[Callable[..., Any]] = []


class Compiler(Protocol):
    """Gives the form of a rule that an agent should call. A driver hands it one."""

    def __call__(self, function: F, /) -> F: ...


def uncompiled(function: F) -> F:
    return function


def rule(function: F) -> F:
    """Mark a pure function that compiled code may call."""
    RULES.append(function)
    return function


def lanes(count: int) -> Iterable[Lane]:
    return (slice(0, count),)


def position(lane: Lane) -> Lane:
    """The index that a lane stands for."""
    return np.arange(lane.stop)


def total(values: Lane) -> Lane:
    return np.add.reduce(values, -1)


def peak(values: Lane) -> Lane:
    return np.maximum.reduce(values, -1)


def clamp(values: Lane, low: float, high: float) -> Lane:
    return np.minimum(np.maximum(values, low), high)


def inner(rows: Array, vector: Array) -> Lane:
    return rows @ vector


def squared_distance(one: Array, other: Array) -> float:
    return float(total((one - other) ** 2))


def accumulate(sums: Array, weights: Lane, rows: Array) -> None:
    sums += weights @ rows


def middle(values: Array) -> float:
    """The upper median. Compiled, it reorders the values."""
    return float(np.sort(values)[len(values) // 2])


def floats(state: State) -> Array:
    return np.frombuffer(state)


def tail(state: State, start: int) -> Array:
    """The numbers from `start` on, if there are any. A compiled rule cannot return a slice."""
    return floats(state)[start:]


@rule
def norm(vector: Array) -> float:
    return math.sqrt(inner(vector, vector))
