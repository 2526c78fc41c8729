import numpy as np
from msgspec.structs import replace

from ...common.lanes import floats
from ..messages import FlowReport
from ..terms import weigh
from . import Insider
from ._moves import Strength
from .at_the_limit import AtTheLimit


class Chain(AtTheLimit, frozen=True):
    """Adjacent `at-the-limit` attackers that report a flow of `relayed` limits between them.

    In a chain of three, the middle one plays the source, so that each end seems only to pass its pull on.
    Each agrees with its honest neighbours' reports on their links, as a flow needs both ends to count.
    """

    relayed: Strength = 1.0

    unaudited = "false-summary"
    tuning = {"relayed": (0.5, 4.0, 1.0), "offset": (2.0, 3.0)}

    def report(self, insider: Insider, report: FlowReport) -> FlowReport:
        weigh(insider.neighbourhood.metric, self.pull(insider), pull := np.empty(insider.settings.dim))
        dim, accomplices = insider.settings.dim, insider.attacker.accomplices
        heard = insider.defences.named["guard"].reports.held  # type: ignore[attr-defined]
        flows, own = floats(report.flows).reshape(-1, 2, dim).copy(), (len(accomplices), insider.id)
        for link in insider.links.values():
            if link.id in accomplices:
                others = insider.attacker.theirs[accomplices.index(link.id)]
                flows[link.number] = [
                    (1 if (others, link.id) > own else -1) * self.relayed * pull,
                    np.zeros(dim),
                ]
            elif link.id in heard and (theirs := heard[link.id].report).neighbours == link.neighbours:
                flows[link.number, 0] = -floats(theirs.flows).reshape(-1, 2, dim)[
                    link.neighbours.index(insider.id), 0
                ]
        return replace(super().report(insider, report), flows=flows.tobytes())
