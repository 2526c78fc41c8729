from collections import deque

from ..messages import Step
from . import Citation, Insider
from ._moves import Fraction, Strength
from .fake_objective import FakeObjective

BACKLOG = 4096  # states kept of each neighbour
BACKLOG_BYTES = 2**26


class Stale(FakeObjective, frozen=True):
    """A `fake-objective` that always cites the oldest genuine state that it has not cited yet."""

    reach: Strength = 64.0
    stiffness: Fraction = 0.0

    tuning = {"stiffness": (0.0, 1.0)}

    def hear(self, insider: Insider, now: float, step: Step) -> None:
        backlog = insider.memory.setdefault(step.who, deque())
        if len(backlog) < min(BACKLOG, BACKLOG_BYTES // len(step.after) + 1):
            backlog.append(step)

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        if not (backlog := insider.memory.get(str(citation.partner))):
            return None
        return insider.citation(backlog.popleft(), True)._replace(opens=citation.opens)
