"""The part of a summary that follows from what the honest agents found."""

from collections.abc import Iterable

import numpy as np

from ...engines.outcome import Finding, Outcome
from ...node.trace import AUDIT, Notice, Readmitted, Scored, Verdict
from ...scenarios.graph import Graph
from .summary import Entry, Score, Summary, Suspect, Tally

MAX_LISTED_SCORES = 400
MAX_NOTICES = 20


def add_verdicts(summary: Summary, outcome: Outcome, graph: Graph | None) -> None:
    """Set every field that follows from the honest agents' findings."""
    order, attackers = {agent: i for i, agent in enumerate(summary.agents)}, set(summary.attackers or ())
    findings = sorted(
        ((by, found) for by, found in outcome.findings if by not in attackers),
        key=lambda pair: (pair[1].tick, order[pair[0]]),
    )
    verdicts = [(by, found) for by, found in findings if isinstance(found, Verdict)]
    summary.cuts = [Entry(by, v.agent, int(v.tick), v.reason, v.detector) for by, v in verdicts if v.cut]
    summary.alerts = [
        Entry(by, v.agent, int(v.tick), v.reason, v.detector) for by, v in verdicts if not v.cut
    ]
    summary.readmissions = [
        Entry(by, r.agent, int(r.tick), r.reason) for by, r in findings if isinstance(r, Readmitted)
    ]
    summary.suspects = rank_suspects(verdicts)
    summary.detectors = {
        kind: Tally(made, outcome.alarms[kind]) for kind, made in sorted(outcome.decisions.items())
    }
    summary.scores = _first_scores(findings)
    notices = [f"agent {by}: {notice.text}" for by, notice in findings if isinstance(notice, Notice)]
    summary.notes += notices[:MAX_NOTICES]
    if graph and summary.attackers is not None:
        summary.false_cuts = sum(cut.agent not in attackers for cut in summary.cuts)
        summary.missed, summary.split = _standing(graph, attackers, findings)


def rank_suspects(verdicts: Iterable[tuple[str, Verdict]]) -> list[Suspect]:
    """Proved first, then by how many neighbours named the agent, then by how often."""
    suspects: dict[str, Suspect] = {}
    for by, verdict in verdicts:
        suspect = suspects.setdefault(verdict.agent, Suspect(verdict.agent, [], 0, False))
        suspect.accusers += [by] * (by not in suspect.accusers)
        suspect.verdicts += 1
        suspect.proved |= verdict.detector == AUDIT
    return sorted(suspects.values(), key=lambda each: (not each.proved, -len(each.accusers), -each.verdicts))


def _first_scores(findings: list[tuple[str, Finding]]) -> list[Score]:
    named = {(by, found.detector, found.tick) for by, found in findings if isinstance(found, Verdict)}
    decisions = [(by, found) for by, found in findings if isinstance(found, Scored)]
    chosen: dict[tuple[str, str], Score] = {}
    for by, s in sorted(decisions, key=lambda pair: (pair[0], pair[1].detector, pair[1].tick) not in named):
        if (by, s.detector) not in chosen and len(chosen) < MAX_LISTED_SCORES:
            chosen[by, s.detector] = Score(
                by, s.detector, int(s.tick), s.nd, s.nd_threshold, s.nl, s.nl_threshold
            )
    return list(chosen.values())


def _standing(graph: Graph, attackers: set[str], findings: list[tuple[str, Finding]]) -> tuple[int, bool]:
    """How many links to attackers still stand, and whether the honest agents have split."""
    n, index, cut = len(graph.agents), {agent: i for i, agent in enumerate(graph.agents)}, set[int]()
    for by, found in findings:
        if isinstance(found, Readmitted):
            cut.discard(index[by] * n + index[found.agent])
        elif isinstance(found, Verdict) and found.cut:
            cut.add(index[by] * n + index[found.agent])
    bad = np.zeros(n, bool)
    bad[[index[agent] for agent in attackers]] = True
    first, second = graph.edges.astype(np.int64).T
    stands = ~np.isin(first * n + second, list(cut)) & ~np.isin(second * n + first, list(cut))
    missed = stands & (bad[first] != bad[second])
    components = Graph(graph.agents, graph.edges[stands & ~(bad[first] & ~missed)]).components()
    return int(missed.sum()), len(np.unique(components[~bad])) > 1


def is_held_back(own_word: bool, namers: int, neighbours: int) -> bool:
    """By its own word, or by that of half its neighbours: a pull can go round a single full link."""
    return own_word or 0 < neighbours <= 2 * namers
