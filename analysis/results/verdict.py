"""A summary in plain words."""

from collections import defaultdict

from ...common.wording import count
from ...node.defences import Need, needs_of
from ...node.trace import CERTAIN
from .summary import Entry, Summary

SHOWN = 5


def verdict(summary: Summary) -> list[str]:
    """Sentences, the most important first. They hold users' text, so escape them for the medium."""
    sentences = [_headline(summary), *_verdicts(summary.cuts, "cut"), *_verdicts(summary.alerts, "reported")]
    if summary.false_cuts:
        sentences.append(f"{count(summary.false_cuts, 'cut')} hit an honest agent.")
    if summary.readmissions:
        sentences.append(f"{count(len(summary.readmissions), 'cut')} ended in a readmission.")
    return [*sentences, *filter(None, [_fit(summary)])]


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
    if Need.BUDGET in needs_of(tuple(summary.defence.split("+"))) and not summary.alerts:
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


def _fit(summary: Summary) -> str | None:
    if summary.excess_loss is None:
        return None
    figures = f"excess loss {summary.excess_loss:.2g}, distance from the optimum {summary.error:.2g}"
    when = ""
    if summary.instances > 1:
        figures, when = f"mean over all {summary.instances:,} instances: {figures}", " in the last instance"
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
    return "More ticks may help"
