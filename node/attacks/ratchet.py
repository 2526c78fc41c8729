from . import Citation, Insider
from ._moves import Fraction, Strength
from .fake_objective import FakeObjective


class Ratchet(FakeObjective, frozen=True):
    """A `fake-objective` that mixes only with states further towards its target than its own.

    Its neighbours' own jitter then carries it, and none of that distance is its own doing.
    """

    reach: Strength = 64.0
    stiffness: Fraction = 0.0

    tuning = {"stiffness": (0.0, 1.0)}

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        gains = (insider.settings.vector(citation.state) - insider.state) @ insider.target > 0
        return citation if gains else citation._replace(share=0.0)
