"""Each statistical detector's scores beside its thresholds."""

from collections import defaultdict

from ...common.ids import slug
from ...common.wording import count
from ...node.trace import Scored
from ..results.history import History
from ..results.summary import Summary
from ..web.chart import BLUE, DASHED, INK, SOLID, VERMILION, Chart, Series, rounded, spans_decades
from .content import Panel

MAX_AGENTS = 16
MAX_DECISIONS = 300  # of one agent
TITLES = "ND: does some neighbour attack?", "NL: which neighbour?"

Decision = tuple[float, str, Scored]  # with its place on the x axis, and who made it


def detector_panels(summary: Summary, history: History | None) -> list[Panel]:
    attackers = set(summary.attackers or ())
    listed = [
        (each.by, Scored(each.tick, each.detector, each.nd, each.nd_threshold, each.nl, each.nl_threshold))
        for each in summary.scores
    ]
    made: dict[str, dict[str, list[Scored]]] = defaultdict(lambda: defaultdict(list))
    for by, found in history.findings if history else listed:
        if isinstance(found, Scored) and by not in attackers:
            made[found.detector][by].append(found)
    return [_panel(detector, by_agent, summary) for detector, by_agent in sorted(made.items())]


def _panel(detector: str, made: dict[str, list[Scored]], summary: Summary) -> Panel:
    attackers = set(summary.attackers or ())

    def alarm(decision: Scored) -> tuple[bool, float]:
        return not attackers.isdisjoint(decision.nl), decision.nd - decision.nd_threshold

    peaks = {by: max(decisions, key=alarm) for by, decisions in made.items()}
    agents = sorted(peaks, key=lambda by: alarm(peaks[by]), reverse=True)[:MAX_AGENTS]
    highest = [(float(place), by, peaks[by]) for place, by in enumerate(agents)]
    pages = {"each agent's highest ND": _charts(highest, attackers, agents)}
    for by in agents:
        if len(made[by]) > 1:
            decisions = [(each.tick, by, each) for each in made[by][:MAX_DECISIONS]]
            pages[f"agent {by} over time"] = _charts(decisions, attackers, [])
    note = "An agent names its highest-scoring neighbour when both scores pass their thresholds."
    if tally := summary.detectors.get(detector):
        note += f" ND passed in {tally.alarms:,} of {count(tally.decisions, 'decision')}."
    if len(agents) < len(made):
        note += f" Of {len(made):,} agents, these are beside an attacker or the most alarmed."
    return Panel(f"scores-{slug(detector)}", f"Scores of the detector {detector}", note, pages)


def _charts(decisions: list[Decision], attackers: set[str], categories: list[str]) -> list[Chart]:
    places, makers, scores = (list(column) for column in zip(*decisions, strict=True))

    def threshold(values: list[float]) -> Series:
        dash, marker = (None, "_") if categories else (DASHED, "")
        return Series("threshold", places, rounded(values), INK, dash, marker)

    def neighbours(label: str, attacking: bool, colour: int, marker: str) -> list[Series]:
        points = [
            (place, score, f"NL of {agent}")
            for place, _, decision in decisions
            for agent, score in decision.nl.items()
            if (agent in attackers) == attacking
        ]
        if not points:
            return []
        x, y, names = zip(*points, strict=True)
        return [Series(label, list(x), rounded(y), colour, None, marker, names=list(names))]

    own = rounded([each.nd for each in scores])
    nd = [
        Series(
            "score",
            places,
            own,
            BLUE,
            None if categories else SOLID,
            "o",
            names=[f"ND of {by}" for by in makers],
        ),
        threshold([each.nd_threshold for each in scores]),
    ]
    nl = [
        *neighbours("score", False, BLUE, "o"),
        *neighbours("an attacker's score", True, VERMILION, "D"),
        threshold([each.nl_threshold for each in scores]),
    ]
    x_label = "the agent that judges" if categories else "tick"
    return [
        Chart(title, x_label, series, spans_decades(series), categories)
        for title, series in zip(TITLES, (nd, nl), strict=True)
    ]
