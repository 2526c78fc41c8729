"""The public terms of a run: the step size, the box and the limits on gradients."""

import math
from typing import NamedTuple

import numpy as np

from ..common.lanes import Array, Lane, Matrix, State, floats, inner, lanes, rule

HALF = 0.5  # the partner's share in an ordinary mix
PERIOD = 4  # wakes from one of the agents' regular checks to the next

# What a step states about itself. Under `exact`, two vectors follow: its link's correction, and its shift.
STEP_SCALE, STEP_DELAY, CURVATURE, SIZE, LONGEST_STEP, WEIGHT, LONGEST_PULL = range(STATED := 7)
LARGEST = 1e30  # no stated number is larger, and none of the first seven is smaller than its inverse


class Terms(NamedTuple):
    """The public numbers that every agent follows, and holds its neighbours to."""

    step_scale: float  # γ = step_scale / (step_delay + seq)
    step_delay: float
    box: float  # X = [−box, box]^d
    curvature: float  # L, the largest local curvature; infinite where each step states its own terms
    rows: float  # N, over all agents
    size: float = math.inf  # G, the longest gradient that the loss allows
    convex: bool = True  # the objective is fixed and convex, with exact gradients
    smooth: bool = True
    budget_floor: float = math.inf  # B = budget_floor + budget_surge / (1 + seq / budget_fade)
    budget_surge: float = 0.0
    budget_fade: float = 1.0
    flow: float = math.inf  # the lasting pull that one link may carry, in limits


@rule
def step_size(terms: Terms, seq: int) -> float:
    """γ for an agent that has taken `seq` steps."""
    return terms.step_scale / (terms.step_delay + seq)


@rule
def budget(terms: Terms, seq: int) -> float:
    """The longest gradient allowed to an agent that has taken `seq` steps."""
    return terms.budget_floor + terms.budget_surge * terms.budget_fade / (terms.budget_fade + seq)


@rule
def mix(own: Lane, other: Lane, share: float) -> Lane:
    return (1 - share) * own + share * other


def blank_stated(*shape: int) -> Array:
    """With no limit and no correction. The last axis is a step's numbers."""
    stated = np.zeros(shape)
    stated[..., :STATED], stated[..., WEIGHT : WEIGHT + 1] = LARGEST, 1.0
    return stated


@rule
def own_terms(terms: Terms, stated: State) -> Terms:
    """The terms that an agent states, where the scenario leaves them to the agents."""
    if not len(stated) or terms.curvature < math.inf:
        return terms
    own = floats(stated)
    return Terms(
        own[STEP_SCALE], own[STEP_DELAY], terms.box, own[CURVATURE], terms.rows, own[SIZE], terms.convex,
        terms.smooth, terms.budget_floor, terms.budget_surge, terms.budget_fade, terms.flow,
    )  # fmt: skip


@rule
def descent_terms(terms: Terms, stated: State, seq: int) -> Terms:
    """For one step along an agent's gradient, which is shorter if it is held back or its rows are steep."""
    if not len(stated):
        return terms
    own, numbers = own_terms(terms, stated), floats(stated)
    scale = min(own.step_scale * numbers[WEIGHT], numbers[LONGEST_STEP] * (own.step_delay + seq))
    pull = numbers[LONGEST_PULL] / numbers[WEIGHT] if numbers[LONGEST_PULL] < LARGEST else math.inf
    return Terms(
        scale, own.step_delay, own.box, own.curvature, own.rows, own.size, own.convex, own.smooth,
        min(budget(own, seq), pull), 0.0, 1.0, own.flow,
    )  # fmt: skip


@rule
def weigh(metric: Matrix, vector: Array, out: Array) -> None:
    """An empty metric is the identity."""
    for k in lanes(len(out)):
        out[k] = inner(metric[k], vector) if len(metric) else vector[k]
