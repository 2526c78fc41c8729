"""From a set of summaries to an agreement. Medians bound what a minority of them can do."""

import numpy as np

from ...common.lanes import Array
from ..config import Scaling, Settings
from ..objectives import LinearModel, Objective
from ..units import Agreement
from .summary import RowSummary, scaling_of

MOST_ROWS = 4.0  # each of these is in medians
WIDEST = 5.0
STEEPEST = 16.0
STEP_STEEPEST = 2.0  # steeper agents shorten their own steps instead
ROUNDS = 16
LAST_ROUNDS = 2  # of those, which also clip by direction, as that costs more
LEAST_EXCESS = 1.5
NULL = 1e-13  # a direction this much flatter than the steepest is rounding


def combine(name: int, summaries: list[RowSummary], settings: Settings, objective: Objective) -> Agreement:
    assert settings.agreeing and settings.scaling
    if not (held := [each for each in summaries if each.rows]):
        return Agreement(name, settings.scaling, 1.0, 1.0)
    rows = np.array([each.rows for each in held])
    counts = np.minimum(rows, MOST_ROWS * np.median(rows))
    scaling = scaling_of(settings, *_pooled_moments(held, counts), objective.labels)
    weight = float(len(summaries) / counts.sum())
    if not settings.agreeing.metric:
        ridge = objective.penalties(scaling)[0].max(initial=0)
        steepness = weight * rows * (np.array([each.curvature for each in held]) + ridge)
        return Agreement(name, scaling, weight, _usual(steepness))
    assert isinstance(objective, LinearModel)
    hessians = np.array([_restated(each, scaling) for each in held]) + np.diag(
        objective.penalties(scaling)[0]
    )
    hessians *= (len(held) / counts.sum() * rows.clip(max=1e12))[:, None, None]
    if settings.agreeing.wary:
        mean = _wary_mean(hessians, 1.0, directional=True)
    else:  # an agent that was cut may stay where the loss is far steeper
        mean = _wary_mean(hessians, 4.0) if settings.agreeing.renews else _clipped_mean(hessians, STEEPEST)
    if len(settings.agreeing.committee) < settings.agents:  # few rows show flat directions that are not
        mean += np.eye(len(mean)) * np.trace(mean) * (len(mean) / counts.sum() ** 2)
    axes = _inverse_root(mean)
    steepness = np.linalg.eigvalsh(axes @ hessians @ axes)[:, -1] * len(summaries) / len(held)
    return Agreement(name, scaling, weight, _usual(steepness), axes.tobytes())


def _usual(steepness: Array) -> float:
    return float(np.clip(min(steepness.max(), STEP_STEEPEST * np.median(steepness)), 1e-6, 1e12))


def _pooled_moments(summaries: list[RowSummary], counts: Array) -> tuple[Array, Array]:
    """Those of all the rows, once an agent that lies far from the others has been drawn in."""
    centres, spreads = (np.array([each[part] for each in summaries]) for part in (2, 3))
    offsets = centres - (middle := np.median(centres, axis=0))
    radii = np.hypot(offsets, spreads)
    usual = np.array([np.median(each[each > 0]) if each.any() else 0.0 for each in radii.T])
    kept = np.minimum(radii, WIDEST * usual) / np.where(radii > 0, radii, 1.0)
    mean = np.average(kept * offsets, 0, counts)
    return middle + mean, np.sqrt(np.average((kept * spreads) ** 2 + (kept * offsets - mean) ** 2, 0, counts))


def _restated(summary: RowSummary, scaling: Scaling) -> Array:
    """Its Hessian in the agreed standard units."""
    change = np.diag(np.append(summary.spreads[:-1] / scaling.scales, 1.0))
    change[-1, :-1] = (summary.centres[:-1] - scaling.centres) / scaling.scales
    change = np.kron(np.eye(len(summary.hessian) // len(change)), change.clip(-1e30, 1e30))
    return np.asarray(change.T @ (summary.hessian + summary.hessian.T).clip(-1e30, 1e30) @ change / 2)


def _clipped_mean(hessians: Array, most: float) -> Array:
    """No direction of any may be steeper than `most` times the steepest of a usual one."""
    values, axes = np.linalg.eigh(hessians)
    return _mean_of(values.clip(0, max(0.0, most * np.median(values[:, -1]))), axes)


def _wary_mean(hessians: Array, most: float, directional: bool = False) -> Array:
    """Clips in the metric so far, since a lie along a flat direction looks small without one.

    Along a direction where most agents' rows do not vary at all, there is no majority to go by.
    """
    mean = _clipped_mean(hessians, STEEPEST)
    values, axes = np.linalg.eigh(hessians)
    votes, axes = np.linalg.eigh((axes * (values <= NULL * values[:, -1:])[:, None] @ axes.mT).mean(axis=0))
    unseen = axes[:, votes > 0.49] @ axes[:, votes > 0.49].T
    floor = unseen @ mean @ unseen / 2
    for left in reversed(range(ROUNDS)):
        back = np.linalg.inv(root := _inverse_root(mean))
        seen = root @ hessians @ root
        clipped = _directional_mean(seen) if directional and left < LAST_ROUNDS else _clipped_mean(seen, most)
        mean = back @ clipped @ back + floor
    return mean


def _directional_mean(hessians: Array) -> Array:
    """Also holds each direction to the median curvature along it, times what a usual summary exceeds that by.

    With few rows for each parameter, a usual summary is so uneven that a quarter of the agents could stay
    below its steepest direction, and yet outweigh all the others along one.
    """
    values, axes = np.linalg.eigh(hessians)
    steepest = max(np.median(values[:, -1]), 1e-30)
    medians = np.array([np.median((hessians @ own * own).sum(axis=1), axis=0) for own in axes])
    medians = medians.clip(min=NULL * steepest)
    excess = max(LEAST_EXCESS, np.median(values[:, -1] / medians[:, -1]))
    return _mean_of(values.clip(0, np.minimum(steepest, excess * medians)), axes)


def _mean_of(values: Array, axes: Array) -> Array:
    return np.asarray((axes * values[:, None] @ axes.mT).mean(axis=0))


def _inverse_root(matrix: Array) -> Array:
    """The symmetric one, which is the same on every machine. It stretches no direction without curvature."""
    values, axes = np.linalg.eigh(matrix)
    steepest = max(values[-1], 1e-30)
    return np.asarray(axes / np.sqrt(np.where(values > NULL * steepest, values, steepest)) @ axes.T)
