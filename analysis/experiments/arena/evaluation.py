"""One defence against every attack: tuned on some seeds, and scored on others."""

import dataclasses
import math
from functools import cache, partial
from statistics import fmean
from typing import Any

import msgspec
from msgspec.structs import replace

from ....broker.network import Network
from ....common import kinds
from ....common.streams import stream
from ....common.tracebacks import explain
from ....engines.batch.support import overridden
from ....engines.prepare import prepare
from ....node.attacks import Attack
from ....node.config import Part
from ....node.defences.aggregators import Aggregator
from ....node.defences.detectors import Detector
from ....scenarios.parts import defence_family
from ....scenarios.plan import Plan
from ..runner.jobs import Entry, Job
from .entries import Entrant
from .runs import CLEAN, Run, Runs, Tuned
from .tuning import grid, minimax

SIM_THRIFT = 12  # an attack that needs `sim` gets this many times fewer seeds
TUNING_THRIFT = 3
NETWORK_VALUES = 8  # of any one parameter, at most
SHORT_TICKS = 6000  # a shorter scenario is noisier and cheaper, and gets up to three times the seeds


class Pairing(msgspec.Struct):
    attack: Part
    defence: Tuned
    runs: list[Run] = msgspec.field(name="bouts")  # as journals store it


def job_of(entrant: Entrant) -> Job:
    return Job(entrant.digest, partial(evaluate, entrant), entrant.whole, title="tuning and scoring")


def evaluate(entrant: Entrant, job: Job, _: object) -> list[Entry]:
    """The job's scenario has the paths that hold where it runs."""
    try:
        pairings = _Evaluation(entrant._replace(whole=job.scenario)).pairings()
    except Exception as error:
        if not (failure := explain(error)):  # only this process has the traceback that names a plug-in's line
            raise
        return [Entry(cell=job.cell, seed=0, failure=failure)]
    return [Entry(cell=job.cell, seed=0, result=msgspec.to_builtins(pairings))]


