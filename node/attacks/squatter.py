import numpy as np

from ...common.lanes import Array
from ..messages import Message, Step
from . import Attack, Citation, Insider, Turn


class Squatter(Attack, frozen=True):
    """Starts in a corner of the range of first states and never moves: no gradient, and a share of 0."""

    def lie(self, turn: Turn) -> Array:
        return turn.before

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        return citation._replace(share=0.0)

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not isinstance(message, Step) or message.seq:
            return [message]
        low, high = insider.settings.start
        corner = insider.settings.packed(np.where(insider.target > 0, high, low))
        return [insider.rewrite(message, before=corner, after=corner)]
