"""What the neural detectors share. Each has one forward pass: on NumPy to detect, and on PyTorch to train."""

import math
from itertools import pairwise
from types import ModuleType
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from .....common.errors import InputError
from .....common.lanes import Array
from .. import Detector, Scorer, Scores, View
from .model import Card, Floats, Model

Tensor = Any  # NumPy's or PyTorch's
Attacks = Annotated[tuple[str, ...], Meta(min_length=1)]
Weights = dict[str, Tensor]
Layers = dict[str, tuple[int, int]]  # the inputs and outputs of each

GROUP = 4  # M, the neighbours that the papers' networks take at once
HIDDEN = (200, 100, 50)
TASKS = {"nd": 1, "nl": GROUP}  # a network each, with this many outputs
BLOCK_NUMBERS = 2**13  # inputs scored at once, so that the layers stay in the processor's cache


class Neural(Detector, frozen=True):
    model: str | None = None  # a file from `train`; without one, a model is trained and cached
    attacks: Attacks = ("stubborn",)  # that it trains against

    depends_on: ClassVar[tuple[str, ...]] = ("ticks", "window", "observe")  # must match its model's card

    def features(self, view: View) -> Array:
        """Axes: decision, agent (the observer first), and any others."""
        raise NotImplementedError

    def layers(self, observe: int) -> Layers:
        raise NotImplementedError

    def logits(self, weights: Weights, inputs: Tensor, xp: ModuleType) -> tuple[Tensor, Tensor]:
        """ND's by decision, and NL's by decision and neighbour. `xp` is `numpy` or `torch`."""
        raise NotImplementedError

    def inputs(self, view: View, scale: float) -> Floats:
        return squash(self.features(view), scale)

    def shapes(self, observe: int) -> dict[str, tuple[int, ...]]:
        return {
            f"{name}.{part}": shape
            for name, (inputs, outputs) in self.layers(observe).items()
            for part, shape in (("weight", (inputs, outputs)), ("bias", (outputs,)))
        }

    def untrained(self, card: Card) -> Model:
        """He's initialisation. It is the same every time, as gossip learning needs."""
        random = np.random.default_rng(0)
        weights = {
            name: random.normal(0, math.sqrt(2 / shape[0]) * (len(shape) - 1), shape).astype(np.float32)
            for name, shape in self.shapes(card.observe).items()
        }
        return Model(card, weights)

    def load(self, data: bytes) -> Model:
        model = Model.from_bytes(data)
        if {name: values.shape for name, values in model.weights.items()} != self.shapes(model.card.observe):
            raise InputError(f"the weights of this {model.card.detector} model do not fit the detector")
        if not all(each.dtype == np.float32 and np.isfinite(each).all() for each in model.weights.values()):
            raise InputError("the model's weights are not all finite float32 numbers")
        return model

    def scorer(self, model: bytes) -> Scorer:
        card, weights = self.load(model)
        return lambda view: self.judge(weights, self.inputs(view, card.scale))

    def judge(self, weights: Weights, inputs: Floats) -> Scores:
        blocks = np.array_split(inputs, min(len(inputs), math.ceil(inputs.size / BLOCK_NUMBERS)))
        nd, nl = zip(*(self.logits(weights, block, np) for block in blocks), strict=True)
        return Scores(np.concatenate(nd, dtype=float), np.concatenate(nl, dtype=float))


class Grouped(Neural, frozen=True):
    """The papers' networks: one for ND and one for NL, on groups of exactly M neighbours."""

    def layers(self, observe: int) -> Layers:
        return {name: size for task, n in TASKS.items() for name, size in chain(task, GROUP, *HIDDEN, n)}

    def network(self, weights: Weights, task: str, groups: Tensor) -> Tensor:
        return perceptron(weights, task, groups)

    def logits(self, weights: Weights, inputs: Tensor, xp: ModuleType) -> tuple[Tensor, Tensor]:
        """A neighbourhood, or a neighbour, gets the highest score of its groups."""
        count, degree = len(inputs), inputs.shape[1] - 1
        rows = grouping(degree)
        groups = inputs[:, rows].reshape(-1, GROUP, *inputs.shape[2:])
        nd, nl = (self.network(weights, task, groups).reshape(count, -1) for task in TASKS)
        # Neighbours stand in order. Those in the overlap stand in the last group too.
        whole, overlap = len(rows) - GROUP, len(rows) - max(degree, GROUP)
        first = [j + overlap * (j >= whole) for j in range(degree)]
        again = [j + overlap * (j >= whole - overlap) for j in range(degree)]
        return xp.amax(nd, 1), xp.maximum(nl[:, first], nl[:, again])


def grouping(degree: int) -> list[int]:
    """The rows of ⌈degree / M⌉ groups in turn. The last may overlap; row 0, the observer, pads a lone one."""
    rows = [*range(1, degree + 1), *[0] * (GROUP - degree)]
    return rows[: (degree - 1) // GROUP * GROUP] + rows[-GROUP:]


def squash(features: Array, scale: float) -> Floats:
    """Linear near zero and logarithmic beyond `scale`, since the features have heavy tails."""
    return np.arcsinh((features / scale).clip(-1e30, 1e30).astype(np.float32))


def chain(name: str, *widths: int) -> list[tuple[str, tuple[int, int]]]:
    """The layers of a perceptron."""
    return [(f"{name}.{depth}", size) for depth, size in enumerate(pairwise(widths))]


def dense(weights: Weights, name: str, values: Tensor) -> Tensor:
    """One layer, on the last axis."""
    flat = values.reshape(-1, values.shape[-1]) @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
    return flat.reshape(*values.shape[:-1], -1)


def relu(values: Tensor) -> Tensor:
    return values.clip(min=0)


def perceptron(weights: Weights, name: str, values: Tensor) -> Tensor:
    values, depth = dense(weights, f"{name}.0", values), 1
    while f"{name}.{depth}.weight" in weights:
        values, depth = dense(weights, f"{name}.{depth}", relu(values)), depth + 1
    return values
