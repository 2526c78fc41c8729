"""Who meets whom: an entrant is one defence on one scenario, and meets every attack."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
from msgspec.structs import replace

from ....common import kinds
from ....common.errors import InputError
from ....node.attacks import Attack
from ....node.config import Part
from ....node.defences import Defence
from ....node.defences.aggregators import Aggregator
from ....scenarios.loading import Source, about, load_scenario
from ....scenarios.parsing import tidy
from ....scenarios.parts import build_part, defences
from ....scenarios.plan import Plan
from ....scenarios.planning import make_plan
from ....scenarios.schema import AttackerSection, DefenceSection, Scenario
from ...runs import check_runnable
from ..runner.user_files import UserFiles

BUILT_IN = (
    "noisy-torus",
    "small-world",
    "diabetes",
    "diabetes-by-age",
    "adjacent",
    "mini-batches",
    "quarter",
)
YARDSTICKS = ("none", "oracle")
DETECTORS = ("td", "sd")
NETWORKS = ("tdnn", "sdnn", "cnn")  # too slow to train for a quick arena; `setnn` needs `sim` for every run
# The other attacks are made for the audit of convex models, or for their limit.
NETWORK_ATTACKS = (
    *("gradient-flip", "label-flip", "backdoor", "alie-update", "ipm-update", "matched-flip"),
    *("alie", "ipm", "dissensus", "restart"),
)


class Entrant(NamedTuple):
    whole: Scenario  # with the defence, its own attacker tables, and then a table for each attack
    own_tables: int
    seeds: int
    quick: bool
    seeds_given: bool
    digest: str  # of all that its results depend on
    neural: bool

    @property
    def scenario(self) -> Scenario:
        return replace(self.whole, attacker=self.whole.attacker[: self.own_tables])

    @property
    def attacks(self) -> list[Part]:
        return [Part(each.kind, each.parameters) for each in self.whole.attacker[self.own_tables :]]


def list_entrants(
    sources: Sequence[Source],
    changes: Mapping[str, Any],
    attacks: Sequence[str],
    defence_kinds: Sequence[str],
    seeds: int,
    quick: bool,
    files: UserFiles,
    seeds_given: bool = False,
) -> list[Entrant]:
    """Refuses here, before anything runs, what no entrant could use."""
    entrants, names = [], set[str]()
    for source in sources or BUILT_IN:
        scenario = load_scenario(source, changes)
        with about(source):
            scenario = _as_attacked(plan := make_plan(scenario), names)
        names.add(scenario.name)
        neural = bool(plan.settings.neural)
        sections = _attacks(scenario.attacker[0], attacks, neural)
        for defence in _defences(scenario.defence, defence_kinds, quick, neural):
            entered = replace(scenario, defence=defence, attacker=(*scenario.attacker, *sections))
            digest = files.pack(entered, f"arena {seeds} {quick} {seeds_given}")
            entrants.append(
                Entrant(entered, len(scenario.attacker), seeds, quick, seeds_given, digest, neural)
            )
    return entrants


def _as_attacked(plan: Plan, taken: set[str]) -> Scenario:
    """One instance, attacked from its start, under a name of its own."""
    if obstacle := plan.obstacle():
        raise InputError(f"topology: {obstacle}")
    check_runnable(plan.with_settings(instances=1), "sim")
    scenario = plan.scenario
    attackers = scenario.attacker or plan.with_attackers(_best_placed(plan)).scenario.attacker
    numbered = (f"{scenario.name} ({number})" for number in range(2, len(taken) + 3))
    name = next(name for name in (scenario.name, *numbered) if name not in taken)
    return replace(scenario, name=name, instances=1, attacker=tuple(replace(a, start=0) for a in attackers))


def _best_placed(plan: Plan) -> AttackerSection:
    """The agent with the most neighbours, among those whose loss leaves the graph connected."""
    graph = nx.Graph(plan.graph.edges.tolist())
    agent = max(sorted(set(graph) - set(nx.articulation_points(graph))), key=graph.degree, default=0)
    return AttackerSection(agents=(plan.graph.agents[agent],))


def _attacks(own: AttackerSection, named: Sequence[str], neural: bool) -> list[AttackerSection]:
    sections = [
        replace(own, kind=kind, parameters=own.parameters if kind == own.kind else {})
        for kind in _chosen(list(NETWORK_ATTACKS) if neural else kinds.names(Attack), own.kind, named)
    ]
    for section in sections:
        build_part(Attack, section, "--attack")
    return sections


def _defences(own: DefenceSection, named: Sequence[str], quick: bool, neural: bool) -> list[DefenceSection]:
    networks = NETWORKS if not quick and find_spec("torch") else ()
    detectors = () if neural else (*DETECTORS, *networks)
    usual = [*YARDSTICKS, *kinds.names(Defence), *detectors, *kinds.names(Aggregator)]
    sections = [
        replace(own, kind=kind, parameters=own.parameters if kind == own.kind else {}, action="cut", watch=())
        for kind in _chosen(usual, own.kind, named)
    ]
    for section in sections:
        defences(section)
    return sections


def _chosen(usual: list[str], own: Any, named: Sequence[str]) -> list[Any]:
    """Plug-ins join the usual kinds and the scenario's own. Naming a built-in leaves only the named."""
    spelt = [tidy({"defence": {"kind": kind}}, Path.cwd())["defence"]["kind"] for kind in named]
    everyone = [*usual, own] if all(any(map(kinds.is_plugin, kinds.stacked(kind))) for kind in spelt) else []
    return list(
        dict.fromkeys(everyone + [each for kind in spelt for each in (usual if kind == "all" else [kind])])
    )
