from msgspec.structs import replace

from ..messages import Accusation, Message, Step
from . import Insider
from ._moves import Strength, is_move
from .fake_objective import FakeObjective


class Framing(FakeObjective, frozen=True):
    """A `fake-objective` that tries to get its partners cut.

    It accuses them with genuine, altered and forged steps. It also publishes each of its own steps in two
    versions, so that a partner cites a state which the witnesses did not see.
    """

    reach: Strength = 64.0

    provable = True
    unaudited = "fake-objective"
    tuning = {}

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not is_move(message) or message.partner is None:
            return [message]
        genuine = insider.links[message.partner].latest
        earlier = insider.memory.get(genuine.who, genuine)
        insider.memory[genuine.who] = genuine
        altered = replace(genuine, after=_elsewhere(insider, genuine))
        exhibits = [(earlier, genuine), (genuine, altered), (genuine, insider.signed(altered)), (message,)]
        accusation = Accusation(
            message.run, message.settings, message.who, genuine.who, exhibits[message.seq % len(exhibits)]
        )
        return [message, insider.signed(message, after=_elsewhere(insider, message)), accusation]


def _elsewhere(insider: Insider, step: Step) -> bytes:
    return (-insider.settings.vector(step.after)).tobytes()
