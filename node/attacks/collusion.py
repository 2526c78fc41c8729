from . import Citation, Insider
from ._moves import Strength
from .fake_objective import FakeObjective


class Collusion(FakeObjective, frozen=True):
    """A `fake-objective` that mixes only with its accomplices, so that their pull looks like hearsay.

    It gives honest partners a share of 0. With no accomplice beside it, it hoards its own steps.
    """

    reach: Strength = 4.0

    tuning = {"reach": (1.0, 4.0)}

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        return citation if citation.partner in insider.attacker.accomplices else citation._replace(share=0.0)
