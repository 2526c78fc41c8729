from ..messages import Message
from . import Attack, Insider
from ._moves import Strength, is_move, open_with_all, reappear, restart


class Ambush(Attack, frozen=True):
    """Stays honest until its last `wakes`, then restarts at `reach` times its target and opens with all.

    Whatever allowance it saved is spent when no time is left to recover.
    """

    reach: Strength = 8.0
    wakes: Strength = 6.0

    tuning = {"wakes": (6.0, 24.0)}

    def wake(self, insider: Insider, now: float, draw: float) -> None:
        if insider.ends - now > self.wakes * insider.settings.agents:
            insider.open(now, draw)
        else:
            box = insider.settings.terms.box
            insider.memory["aim"] = insider.settings.packed((self.reach * insider.target).clip(-box, box))
            open_with_all(insider, now)

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if "aim" not in insider.memory or not is_move(message):
            return [message]
        return [reappear(insider, message, insider.memory["aim"], **restart(message))]
