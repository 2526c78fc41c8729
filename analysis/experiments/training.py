"""Training a neural detector for a scenario, and testing it on runs that it has not seen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...common import kinds
from ...common.errors import InputError
from ...common.lanes import Lane
from ...common.progress import Progress, quietly
from ...engines.prepare import prepare
from ...engines.rehearsal import training
from ...engines.rehearsal.calibration import Candidate
from ...engines.rehearsal.runs import Rehearsal
from ...node.config import Learning
from ...node.defences.detection.thresholds import CALM, NEAR
from ...node.defences.detectors import Detector, Scores, suspects
from ...node.defences.detectors.neural import Neural
from ...node.defences.detectors.neural.model import Calibrated, Model
from ...scenarios.loading import Source, about, load_scenario
from ...scenarios.parts import defences
from ...scenarios.plan import Thresholds
from ...scenarios.schema import Scenario
from .roc import Roc, roc


class Training(NamedTuple):
    """A model file, and how it did on held-out runs. Rates are per agent and decision."""

    path: Path
    nd: Roc  # next to an attacker, against runs without one
    nl: Roc
    false_alarms: float  # ND fired in a run without attackers
    caught: float  # an attacker's neighbour named it
    wronged: float  # under attack, an honest neighbour was named
    decisions: int


class Decided(NamedTuple):
    scores: Scores
    attackers: Lane  # by decision and neighbour
    fired: Lane
    named: Lane
    situation: int


def train(
    scenario: Source,
    detector: str,
    *,
    changes: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Training:
    """Write a model with its thresholds to the file `out`, by default DETECTOR.safetensors."""
    kind = detector.strip().lower()
    neural = [name for name in kinds.names(Detector) if issubclass(kinds.find(Detector, name), Neural)]
    if kind not in neural:
        raise InputError(f"--detector: {detector!r} is no neural detector. {kinds.suggest(kind, neural)}")
    path = Path(out or f"{kind}.safetensors")
    path = path / f"{kind}.safetensors" if path.is_dir() else path
    if path.exists():
        raise InputError(f"{path}: already exists, and nothing is overwritten; choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    with about(scenario):
        plan = prepare(_for_training(scenario, kind, changes or {}), progress)
    (limits,) = plan.thresholds
    network = kinds.build(Detector, kind, limits.detector.parameters)
    assert isinstance(network, Neural)
    rehearsal = Rehearsal.of(plan, network, progress)
    fingerprint = Candidate(limits.detector, network, limits.model).fingerprint(rehearsal)
    kept = Calibrated(fingerprint, limits.nd.tolist(), limits.nl.tolist())
    with path.open("xb") as file:
        file.write(Model.from_bytes(limits.model).with_card(thresholds=kept).to_bytes())
    return _examine(path, _decide(rehearsal, network, limits))


def _for_training(source: Source, kind: str, changes: Mapping[str, Any]) -> Scenario:
    """With this detector alone, and no model yet. One that is watched keeps the defence around it."""
    watched = kind in load_scenario(source).defence.watch
    scenario = load_scenario(source, {**changes, **({} if watched else {"defence.kind": kind})})
    section = scenario.defence
    if defences(replace(section, watch=(), models={})).detectors and kind not in kinds.stacked(section.kind):
        section = replace(section, kind="none", parameters={})
    parameters = {key: value for key, value in section.parameters.items() if key != "model"}
    section = replace(section, watch=(kind,), models={}, parameters=parameters)
    return replace(scenario, defence=section, learning=Learning())


def _decide(rehearsal: Rehearsal, network: Neural, limits: Thresholds) -> list[Decided]:
    score, decided = network.scorer(limits.model), []
    for agent, view, attackers, situation in training.observations(rehearsal, network, "the test"):
        scores = score(network.decisions(view))
        named = suspects(scores, limits.nd[agent], limits.nl[agent])
        labels = np.broadcast_to(attackers, scores.nl.shape)
        decided.append(Decided(scores, labels, scores.nd > limits.nd[agent], named, situation))
    return decided


def _examine(path: Path, decided: list[Decided]) -> Training:
    calm, near = ([each for each in decided if each.situation == wanted] for wanted in (CALM, NEAR))
    attacked = [each for each in decided if each.situation != CALM]
    return Training(
        path,
        nd=roc(
            [each.scores.nd for each in calm + near], [each.attackers.any(axis=1) for each in calm + near]
        ),
        nl=roc([each.scores.nl for each in near], [each.attackers for each in near]),
        false_alarms=float(np.concatenate([each.fired for each in calm]).mean()),
        caught=_naming(near, attacker=True),
        wronged=_naming(attacked, attacker=False),
        decisions=sum(len(each.named) for each in decided),
    )


def _naming(decided: list[Decided], attacker: bool) -> float:
    hits = [(each.named >= 0) & (each.attackers[0, each.named] == attacker) for each in decided]
    return float(np.concatenate(hits).mean())
