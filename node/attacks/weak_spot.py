import numpy as np

from ...common.lanes import Array
from ..rows import Rows
from . import Attack
from ._moves import STEEPEST, Index, Strength, are_classes, flat_direction


class WeakSpot(Attack, frozen=True):
    """Obeys every rule, on made-up rows that pull a distance `reach` along a flat direction of the loss.

    Honest gradients resist least there. Its own rows show where: `rank` 0 is their flattest direction.
    """

    reach: Strength = 30.0
    rank: Index = 0

    tuning = {"rank": (0, 1, 2, STEEPEST)}

    def poison(self, rows: Rows, target: Array) -> Rows:
        features, targets = rows
        if not len(targets):
            return rows
        direction = flat_direction(features, target, self.rank)
        length = np.linalg.norm(features.reshape(len(targets), -1), axis=1).mean()
        wanted = targets.max(initial=1) if are_classes(targets) else length * self.reach
        made_up = np.tile(length * direction, (len(targets), 1)).reshape(features.shape)
        return made_up, np.full(len(targets), wanted)
