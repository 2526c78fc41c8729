"""The arrays of the `batch` loop. A link indexes `neighbours`, and belongs to the agent that lists it."""

from typing import Any, NamedTuple

from ...common.lanes import Array, Lane
from ...node.terms import Terms

TICK, SEQ, FINDING = range(3)  # of a conviction


class Fixed(NamedTuple):
    """What stays the same."""

    ticks: int
    start: tuple[float, float]
    wake_key: Lane
    own_keys: Lane
    starts: Lane  # of each agent's links
    neighbours: Lane
    loss: int
    batch: int
    offsets: Lane  # of each agent's rows
    weights: Array
    stated: Array  # by agent, at the start
    stops: Array  # the times at which a snapshot or a check is due, or a frame ends
    stop_checks: Lane  # the check's number, or 0
    stop_snapshots: Lane  # −1: none
    stop_frames: Lane


class Attackers(NamedTuple):
    """The attackers, a row each."""

    row_of: Lane  # by agent: its row, or −1
    starts: Array
    given_targets: Array  # targets; NaN if drawn
    to_working: Array  # the matrix that takes a target to working units; empty: the identity
    keys: Lane
    target_key: Lane
    knobs: Array
    arguments: Array  # of the attack's rule
    decay: float
    lies_first: bool
    begins: Array  # the tick in this instance; this and the next two are working state
    targets: Array
    noise_keys: Lane


class Links(NamedTuple):
    """Links and the records on them. All neighbours hear the same steps, so one history serves them all."""

    audits: bool
    cuts: bool
    limits: bool
    corrects: bool
    blends: bool
    screens: bool
    knobs: Array  # of the aggregation rule, by agent
    arguments: Array
    weighs: Array  # the metric that it measures in, and its inverse; both may be empty
    unweighs: Array
    weighed: Array  # room for the states in that metric
    metric: Array
    trusted: Lane
    mirror: Lane  # the same link, seen from its other end
    cut: Lane  # by link, before the instance
    proved: Lane  # by agent, likewise
    standing: Lane  # each agent's, packed at the front of its range; working state from here on
    degree: Lane
    spent: Lane
    stated: Array
    accounts: Array
    efforts: Array
    claims: Array  # the flow reports, link after link
    echoes: Array  # the same, each at its link's other end
    degrees: Array  # by link, the links that its other end reported on
    weights: Array  # as reported
    visits: Lane  # by agent, the last search that counted it; and last, the number of searches
    numbers: Array  # two rows to work in
    audited: Lane
    history: Array
    step: Array
    around: Array


class Hooks(NamedTuple):
    """The attack's rule and the aggregator's, as function pointers."""

    lie: Any
    blend: Any


class Scratch(NamedTuple):
    states: Array
    seq: Lane
    since: Array  # when each state was last added to `sums`
    sums: Array  # of the states over this frame's time
    vectors: Array


class Workspace(NamedTuple):
    """One instance as the loop sees it, through views whose width the compiler may know."""

    terms: Terms
    instance: int
    features: Array
    targets: Array
    states: Array
    seq: Lane
    since: Array
    sums: Array
    before: Array
    cited: Array
    mixed: Array
    after: Array
    noise: Array
    convictions: Lane
    held_back: Lane


class Results(NamedTuple):
    """The first axis is the instance."""

    snapshots: Array
    first: Array
    frames: Array
    updates: Lane
    convictions: Lane  # by agent; TICK is −1 if there was none
    held_back: Lane  # by link and then by agent, as its owner or that agent sees it
