"""What the monitor knows, as monitor.js takes it."""

import math
from collections.abc import Collection
from typing import Any

from ...common.ids import slug
from ...common.wording import count
from ...node.units import parameter_names
from ..results.verdict import named
from ..web.chart import DASHED, GREY, ORANGE, Chart, Series, rounded, spans_decades
from ..web.evidence import Case, Evidence
from .health import Health, duration
from .state import FleetState

MAX_CASES, MAX_PARAMETERS = 1_000, 200
UNEXPLAINED = Evidence("unchecked", "no reason has reached the monitor")


def view(fleet: FleetState) -> dict[str, Any]:
    cases, presences, proved = _cases(fleet), fleet.presences(), fleet.proved()
    health, suspected, blind = Health(fleet), fleet.suspected(), _is_blind(fleet)
    faults, held = health.troubles(), health.held_back
    progress = {"model": _progress(health)} if fleet.settings.continuous else {"instance": _instance(fleet)}
    tiles = {
        "agents up": "unknown" if blind else f"{presences['up']:,}",
        **progress,
        "links cut": f"{sum(case.cut for case in cases):,}",
        "proved liars": f"{len(proved):,}",
        "suspects": f"{len(suspected):,}",
        "bad messages": f"{fleet.rejected:,}",
    }
    return {
        "verdict": [*_verdict(health, cases, proved, suspected), *faults, *health.remarks()],
        "tone": "bad" if blind else "mixed" if cases or faults or held or fleet.silent() else "good",
        "tiles": tiles,
        "model": _model(health),
        "agents": [_agent(fleet, agent, proved, suspected, held) for agent in fleet.members],
        "cases": cases[:MAX_CASES],
        "charts": _charts(fleet),
    }


def _is_blind(fleet: FleetState) -> bool:
    presences = fleet.presences()
    return not fleet.connected or bool(presences["unknown"] and not (presences["up"] or presences["waiting"]))


def _verdict(health: Health, cases: list[Case], proved: set[str], suspected: set[str]) -> list[str]:
    fleet = health.fleet
    facts: list[tuple[str, Collection[str]]] = [
        ("Proved to lie", proved),
        ("Accused without a proof", suspected),
        ("Sent a false proof", fleet.forgers()),
        ("Held back by the limit", health.held_back),
        ("Silent", fleet.being("down")),
        ("Never heard", fleet.being("unheard")),
        ("Waiting for the start", fleet.being("waiting")),
    ]
    sentences = [
        f"{fact}: {named([each for each in fleet.members if each in agents])}."
        for fact, agents in facts
        if agents
    ]
    if _is_blind(fleet):
        age = [f"What follows is {duration(fleet.age())} old."] if fleet.age() < math.inf else []
        cause = fleet.trouble or "the broker may be stuck, or all agents may be down"
        sentences = [f"{cause[0].upper()}{cause[1:].rstrip('.')}.".replace("?.", "?"), *age, *sentences]
    if len(cases) > MAX_CASES:
        sentences.append(f"The page shows {MAX_CASES:,} of {len(cases):,} cuts and alerts.")
    if recorder := fleet.recorder:
        going = f"Recording, {recorder.written / 2**20:,.1f} MiB so far."
        sentences.append(f"The recording stopped: {recorder.stopped}." if recorder.stopped else going)
    return [_headline(health, len(proved), len(suspected)), *sentences]


def _headline(health: Health, proved: int, suspected: int) -> str:
    fleet = health.fleet
    if not fleet.connected:
        return "The monitor cannot reach the broker, and keeps trying."
    if _is_blind(fleet):
        return "Nothing comes from the agents, so their state is unknown."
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
    if (parts := len(health.groups)) > 1:
        return f"{crowd}, but split into {parts:,} groups."
    if proved:
        return f"{crowd}, with {count(proved, 'proved liar')}."
    return (
        f"{crowd}, with {count(suspected, 'suspect')}." if suspected else f"{crowd}, and nobody is suspected."
    )


def _progress(health: Health) -> str:
    if _is_blind(health.fleet):
        return "unknown"
    return "settled" if health.is_settled else "moving" if health.has_majority else "on hold"


def _model(health: Health) -> dict[str, Any] | None:
    if not (model := health.model()):
        return None
    settings = health.fleet.settings
    scaling, names = settings.scaling, parameter_names(settings)
    facts = [f"{count(model.rows, 'row')}"] if model.rows else []
    facts += [count(model.agents, "agent")] * bool(model.agents)
    source = f", from {' of '.join(facts)}" if facts else ""
    how = "settled on" if settings.continuous else "ended their last instance with"
    more = f" It has {len(names) - MAX_PARAMETERS:,} more parameters." * (len(names) > MAX_PARAMETERS)
    if settings.neural:
        more = f" It is a network of {settings.dim:,} weights."
    when = f" at {model.time.replace('T', ' ').replace('+00:00', ' UTC')}" if model.time else ""
    return {
        "title": f"The model of {scaling.target}" if scaling else "The model",
        "about": f"What the agents {how}{when}{source}.{more}",
        "rows": [[name, f"{value:.6g}"] for name, value in zip(names, model.estimate, strict=False)][
            :MAX_PARAMETERS
        ],
    }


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
        file = f"proofs/{slug(agent)}.by.{slug(by)}.json" if evidence.proves else ""
        when = f"(first heard at {fleet.clock(complaint.since)})" if complaint else ""
        cases.append(Case(by, agent, agent in fleet.members[by].cuts, when, evidence, file))
    return sorted(cases, key=lambda case: not case.evidence.proves)


def _agent(
    fleet: FleetState, agent: str, proved: set[str], suspected: set[str], held: set[str]
) -> dict[str, Any]:
    member, presence = fleet.members[agent], fleet.presence(agent)
    facts = [{"unheard": "never heard", "down": "silent"}.get(presence, presence)]
    facts += ["proved to lie"] * (agent in proved) + ["accused"] * (agent in suspected)
    facts += ["held back"] * (agent in held) + ["settled"] * (member.settled and presence == "up")
    if member.rows:
        facts.append(f"{count(member.rows.rows, 'row')}, the newest {duration(member.rows.age_s)} old")
    if member.state and not fleet.settings.continuous:
        facts.append(f"step {member.seq:,} of instance {member.instance + 1:,}")
    if member.distance >= 0:
        facts.append(f"{member.distance:.3g} from the consensus")
    facts += [f"{name} ND {nd:.3g} (threshold {limit:.3g})" for name, (nd, limit) in member.scores.items()]
    absent = {"down": "down", "unheard": "down", "unknown": "unknown"}.get(presence)
    kind = "attacker" if agent in proved else absent or ("suspect" if agent in suspected else "honest")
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
