"""Bounding how hard one link pulls, whatever its neighbour claims. Nobody is cut for it: delay looks alike.

A pull is what a link moves an agent by at each step, in the units of a gradient. It may stay near the link's
`CENTRE`, which is what the neighbour relays for others, by a `RADIUS`, which is this link's part of the
neighbour's own limit. `balance.py` sets both. A leaky bucket sums what goes beyond the centre. It holds a
vector, so noise cancels and a lasting pull does not, and when it is full the neighbour gets a smaller share.
Nothing here reads a neighbour's history, so a gap or a restart earns it nothing.

A pull along a flat direction of the loss does most harm. A table's working units leave none flat. On the
papers' problem, pulls are first multiplied by a public `metric` that weighs those directions up.
"""

import math

from ....common.lanes import Array, Matrices, Matrix, State, floats, lanes, norm, rule, tail, total
from ...neighbourhood import CENTRE, CORRECTION, DEPTH, GAP, LASTING, LEVEL, MIXED_AT, RADIUS, TAKEN
from ...terms import HALF, STATED, Terms, descent_terms, mix, own_terms, step_size, weigh

# The rows of what an agent knows of its own gradients. From STEPS on, each holds one number.
SUM, MEAN, AWAY, WORK, MORE_WORK, STEPS, SQUARES, NEED, JITTER, LIMIT, USUAL_JITTER, FIRST = range(
    EFFORT_ROWS := 12
)
RECENT = 0.5  # the weight of the newest value in each running mean


@rule
def allow(
    terms: Terms, stated: Array, metric: Matrix, account: Matrix, effort: Matrix,
    seq: int, own: State, other: State, most: float,
) -> float:  # fmt: skip
    """The share to give a neighbour's state at my step `seq`, up to `most`."""
    idle, account[MIXED_AT, 0] = seq - account[MIXED_AT, 0], seq
    mine = floats(own)
    theirs = floats(other)
    gap = effort[WORK]
    offer = effort[MORE_WORK]
    level = account[LEVEL]
    rate, depth = 1 / step_size(own_terms(terms, stated), seq), account[DEPTH, 0]
    for k in lanes(len(offer)):
        gap[k] = (theirs[k] - mine[k]) * rate
    weigh(metric, gap, offer)
    height = along = squares = 0.0
    for k in lanes(len(offer)):
        level[k] -= idle * (account[CORRECTION, k] + account[CENTRE, k])
        account[GAP, k] += RECENT * (offer[k] - account[GAP, k])
        height += total(level[k] * level[k])
        along += total(level[k] * offer[k])
        squares += total(offer[k] * offer[k])
    if not depth:  # suspended, and its bucket stays as full as it was
        return 0.0
    height = math.sqrt(height)
    left = min(depth, max(0.0, height - idle * account[RADIUS, 0]))
    kept = left / height if left else 0.0
    share = min(most, _room(kept * along, squares, depth * depth - left * left))
    for k in lanes(len(offer)):
        level[k] = kept * level[k] + share * offer[k]
        account[TAKEN, k] += share * offer[k]
    return float(share)


@rule
def _room(along: float, squares: float, spare: float) -> float:
    """The largest share of an offer, up to a half, that fits in a bucket."""
    if squares * HALF * HALF + 2 * along * HALF <= spare or squares == 0:
        return HALF
    return min(HALF, max(0.0, (math.sqrt(along * along + squares * spare) - along) / squares))


@rule
def note_step(
    terms: Terms, stated: Array, metric: Matrix, effort: Matrix,
    seq: int, share: float, before: State, cited: State, after: State,
) -> None:  # fmt: skip
    """Count the gradient that my step `seq` followed, before any weight. It serves for every optimiser."""
    start, other, end = floats(before), floats(cited), floats(after)
    gradient, weighed = effort[WORK], effort[MORE_WORK]
    rate = 1 / step_size(descent_terms(terms, stated, seq - 1), seq - 1)
    shift = tail(stated, STATED + len(end))
    for k in lanes(len(end)):
        gradient[k] = (mix(start[k], other[k], share) - (shift[k] if len(shift) else 0.0) - end[k]) * rate
    weigh(metric, gradient, weighed)
    for k in lanes(len(end)):
        effort[SUM, k] += weighed[k]
        effort[SQUARES, 0] += total(weighed[k] * weighed[k])
    effort[STEPS, 0] += 1


@rule
def sum_up(accounts: Matrices, effort: Matrix) -> None:
    """Turn the sums since the last report into the means that the next one gives."""
    steps = effort[STEPS, 0]
    if not steps:
        return
    recent = RECENT if effort[JITTER, 0] else 1.0
    for link in range(len(accounts)):
        account = accounts[link]
        for k in lanes(effort.shape[1]):
            pull = account[TAKEN, k] / steps - account[CORRECTION, k]
            account[LASTING, k] += RECENT * (pull - account[LASTING, k])
            account[TAKEN, k] = 0.0
    for k in lanes(effort.shape[1]):
        effort[MEAN, k] += recent * (effort[SUM, k] / steps - effort[MEAN, k])
        effort[SUM, k] = 0.0
    effort[NEED, 0] = norm(effort[MEAN])
    effort[JITTER, 0] += recent * (math.sqrt(effort[SQUARES, 0] / steps) - effort[JITTER, 0])
    effort[STEPS, 0] = effort[SQUARES, 0] = 0.0


def forget(effort: Array) -> None:
    """The gradients so far were in other units. The limit stays until the next reports."""
    effort[..., [SUM, MEAN, STEPS, SQUARES, JITTER], :] = 0.0
