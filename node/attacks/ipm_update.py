from ...common.lanes import Array
from . import Insider, Turn
from ._moves import Strength
from ._updates import UpdateAttack, take_update


class IpmUpdate(UpdateAttack, frozen=True):
    """IPM within the rules: its update is −`epsilon` times the mean of the honest ones."""

    epsilon: Strength = 4.0

    tuning = {"epsilon": (1.0, 2.0, 8.0, 32.0, 4.0)}

    def choose(self, insider: Insider, turn: Turn) -> Array:
        return take_update(turn, -self.epsilon * insider.updates(turn).mean(axis=0))
