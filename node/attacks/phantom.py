from ...common.lanes import floats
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
        box = insider.settings.terms.box
        invented = (2 * floats(message.after) - floats(message.before)).clip(-box, box)
        return [insider.rewrite(message, partner_state=invented.tobytes())]
