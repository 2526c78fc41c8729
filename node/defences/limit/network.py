"""`guard`'s limit on a network. Reports of whole flows would cost many states, so each agent judges alone."""

import numpy as np

from ....common.lanes import norm
from ...neighbourhood import Link, Neighbourhood
from ...trace import HeldBack
from ...vectors import Sketch, scratch
from .. import Defence, Offer
from ..proofs.networks import longest_update
from .standing import Standings

LONGEST_GAP = 3.0  # in usual gaps
COUNTED = 2.0  # times that, as the longest that a gap counts in a lasting offset
RECENT = 0.3  # the weight of the newest length in a link's running mean
SILENT = 12  # checks without an offer, after which a link no longer counts as a voter
# Among fewer neighbours, or where a link relays more, honest pulls stand out more, and each bound widens.
ENOUGH, FEWER = 6, 1.65  # neighbours, and the power of their ratio
USUAL_FLOW, MOST_FOR_FLOW = 0.6, 12.0
HELD_BACK = 0.5  # of the full share


class NetworkLimit(Defence):
    """Shortens each gap to a few usual ones, and gives less of a share to a lasting pull that stands out.

    It reads only the states that the agent is offered, so a gap or a restart earns a neighbour nothing.
    """

    judges = False

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.sketch = Sketch(self.settings.dim)

    def begin(self, now: float, elapsed: float) -> None:
        links = len(self.neighbourhood.links)
        self.standings, self.offers = Standings(links, self.sketch.size), 0
        self.radius = longest_update(self.settings, 1) / 2
        self.counted = COUNTED * self.radius
        self.lengths = [self.radius / LONGEST_GAP] * links
        self.offered = [0] * links  # when each last did, counted in offers
        self.neighbourhood.held_back = set()

    def share(self, now: float, link: Link, offer: Offer) -> float:
        gap, number = scratch(self.settings, "check")[0], link.number
        length = norm(np.subtract(offer.state, self.neighbourhood.state, out=gap))
        self.lengths[number] += RECENT * (length - self.lengths[number])
        self.standings.add(number, self.sketch(gap), _kept(length, self.counted))
        kept = _kept(length, self.radius)
        self.offered[number] = self.offers = self.offers + 1
        if self.offers % (len(self.lengths) + 2) == 0:
            self._check()
        if link.id in self.settings.trust:
            return offer.share
        return offer.share * kept * float(self.standings.weights[number])

    def end(self, now: float, instance: int) -> None:
        shared = self.neighbourhood
        if shared.judges and (held := shared.held_back & {link.id for link in shared.standing}):
            shared.records += (HeldBack(now, instance, tuple(sorted(held))),)

    def _check(self) -> None:
        shared, since = self.neighbourhood, self.offers - SILENT * (len(self.lengths) + 2)
        present = [link for link in shared.standing if self.offered[link.number] > since]
        voters = [link for link in present if self.offered[link.number]]
        relayed = min(self.settings.terms.flow / USUAL_FLOW, MOST_FOR_FLOW)
        slack = max(1.0, (ENOUGH / max(len(present), 2)) ** FEWER, relayed)
        usual = sorted(self.lengths[link.number] for link in voters)[(len(voters) - 1) // 2]
        self.counted = COUNTED * slack * LONGEST_GAP * usual
        self.radius = min(slack * LONGEST_GAP * usual, longest_update(self.settings, shared.latest.seq + 1))
        weights = self.standings.weigh([link.number for link in voters], self.sketch(shared.state), slack)
        low = {link.id for link in voters if weights[link.number] < HELD_BACK}
        shared.held_back = low.difference(self.settings.trust)


def _kept(length: float, most: float) -> float:
    return most / length if length > most else 1.0
