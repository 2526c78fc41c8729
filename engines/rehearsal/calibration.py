"""Each agent's thresholds for the statistical detectors, from rehearsals. They are made once, and cached."""

import math
from collections import defaultdict
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...common import kinds
from ...common.lanes import Array
from ...common.progress import Progress
from ...node.attacks import Attack
from ...node.config import Part
from ...node.defences.detection.thresholds import ENOUGH, Trials, thresholds
from ...node.defences.detectors import Detector
from ...node.defences.detectors.neural import Neural
from ...scenarios.plan import Plan, Thresholds
from . import training
from .cache import cached, digest
from .runs import Rehearsal, source

SECONDS = 4.5  # of processor time for the calm runs, whose rate must be met, and not only kept below
ATTACKED_SECONDS = 1.5
PLENTY = 300  # false alarms an agent: its rate is then known to 6%
FEWEST_DECISIONS = 24
OBSERVERS = 32


class Candidate(NamedTuple):
    """A detector that awaits its thresholds."""

    part: Part
    detector: Detector
    model: bytes

    @property
    def attacks(self) -> tuple[str, ...]:
        """Those under which it must spare honest neighbours."""
        trained = self.detector.attacks if isinstance(self.detector, Neural) else ()
        return tuple(dict.fromkeys(["stubborn", *trained]))

    def fingerprint(self, rehearsal: Rehearsal) -> str:
        code, rate = source(Detector, self.part.kind), rehearsal.plan.scenario.defence.false_alarm
        attacks = [source(Attack, kind) for kind in self.attacks]
        return digest([rehearsal.fingerprint, self.part, code, self.model, rate, attacks])


def calibrate(plan: Plan, parts: list[Part], progress: Progress) -> list[Thresholds]:
    """Detectors that cut time alike share their rehearsal."""
    found, waiting = {}, defaultdict(list)
    for part in parts:
        detector = kinds.build(Detector, part.kind, part.parameters, "defence")
        rehearsal, candidate = Rehearsal.of(plan, detector, progress), Candidate(part, detector, b"")
        if isinstance(detector, Neural):
            part = training.without_path(part)
            if plan.scenario.learning.mode == "gossip":
                found[part.kind] = training.for_gossip(rehearsal, part, detector)
                continue
            model = training.model_for(rehearsal, part, detector)
            candidate = Candidate(part, detector, model.with_card(thresholds=None).to_bytes())
            if (kept := model.card.thresholds) and kept.rehearsal == candidate.fingerprint(rehearsal):
                found[part.kind] = Thresholds(part, np.array(kept.nd), np.array(kept.nl), candidate.model)
                continue
        waiting[rehearsal.frames, rehearsal.window, candidate.attacks].append(candidate)
    for candidates in waiting.values():
        rehearsal = Rehearsal.of(plan, candidates[0].detector, progress)
        found |= {each.detector.kind: each for each in _from_cache(rehearsal, candidates)}
    return [found[part.kind] for part in parts]


def _from_cache(rehearsal: Rehearsal, candidates: list[Candidate]) -> list[Thresholds]:
    rehearsed, found = cache(lambda: _rehearse(rehearsal, candidates)), []
    for n, each in enumerate(candidates):
        data = cached("thresholds", each.fingerprint(rehearsal), lambda n=n: rehearsed()[n].tobytes())  # type: ignore[misc]
        nd, nl = np.frombuffer(data).reshape(2, -1)
        found.append(Thresholds(each.part, nd, nl, each.model))
    return found


def _rehearse(rehearsal: Rehearsal, candidates: list[Candidate]) -> list[Array]:
    rate, agents = rehearsal.plan.scenario.defence.false_alarm, len(rehearsal.degrees)
    attacks = candidates[0].attacks
    least = max(FEWEST_DECISIONS, math.ceil(ENOUGH / rate / agents))
    # The agents of one run raise their alarms together, so a large graph cannot make up for few runs.
    calm = rehearsal.afford(SECONDS, max(least, math.ceil(2 / rate)), math.ceil(PLENTY / rate))
    attacked = rehearsal.afford(ATTACKED_SECONDS, least, math.ceil(PLENTY / rate), attacks)
    scorers = [each.detector.scorer(each.model) for each in candidates]
    trials: list[list[list[Trials]]] = [[[] for _ in range(agents)] for _ in candidates]
    observations = chain(
        rehearsal.calm("thresholds", calm), rehearsal.attacked("thresholds", attacked, attacks, OBSERVERS)
    )
    for agent, view, attackers, situation in observations:
        for each, score, kept in zip(candidates, scorers, trials, strict=True):
            scores = score(each.detector.decisions(view))
            kept[agent].append(Trials.of(scores, attackers, situation))
    return [np.array(thresholds(list(map(Trials.joined, kept)), rehearsal.degrees, rate)) for kept in trials]
