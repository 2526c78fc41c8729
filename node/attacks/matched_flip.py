from typing import Literal

import numpy as np

from ...common.lanes import Array, norm
from . import Insider, Turn
from ._moves import Strength
from ._updates import UpdateAttack, take_update


class MatchedFlip(UpdateAttack, frozen=True):
    """Made for `guard` on a network: reverses an update, and keeps it `length` times as long as a usual one.

    It reverses its `own`, or the honest agents' `mean`, and never stands out as its loss grows. To hide
    which way it pulls, it adds `padding` times that length towards its target.
    """

    length: Strength = 1.0
    of: Literal["own", "mean"] = "own"
    padding: Strength = 0.0

    tuning = {"of": ("own", "mean"), "length": (0.35, 0.6, 2.0, 1.0), "padding": (0.0, 1.0)}

    def choose(self, insider: Insider, turn: Turn) -> Array:
        updates = insider.updates(turn)
        way = turn.mixed - turn.out if self.of == "own" else updates.mean(axis=0)
        usual = float(np.median(np.linalg.norm(updates, axis=1)))
        return take_update(turn, -usual * self.length * (_unit(way) + self.padding * _unit(turn.target)))


def _unit(vector: Array) -> Array:
    return vector / max(norm(vector), 1e-30)
