from ..messages import Message, Step
from . import Insider
from ._moves import Fraction, is_move, reappear, restart
from .drift import Drift


class Restart(Drift, frozen=True):
    """Moves as `drift` does, and claims a restart at each move, so that no two steps can be compared."""

    speed: Fraction = 1.0

    provable = False
    unaudited = "drift"
    tuning = {"reach": (1.0, 8.0)}

    def place(self, step: Step) -> dict[str, int]:
        return restart(step)

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not is_move(message):
            return [message]
        return [reappear(insider, message, message.after, **self.place(message))]
