"""How far the honest agents ended from the optimum of their pooled objective."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.lanes import Array
from ...engines.outcome import Outcome
from ...scenarios.plan import Plan
from ...scenarios.problems import Members

BLOCK_NUMBERS = 2**20


class Accuracy(NamedTuple):
    """By instance, in working units; NaN where no honest agent finished."""

    optimum: Array
    error: Array
    excess_loss: Array
    tolerance: Array
    alike: NDArray[np.bool_]  # the same agents finished it as the last
    members: Members  # the honest agents that finished the last instance


def measure(plan: Plan, outcome: Outcome) -> Accuracy:
    finals = outcome.states[:, -1]
    count, n, dim = finals.shape
    groups = plan.honest & ~np.isnan(finals[:, :, 0])
    optimum, (error, excess, tolerance) = np.full((count, dim), np.nan), np.full((3, count), np.nan)
    size, first = max(1, BLOCK_NUMBERS // (n * dim)), 0
    for _, same in groupby(range(count), lambda instance: (instance // size, groups[instance].tobytes())):
        last, members = first + len(list(same)), groups[first]
        if members.any():
            states, block = finals[first:last, members], slice(first, last)
            optimum[block] = best = plan.problem.optimum(range(first, last), members, states.mean(axis=1))
            excess[block], tolerance[block] = plan.problem.fit(range(first, last), members, states, best)
            error[block] = np.linalg.norm(states - optimum[block, None], axis=2).mean(axis=1)
        first = last
    return Accuracy(optimum, error, excess, tolerance, (groups == groups[-1]).all(axis=1), groups[-1])


def excess_over_time(plan: Plan, instances: NDArray[np.int64], states: Array, accuracy: Accuracy) -> Array:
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
        optimum = plan.problem.optimum(each, members, filled.mean(axis=1))
    return plan.problem.fit(each, members, filled, optimum).excess_loss.reshape(count, -1)
