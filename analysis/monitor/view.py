"""What the monitor knows, as monitor.js takes it."""

from typing import Any

from ...common.wording import count
from ..results.verdict import named
from ..web.chart import DASHED, GREY, ORANGE, Chart, Series, rounded, spans_decades
from ..web.evidence import Case, Evidence
from .state import FleetState, Member

MAX_CASES = 1_000
UNEXPLAINED = Evidence("unchecked", "no reason has reached the monitor")


def view(fleet: FleetState) -> dict[str, Any]:
    cases, presences, proved = _cases(fleet), fleet.presences(), fleet.proved()
    suspected = fleet.suspected()
    tiles = {
        "agents up": f"{presences['up']:,}",
        "instance": _instance(fleet),
        "links cut": f"{sum(case.cut for case in cases):,}",
        "proved liars": f"{len(proved):,}",
        "suspects": f"{len(suspected):,}",
        "bad messages": f"{fleet.rejected:,}",
    }
    return {
        "verdict": _verdict(fleet, cases, proved, suspected),
        "tone": "bad" if not fleet.connected else "mixed" if cases or fleet.silent() else "good",
        "tiles": tiles,
        "agents": [
            _agent(fleet, agent, member, proved, suspected) for agent, member in fleet.members.items()
        ],
        "cases": cases[:MAX_CASES],
        "charts": _charts(fleet),
    }


def _verdict(fleet: FleetState, cases: list[Case], proved: set[str], suspected: set[str]) -> list[str]:
    def being(presence: str) -> set[str]:
        return {agent for agent, member in fleet.members.items() if member.presence(fleet.now) == presence}

    facts = [
        ("Proved to lie", proved),
        ("Accused without a proof", suspected),
        ("Sent a false proof", fleet.forgers()),
        ("Silent", being("down")),
        ("Never heard", being("unheard")),
        ("Waiting for the start", being("waiting")),
    ]
    sentences = [
        f"{fact}: {named([each for each in fleet.members if each in agents])}."
        for fact, agents in facts
        if agents
    ]
    if len(cases) > MAX_CASES:
        sentences.append(f"The page shows {MAX_CASES:,} of {len(cases):,} cuts and alerts.")
    if recorder := fleet.recorder:
        going = f"Recording, {recorder.written / 2**20:,.1f} MiB so far."
        sentences.append(f"The recording stopped: {recorder.stopped}." if recorder.stopped else going)
    return [_headline(fleet, len(proved), len(suspected)), *sentences]


def _headline(fleet: FleetState, proved: int, suspected: int) -> str:
    if not fleet.connected:
        return "The monitor cannot reach the broker, and keeps trying."
    presences, total = fleet.presences(), len(fleet.members)
    if presences["waiting"] and not presences["up"]:
        return f"The network is waiting to start, with {presences['waiting']:,} of {total:,} agents ready."
    if presences["unheard"] == total:
        return "No agent has been heard yet."
    doing, number = (
        ("are up", presences["up"])
        if presences["up"] or not presences["finished"]
        else ("have finished", presences["finished"])
    )
    crowd = f"All {total:,} agents {doing}" if number == total else f"{number:,} of {total:,} agents {doing}"
    if proved:
        return f"{crowd}, with {count(proved, 'proved liar')}."
    return (
        f"{crowd}, with {count(suspected, 'suspect')}." if suspected else f"{crowd}, and nobody is suspected."
    )


def _instance(fleet: FleetState) -> str:
    instances = sorted(member.instance for member in fleet.members.values() if member.state)
    limit = f" of {fleet.settings.instances:,}" if fleet.settings.instances else ""
    return f"{instances[len(instances) // 2] + 1:,}{limit}" if instances else "–"


def _cases(fleet: FleetState) -> list[Case]:
    """Proofs first."""
    index, cases = {agent: i for i, agent in enumerate(fleet.members)}, []
    for by, agent in sorted(fleet.accusations(), key=lambda link: (index[link[1]], index[link[0]])):
        complaint = fleet.complaints.get((by, agent))
        evidence = complaint.evidence if complaint else UNEXPLAINED
        file = f"proofs/{index[agent]}.by.{index[by]}.json" if evidence.proves else ""
        when = f"(first heard at {fleet.clock(complaint.since)})" if complaint else ""
        cases.append(Case(by, agent, agent in fleet.members[by].cuts, when, evidence, file))
    return sorted(cases, key=lambda case: not case.evidence.proves)


def _agent(
    fleet: FleetState, agent: str, member: Member, proved: set[str], suspected: set[str]
) -> dict[str, Any]:
    presence = member.presence(fleet.now)
    facts = [{"unheard": "never heard", "down": "silent"}.get(presence, presence)]
    facts += ["proved to lie"] * (agent in proved) + ["accused"] * (agent in suspected)
    if member.state:
        facts.append(f"step {member.seq:,} of instance {member.instance + 1:,}")
    if member.distance >= 0:
        facts.append(f"{member.distance:.3g} from the consensus")
    facts += [f"{name} ND {nd:.3g} (threshold {limit:.3g})" for name, (nd, limit) in member.scores.items()]
    absent = presence in ("down", "unheard")
    kind = (
        "attacker" if agent in proved else "down" if absent else "suspect" if agent in suspected else "honest"
    )
    return {"kind": kind, "text": ", ".join(facts), "distance": rounded([member.distance], 3)[0]}


def _charts(fleet: FleetState) -> list[Chart]:
    ago = rounded([(sample.time - fleet.now) / 60 for sample in fleet.samples], 4)
    agreement = [
        Series("mean", ago, rounded([sample.mean for sample in fleet.samples], 3)),
        Series(
            "farthest agent", ago, rounded([sample.greatest for sample in fleet.samples], 3), ORANGE, DASHED
        ),
    ]
    silent = [Series("agents", ago, [sample.silent for sample in fleet.samples], GREY)]
    return [
        Chart(
            "Agreement: distance from the consensus",
            "minutes from now",
            agreement,
            spans_decades(agreement),
            from_zero=True,
        ),
        Chart("Silent agents", "minutes from now", silent, from_zero=True),
    ]
