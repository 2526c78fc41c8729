"""Runs of one scenario under one defence, with any settings, attack and seed. None is run twice."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from ....common import kinds
from ....common.errors import InputError
from ....engines.batch.support import obstacle
from ....engines.prepare import prepare
from ....node.attacks import Attack
from ....node.config import Part
from ....node.defences import Need, needs
from ....node.defences.detectors import Detector
from ....node.optimisers import Optimiser
from ....node.optimisers.dps import Dps
from ....node.optimisers.sgd import USUAL_SCHEDULE
from ....node.terms import step_size
from ....scenarios.parts import defences
from ....scenarios.plan import Plan
from ....scenarios.problems.table import TableProblem
from ...results.findings import add_verdicts
from ...results.held_out import ranked_by
from ...results.scoring import metrics_of, score
from ...results.summary import Summary
from ...results.training import Training
from ...runs import drive

CLEAN = Part("none")
STRETCH, RATE = "optimiser.stretch", "optimiser.rate"
RATE_FACTORS = (0.5, 2.0)
STRETCHES = (0.0625, 0.125, 0.25, 0.5, 2.0, 4.0, 8.0, 16.0)
LARGE_TABLE = 500_000  # numbers


class Tuned(msgspec.Struct, frozen=True):
    """A defence, or a stack of them, with the parameters that it is run with."""

    kind: str | tuple[str, ...]
    parameters: dict[str, Any]
    changes: dict[str, Any] = {}  # to the scenario, by dotted key

    @property
    def step(self) -> dict[str, Any]:
        return {key: value for key, value in self.changes.items() if key in (STRETCH, RATE)}


class Run(NamedTuple):
    seed: int
    excess_loss: float | None
    false_cuts: int
    missed: int
    ranked_by: str = "excess_loss"
    metrics: dict[str, float] = {}  # noqa: RUF012

    def row(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "metrics"} | self.metrics

    @property
    def harm(self) -> float:
        if self.ranked_by == "accuracy":
            return 1 - self.metrics["accuracy"]
        return self.metrics.get(self.ranked_by, self.excess_loss or 0.0)


class Runs:
    def __init__(self, plan: Plan) -> None:
        self.attackers = plan.scenario.attacker
        # A detector that decides on whole instances sees its window first, and the next instance is scored.
        waits = any(not kinds.find(Detector, each.detector.kind).span for each in plan.thresholds)
        self.plan = plan.with_settings(instances=1 + waits * plan.settings.window).with_attackers()
        self.settings: dict[str, dict[str, Any]] = {}
        self.seeded: dict[int, Plan] = {}
        self.runs: dict[tuple[str, int], Run] = {}

    def needs_sim(self, attack: Part) -> bool:
        return bool(obstacle(self._attacked(self.plan, self._stand_in(attack))))

    def helps(self, rules: list[Any]) -> list[dict[str, Any]]:
        """What an aggregation rule may also be given: the true count of attackers, and `guard`'s metric."""
        helps: list[dict[str, Any]] = [{}]
        if any(rule.counts for rule in rules):
            helps += [{"defence.knows_count": True}]
        if rules and self.plan.problem.metric() is not None:
            helps += [each | {"defence.in_metric": True} for each in helps]
        return helps

    def steps(self, aggregates: bool) -> list[dict[str, Any]]:
        """The steps that a baseline may choose from."""
        settings = self.plan.settings
        if not aggregates or self.plan.scenario.optimiser.parameters:
            return []
        if settings.optimiser == Part("sgd") and settings.neural and not settings.audits:
            rate = step_size(settings.terms, 0)
            return [
                {},
                *({RATE: [round(f * rate * part, 6) for part in USUAL_SCHEDULE]} for f in RATE_FACTORS),
            ]
        return [] if settings.optimiser else [{}, *({STRETCH: each} for each in STRETCHES)]

    def run(self, defence: Tuned, attack: Part, seed: int) -> Run:
        attack = self._stand_in(attack)
        key = repr((defence, attack)), seed
        if key not in self.runs:
            plan = self._attacked(self._seeded(seed), attack)
            self.runs[key] = _run(plan.with_settings(**self._settings(defence, plan)))
        return self.runs[key]

    def _settings(self, defence: Tuned, plan: Plan) -> dict[str, Any]:
        if (key := repr(defence)) not in self.settings:
            helps = {
                name.removeprefix("defence."): value
                for name, value in defence.changes.items()
                if name not in defence.step
            }
            section = msgspec.structs.replace(
                self.plan.scenario.defence, parameters=defence.parameters, **helps
            )
            self.settings[key] = defences(section).settings
            if section.in_metric and (metric := plan.problem.metric()) is not None:
                self.settings[key]["metric"] = metric.tobytes()
        if RATE in defence.changes:
            part = Part("sgd", {"rate": defence.changes[RATE]})
            terms = part.build(Optimiser).promises(plan.settings.terms)
            return self.settings[key] | {"optimiser": part, "terms": terms}
        return self.settings[key] | {
            "terms": Dps(stretch=defence.changes.get(STRETCH, 1.0)).promises(plan.settings.terms)
        }

    def _seeded(self, seed: int) -> Plan:
        if seed not in self.seeded:
            self.seeded[seed] = self._draw(seed)
        return self.seeded[seed]

    def _draw(self, seed: int) -> Plan:
        """As `run --seed` would, but for what is too costly to make again: thresholds, and a large table."""
        problem = self.plan.problem
        if self.plan.thresholds or (
            isinstance(problem, TableProblem) and problem.features.size > LARGE_TABLE
        ):
            return self.plan.reseeded(seed)
        return prepare(msgspec.structs.replace(self.plan.scenario, seed=seed))

    def _attacked(self, plan: Plan, attack: Part) -> Plan:
        if attack is CLEAN:
            return plan
        orders = {"kind": attack.kind, "parameters": attack.parameters}
        return plan.with_attackers(*(msgspec.structs.replace(each, **orders) for each in self.attackers))

    def _stand_in(self, attack: Part) -> Part:
        """Where nobody reads the steps, an attack that only disguises its states needs no messages."""
        if all(each.count == 0 for each in self.attackers):
            return CLEAN
        if attack is CLEAN or self.plan.settings.audits or self.plan.settings.defences:
            return attack
        if Need.ATTACKERS in needs(self.plan.settings):  # nobody listens, so all attacks are one
            return Part("stubborn")
        built = attack.build(Attack)
        if not (plain := vars(type(built)).get("unaudited")):  # a subclass may do more than its parent
            return attack
        return Part(plain, {key: getattr(built, key) for key in kinds.find(Attack, plain).__struct_fields__})


def _run(plan: Plan) -> Run:
    outcome = drive(plan, "sim" if obstacle(plan) else "batch")
    end = plan.settings.instances * plan.settings.ticks  # a decision at the very end changes nothing
    outcome = replace(outcome, findings=[(by, found) for by, found in outcome.findings if found.tick < end])
    scored = score(plan, outcome)
    if not scored.members.any():
        raise InputError(f"{plan.scenario.name}: no honest agent finishes, so there is nothing to score")
    summary = Summary(agents=plan.graph.agents, attackers=[plan.graph.agents[i] for i in plan.attackers])
    add_verdicts(summary, outcome, plan.graph)
    loss = None if isinstance(scored, Training) else float(scored.excess_loss[-1])
    found, metrics = (summary.false_cuts or 0, summary.missed or 0), metrics_of(plan, scored)
    return Run(plan.scenario.seed, loss, *found, ranked_by(plan, metrics), metrics)