class _Evaluation:
    def __init__(self, entrant: Entrant) -> None:
        plan, self.entrant, self.attacks = prepare(entrant.scenario), entrant, entrant.attacks
        self.runs, self.tuning = Runs(plan), Runs(_ideal(plan) if entrant.quick else plan)
        self.neural = bool(plan.settings.neural)
        self.count = entrant.seeds * min(3, max(1, SHORT_TICKS // plan.settings.ticks))
        self.slow = cache(lambda kind: self.tuning.needs_sim(self._named(kind)))

    def pairings(self) -> list[Pairing]:
        strengths = [[CLEAN], *map(self._strengths, self.attacks)]
        defence = self._tune_defence([attack for each in strengths for attack in each])
        attacks = [self._strongest(defence, each) for each in strengths]
        pairings = [self._score(defence, attack, self._first_count(attack)) for attack in attacks]
        while not self.entrant.quick and (unsure := _might_be_worst(pairings, self.count)) is not None:
            pairings[unsure] = self._score(defence, attacks[unsure], 2 * len(pairings[unsure].runs))
        return pairings

    def _tune_defence(self, attacks: list[Part]) -> Tuned:
        threats = sorted(filter(self._tunes, attacks), key=lambda attack: self.slow(attack.kind))
        kind, given = self.entrant.whole.defence.kind, self.entrant.whole.defence.parameters
        families = {each: defence_family(each) for each in kinds.stacked(kind)}
        # A detector's thresholds would need a rehearsal for each setting.
        tuned = [kinds.find(family, each) for each, family in families.items() if family is not Detector]
        best, steps = Tuned(kind, given), self.runs.steps(Aggregator in families.values())
        if self.neural and self.entrant.quick:
            steps = []
        # One grid over both would cost their product, so the settings and the step take turns.
        for _ in range(2 if steps else 1):
            helps = self.runs.helps([each for each in tuned if issubclass(each, Aggregator)])
            settings = grid(tuned, given, NETWORK_VALUES if self.neural else None)
            choices = [Tuned(kind, each, more | best.step) for each in settings for more in helps]
            best, before = minimax(choices, threats, self._trial), best.step
            best = minimax(
                [replace(best, changes=_without_step(best) | each) for each in steps] or [best],
                threats,
                self._trial,
            )
            if best.step == before:
                break
        return best

    def _strongest(self, defence: Tuned, strengths: list[Part]) -> Part:
        if len(strengths) == 1 or not self._tunes(strengths[0]):
            return strengths[-1]
        return max(strengths, key=lambda attack: fmean(map(_success, self._trials(defence, attack))))

    def _strengths(self, attack: Part) -> list[Part]:
        """Every run of a network is slow, so a quick arena tries only the first and the last."""
        strengths = [
            Part(attack.kind, each) for each in grid([kinds.find(Attack, attack.kind)], attack.parameters)
        ]
        return strengths[:: max(1, len(strengths) - 1)] if self.neural and self.entrant.quick else strengths

    def _tunes(self, attack: Part) -> bool:
        """A quick arena leaves out the attacks that need `sim`, unless that would leave none to tune on."""
        everyone = all(self.slow(each.kind) for each in self.attacks)
        return everyone or not (self.entrant.quick and self.slow(attack.kind))

    def _trial(self, defence: Tuned, attack: Part) -> float:
        return fmean(run.harm for run in self._trials(defence, attack))

    def _trials(self, defence: Tuned, attack: Part) -> list[Run]:
        thrift = TUNING_THRIFT * (SIM_THRIFT if self.slow(attack.kind) else 1)
        return [self.tuning.run(defence, attack, seed) for seed in self._seeds("tuning", thrift)]

    def _first_count(self, attack: Part) -> int:
        # These two are reported, whether or not they are the worst case.
        reported = attack is CLEAN or "triggered" in overridden(kinds.find(Attack, attack.kind))
        if not self.runs.needs_sim(attack) or (self.neural and reported and not self.entrant.quick):
            return self.count
        if self.entrant.quick:
            return self.entrant.seeds if self.entrant.seeds_given else 1
        return math.ceil(self.count / SIM_THRIFT)

    def _score(self, defence: Tuned, attack: Part, count: int) -> Pairing:
        seeds = self._seeds("scoring", 1)[:count]
        return Pairing(attack, defence, [self.runs.run(defence, attack, seed) for seed in seeds])

    def _seeds(self, purpose: str, thrift: int) -> list[int]:
        """The same for every defence and attack. Those for tuning are even, and those for scoring odd."""
        first = 2 * (stream(self.entrant.whole.seed, "arena") % 10**9) + (purpose == "scoring")
        return [first + 2 * number for number in range(math.ceil(self.count / thrift))]

    def _named(self, kind: str) -> Part:
        return next((attack for attack in self.attacks if attack.kind == kind), CLEAN)


def _without_step(defence: Tuned) -> dict[str, Any]:
    return {key: value for key, value in defence.changes.items() if key not in defence.step}


def _success(run: Run) -> float:
    """What the attacker is after."""
    return run.metrics.get("backdoor", run.harm)


def _might_be_worst(pairings: list[Pairing], count: int) -> int | None:
    """A pairing that lacks some of the `count` seeds, and that none with all of them outdoes.

    Seeds differ widely, so it must be outdone both over all of them and on its own.
    """
    losses = [[run.harm for run in pairing.runs] for pairing in pairings]
    worst = max((each for each in losses if len(each) == count), key=fmean, default=[0.0])
    unsure = [
        (fmean(each), number)
        for number, each in enumerate(losses)
        if len(each) < count and fmean(each) > min(fmean(worst), fmean(worst[: len(each)]))
    ]
    return max(unsure)[1] if unsure else None


def _ideal(plan: Plan) -> Plan:
    return dataclasses.replace(
        plan, scenario=msgspec.structs.replace(plan.scenario, network=Network(), fault=())
    )
