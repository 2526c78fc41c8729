"""From a detector's scores and one agent's thresholds to records and verdicts."""

from functools import cache

from ....common import kinds
from ...config import Calibration, Settings
from ...trace import Scored, Verdict
from ..detectors import Scores, suspects


class Decisions:
    """Some decisions of one detector, at one agent, on these neighbours."""

    def __init__(
        self, scores: Scores, limits: Calibration, neighbours: list[str], settings: Settings
    ) -> None:
        self.scores, self.limits, self.neighbours = scores, limits, neighbours
        self.detector, acts = _role(limits.detector.kind, settings.defence)
        self.cuts = settings.cuts and acts
        self.named = suspects(scores, limits.nd_threshold, limits.nl_threshold)

    def record(self, number: int, tick: float) -> Scored:
        nd = self.scores.nd[number]
        nl = dict(zip(self.neighbours, self.scores.nl[number].tolist(), strict=True))
        return Scored(tick, self.detector, float(nd), self.limits.nd_threshold, nl, self.limits.nl_threshold)

    def verdict(self, number: int, tick: float) -> Verdict | None:
        if (named := self.named[number]) < 0:
            return None
        reason = (
            f"{self.detector} finds the neighbourhood unusual "
            f"(ND {self.scores.nd[number]:.3g}, above {self.limits.nd_threshold:.3g}) and this neighbour "
            f"most so (NL {self.scores.nl[number, named]:.3g}, above {self.limits.nl_threshold:.3g})"
        )
        return Verdict(tick, self.neighbours[named], self.detector, self.cuts, reason)


@cache
def _role(detector: str, acting: str | tuple[str, ...]) -> tuple[str, bool]:
    """A detector's name in results, and whether it acts or is only watched."""
    return (name := kinds.label(detector)), name in map(kinds.label, kinds.stacked(acting))
