from ..defences import Need, needs
from . import Citation, Insider
from ._moves import Several, Strength
from .restart import Restart

PAUSE = 4  # wakes from one round of visits to the next


class Courtship(Restart, frozen=True):
    """A `restart` that cites each neighbour `burst` times just before it opens with it.

    A limit that is shared out by citations would give each of them the whole. It tries this only on `guard`.
    """

    reach: Strength = 8.0
    burst: Several = 32

    unaudited = "drift"
    tuning = {}

    def wake(self, insider: Insider, now: float, draw: float) -> None:
        insider.memory["wakes"] = insider.memory.get("wakes", 0) + 1
        if Need.LIMIT not in needs(insider.settings):
            insider.open(now, draw)
        elif insider.memory["wakes"] % PAUSE == 0:
            for link in insider.standing:
                if link.latest.seq >= 0:
                    visit = insider.citation(link.latest, True)
                    for citation in [*self.burst * [visit._replace(opens=False)], visit]:
                        insider.step(now, *citation)

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        return None if Need.LIMIT in needs(insider.settings) else citation
