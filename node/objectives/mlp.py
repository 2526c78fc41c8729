import math
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta

from ...common.lanes import Array
from .neural import TorchObjective

if TYPE_CHECKING:
    import torch

Width = Annotated[int, Meta(ge=1, le=10**6)]


class Mlp(TorchObjective, frozen=True):
    """A network with ReLU layers of the `hidden` widths, for classes or, with `regression`, for a number.

    On the CPU it computes with NumPy, which takes a fraction of PyTorch's time and need not be installed.
    """

    hidden: Width | tuple[Width, ...] = 32
    regression: bool = False

    @property
    def labels(self) -> bool:  # type: ignore[override]
        return not self.regression

    def network(self, features: int) -> "torch.nn.Module":
        from torch import nn

        layers = [layer for size in self._sizes(features) for layer in (nn.Linear(*size), nn.ReLU())]
        return nn.Sequential(nn.Flatten(), *layers[:-1])

    def dimension(self, features: int) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in self._sizes(features))

    def initial_state(self, features: int, seed: int) -> Array:
        """As PyTorch draws a linear layer."""
        draw = np.random.default_rng(seed).uniform
        layers = [
            draw(-1, 1, (inputs + 1) * outputs) / inputs**0.5 for inputs, outputs in self._sizes(features)
        ]
        return np.concatenate(layers, dtype=np.float32)

    def outputs(self, state: Array, features: Array) -> Array:
        if self.device != "cpu":
            return super().outputs(state, features)
        return _activations(self._layers(state, features), features)[-1]

    def loss_of(self, outputs: Array, targets: Array) -> float:
        if self.regression:
            return float(((outputs[:, 0] - targets) ** 2).mean() / 2)
        outputs = outputs - outputs.max(axis=1, keepdims=True)
        chosen = outputs[np.arange(len(targets)), targets.astype(np.intp)]
        return float((np.log(np.exp(outputs).sum(axis=1)) - chosen).mean())

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        if self.device != "cpu":
            return super().gradient(state, features, targets)
        layers, gradient = self._layers(state, features), np.empty_like(state)
        *inputs, error = _activations(layers, features)
        if self.regression:
            error[:, 0] -= targets
        else:
            error -= np.maximum.reduce(error, 1, keepdims=True)
            np.exp(error, out=error)
            error /= np.add.reduce(error, 1, keepdims=True)
            error[np.arange(len(targets)), targets.astype(np.intp)] -= 1
        error *= 1 / len(targets)
        for depth, (weights, biases) in reversed(list(enumerate(self._layers(gradient, features)))):
            np.matmul(error.T, inputs[depth], out=weights)
            np.add.reduce(error, 0, out=biases)
            if depth:
                error = error @ layers[depth][0]
                error *= inputs[depth] > 0
        return gradient

    def _sizes(self, features: int) -> list[tuple[int, int]]:
        hidden = (self.hidden,) if isinstance(self.hidden, int) else self.hidden
        return list(pairwise((features, *hidden, self.outcomes)))

    def _layers(self, state: Array, rows: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's weights and biases, in PyTorch's order."""
        layers, start = [], 0
        for inputs, outputs in self._sizes(math.prod(rows.shape[1:])):
            middle = start + inputs * outputs
            layers.append((state[start:middle].reshape(outputs, inputs), state[middle : middle + outputs]))
            start = middle + outputs
        return layers


def _activations(layers: list[tuple[Array, Array]], rows: Array) -> list[Array]:
    """Each layer's input, and then the output."""
    values = [rows.reshape(len(rows), -1)]
    for weights, biases in layers:
        if len(values) > 1:
            np.maximum(values[-1], 0, out=values[-1])
        values.append(values[-1] @ weights.T)
        values[-1] += biases
    return values
