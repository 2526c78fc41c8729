"""Lone wild readings, such as a sensor's −999, which would outweigh all the other rows."""

import numpy as np
from numpy.typing import NDArray

from ....common.lanes import Array

LEAST_ROWS = 8
MOST = 0.01  # of the rows at either end; more than that are not lone
GAP = 5.0  # times the range of the other readings


def wild(values: Array) -> NDArray[np.bool_]:
    """Those beyond a wide gap. An event that rises step by step leaves no gap, and so it stays."""
    if len(values) < LEAST_ROWS:
        return np.zeros(len(values), bool)
    ends = max(1, int(MOST * len(values)))
    parted = np.partition(values, [ends, -ends - 1])
    low, high = np.sort(parted[: ends + 1])[::-1], np.sort(parted[-ends - 1 :])
    return (values > _last_before_a_gap(high, low[0])) | (values < -_last_before_a_gap(-low, -high[0]))


def _last_before_a_gap(rising: Array, other_end: float) -> float:
    """Where the others are all alike, as for a rare event, their size stands in for their range."""
    ranges = np.where(rising[:-1] > other_end, rising[:-1] - other_end, abs(other_end) or np.inf)
    gaps = np.flatnonzero(np.diff(rising) > GAP * ranges)
    return float(rising[gaps[0]]) if len(gaps) else np.inf
