"""Printing a run's result."""

from typing import TYPE_CHECKING

from .console import say, table

if TYPE_CHECKING:
    from ..analysis.results.summary import Summary
    from ..analysis.runs import Result

SHOWN = 12


def show(result: "Result", picture: bool = True) -> None:
    import structlog

    from ..analysis.results.verdict import coefficients, verdict

    summary = result.summary
    for cut in summary.cuts:
        structlog.get_logger().info("cut", by=cut.by, agent=cut.agent, tick=cut.tick, reason=cut.reason)
    say(*verdict(summary), *(f"Note: {note}." for note in summary.notes))
    show_scores(summary)
    if summary.status in ("converged", "settled") and summary.estimate and summary.optimum:
        say("")
        titles, rows = coefficients(summary)
        table(titles, rows[:SHOWN])
        if len(rows) > SHOWN:
            say(f"  and {len(rows) - SHOWN:,} more in summary.json")
    drawn = result.picture() if picture else None
    say("", f"Saved in {result.folder}" + (f", with the picture {drawn.name}" if drawn else ""))


def show_scores(summary: "Summary") -> None:
    """What the attackers' neighbours scored or, without attackers, those whose ND fired."""
    attackers, rows = set(summary.attackers or ()), []
    for score in sorted(summary.scores, key=lambda score: score.detector):
        fired, top = score.nd > score.nd_threshold, max(score.nl, key=score.nl.__getitem__)
        if attackers & score.nl.keys() if attackers else fired:
            ranked = sorted(score.nl.items(), key=lambda pair: -pair[1])[:4]
            named = top if fired and score.nl[top] > score.nl_threshold else "nobody"
            nd = f"{score.nd:.3g} ({score.nd_threshold:.3g})"
            nl = (
                "  ".join(f"{agent}: {value:.3g}" for agent, value in ranked) + f" ({score.nl_threshold:.3g})"
            )
            rows.append([score.detector, score.by, nd, nl, named])
    if rows:
        say("", "ND asks whether a neighbour attacks, and NL which one. Higher is more suspicious.")
        table(
            ["detector", "at agent", "ND (threshold)", "NL by neighbour (threshold)", "names"], rows[:SHOWN]
        )
