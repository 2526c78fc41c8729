"""A summary in plain words."""

from collections import defaultdict
from typing import Any

from ...common.wording import count
from ...node.defences import Need, needs_of
from ...node.trace import CERTAIN
from .summary import Entry, Summary

SHOWN = 5
PLANTED = 0.2  # a backdoor's success, well above a clean network's mistakes


def verdict(summary: Summary) -> list[str]:
    """Sentences, the most important first. They hold users' text, so escape them for the medium."""
    sentences = [_headline(summary), *_verdicts(summary.cuts, "cut"), *_verdicts(summary.alerts, "reported")]
    if summary.false_cuts:
        sentences.append(f"{count(summary.false_cuts, 'cut')} hit an honest agent.")
    if summary.readmissions:
        sentences.append(f"{count(len(summary.readmissions), 'cut')} ended in a readmission.")
    return [*sentences, *filter(None, [_held_back(summary), _fit(summary), _metrics(summary)])]


def coefficients(summary: Summary) -> tuple[list[str], list[tuple[str | float, ...]]]:
    """The fit as a table: its titles, and a row for each parameter."""
    title = {"converged": "estimate", "settled": "settled at"}.get(summary.status, "last state (no answer)")
    columns: dict[str, Any] = {
        "parameter": summary.parameters,
        title: summary.estimate,
        "pooled optimum": summary.optimum,
    }
    if summary.uncertainties:
        columns["standard error"] = [
            "not determined" if each is None else each for each in summary.uncertainties
        ]
    return list(columns), list(zip(*columns.values(), strict=True))


def named(agents: list[str]) -> str:
    if len(agents) == 1:
        return f"agent {agents[0]}"
    if len(agents) > SHOWN + 1:
        return f"agents {', '.join(agents[:SHOWN])} and {len(agents) - SHOWN:,} more"
    return f"agents {', '.join(agents[:-1])} and {agents[-1]}"


def _headline(summary: Summary) -> str:
    attackers = summary.attackers
    if attackers is None:
        found = [suspect.agent for suspect in summary.suspects]
        return f"The traces point to {named(found)}." if found else "The traces point to no attacker."
    if not attackers:
        return "Nobody attacked, and " + ("yet links were cut." if summary.cuts else "nobody was cut.")
    who, them = named(attackers), "it" if len(attackers) == 1 else "them"
    opening = f"{who[0].upper()}{who[1:]} attacked"
    if summary.missed == 0:
        return f"{opening}, and every honest neighbour dropped {them}."
    if summary.missed is None:
        return f"{opening}."
    if any(cut.agent in attackers for cut in summary.cuts):
        return (
            f"{opening}. Some neighbours dropped {them}, with {count(summary.missed, 'link')} still standing."
        )
    if Need.LIMIT in needs_of(tuple(summary.defence.split("+"))) and not summary.alerts:
        return f"{opening}, and nobody dropped {them}: no step proved a lie, so the pull was only bounded."
    return f"{opening}, and nobody dropped {them}."


def _verdicts(entries: list[Entry], verb: str) -> list[str]:
    by_agent = defaultdict(list)
    for entry in entries:
        by_agent[entry.agent].append(entry)
    ranked, sentences = sorted(by_agent.items(), key=lambda item: -len(item[1])), []
    for agent, against in ranked[:SHOWN]:
        first, last = against[0], against[-1]
        when = (
            f"at tick {first.tick:,}"
            if first.tick == last.tick
            else f"from tick {first.tick:,} to {last.tick:,}"
        )
        accusers = named(list(dict.fromkeys(entry.by for entry in against)))
        sentences.append(f"Agent {agent} was {verb} by {accusers} {when}: {first.reason}.")
    if len(ranked) > SHOWN:
        sentences.append(
            f"{count(len(ranked) - SHOWN, 'more agent')} were {verb}; summary.json lists them all."
        )
    return sentences


def _held_back(summary: Summary) -> str | None:
    if not summary.held_back:
        return None
    how = "much harder than" if summary.parameters else "unlike"  # a network's limit also reads the direction
    sentence = f"The limit holds back {named(summary.held_back)}, for pulling {how} most."
    if not set(summary.held_back) - set(summary.attackers or ()):
        return sentence
    if (
        summary.standard_errors is not None
        and not summary.missed
        and summary.status in ("converged", "settled")
    ):
        about = "at most " * (summary.status == "converged")  # such a fit may still be on its way
        sentence += f" That moved the fit by {about}{summary.standard_errors:.2g} standard errors."
    return f"{sentence} If you vouch for an agent's rows, name it in defence.trust."


def _metrics(summary: Summary) -> str | None:
    figures = [f"{name.replace('_', ' ')} {value:.4g}" for name, value in summary.metrics.items()]
    rows = "held-out rows" if summary.scored_on == "held-out" else "rows that they trained on"
    return f"On the {rows}: {', '.join(figures)}." if figures else None


def _training(summary: Summary) -> str | None:
    if summary.status == "trained" and summary.metrics.get("backdoor", 0) > PLANTED:
        return f"The backdoor works on {summary.metrics['backdoor']:.0%} of the rows that get its trigger."
    cause = "An attacker was still pulling" if summary.missed else "Try another optimiser.rate, or more ticks"
    return {
        "diverged": f"Training diverged, so the network is no answer. {cause}.",
        "not converged": f"Some agent's network is hardly better than a guess, so it is no answer. {cause}.",
    }.get(summary.status)


def _fit(summary: Summary) -> str | None:
    if summary.excess_loss is None:
        return _training(summary)
    figures = f"excess loss {summary.excess_loss:.2g}, distance from the optimum {summary.error:.2g}"
    when = ""
    if summary.instances > 1:
        figures, when = f"mean over all {summary.instances:,} instances: {figures}", " in the last instance"
    if summary.standard_errors is not None:
        figures = f"{summary.standard_errors:.2g} standard errors off; {figures.partition(', distance')[0]}"
    if summary.status == "settled":
        return (
            f"The run has not converged{when} ({figures}): the agents settled elsewhere. {_why_not(summary)}."
        )
    if summary.status == "converged":
        return f"The honest agents reached the pooled fit{when} ({figures})."
    if summary.status == "diverged":
        return f"The run diverged{when} ({figures}), so it has no answer. A smaller problem.step may help."
    return f"The run has not converged{when} ({figures}), so its estimate is no answer. {_why_not(summary)}."


def _why_not(summary: Summary) -> str:
    if summary.missed:
        return "An attacker was still pulling"
    if any(cut.detector not in CERTAIN for cut in summary.cuts):
        return "A cut on suspicion protects only later instances"
    if summary.held_back:
        return "Some rows count less than in the pooled fit"
    return "More ticks are unlikely to help" if summary.status == "settled" else "More ticks may help"
