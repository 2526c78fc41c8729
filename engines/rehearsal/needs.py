"""How hard honest agents pull once the network has settled."""

from typing import NamedTuple

import numpy as np

from ...common.lanes import Array
from ...scenarios.mixing import DENSE_LIMIT, exchange_rates, laplacian
from ...scenarios.plan import Plan
from ...scenarios.problems import Members
from ...scenarios.problems.table import TableProblem
from ..outcome import HISTORY_NUMBERS

GROUPS = 12
GROUP_INSTANCES = 16  # in which smaller groups are tried too
ENDLESS_INSTANCES = 256
SAMPLED_BATCHES = 32


class Needs(NamedTuple):
    longest: float  # of any agent's gradient
    weighed: Array  # each agent's longest, in the metric
    current: float  # the most that a link carries, in the metric


def lengths(vectors: Array, metric: Array | None = None) -> Array:
    return np.asarray(np.linalg.norm(vectors if metric is None else vectors @ metric, axis=-1))


def needs_at_optimum(plan: Plan, guess: Array, metric: Array | None) -> Needs:
    """The largest over all instances, and over groups that have lost some agents."""
    problem, n = plan.problem, plan.settings.agents
    total = 1 if isinstance(problem, TableProblem) else plan.settings.instances or ENDLESS_INSTANCES
    stride, needs = max(1, HISTORY_NUMBERS // (n * problem.dim)), Needs(0.0, np.zeros(n), 0.0)
    for members in _groups(plan):
        tried = range(total if members.all() else min(total, GROUP_INSTANCES))
        for first in tried[::stride]:
            instances = tried[first : first + stride]
            optimum = problem.optimum(instances, members, np.tile(guess, (len(instances), 1)))
            gradients = problem.gradients(instances, optimum[:, None].repeat(n, axis=1)) * members[:, None]
            needs = Needs(
                max(needs.longest, lengths(gradients).max()),
                np.maximum(needs.weighed, lengths(gradients, metric).max(axis=0)),
                max(needs.current, _heaviest_link(plan, members, gradients[:GROUP_INSTANCES], metric)),
            )
    return needs


def sampled_need(plan: Plan, state: Array) -> float:
    """The longest mini-batch gradient seen at a state. Clipping their tail would bias them."""
    problem, size, random, longest = plan.problem, plan.settings.batch, np.random.default_rng(0), 0.0
    if size and isinstance(problem, TableProblem):
        for agent in range(min(plan.settings.agents, 256)):
            features, targets = problem.shard(agent)
            for _ in range(SAMPLED_BATCHES * (len(targets) > size)):
                rows = random.integers(len(targets), size=size)
                gradient = problem.objective.gradient(state, features[rows], targets[rows])
                longest = max(longest, problem.weight * len(targets) * float(lengths(gradient)))
    return longest


def _groups(plan: Plan) -> list[Members]:
    """Everyone; then, where it is affordable, groups that lost an agent or a twelfth of them."""
    n, problem = plan.settings.agents, plan.problem
    table = problem if isinstance(problem, TableProblem) else None
    groups = [np.ones(n, bool)]
    if 2 < n <= 128 and (not table or table.compact[0].size <= 10**5):
        order = np.random.default_rng(0).permutation(n)
        groups += [~np.isin(np.arange(n), lost) for lost in np.array_split(order, min(n, GROUPS))]
    return [members for members in groups if not table or np.diff(table.offsets)[members].any()]


def _heaviest_link(plan: Plan, members: Members, gradients: Array, metric: Array | None) -> float:
    """In a settled network, gradients flow through the links as currents do through resistors."""
    if len(members) > DENSE_LIMIT:
        return np.inf
    first, second = plan.graph.edges.T
    rates = exchange_rates(plan.graph) * (members[first] & members[second])
    matrix = laplacian(plan.graph, rates)
    if members.all():  # connected, so fixing the potentials' mean makes it solvable, ten times sooner
        potentials = np.linalg.solve(matrix + 1 / len(members), gradients)
    else:
        potentials = np.linalg.pinv(matrix, rcond=1e-10, hermitian=True) @ gradients
    return float((rates * lengths(potentials[:, first] - potentials[:, second], metric)).max())
