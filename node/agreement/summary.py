"""What an agent tells the others about its rows."""

from typing import NamedTuple

import numpy as np

from ...common.lanes import Array, floats
from ..config import Scaling, Settings
from ..objectives import LinearModel, Objective
from ..rows import Rows
from ..units import standard_rows, standard_state

LARGEST = 1e100
FLATTEST = 1e-6  # of the curvature at a state of zeros, which separable classes would otherwise lose whole
KEPT = 0.25  # of the last curvature, so that one flat stretch cannot throw the next steps far
CHANGED = 1.5  # a curvature is declared again when it is off by this factor in some direction
GROWN = 1.25  # and a row count or a spread, by this one
SAMPLED_PIXELS = 100_000


class RowSummary(NamedTuple):
    """The last column is the target. Curvatures are of the mean loss, in the agent's own standard units."""

    rows: float
    curvature: float  # the largest
    centres: Array
    spreads: Array
    hessian: Array  # empty unless the agents agree on a metric

    def to_bytes(self) -> bytes:
        numbers = np.concatenate([self[:2], self.centres, self.spreads, self.hessian.ravel()])
        return bytes(np.nan_to_num(numbers).clip(-LARGEST, LARGEST).tobytes())


def read_summary(data: bytes, settings: Settings) -> RowSummary | None:
    """None if these bytes, which may come from anyone, are no summary."""
    assert settings.scaling and settings.agreeing
    columns, side = len(settings.scaling.features) + 1, settings.dim * settings.agreeing.metric
    if len(data) != 8 * (2 + 2 * columns + side**2) or not (np.abs(floats(data)) <= LARGEST).all():
        return None
    (rows, curvature), centres, spreads, hessian = np.split(floats(data), [2, 2 + columns, 2 + 2 * columns])
    if min(rows, curvature, spreads.min()) < 0:
        return None
    return RowSummary(float(int(rows)), curvature, centres, spreads, hessian.reshape(side, side))


def scaling_of(settings: Settings, centres: Array, spreads: Array, labels: bool) -> Scaling:
    """A column that does not vary keeps its unit, and so does a class."""
    given = settings.scaling
    assert given
    *middles, middle = centres.tolist()
    *scales, scale = np.where(spreads > 1 / LARGEST, spreads, 1.0).tolist()
    middle, scale = (0.0, 1.0) if labels else (middle, scale)
    return Scaling(
        given.features, tuple(middles), tuple(scales), given.target, middle, scale, given.intercept
    )


def moments(rows: Rows) -> tuple[Array, Array]:
    """Each column's centre and spread. Rounding gives a constant one no spread."""
    table = np.column_stack(_pixels(*rows) if rows[0].ndim > 2 else rows).clip(-LARGEST, LARGEST)
    if not len(table):
        return np.zeros(table.shape[1]), np.zeros(table.shape[1])
    table -= (first := table[0].copy())
    return first + table.mean(axis=0), table.std(axis=0)


def _pixels(images: Array, targets: Array) -> Rows:
    """An even sample of the images, as a row for each pixel and a column for each channel."""
    sample = slice(None, None, 1 + images.size // SAMPLED_PIXELS)
    pixels = np.moveaxis(images[sample], 1, -1).reshape(-1, images.shape[1])
    return pixels, targets[sample].repeat(images.shape[2] * images.shape[3])


def relative_curvatures(hessian: Array, other: Array) -> Array:
    """In ascending order, as multiples of the other's, along the directions where that one is not flat."""
    values, axes = np.linalg.eigh(other)
    root = (axes / np.sqrt(values.clip(1e-300)))[:, values > 1e-12 * values[-1]]
    return np.linalg.eigvalsh(root.T @ hessian @ root)


def differ(old: RowSummary, new: RowSummary) -> bool:
    """Whether two summaries of one agent are far enough apart to be worth a new agreement."""
    sizes = np.array([[each.rows, *each.spreads] for each in (old, new)])
    moved = np.abs(new.centres - old.centres) > (GROWN - 1) * new.spreads
    if moved.any() or (sizes.max(axis=0) > GROWN * sizes.min(axis=0)).any():
        return True
    if not (both := old.hessian + new.hessian).any():
        return False
    parts = relative_curvatures(new.hessian, both)
    return bool((np.maximum(parts, 1 - parts) > CHANGED / (1 + CHANGED)).any())


class Summariser:
    """One agent's summaries in one instance."""

    def __init__(self, settings: Settings, objective: Objective, rows: Rows) -> None:
        assert settings.agreeing
        centres, spreads = moments(rows)
        self.objective, self.scaling = objective, scaling_of(settings, centres, spreads, objective.labels)
        if settings.neural:  # it declares no curvature
            self.latest = RowSummary(len(rows[1]), 1.0, centres, spreads, np.zeros((0, 0)))
            return
        self.features, self.targets = features, _ = standard_rows(self.scaling, *rows)
        self.rows_change = bool(settings.continuous)
        hessian = np.zeros((settings.dim * settings.agreeing.metric,) * 2)
        if hessian.size and len(features):
            hessian = self._hessian(np.zeros(settings.dim))
        curvature = objective.curvature(features) if len(features) else 0.0
        self.latest = RowSummary(len(features), curvature, centres, spreads, hessian)
        self.at_zero = hessian

    def renew(self, state: Array) -> bool:
        """Take the curvature at a state in the user's units, if that is news."""
        if not len(self.features):
            return False
        assert isinstance(self.objective, LinearModel)
        last, state = self.latest.hessian, standard_state(self.scaling, state)
        least = self.objective.overshoot(state, self.features, self.targets) if self.rows_change else 0.0
        hessian = (1 - KEPT) * (self._hessian(state) + max(FLATTEST, least) * self.at_zero) + KEPT * last
        change = relative_curvatures(hessian, last)
        if is_news := bool(change[0] * CHANGED < 1 or change[-1] > CHANGED):
            self.latest = self.latest._replace(hessian=hessian)
        return is_news

    def keep_curvature(self, earlier: RowSummary) -> None:
        """It was taken near the fit, where that at a state of zeros may be far off."""
        if earlier.rows and len(self.features):
            self.latest = self.latest._replace(hessian=earlier.hessian + FLATTEST * self.at_zero)

    def _hessian(self, state: Array) -> Array:
        assert isinstance(self.objective, LinearModel)
        return self.objective.hessian(state, self.features)
