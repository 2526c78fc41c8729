"""Between a table's own units, standardised ones, and the working units that agents agree on."""

import numpy as np
from msgspec import Struct

from ..common.lanes import Array, floats
from .config import Scaling, Settings
from .rows import Rows


class Agreement(Struct, frozen=True):
    id: int  # a hash of the declarations that it follows from
    scaling: Scaling
    weight: float  # of one row's loss
    curvature: float  # of a usual agent's objective, which sets the step
    axes: bytes = b""  # a matrix from working states to standardised ones; empty: the identity

    def suits(self, settings: Settings) -> bool:
        """Whether its sizes are those of this run, and its scales can be divided by."""
        own, given = self.scaling, settings.scaling
        return bool(
            given
            and (own.features, own.intercept) == (given.features, given.intercept)
            and len(own.centres) == len(own.scales) == len(given.features)
            and all(scale > 0 for scale in own.scales)
            and len(self.axes) in (0, 8 * settings.dim**2)
        )

    def matrix(self, dim: int) -> Array:
        return floats(self.axes).reshape(dim, dim)

    def user_states(self, states: Array) -> Array:
        standard = states @ self.matrix(states.shape[-1]).T if self.axes else states
        return user_state(self.scaling, standard)

    def working(self, standard: Array) -> Array:
        if not self.axes:
            return standard
        return np.asarray(standard @ np.linalg.inv(self.matrix(standard.shape[-1])).T)

    def working_state(self, state: Array) -> Array:
        return self.working(standard_state(self.scaling, state))

    def carry_states(self, old: "Agreement", states: Array, box: float) -> Array:
        return self.working_state(old.user_states(states)).clip(-box, box)

    def gradient_map(self, old: "Agreement", dim: int) -> Array:
        """Takes a gradient, as a row, from the old working units to these."""
        moved = old.working_state(self.user_states(np.eye(dim + 1, dim)))
        gain = (old.scaling.target_scale / self.scaling.target_scale) ** 2 * self.weight / old.weight
        return np.asarray(gain * (moved[:-1] - moved[-1]).T)


def standard_rows(scaling: Scaling, features: Array, targets: Array) -> Rows:
    if features.ndim > 2:  # images, in float32 and by channel
        centres, scales = np.array([scaling.centres, scaling.scales], np.float32)[:, :, None, None]
        scaled = np.subtract(features, centres, dtype=np.float32)
        scaled /= scales
    else:
        scaled = np.ones((len(features), len(scaling.features) + scaling.intercept))
        scaled[:, : len(scaling.features)] = (features - scaling.centres) / scaling.scales
    return scaled, (targets - scaling.target_centre) / scaling.target_scale


def parameter_names(settings: Settings) -> list[str]:
    if settings.neural:
        return []
    if not (settings.scaling and settings.scaling.intercept):
        return [f"x{k}" for k in range(1, settings.dim + 1)]
    names = [*settings.scaling.features, "intercept"]
    if len(names) == settings.dim:
        return names
    return [f"{label}: {name}" for label in settings.classes[1:] for name in names]


def user_state(scaling: Scaling | None, state: Array) -> Array:
    """A linear model's coefficients in the user's units. Other models have only standardised ones."""
    if not (scaling and scaling.intercept):
        return state
    blocks = _by_class(scaling, state)
    slopes = blocks[..., :-1] * scaling.target_scale / scaling.scales
    intercept = scaling.target_centre + blocks[..., -1] * scaling.target_scale - slopes @ scaling.centres
    return np.concatenate([slopes, intercept[..., None]], axis=-1).reshape(state.shape)


def standard_state(scaling: Scaling | None, state: Array) -> Array:
    if not (scaling and scaling.intercept):
        return state
    blocks = _by_class(scaling, state)
    intercept = blocks[..., -1] + blocks[..., :-1] @ scaling.centres - scaling.target_centre
    joined = np.concatenate([blocks[..., :-1] * scaling.scales, intercept[..., None]], axis=-1)
    return np.asarray(joined.reshape(state.shape) / scaling.target_scale)


def _by_class(scaling: Scaling, state: Array) -> Array:
    """A model of more than two classes has slopes and an intercept for each but the first."""
    return state.reshape(-1, len(scaling.features) + 1)
