"""The interchangeable parts that a scenario names, found and validated."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from ..common import kinds
from ..common.errors import InputError
from ..common.kinds import K, Kind, Stateful
from ..node.attacks import Attack
from ..node.config import Part
from ..node.defences import Defence, Need
from ..node.defences.aggregators import Aggregator
from ..node.defences.detectors import Detector
from ..node.objectives import Objective
from ..node.optimisers import Optimiser
from ..node.trace import AUDIT
from .metrics import Metric
from .schema import DefenceSection, ProblemSection, Scenario, Section
from .topologies import Topology

FAMILIES: dict[str, type[Kind | Stateful]] = {
    "defences": Defence,
    "topologies": Topology,
    "models": Objective,
    "optimisers": Optimiser,
    "attacks": Attack,
    "detectors": Detector,
    "aggregation rules": Aggregator,
    "metrics": Metric,
}
DEFENCE_FAMILIES: tuple[type[Kind | Stateful], ...] = (Defence, Detector, Aggregator)
USUAL_METRICS = ("accuracy", "worst_accuracy", "loss", "rmse", "backdoor")
COLUMNS = (  # of sweeps and arenas
    "excess_loss error false_cuts missed cuts alerts first_cut last_cut updates seed mode status failure "
    "runs cell converged failed scenario attack defence rank ranked_by metrics"
)


class Defences(NamedTuple):
    """What a `[defence]` table comes to."""

    settings: dict[str, Any]  # those of its fields that follow from the kinds
    detectors: list[Part]


def build_part(family: type[K], section: Section | ProblemSection, place: str) -> K:
    kind = section.model if isinstance(section, ProblemSection) else section.kind  # type: ignore[attr-defined]
    own_keys = [key for key in section.__struct_fields__ if key != "parameters"]
    return kinds.build(family, kind, section.parameters, place, own_keys)


def metrics(section: ProblemSection) -> dict[str, Metric]:
    """By the name that results give them: a class's, in snake case."""
    built = [kinds.build(Metric, kind, {}, "problem.metrics") for kind in section.metrics]
    named = {re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(each).__name__).lower(): each for each in built}
    if len(named.keys() - {*USUAL_METRICS, *COLUMNS.split()}) < len(built):
        raise InputError("problem.metrics: each class needs a name that no other score or column has")
    return named


def defence_names() -> list[str]:
    return [name for family in DEFENCE_FAMILIES for name in kinds.names(family)]


def defence_family(kind: str) -> type[Kind | Stateful]:
    for family in DEFENCE_FAMILIES:
        if (
            issubclass(kinds.plugin_class(kind), family)
            if kinds.is_plugin(kind)
            else kind in kinds.names(family)
        ):
            return family
    if kinds.is_plugin(kind):
        raise InputError(f"defence.kind: {kind} is no Defence, Detector or Aggregator class")
    raise InputError(f"defence.kind: unknown defence {kind!r}. {kinds.suggest(kind, defence_names())}")


def defences(section: DefenceSection) -> Defences:
    acting = _acting(section)
    own, detectors, rules = (acting[family] for family in DEFENCE_FAMILIES)
    named = kinds.stacked(section.kind)
    if section.watch and (idle := sorted(section.models.keys() - (set(section.watch) - set(named)))):
        raise InputError(f"defence.models: {idle[0]} is not watched; the model of `kind` is defence.model")
    for watched in dict.fromkeys(section.watch):
        if watched not in (*named, AUDIT):
            model = {"model": section.models[watched]} if watched in section.models else {}
            kinds.build(Detector, watched, model, "defence.watch")
            detectors.append(Part(watched, model))
    if len(rules) > 1:
        raise InputError(f"defence.kind: {rules[0].kind} and {rules[1].kind} both aggregate; keep one")
    rule, screens = rules[0] if rules else None, bool(rules and own)
    if rule and screens and "pairwise" in kinds.find(Aggregator, rule.kind).__struct_fields__:
        rule = Part(rule.kind, {"pairwise": True} | rule.parameters)
    if rule and not screens and AUDIT in section.watch:
        raise InputError(
            f"defence.watch: the audit checks the mean of two states, which {rule.kind} replaces. "
            f"Stack them, as audit+{kinds.label(rule.kind)}"
        )
    audits = AUDIT in section.watch or any(Need.AUDIT in kinds.find(Defence, p.kind).needs for p in own)
    helped = {key: bool(rule) and getattr(section, key) for key in ("knows_count", "in_metric")}
    given = tuple(part for part in own if part.parameters or kinds.is_plugin(part.kind))
    settings = {"defence": section.kind, "defences": given, "audits": audits}
    return Defences(settings | {"aggregator": rule, "screens": screens} | helped, detectors)


def plugins(scenario: Scenario) -> list[str]:
    """The user's classes that a scenario would load."""
    named = [scenario.topology.kind, scenario.problem.model, scenario.optimiser.kind or ""]
    named += [*kinds.stacked(scenario.defence.kind), *scenario.defence.watch, *scenario.problem.metrics]
    named += [section.kind for section in scenario.attacker]
    if isinstance(trained_against := scenario.defence.parameters.get("attacks"), list | tuple):
        named += map(str, trained_against)
    return [kind for kind in named if kinds.is_plugin(kind)]


def _acting(section: DefenceSection) -> dict[type, list[Part]]:
    """The kinds by family. A parameter goes to every kind that has one of that name."""
    named = kinds.stacked(section.kind)
    if not named or len(set(map(kinds.label, named))) < len(named):
        raise InputError("defence.kind: name at least one defence, and none twice")
    families = {kind: defence_family(kind) for kind in named}
    keys = {kind: kinds.keys_of(kinds.find(family, kind)) for kind, family in families.items()}
    known, acting = sum(keys.values(), ()), defaultdict(list)
    for kind, family in families.items():
        # A key that no kind has is handed on too, so that it is refused.
        given = {
            key: value for key, value in section.parameters.items() if key in keys[kind] or key not in known
        }
        kinds.build(family, kind, given, "defence", [*known, *section.__struct_fields__[1:]])
        acting[family].append(Part(kind, given))
    return acting
