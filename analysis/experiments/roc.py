"""How well scores tell attacks from their absence: the ROC curve, its area, and their 95% intervals."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ...common.lanes import Array, Lane

RESAMPLES = 200
RATES = np.geomspace(1e-3, 1, 61)  # the false-alarm rates at which a curve is kept


class Roc(Struct, frozen=True):
    auc: float
    pd_at_1pct: float  # the detection rate at 1% false alarms
    auc_low: float
    auc_high: float
    pd_at_1pct_low: float
    pd_at_1pct_high: float
    curve: list[float]  # the detection rate at each of RATES


def roc(scores: Sequence[Array], labels: Sequence[Lane], runs: Sequence[Lane] | None = None) -> Roc:
    """From blocks of scores, by decision [and neighbour], and their labels.

    The intervals resample whole runs, as the scores of one run depend on each other. By default a decision is
    a run of its own.
    """
    ends = np.cumsum([len(block) for block in scores])
    runs = runs or [np.arange(end - len(block), end) for block, end in zip(scores, ends, strict=True)]
    run = np.concatenate([np.repeat(r, block[0].size) for r, block in zip(runs, scores, strict=True)])
    attack = np.concatenate([block.ravel() for block in labels]) > 0
    levels, level = np.unique(-np.concatenate([block.ravel() for block in scores]), return_inverse=True)
    cell = 2 * level + attack + 2  # the curve starts at (0, 0)

    def measure(weights: Lane) -> Array:
        counts = np.bincount(cell, weights, 2 * len(levels) + 2).reshape(-1, 2).cumsum(axis=0)
        false, true = (counts / counts[-1].clip(min=1)).T
        detected = true[false.searchsorted(np.array([0.01, *RATES]) + 1e-12, "right") - 1]
        return np.array([np.trapezoid(true, false), *detected])

    random, count = np.random.default_rng(0), run.max() + 1
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    intervals = np.quantile([measure(times[run])[:2] for times in draws], [0.025, 0.975], axis=0)
    auc, detected, *curve = measure(None).round(5).tolist()
    auc_low, auc_high, low, high = intervals.T.ravel().round(5).tolist()
    return Roc(auc, detected, auc_low, auc_high, low, high, curve)
