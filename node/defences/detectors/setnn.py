from types import ModuleType
from typing import Annotated

import numpy as np
from msgspec import Meta

from ....common.lanes import Array
from . import View
from .neural import Attacks, Layers, Neural, Tensor, Weights, chain, dense, perceptron, relu

WIDTH = 48
RESOLUTION = 1e-12  # of a state's size: anything shorter is rounding


class SetNetwork(Neural, frozen=True):
    """A neural network on a sliding part of one instance, for any degree and any order of neighbours.

    It sees only ratios and angles, so neither the states' units nor their number matters (Deep Sets,
    Zaheer et al. 2017).
    """

    attacks: Attacks = ("stubborn", "fake-objective", "gaussian", "bias")
    spans: Annotated[int, Meta(ge=1, le=1024)] = 4  # it sees 1 / `spans` of an instance at a time

    depends_on = ("frames",)
    span = 16
    stride = 8

    @property
    def frames(self) -> int:  # type: ignore[override]
        return self.span * self.spans

    def features(self, view: View) -> Array:
        """For each agent and frame: how far it moved, how far it stood apart, and whether it moved closer."""
        states = view.frames[:, 0]
        floor = RESOLUTION * np.abs(states[:, :1, -1:]).max(axis=-1) + 1e-100
        moves = np.diff(states, axis=2)
        gaps = (states.mean(axis=1, keepdims=True) - states)[:, :, :-1]
        moved, apart = (np.sqrt(_inner(each, each)) + floor for each in (moves, gaps))
        pace, spread = (each.mean(axis=1, keepdims=True) for each in (moved, apart))
        closing = _inner(moves, gaps) / (moved * apart)
        bias = gaps.mean(axis=2, keepdims=True)
        lasting = np.sqrt(_inner(bias, bias)) / apart.mean(axis=2, keepdims=True)
        quotients = moved / pace, apart / spread, moved / apart, apart / spread[:, :, :1]
        ratios = [np.log(each + 1e-3) for each in quotients]
        return np.concatenate([*ratios, closing, lasting], axis=2)

    def layers(self, observe: int) -> Layers:
        agent = chain("agent", 5 * (self.span - 1) + 1, WIDTH, WIDTH)
        mixing = [("context", (3 * WIDTH, WIDTH)), ("neighbour", (WIDTH, WIDTH))]
        return dict([*agent, *mixing, *chain("verdict", WIDTH, WIDTH, 1)])

    def logits(self, weights: Weights, inputs: Tensor, xp: ModuleType) -> tuple[Tensor, Tensor]:
        agents = relu(perceptron(weights, "agent", inputs))
        own, others = agents[:, 0], agents[:, 1:]
        context = dense(weights, "context", xp.concatenate([own, others.mean(1), xp.amax(others, 1)], 1))
        each = relu(dense(weights, "neighbour", others) + context[:, None])
        nl = perceptron(weights, "verdict", each)[:, :, 0]
        return xp.amax(nl, 1), nl


def _inner(one: Array, other: Array) -> Array:
    return np.asarray(np.einsum("...k,...k", one, other))
