"""Pieces that several aggregation rules share.

The papers' rules combine all neighbours in synchronous rounds. Here a rule runs at each step, on their last
heard states. With `pairwise`, those states only set the screen, and the agent mixes with its partner alone.
"""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from ....common.lanes import Array, lanes, rule, total
from . import Meeting

Count = Annotated[int, Meta(ge=0, le=10**6)]
Size = Annotated[float, Meta(ge=0, le=1e9)]
EITHER = (False, True)


@rule
def distance(one: Array, other: Array) -> float:
    squares = 0.0
    for k in lanes(len(one)):
        squares += total((one[k] - other[k]) ** 2)
    return math.sqrt(squares)


@rule
def farthest(distances: Array) -> int:
    found = 0
    for row in range(len(distances)):
        if distances[row] > distances[found]:
            found = row
    return found


@rule
def drop_farthest(meeting: Meeting, count: float, distances: Array) -> float:
    """Fill in the distances, zero the `count` largest but never all, and return the largest left."""
    for row in range(len(distances)):
        distances[row] = distance(meeting.around[row], meeting.own)
    for _ in range(min(int(count), len(distances) - 1)):
        distances[farthest(distances)] = 0.0
    return float(distances[farthest(distances)])


@rule
def sum_pulls(meeting: Meeting, pairwise: float, radius: float, clips: bool) -> int:
    """Sum the differences from `own` in `out`, and count them. Beyond `radius`, clip or skip them."""
    own, out, count = meeting.own, meeting.out, 0
    for k in lanes(len(out)):
        out[k] = 0.0
    for row in range(1 if pairwise else len(meeting.around)):
        other = meeting.partner if pairwise else meeting.around[row]
        length = distance(other, own)
        if clips or length <= radius:
            count += 1
            scale = radius / length if length > radius else 1.0
            for k in lanes(len(out)):
                out[k] += scale * (other[k] - own[k])
    return count


@rule
def move(meeting: Meeting, weight: float) -> None:
    """Turn the summed differences in `out` into a state."""
    for k in lanes(len(meeting.out)):
        meeting.out[k] = meeting.own[k] + weight * meeting.out[k]


@rule
def line_up(meeting: Meeting, rows: Array) -> None:
    """Copy the neighbours' states, and then the agent's own."""
    for row in range(len(rows)):
        state = meeting.around[row] if row < len(meeting.around) else meeting.own
        for k in lanes(len(state)):
            rows[row, k] = state[k]


@rule
def sort_ends(rows: Array, count: int, depth: int) -> None:
    """In each coordinate of the first `count` rows, put the `depth` least and greatest values in place."""
    for first in range(depth):
        last = count - first - 1
        for row in range(first + 1, last + 1):
            order(rows[first], rows[row])
        for row in range(first + 1, last):
            order(rows[row], rows[last])


@rule
def order(low: Array, high: Array) -> None:
    for k in lanes(len(low)):
        low[k], high[k] = np.minimum(low[k], high[k]), np.maximum(low[k], high[k])


@rule
def middle(rows: Array, out: Array) -> None:
    """The median of each coordinate."""
    sort_ends(rows, len(rows), len(rows) // 2)
    for k in lanes(len(out)):
        out[k] = (rows[(len(rows) - 1) // 2, k] + rows[len(rows) // 2, k]) / 2
