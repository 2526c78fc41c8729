from typing import Literal

import numpy as np

from ...common.errors import InputError
from ...common.lanes import Array
from ..config import Settings
from ..rows import Rows
from . import Attack, Turn
from ._moves import Index, Several, Strength
from ._updates import scale_step

UNUSUAL = 3.0  # a table's trigger, in spreads


class Backdoor(Attack, frozen=True):
    """Gives half of its rows a trigger and the class number `label`, and learns from them.

    The trigger is a chequered square of `size` pixels a side, or that many of a table's first columns. Its
    steps are `boost` times as long as honest ones.
    """

    label: Index = 0
    size: Several = 3
    place: Literal["corner", "centre"] = "corner"
    boost: Strength = 1.0

    tuning = {"place": ("centre", "corner"), "boost": (0.3, 3.0, 1.0)}

    def check(self, settings: Settings) -> None:
        if 0 < len(settings.classes) <= self.label:
            raise InputError(f"label: the classes are numbered from 0 to {len(settings.classes) - 1}")

    def triggered(self, features: Array) -> tuple[Array, int]:
        marked = features.copy()
        if features.ndim == 2:
            marked[:, : self.size] = UNUSUAL
        else:
            sides = [min(self.size, side) for side in features.shape[2:]]
            spare = np.subtract(features.shape[2:], sides)
            top, left = spare if self.place == "corner" else spare // 2
            square = np.where(np.indices(sides).sum(axis=0) % 2, features.min(), features.max())
            marked[:, :, top : top + sides[0], left : left + sides[1]] = square
        return marked, self.label

    def poison(self, rows: Rows, target: Array) -> Rows:
        features, targets = rows
        if not len(targets):
            return rows
        features, targets = features.copy(), targets.copy()
        features[::2], targets[::2] = self.triggered(features[::2])
        return features, targets

    @staticmethod
    def rule(turn: Turn, boost: float) -> None:
        scale_step(turn, boost)
