"""What `batch` can model. Anything that is not listed here is refused, so a new setting is never ignored."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from ...broker.network import Network
from ...common import kinds
from ...common.errors import InputError
from ...node.attacks import Attack
from ...node.config import Learning, Settings
from ...node.defences import Defence
from ...node.defences.aggregators import Aggregator
from ...node.defences.detectors import Detector
from ...node.objectives import LinearModel
from ...node.objectives.local import LocalObjective
from ...scenarios.plan import Plan
from ...scenarios.schema import AttackerSection, DefenceSection, ProblemSection, Scenario
from ...scenarios.tables import TableSource

# The fields that may differ from their defaults. Some have a further condition in `_obstacles`.
FIELDS = {
    Scenario: "version name seed instances ticks topology problem optimiser attacker defence "
    "learning network",
    ProblemSection: "kind dim noise model parameters batch holdout dirichlet metrics step box start "
    + " ".join(TableSource.__struct_fields__),
    AttackerSection: "agents count kind parameters start target weights",
    DefenceSection: "kind parameters action watch models window false_alarm observe expire trust "
    "knows_count in_metric budget budget_surge budget_fade flow",
    Learning: "mode samples rounds merge",
    Network: "wake_ms",
    Settings: "run agents graph instances ticks wake_ms dim terms start objective weight batch scaling "
    "classes categories agreeing stated degree trust optimiser defence defences metric cuts audits "
    "aggregator screens knows_count in_metric window observe expire keys",
}
DEFENCES = {"none", "oracle", "audit", "guard"}
OPTIMISERS = {"dps", "exact"}
ROW_HOOKS = {"poison", "tamper", "declare"}  # modelled beside a compiled `rule`
PASSIVE_HOOKS = {"must_show", "check", "triggered"}


def obstacle(plan: Plan) -> str | None:
    """What `batch` cannot model in this plan."""
    return next(_obstacles(plan), None)


def refuse_unmodelled(plan: Plan) -> None:
    if cause := obstacle(plan):
        raise InputError(f"batch cannot model {cause}; use --mode sim")


def _obstacles(plan: Plan) -> Iterator[str]:
    settings, scenario, attackers = plan.settings, plan.scenario, list(plan.attackers.values())
    if settings.neural:
        yield "a neural network"
    tables = [(f"{name}.", getattr(scenario, name)) for name in ("problem", "defence", "learning", "network")]
    for prefix, table in [
        ("", scenario),
        *tables,
        *(("attacker.", a) for a in scenario.attacker),
        ("", settings),
    ]:
        for key, default in _unlisted(type(table)):  # type: ignore[arg-type]
            if getattr(table, key) != default:
                yield f"the setting `{prefix}{key}`"
    if not isinstance(plan.problem.objective, LinearModel):
        yield "a model of your own"
    elif not LocalObjective(settings, 0).plain:
        yield "a penalty, or more than two classes"
    if settings.optimiser and settings.optimiser.kind not in OPTIMISERS:
        yield f"the optimiser {settings.optimiser.kind}"
    named = {*kinds.stacked(settings.defence)} & {*kinds.names(Defence)}
    for kind in sorted({*named, *(part.kind for part in settings.defences)} - DEFENCES):
        yield f"the defence {kind}"
    if settings.aggregator and not kinds.find(Aggregator, settings.aggregator.kind).rule:
        yield f"the aggregation rule {settings.aggregator.kind}, which has no compiled `rule`"
    for each in plan.thresholds:
        if settings.expire:
            yield "cuts that expire"
        if kinds.find(Detector, each.detector.kind).span:
            yield "a detector on a sliding window"
        if each.training_data:
            yield "gossip learning"
    if attackers:
        part = attackers[0].attack
        hooks = overridden(kinds.find(Attack, part.kind))
        if any(each.attack != part for each in attackers):
            yield "two different attacks at once"
        if hooks - ROW_HOOKS - PASSIVE_HOOKS:
            yield f"the attack {part.kind}, which works on messages"
        if hooks & ROW_HOOKS and any(each.start for each in attackers):
            yield "rows that are poisoned part of the way through"


@cache
def overridden(attack: type[Attack]) -> set[str]:
    hooks = [name for name, value in vars(Attack).items() if callable(value) and name[0] != "_"]
    return {name for name in hooks if getattr(attack, name) is not getattr(Attack, name)}


@cache
def _unlisted(shape: Any) -> list[tuple[str, Any]]:
    """The fields that must keep their defaults."""
    return [
        (field.name, field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory())
        for field in msgspec.structs.fields(shape)
        if field.name not in FIELDS[shape].split()
    ]
