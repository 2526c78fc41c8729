"""A PyTorch module whose weights and running statistics are views of one vector."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn.modules.batchnorm import _NormBase

from ....common.errors import InputError
from ....common.lanes import Array

SCORED_AT_ONCE = 2**16  # input values, so that the activations stay in the processor's cache


class FlatModule:
    def __init__(self, build: Callable[[], torch.nn.Module], device: str, seed: int) -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise InputError(f"problem.device: PyTorch finds no GPU {device!r} on this machine")
        with _seeded(torch.default_generator, seed):
            self.network = build().to(self.device, torch.float32).train()
        self.generator = torch.default_generator
        if self.device.type == "cuda":
            self.generator = torch.cuda.default_generators[self.device.index or 0]
        self.weights = [each for each in self.network.parameters() if each.requires_grad]
        if not self.weights:
            raise InputError("problem.model: the network has no weights to train")
        self.means, self.variances = [], []
        for layer in self.network.modules():
            if isinstance(layer, _NormBase) and layer.running_mean is not None:
                assert layer.running_var is not None
                layer.momentum = 1.0  # a pass then leaves the batch's own statistics
                self.means.append(layer.running_mean)
                self.variances.append(layer.running_var)
        parts = [*self.weights, *self.means, *self.variances]
        self.values = torch.cat([each.detach().reshape(-1) for each in parts])
        for part, view in zip(parts, torch.split(self.values, [each.numel() for each in parts]), strict=True):
            part.data = view.view(part.shape)
        self.statistics = self.values[sum(each.numel() for each in self.weights) :]

    def holding(self, state: Array) -> torch.nn.Module:
        """In evaluation mode, and in the state's precision."""
        self._load(state)
        return self.network.eval().to(torch.float32 if state.dtype == np.float32 else torch.float64)

    def outputs(self, state: Array, rows: Array) -> Array:
        self._load(state)
        self.network.eval()
        with torch.no_grad():
            chunks = torch.split(self._tensor(rows), max(1, SCORED_AT_ONCE // rows[0].size))
            outputs = torch.cat([self.network(chunk) for chunk in chunks])
        self.network.train()
        return outputs.cpu().numpy()

    def gradient(
        self, state: Array, rows: Array, targets: Array, criterion: Callable[..., torch.Tensor], seed: int
    ) -> Array:
        """A running statistic's is its distance from the batch's, so that any optimiser keeps it current."""
        self._load(state)
        held = self.statistics.clone()
        with _seeded(self.generator, seed), torch.enable_grad():
            loss = criterion(self.network(self._tensor(rows)), torch.from_numpy(targets).to(self.device))
            parts = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        return torch.cat([*(each.reshape(-1) for each in parts), held - self.statistics]).cpu().numpy()

    def _load(self, state: Array) -> None:
        if self.device.type == "cpu":
            self.values.numpy()[:] = state
        else:
            self.values.copy_(torch.tensor(state))
        for variance in self.variances:  # momentum or a liar may have taken it below zero
            variance.clamp_(min=0)

    def _tensor(self, rows: Array) -> torch.Tensor:
        """A copy, as a layer may work in place."""
        return torch.from_numpy(rows.astype(np.float32)).to(self.device)


@contextmanager
def _seeded(generator: torch.Generator, seed: int) -> Iterator[None]:
    """Layers draw from a global generator, which is the user's before and after."""
    theirs = generator.get_state()
    generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(theirs)
