"""Thresholds from rehearsed decisions.

ND's comes from attack-free runs. An attack disturbs everyone, so NL's keeps the rate of naming an honest
neighbour down in each situation that an agent can be in.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....common.lanes import Array, Lane
from ..detectors import Scores

# No attacker; a standing neighbour attacks; an attacker two links away, or further; this agent has cut one
# that others still mix with; all have cut it.
SITUATIONS = CALM, NEAR, CLOSE, FAR, CUT_BY_ME, CUT_BY_ALL = range(6)
ENOUGH = 10  # decisions beyond a threshold, for it to stand on its own


class Trials(NamedTuple):
    """Rehearsed decisions of one agent."""

    nd: Array
    top: Array  # the highest NL score
    wrong: NDArray[np.bool_]  # an honest neighbour has it
    situation: NDArray[np.int8]

    @classmethod
    def of(cls, scores: Scores, attackers: Lane, situation: Lane) -> "Trials":
        count = len(scores.nd)
        named = np.broadcast_to(attackers, scores.nl.shape)[np.arange(count), scores.nl.argmax(axis=1)]
        return cls(scores.nd, scores.nl.max(axis=1), named == 0, np.full(count, situation, np.int8))

    @classmethod
    def joined(cls, parts: Iterable["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def thresholds(trials: Sequence[Trials], degrees: Lane, rate: float) -> tuple[Array, Array]:
    """ND's and NL's, by agent. Agents with too few decisions of their own pool them."""
    nd = _nd_thresholds([each.nd[each.situation == CALM] for each in trials], degrees, rate)
    blame = [np.where(t.wrong & (t.nd > limit), t.top, -np.inf) for t, limit in zip(trials, nd, strict=True)]
    nl = np.array([_ceiling(each, rate) for each in blame])
    for situation in SITUATIONS:
        met = [each[t.situation == situation] for each, t in zip(blame, trials, strict=True)]
        for agents, pool in _pools(met, degrees, rate):
            nl[agents] = np.maximum(nl[agents], _ceiling(np.concatenate([met[i] for i in pool]), rate))
    return nd, nl.clip(min=_free_margin(Trials.joined(trials), rate))


def _nd_thresholds(calm: list[Array], degrees: Lane, rate: float) -> Array:
    limits = np.empty(len(calm))
    for agents, pool in _pools(calm, degrees, rate):
        if len(pool) == 1:
            limits[agents] = _ceiling(calm[pool[0]], rate)
            continue
        # Only the tail's shape is pooled. Each agent keeps its own centre and spread, from other decisions.
        centre, high = np.quantile([each[::2] for each in calm], [0.5, 0.9], axis=1)
        spread = np.maximum(high - centre, 1e-300)
        tail = _ceiling(np.concatenate([(calm[i][1::2] - centre[i]) / spread[i] for i in pool]), rate)
        limits[agents] = centre[agents] + tail * spread[agents]
    return limits


def _pools(values: list[Array], degrees: Lane, rate: float) -> Iterator[tuple[Lane, Lane]]:
    """Agents, and those whose values set their threshold: themselves, all of their degree, or everyone."""
    tails = rate * np.array([len(each) for each in values])
    left = tails < ENOUGH
    for agent in np.flatnonzero(~left):
        yield [agent], [agent]
    for degree in np.unique(degrees[left]):
        alike = degrees == degree
        if tails[alike].sum() >= ENOUGH:
            yield np.flatnonzero(alike & left), np.flatnonzero(alike)
            left &= ~alike
    if left.any():
        yield np.flatnonzero(left), np.arange(len(values))


def _ceiling(values: Array, rate: float) -> float:
    """The value that a fresh one exceeds at this rate: the k-th highest of n is exceeded k times in n + 1."""
    beyond = max(1, round(rate * (len(values) + 1)))
    return float(np.partition(values, -beyond)[-beyond]) if len(values) else -np.inf


def _free_margin(trials: Trials, rate: float) -> float:
    """A good detector can name fewer honest agents than allowed, and still miss next to no attacker."""
    right, wrong = trials.top[~trials.wrong], trials.top[trials.wrong]
    return float(min(-_ceiling(-right, rate), wrong.max()))
