from ..messages import Message, Step
from . import Insider
from ._moves import Several, Strength, is_move
from .fake_objective import FakeObjective


class InstanceJump(FakeObjective, frozen=True):
    """A `fake-objective` that also publishes its steps as if it were `ahead` instances further on.

    A neighbour that followed would lose its progress and its evidence.
    """

    reach: Strength = 64.0
    ahead: Several = 1

    unaudited = "fake-objective"
    tuning = {}

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not is_move(message):
            return [message]
        later = message.instance + self.ahead
        first = insider.memory.setdefault("first", insider.first_state(0.0))
        arrival = Step(
            *insider.neighbourhood.sender, later, message.epoch, 0, first, first, stated=message.stated
        )
        return [message, insider.signed(arrival), insider.signed(message, instance=later)]
