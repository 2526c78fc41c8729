from ..messages import Step
from . import Insider
from ._moves import Several, open_with_all
from .weak_spot import WeakSpot


class Flood(WeakSpot, frozen=True):
    """A `weak-spot` that opens `rounds` exchanges with every neighbour at each wake."""

    rounds: Several = 3

    tuning = {"rank": (0, 1)}

    def wake(self, insider: Insider, now: float, draw: float) -> None:
        insider.memory.update(dict.fromkeys(insider.links, self.rounds - 1))
        open_with_all(insider, now)

    def hear(self, insider: Insider, now: float, step: Step) -> None:
        link = insider.links[step.who]
        if step.partner == insider.id and step.seq > link.spent and insider.memory.get(link.id):
            insider.memory[link.id] -= 1
            insider.exchange(now, link, step, True)
