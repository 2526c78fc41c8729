"""How far the honest agents ended from the optimum of their pooled objective."""

from itertools import groupby
from statistics import mode
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.lanes import Array
from ...engines.outcome import Outcome
from ...node.units import Agreement, standard_state
from ...scenarios.plan import Plan
from ...scenarios.problems import Members
from .pooled import Pooled, pool

BLOCK_NUMBERS = 2**20


class Accuracy(NamedTuple):
    """By instance, in standard units; NaN where no honest agent finished."""

    optimum: Array
    error: Array
    excess_loss: Array
    tolerance: Array
    alike: NDArray[np.bool_]  # the same agents finished it as the last
    members: Members  # the honest agents that finished the last instance
    pooled: Pooled
    agreement: Agreement | None  # that most honest agents ended with
    states: Array  # the outcome's


def usual_agreement(plan: Plan, outcome: Outcome) -> Agreement | None:
    held = [each for i, each in outcome.agreements.items() if i not in plan.attackers]
    return {each.id: each for each in held}[mode(each.id for each in held)] if held else None


def measure(plan: Plan, outcome: Outcome) -> Accuracy:
    agreement = usual_agreement(plan, outcome)
    pooled = pool(plan, agreement)
    finals = (snapshots := standard_state(pooled.scaling, outcome.states))[:, -1]
    count, n, dim = finals.shape
    groups = plan.honest & ~np.isnan(finals[:, :, 0])
    optimum, (error, excess, tolerance) = np.full((count, dim), np.nan), np.full((3, count), np.nan)
    size, first = max(1, BLOCK_NUMBERS // (n * dim)), 0
    for _, same in groupby(range(count), lambda instance: (instance // size, groups[instance].tobytes())):
        last, members = first + len(list(same)), groups[first]
        if members.any():
            states, block = finals[first:last, members], slice(first, last)
            optimum[block] = best = pooled.optimum(range(first, last), members, states.mean(axis=1))
            excess[block], tolerance[block] = pooled.fit(range(first, last), members, states, best)
            error[block] = np.linalg.norm(states - optimum[block, None], axis=2).mean(axis=1)
        first = last
    alike = (groups == groups[-1]).all(axis=1)
    return Accuracy(optimum, error, excess, tolerance, alike, groups[-1], pooled, agreement, snapshots)


def excess_over_time(instances: NDArray[np.int64], states: Array, accuracy: Accuracy) -> Array:
    """Of the agents that finished, at each snapshot. One that is down stands at the others' mean."""
    (count, snapshots, _, dim), members = states.shape, accuracy.members
    if not members.any():
        return np.full((count, snapshots), np.nan)
    known = np.ma.masked_invalid(states[:, :, members].reshape(count * snapshots, -1, dim))
    filled = np.where(np.ma.getmaskarray(known), known.mean(axis=1, keepdims=True).filled(0.0), known.data)
    each = instances.repeat(snapshots).tolist()
    if accuracy.alike[instances].all():
        optimum = accuracy.optimum[each]
    else:
        optimum = accuracy.pooled.optimum(each, members, filled.mean(axis=1))
    return accuracy.pooled.fit(each, members, filled, optimum).excess_loss.reshape(count, -1)
