"""The inequalities that an honest agent's steps always satisfy. docs/threat-model.md derives them.

A step reveals its subgradient: g = (m − shift − after) / γ. It is checked alone, then against the last 16.
The rounding slacks are tested constants: simpler ones convict honest agents.
"""

import math

import numpy as np

from ....common.lanes import Array, Matrix, State, clamp, floats, lanes, peak, rule, tail, total
from ...terms import STATED, Terms, budget, descent_terms, mix, step_size

DEPTH = 16
EPSILON = 2.0**-52
INNOCENT, SIZE, CONVEXITY, SMOOTHNESS, FAR_START = range(5)

# A step is m, g and after, then these. A history has a column for each of DEPTH steps, so that one pass
# compares a new step with them all, and two more rows to work in.
SLACK, SCALE, BUDGET, CAPPED = range(-4, 0)
ALONG, SQUARES = -2, -1


def blank_history(dim: int, *count: int) -> Array:
    return np.zeros((*count, 3 * dim + 6, DEPTH))


def blank_step(dim: int) -> Array:
    return np.zeros(3 * dim + 4)


@rule
def starts_outside(state: State, start: tuple[float, float]) -> bool:
    first, outside = floats(state), 0
    for k in lanes(len(first)):
        outside += total((first[k] < start[0]) | (first[k] > start[1]))
    return outside > 0


@rule
def examine(
    public: Terms,
    stated: State,
    history: Matrix,
    step: Array,
    seq: int,
    share: float,
    before: State,
    cited: State,
    after: State,
) -> int:
    """Check step `seq`, in `step`, and file it.

    Returns INNOCENT, or DEPTH · the broken rule + the other step's column.
    """
    dim = len(floats(after))
    terms, shift = descent_terms(public, stated, seq - 1), tail(stated, STATED + dim)
    if not reveal(terms, step, seq, share, floats(before), floats(cited), shift, floats(after)):
        return SIZE * DEPTH
    if not terms.convex:
        return INNOCENT
    if screen(terms, history, step, dim):
        for row in range(DEPTH):
            if history[ALONG, row]:
                broken = compare(terms, step, history[:ALONG, row], dim)
                if broken:
                    return broken * DEPTH + row
    for k in lanes(len(step)):
        history[k, seq % DEPTH] = step[k]
    return INNOCENT


@rule
def reveal(
    terms: Terms, step: Array, seq: int, share: float, before: Array, cited: Array, shift: Array, after: Array
) -> bool:
    """Fill a history row from a step. False if its gradient is longer than the loss or the budget allows."""
    dim = len(after)
    m, g, end = step[:dim], step[dim:], step[2 * dim :]
    rate = 1 / step_size(terms, seq - 1)
    squares = whole = largest_m = largest_end = 0.0
    for k in lanes(dim):
        m[k] = mix(before[k], cited[k], share)
        start = m[k] - shift[k] if len(shift) else m[k]
        g[k] = (start - after[k]) * rate
        end[k] = after[k]
        # A shift may leave the box, and the way back into it is no gradient.
        moved = (clamp(start, -terms.box, terms.box) - after[k]) * rate if len(shift) else g[k]
        squares += total(moved * moved)
        whole += total(g[k] * g[k]) if len(shift) else 0.0
        largest_m = max(largest_m, peak(abs(m[k])), peak(abs(start)))
        largest_end = max(largest_end, peak(abs(after[k])))
    step[SCALE] = 1 + largest_m + largest_end
    step[SLACK] = EPSILON * step[SCALE] * (64 * rate + terms.rows * terms.curvature)
    step[BUDGET] = allowed = budget(terms, seq - 1)
    length, rounding = math.sqrt(squares), math.sqrt(dim) * step[SLACK]
    step[CAPPED] = allowed < math.inf and (
        max(length, math.sqrt(whole)) + rounding >= allowed * (1 - 1e-9) or largest_end >= terms.box
    )
    return bool(length <= min(allowed, 1.01 * terms.size) * (1 + 1e-9) + rounding)


@rule
def screen(terms: Terms, history: Matrix, step: Array, dim: int) -> bool:
    """Mark in ALONG the pairs for `compare`: they fail |Δg|² ≤ L′·Δg·Δ, which implies all its checks."""
    states, gradients, g = history.T, history[dim:].T, step[dim:]
    along, squares, filed = history[ALONG], history[SQUARES], history[ALONG + SLACK]
    for row in lanes(DEPTH):
        along[row] = squares[row] = 0.0
    for k in lanes(dim):
        m_k, g_k = step[k], g[k]
        for row in lanes(DEPTH):
            change = g_k - gradients[row, k]
            along[row] += total(change * (m_k - states[row, k]))
            squares[row] += total(change * change)
    doubts, curvature = 0, 1.01 * terms.curvature
    for row in lanes(DEPTH):
        doubtful = (squares[row] * terms.smooth > curvature * along[row]) & (filed[row] > 0)
        along[row] = doubtful
        doubts += total(doubtful)
    return doubts > 0


@rule
def compare(terms: Terms, one: Array, two: Array, dim: int) -> int:
    """The rule that two steps break together, or INNOCENT."""
    m1, g1, end1 = one[:dim], one[dim:], one[2 * dim :]
    m2, g2, end2 = two[:dim], two[dim:], two[2 * dim :]
    box, curvature = terms.box, 1.01 * terms.curvature
    along1 = along2 = along = span = squares = off_centre = changes = blocked = 0.0
    for k in lanes(dim):
        move, change = m1[k] - m2[k], g1[k] - g2[k]
        free = (abs(end1[k]) < box) & (abs(end2[k]) < box)
        along1 += total(g1[k] * move)
        along2 += total(g2[k] * move)
        along += total(change * move)
        span += total(abs(move))
        squares += total(move * move)
        changes += total(free * change * change)
        off_centre += total(free * (change - curvature * move / 2) ** 2)
        blocked += total((move < 0) & ((end1[k] >= box) | (end2[k] <= -box)))
        blocked += total((move > 0) & ((end1[k] <= -box) | (end2[k] >= box)))

    slack = one[SLACK] + two[SLACK]
    excused = (
        blocked > 0
        or (one[CAPPED] > 0 and along1 > -one[SLACK] * span)
        or (two[CAPPED] > 0 and along2 < two[SLACK] * span)
    )
    tolerance = slack * span + 64 * EPSILON * dim * terms.curvature * (one[SCALE] + two[SCALE])
    if along < -tolerance and not excused:
        return CONVEXITY
    if not terms.smooth:
        return INNOCENT
    reach, rounding = curvature * math.sqrt(squares), math.sqrt(dim) * slack
    if one[CAPPED] > 0 or two[CAPPED] > 0:
        rough = math.sqrt(changes) > reach + abs(one[BUDGET] - two[BUDGET]) + rounding
    else:
        rough = math.sqrt(off_centre) > reach / 2 + rounding
    return SMOOTHNESS if rough else INNOCENT
