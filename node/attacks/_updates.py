"""Attacks that mix by the rules, and choose only their own update."""

from ...common.lanes import Array, lanes, rule
from ..config import Settings
from ..optimisers import descend
from ..terms import step_size
from . import Attack, Turn


class UpdateAttack(Attack, frozen=True):
    """Lawful on a network. Only exact gradients of a convex model can give it away."""

    provable = True

    def must_show(self, settings: Settings, heard_from_the_start: bool) -> bool:
        return False


@rule
def scale_step(turn: Turn, factor: float) -> None:
    """Take `factor` times the honest update, as far as the rules allow."""
    rate = factor / step_size(turn.terms, turn.seq)
    for k in lanes(len(turn.out)):
        turn.out[k] = rate * (turn.mixed[k] - (turn.shift[k] if len(turn.shift) else 0.0) - turn.out[k])
    descend(turn.terms, turn.seq, turn.mixed, turn.shift, turn.out)


def take_update(turn: Turn, update: Array) -> Array:
    """Take this off the mixed state, as far as the rules allow."""
    direction = update / step_size(turn.terms, turn.seq)
    descend(turn.terms, turn.seq, turn.mixed, turn.shift, direction)
    return direction
