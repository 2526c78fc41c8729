"""An agent's own rows, as it holds them."""

import numpy as np
from msgspec import Struct

from ..common.lanes import Array, Lane, floats
from ..common.streams import bits, uniform

Rows = tuple[Array, Array]  # features, targets
FEATURE_RANGE = (0.5, 2.5)


class Stored(Struct, frozen=True, tag="stored", omit_defaults=True):
    """The same rows in every instance. A table's are float64, and images keep their type and shape."""

    features: bytes
    targets: bytes
    columns: int  # or channels
    plane: tuple[int, ...] = ()  # an image's height and width
    dtype: str = "<f8"

    @classmethod
    def of(cls, features: Array, targets: Array) -> "Stored":
        columns, *plane = features.shape[1:]
        return cls(features.tobytes(), targets.tobytes(), columns, tuple(plane), features.dtype.str)

    def load(self, instance: int) -> Rows:
        targets = floats(self.targets).copy()
        features = np.frombuffer(self.features, self.dtype).reshape(len(targets), self.columns, *self.plane)
        return features.copy(), targets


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
