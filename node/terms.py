"""The public terms of a run: the step size, the box and the limits on gradients."""

import math
from typing import NamedTuple

from ..common.lanes import Lane, rule

HALF = 0.5  # the partner's share in an ordinary mix


class Terms(NamedTuple):
    """The public numbers that every agent follows, and holds its neighbours to."""

    step_scale: float  # γ = step_scale / (step_delay + seq)
    step_delay: float
    box: float  # X = [−box, box]^d
    curvature: float  # L, the largest local curvature
    rows: float  # N, over all agents
    size: float = math.inf  # G, the longest gradient that the loss allows
    convex: bool = True  # the objective is fixed and convex, with exact gradients
    smooth: bool = True
    budget_floor: float = math.inf  # B = budget_floor + budget_surge / (1 + seq / budget_fade)
    budget_surge: float = 0.0
    budget_fade: float = 1.0
    flow: float = math.inf  # the lasting pull that one link may carry, in budgets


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
