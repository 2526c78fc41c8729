"""Models for the neural detectors: from a file, from training, or as samples for gossip learning."""

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from ...common.errors import InputError
from ...node.attacks import Attack
from ...node.config import Part, TrainingData
from ...node.defences.detection.thresholds import CALM, ENOUGH, NEAR
from ...node.defences.detectors import Detector
from ...node.defences.detectors.neural import Neural
from ...node.defences.detectors.neural.model import Card, Model
from ...node.defences.learning.samples import Samples, by_degree, pack
from ...scenarios.plan import Thresholds
from .cache import cached
from .runs import PLACEMENTS, Observation, Rehearsal, source

SECONDS = 2.0  # of processor time for the calm runs, and twice as much for the attacked ones
SAMPLES = 12_000  # likewise, at most
STEPS = 2000
OBSERVERS = 8
MAX_MODEL_BYTES = 256 * 2**20
MAX_SAMPLE_BYTES = 2 * 2**30  # of all agents together


def without_path(part: Part) -> Part:
    """The model's bytes travel with the thresholds, so a device or a trace needs no path."""
    return Part(part.kind, {key: value for key, value in part.parameters.items() if key != "model"})


def model_for(rehearsal: Rehearsal, part: Part, network: Neural) -> Model:
    if network.model:
        return _read(Path(network.model), _card(rehearsal, part.kind, 1.0), network)
    inputs = _fingerprint(rehearsal, part, network)
    return network.load(cached("models", inputs, lambda: _train(rehearsal, part, network).to_bytes()))


def for_gossip(rehearsal: Rehearsal, part: Part, network: Neural) -> Thresholds:
    """Each agent's own samples, and the weights that all start from."""
    from ...node.defences.learning import trainer  # noqa: F401  # without PyTorch, say so before anything starts

    scenario = rehearsal.plan.scenario
    learning, rate = scenario.learning, scenario.defence.false_alarm
    start = model_for(rehearsal, part, network) if network.model else _untrained(rehearsal, part, network)
    start = start.with_card(thresholds=None)

    def deal() -> bytes:
        own = _own_samples(rehearsal, network, start.card, "lessons", 2 * learning.samples)
        held_out = _own_samples(rehearsal, network, start.card, "thresholds", math.ceil(ENOUGH / rate))
        drawn = (_draw(each, learning.samples) for each in own)
        return msgspec.msgpack.encode(list(zip(map(pack, drawn), map(pack, held_out), strict=True)))

    inputs = _fingerprint(rehearsal, part, network), start.card.scale, learning.samples, rate
    dealt = msgspec.msgpack.decode(cached("samples", inputs, deal))
    training_data = tuple(TrainingData(part.kind, learning, rate, *each) for each in dealt)
    unset = np.zeros(len(training_data))
    return Thresholds(part, unset, unset, start.to_bytes(), training_data)


def labelled(network: Neural, card: Card, observations: Iterable[Observation]) -> list[Samples]:
    return by_degree(_samples(network, card, observation) for observation in observations)


def observations(rehearsal: Rehearsal, network: Neural, purpose: str) -> Iterable[Observation]:
    """Calm and attacked runs, as many as training needs and the time allows."""
    most = math.ceil(SAMPLES / len(rehearsal.degrees))
    calm = rehearsal.afford(SECONDS, 2, most)
    attacked = rehearsal.afford(2 * SECONDS, PLACEMENTS, 2 * most, network.attacks)
    return chain(
        rehearsal.calm(purpose, calm), rehearsal.attacked(purpose, attacked, network.attacks, OBSERVERS)
    )


def _train(rehearsal: Rehearsal, part: Part, network: Neural) -> Model:
    from ...node.defences.learning.trainer import fit

    start = _untrained(rehearsal, part, network)
    samples = labelled(network, start.card, observations(rehearsal, network, "training"))
    model = fit(
        network, start, samples, STEPS, lambda done: rehearsal.progress(f"training {part.kind}", done)
    )
    about = {"samples": sum(len(each.nd) for each in samples), "attacks": network.attacks}
    return model.with_card(
        trained_on=about | {"agents": len(rehearsal.degrees), "rehearsal": rehearsal.fingerprint}
    )


def _untrained(rehearsal: Rehearsal, part: Part, network: Neural) -> Model:
    seen = rehearsal.calm("scale", math.ceil(256 / len(rehearsal.degrees)))
    sizes = np.abs(np.concatenate([network.features(network.decisions(each.view)).ravel() for each in seen]))
    return network.untrained(_card(rehearsal, part.kind, float(np.median(sizes)) or 1.0))


def _card(rehearsal: Rehearsal, kind: str, scale: float) -> Card:
    settings = rehearsal.plan.settings
    inputs = {"ticks": settings.ticks, "frames": rehearsal.frames, "window": rehearsal.window}
    return Card(detector=kind, **inputs, observe=settings.observe, scale=scale)  # type: ignore[arg-type]


def _read(path: Path, wanted: Card, network: Neural) -> Model:
    try:
        if not path.is_file():
            raise InputError("no such model file; `gossipguard train` makes one")
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"a model may have {MAX_MODEL_BYTES // 2**20} MiB at most")
        data = path.read_bytes()
        card = Model.from_bytes(data).card
        for key in ("detector", *network.depends_on):
            if (has := getattr(card, key)) != (needs := getattr(wanted, key)):
                raise InputError(f"the model is for {key} = {has!r}, and this scenario has {needs!r}")
        return network.load(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _fingerprint(rehearsal: Rehearsal, part: Part, network: Neural) -> object:
    attacks = [source(Attack, kind) for kind in network.attacks]
    return rehearsal.fingerprint, part, source(Detector, part.kind), attacks


def _samples(network: Neural, card: Card, observation: Observation) -> Samples:
    inputs = network.inputs(network.decisions(observation.view), card.scale)
    return Samples.of(inputs, observation.attackers, observation.situation)


def _own_samples(
    rehearsal: Rehearsal, network: Neural, card: Card, purpose: str, count: int
) -> list[list[Samples]]:
    """By agent: what it sees in `count` calm decisions, and in as many with attackers."""
    own: list[list[Samples]] = [[] for _ in rehearsal.degrees]
    count, size = rehearsal.afford(0, count, count, network.attacks), 0
    for observation in chain(
        rehearsal.calm(purpose, count), rehearsal.attacked(purpose, count, network.attacks)
    ):
        samples = _samples(network, card, observation)
        own[observation.agent].append(samples)
        if (size := size + samples.inputs.nbytes) > MAX_SAMPLE_BYTES:
            raise InputError(
                f"learning: the agents' samples exceed {MAX_SAMPLE_BYTES // 2**30} GiB; "
                "raise false_alarm, lower samples, or train centrally"
            )
    return list(map(by_degree, own))


def _draw(parts: list[Samples], count: int) -> list[Samples]:
    """`count` samples: calm, next to an attacker, and otherwise attacked in equal parts, while they last."""
    situations = np.concatenate([each.situation for each in parts])
    kinds = np.select([situations == CALM, situations == NEAR], [0, 1], 2)
    places = np.empty(len(kinds))
    for kind in range(3):
        places[kinds == kind] = np.random.default_rng(kind).permutation((kinds == kind).sum()) + kind / 3
    chosen = places <= np.sort(places)[:count][-1]
    ends = np.cumsum([len(each.nd) for each in parts])
    return by_degree(each.take(own) for each, own in zip(parts, np.split(chosen, ends[:-1]), strict=True))
