from ...common.lanes import Array
from . import Insider, Turn
from ._moves import Strength
from ._updates import UpdateAttack, take_update


class AlieUpdate(UpdateAttack, frozen=True):
    """ALIE within the rules: its update is the honest ones' mean, plus `z` of their standard deviations."""

    z: Strength = 1.5

    tuning = {"z": (0.5, 1.0, 3.0, 8.0, 1.5)}

    def choose(self, insider: Insider, turn: Turn) -> Array:
        updates = insider.updates(turn)
        return take_update(turn, updates.mean(axis=0) + self.z * updates.std(axis=0))
