"""An agent's own rows, as it holds them."""

import numpy as np
from msgspec import Struct

from ..common.lanes import Array, Lane, floats
from ..common.streams import bits, uniform

Rows = tuple[Array, Array]  # features, targets
FEATURE_RANGE = (0.5, 2.5)


class Stored(Struct, frozen=True, tag="stored"):
    """The same rows in every instance, as float64 bytes."""

    features: bytes
    targets: bytes
    columns: int

    @classmethod
    def of(cls, features: Array, targets: Array) -> "Stored":
        return cls(features.tobytes(), targets.tobytes(), features.shape[1])

    def load(self, instance: int) -> Rows:
        return floats(self.features).reshape(len(self.targets) // 8, self.columns).copy(), floats(
            self.targets
        ).copy()


class Drawn(Struct, frozen=True, tag="drawn"):
    """One row of the papers' least squares, drawn again for each instance."""

    key: int
    agent: int
    dim: int
    noise: float

    def load(self, instance: int) -> Rows:
        features, targets = draw_rows(
            self.key, np.array([instance]), np.array([self.agent]), self.dim, self.noise
        )
        return features[0], targets[0]


def draw_rows(key: int, instances: Lane, agents: Lane, dim: int, noise: float) -> Rows:
    """θ ~ U[0.5, 2.5] and θ·x* + noise, with x* ~ U[0, 1]. Axes: instance, agent, coordinate."""
    shared = bits(key, instances)[:, None, None]
    own = bits(shared, dim + agents[:, None])
    features = uniform(own, np.arange(dim), *FEATURE_RANGE)
    targets = (features * uniform(shared, np.arange(dim), 0.0, 1.0)).sum(axis=-1)
    if noise:
        radius = np.sqrt(-2 * np.log1p(-uniform(own[..., 0], dim, 0.0, 1.0)))
        targets += noise * radius * np.cos(uniform(own[..., 0], dim + 1, 0.0, 2 * np.pi))
    return features, targets
