"""Pieces that several aggregation rules share.

The papers' rules combine all neighbours in synchronous rounds. Here a rule runs at each step, on their last
heard states. With `pairwise`, those states only set the screen, and the agent mixes with its partner alone.
"""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from ....common.lanes import Array, lanes, rule, squared_distance
from . import Meeting

Count = Annotated[int, Meta(ge=0, le=10**6)]
Size = Annotated[float, Meta(ge=0, le=1e9)]
EITHER = (False, True)


@rule
def distance(one: Array, other: Array) -> float:
    return math.sqrt(squared_distance(one, other))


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


@rule
def mix_nearest(rows: Array, count: int, mixed: Array, distances: Array) -> None:
    """Give each row of `mixed` the mean of the `count` rows nearest to that one of `rows`."""
    for row in range(len(rows)):
        distances[row, row] = 0.0
        for other in range(row):
            distances[row, other] = distances[other, row] = distance(rows[row], rows[other])
    for row in range(len(rows)):
        for _ in range(len(rows) - count):
            distances[row, farthest(distances[row])] = -1.0
        for k in lanes(rows.shape[1]):
            mixed[row, k] = 0.0
        for other in range(len(rows)):
            if distances[row, other] >= 0:
                add_scaled(mixed[row], 1 / count, rows[other])


@rule
def add_trimmed_mean(rows: Array, trimmed: int, share: float, out: Array) -> None:
    """Add a share of each coordinate's mean without its `trimmed` least and greatest values."""
    sort_ends(rows, len(rows), trimmed)
    for row in range(trimmed, len(rows) - trimmed):
        add_scaled(out, share / (len(rows) - 2 * trimmed), rows[row])


@rule
def add_scaled(out: Array, scale: float, vector: Array) -> None:
    for k in lanes(len(out)):
        out[k] += scale * vector[k]


@rule
def line_up_differences(meeting: Meeting, rows: Array) -> None:
    """As `line_up`, less the agent's own state, with which `out` starts."""
    line_up(meeting, rows)
    for row in range(len(rows)):
        add_scaled(rows[row], -1.0, meeting.own)
    for k in lanes(len(meeting.out)):
        meeting.out[k] = meeting.own[k]
