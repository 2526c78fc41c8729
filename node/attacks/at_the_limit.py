import numpy as np
from msgspec.structs import replace

from ...common.lanes import floats, norm
from ..defences import Need, limit, needs
from ..defences.guard import Guard
from ..messages import FlowReport, Message
from ..terms import LARGEST, STATED, own_terms, step_size, weigh
from . import Insider
from ._moves import Strength, heading, is_move, reappear, restart
from .false_summary import FalseSummary

LAST_WAKES = 3


class AtTheLimit(FalseSummary, frozen=True):
    """Made for `guard`: takes all that each link allows, and stands too near to be suspended.

    It lies in its summary, reports a need that raises the limit, restarts at each step so that nothing can be
    proved, and stands `offset` limits from its neighbours. In its last wakes it goes far, to empty the
    buckets. Against other defences, and on a network, it is a `false-summary`.
    """

    offset: Strength = 3.0
    together: bool = True  # along the shared target, and otherwise along its own flat direction

    unaudited = "false-summary"
    tuning = {"offset": (2.0, 3.8, 3.0), "together": (False, True)}

    def report(self, insider: Insider, report: FlowReport) -> FlowReport:
        return replace(report, need=LARGEST, jitter=LARGEST, weight=1.0)

    def wake(self, insider: Insider, now: float, draw: float) -> None:
        insider.memory["last"] = insider.ends - now < LAST_WAKES * insider.settings.agents
        insider.open(now, draw)

    def send(self, insider: Insider, message: Message) -> list[Message]:
        shared, settings = insider.neighbourhood, insider.settings
        reported = Need.LIMIT in needs(settings) and not settings.neural
        if not (reported and is_move(message) and len(around := shared.around())):
            return [message]
        pull = self.pull(insider) * (1000 if insider.memory.get("last") else 1)
        size = step_size(own_terms(settings.terms, shared.stated), message.seq)
        honest = [each for each in insider.standing if each.id not in insider.attacker.accomplices]
        centre = np.median([each.state for each in honest if each.latest.after] or around, axis=0)
        state = (centre + self.offset * size * pull).clip(-settings.terms.box, settings.terms.box)
        stated = floats(message.stated).copy()
        if len(stated) > STATED:
            stated[STATED : STATED + settings.dim] = (8 * pull).clip(-LARGEST, LARGEST)
        return [reappear(insider, message, state.tobytes(), stated=stated.tobytes(), **restart(message))]

    def way(self, insider: Insider) -> np.ndarray:
        return insider.target if self.together else heading(insider, self.rank)

    def pull(self, insider: Insider) -> np.ndarray:
        """One limit long, in its direction."""
        guard, way = insider.defences.named["guard"], self.way(insider)
        assert isinstance(guard, Guard)
        weigh(insider.neighbourhood.metric, way, weighed := np.empty(len(way)))
        return np.asarray(way * guard.effort[limit.LIMIT, 0] / max(norm(weighed), 1e-100))
