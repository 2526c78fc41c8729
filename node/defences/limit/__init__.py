"""Bounding how hard one link pulls, whatever its neighbour claims. Nobody is cut for it: delay looks alike.

Two leaky buckets sum what an agent takes over a link. They hold vectors, so noise cancels and a lasting
pull does not. The first counts what the neighbour added by itself (gradients, and jumps across gaps and
restarts), and drains by that link's part of the neighbour's `allowance`. The second counts everything, also
what the neighbour relays from others, and drains at the public `flow`. A full bucket lowers the share.

A pull along a direction where the loss is flat meets little resistance, and honest gradients are short there.
So both buckets measure in a public `metric` that weighs those directions up.
"""

import math

from ....common.lanes import Array, Matrix, State, clamp, floats, inner, lanes, norm, rule, total
from ...config import Settings
from ...terms import HALF, Terms, budget, mix, step_size

BEFORE, AFTER, WITHHELD = range(ADDED_ROWS := 3)  # rows of `added`
ADDED, FLOW, OFFER, WEIGHED = range(4)  # rows of `buckets`; from OFFER on, room to work in
BUCKET_ROWS = 5
# A link's account: the running part of the neighbour's steps that cite me, that part summed over my steps
# since we last mixed, and my step counts at the last sum and the last mix. They are the last rows of
# their matrix, so that it may be `added` too.
PART, CREDIT, CREDITED_AT, MIXED_AT = range(-(ACCOUNT_ROWS := 4), 0)
BUCKET_DEPTH = 8.0  # in steps at full budget
EVENING_OUT = 4.0  # times the budget's surge
ALOOF = 3.5  # steps in a row without a full share, or openings without an answer
MEMORY = 8  # exchanges over which a link's part of its neighbour's steps is averaged


def metric_of(settings: Settings) -> Array:
    return floats(settings.metric).reshape(-1, settings.dim)


@rule
def open_account(account: Matrix, degree: int) -> None:
    account[PART, 0] = 1 / degree
    account[CREDIT, 0] = account[CREDITED_AT, 0] = account[MIXED_AT, 0] = 0.0


@rule
def free_start(out: Array, first: State, start: tuple[float, float]) -> None:
    """Where a neighbour may begin an instance without having added anything."""
    for k in lanes(len(out)):
        out[k] = clamp(floats(first)[k], start[0], start[1])


@rule
def follow(added: Matrix, last: State, share: float, before: State, cited: State, after: State) -> None:
    """Track how much of a neighbour's state is its own doing, and not yet diluted by mixing."""
    known, start, other, end = floats(last), floats(before), floats(cited), floats(after)
    for k in lanes(len(end)):
        added[BEFORE, k] = added[AFTER, k] + (start[k] - known[k])
        added[AFTER, k] = (1 - share) * added[BEFORE, k] + (end[k] - mix(start[k], other[k], share))
    added[WITHHELD, 0] = (added[WITHHELD, 0] + 1) * (1 - share / HALF)


@rule
def attend(account: Matrix, cites_me: bool, degree: int, seq: int) -> None:
    """The neighbour mixed with somebody, after my step `seq`. Its neighbours' parts add up to one."""
    part = account[PART, 0]
    account[CREDIT, 0] += part * (seq - account[CREDITED_AT, 0])
    account[PART, 0], account[CREDITED_AT, 0] = part + (cites_me - part) * (1 / (MEMORY * degree)), seq


@rule
def allow(
    terms: Terms, metric: Matrix, account: Matrix, buckets: Matrix, added: Matrix,
    answering: bool, ignores_me: bool, allowance: float, seq: int, own: State, other: State, most: float,
) -> float:  # fmt: skip
    """The share to give a neighbour's state at my step `seq`, up to `most`."""
    credit = account[CREDIT, 0] + account[PART, 0] * (seq - account[CREDITED_AT, 0])
    idle = seq - account[MIXED_AT, 0]
    account[CREDIT, 0], account[CREDITED_AT, 0], account[MIXED_AT, 0] = 0.0, seq, seq
    mine, theirs, offer = floats(own), floats(other), buckets[OFFER]
    for k in lanes(len(offer)):
        offer[k] = theirs[k] - mine[k]
    # A neighbour that has stopped mixing relays nothing, so all that it offers is its own doing.
    aloof = ignores_me or added[WITHHELD, 0] > ALOOF
    its_own = offer if aloof else added[BEFORE if answering else AFTER]
    pulled, offered = buckets[WEIGHED], buckets[WEIGHED + 1]
    weigh(metric, its_own, pulled)
    weigh(metric, offer, offered)
    # My own step count sets the unit, so a neighbour gains nothing by keeping its count low.
    step = step_size(terms, seq)
    unit = step * budget(terms, seq)
    drain = (unit - step * terms.budget_floor * (1 - allowance)) * credit
    # First states have to even out through the flow bucket, so it starts deeper, and forgets as it shrinks.
    depth = BUCKET_DEPTH * (unit * max(1.0, terms.flow) + EVENING_OUT * (unit - step * terms.budget_floor))
    overflow = max(0.0, norm(buckets[FLOW]) - depth)
    share = min(
        most,
        room(buckets[ADDED], pulled, drain, unit * BUCKET_DEPTH),
        room(buckets[FLOW], offered, unit * terms.flow * idle + overflow, depth),
    )
    for k in lanes(len(offer)):
        buckets[ADDED, k] += share * pulled[k]
        buckets[FLOW, k] += share * offered[k]
    return float(share)


@rule
def weigh(metric: Array, vector: Array, out: Array) -> None:
    for k in lanes(len(out)):
        out[k] = inner(metric[k], vector) if len(metric) else vector[k]


@rule
def room(level: Array, offer: Array, drained: float, depth: float) -> float:
    """Drain a bucket, and return the largest share of `offer`, up to a half, that fits in it."""
    height = norm(level)
    kept = 1 - drained / height if height > drained else 0.0
    along = squares = 0.0
    for k in lanes(len(level)):
        level[k] *= kept
        along += total(level[k] * offer[k])
        squares += total(offer[k] * offer[k])
    spare = max(0.0, depth * depth - (kept * height) ** 2)
    if squares * HALF * HALF + 2 * along * HALF <= spare or squares == 0:
        return HALF
    return min(HALF, max(0.0, (math.sqrt(along * along + squares * spare) - along) / squares))
