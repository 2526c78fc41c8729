from ..messages import Message, Step
from . import Insider
from ._moves import Fraction
from .drift import Drift


class Phantom(Drift, frozen=True):
    """Moves as `drift` does, and explains each step by citing a state that its partner never published."""

    speed: Fraction = 1.0

    unaudited = "drift"
    tuning = {"reach": (1.0, 8.0)}

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not (isinstance(message, Step) and message.partner is not None):
            return [message]
        settings, box = insider.settings, insider.settings.terms.box
        before = 0.0 if message.digest else settings.vector(message.before)
        invented = (2 * settings.vector(message.after) - before).clip(-box, box)
        return [insider.rewrite(message, partner_state=invented.tobytes())]
