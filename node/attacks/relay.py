from ...common.lanes import Array
from ..messages import Message, Step
from . import Attack, Citation, Insider, Turn
from ._moves import Index, heading, is_move, reappear, restart


class Relay(Attack, frozen=True):
    """Shoves a neighbour along a flat direction for `shoves` steps, then relays that outlying state for good.

    It restarts at every step, so that it can cite the one genuine state again. To its other neighbours it
    adds nothing of its own, and only passes on what it heard.
    """

    rank: Index = 0
    shoves: Index = 4

    tuning = {"rank": (0, 1)}

    def lie(self, turn: Turn) -> Array:
        return turn.mixed

    def hear(self, insider: Insider, now: float, step: Step) -> None:
        way, outlier = heading(insider, self.rank), insider.memory.get("outlier")
        vector = insider.settings.vector
        if not outlier or way @ vector(step.after) > way @ vector(outlier.after):
            insider.memory["outlier"] = step

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        insider.memory["steps"] = insider.memory.get("steps", 0) + 1
        if insider.memory["steps"] <= self.shoves or "outlier" not in insider.memory:
            return citation
        return insider.citation(insider.memory["outlier"], True)._replace(opens=False)

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not is_move(message):
            return [message]
        if insider.memory.get("steps", 0) > self.shoves:
            return [insider.rewrite(message, **restart(message))]
        far = insider.settings.terms.box * heading(insider, self.rank).clip(-1, 1)
        return [reappear(insider, message, insider.settings.packed(far), **restart(message))]
