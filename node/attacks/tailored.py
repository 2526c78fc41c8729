import numpy as np

from ...common.lanes import Array
from ..config import Part
from ..defences.aggregators import AggregationRule
from ..messages import Message, Step
from . import Insider
from ._moves import Strength, heading, is_move
from .weak_spot import WeakSpot

GROWTH, RETREAT = 1.1, 0.8
NEAREST = 1e-9


class Tailored(WeakSpot, frozen=True):
    """A `weak-spot` that plays the aggregation rule from its partner's seat, and stands as far out as pays.

    It leaves a factor `margin` to spare.
    """

    margin: Strength = 1.2

    tuning = {"rank": (0, 1)}

    def hear(self, insider: Insider, now: float, step: Step) -> None:
        insider.memory["now"] = now
        # Steps show the states of their author's other neighbours, unless they are a network's.
        if step.partner not in (None, insider.id) and not step.digest:
            insider.memory.setdefault(f"around {step.who}", {})[step.partner] = step.partner_state

    def send(self, insider: Insider, message: Message) -> list[Message]:
        if not ((part := insider.settings.aggregator) and is_move(message) and message.partner):
            return [message]
        way, box = heading(insider, self.rank), insider.settings.terms.box
        centre, offset = insider.neighbourhood.around().mean(axis=0), insider.memory.get("offset", 0.01)
        near, far = (
            way @ _foresee(insider, part, message.partner, centre + each * offset * way)
            for each in (1, self.margin)
        )
        offset *= GROWTH if far > near + 1e-6 * offset else RETREAT
        insider.memory["offset"] = offset = min(max(offset, NEAREST), box)
        state = (centre + offset * way).clip(-box, box)
        return [insider.rewrite(message, after=insider.settings.packed(state))]


def _foresee(insider: Insider, part: Part, victim: str, lie: Array) -> Array:
    """Where the victim's rule would take it, on meeting this lie."""
    if not (rule := insider.memory.get("rule")):
        rule = insider.memory["rule"] = AggregationRule(part=part)
        rule.join(insider.neighbourhood)
        rule.begin(insider.began, 0.0)
    others = [insider.settings.vector(each) for each in insider.memory.get(f"around {victim}", {}).values()]
    if insider.settings.neural:  # the states that it knows stand in for them
        others = list(insider.around()[: len(insider.links[victim].neighbours) - 1])
    around = np.array([lie, *others], float)
    return np.asarray(
        rule.blend(insider.memory.get("now", rule.began), insider.links[victim].latest, lie, around)
    )
