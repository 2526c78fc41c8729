"""Gradient descent on a neural detector's weights. Only this module needs PyTorch."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ....common.errors import InputError
from ..detectors.neural import GROUP, Neural
from ..detectors.neural.model import Floats, Model
from .samples import UNLABELLED, Samples

try:
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
except ImportError:
    raise InputError("training a detector needs PyTorch: pip install 'gossipguard[learn]'") from None

BATCH = 128  # decisions, at degree M or less
PACE = 0.004  # Adam's largest learning rate
WARM_UP = 0.05


class Trainer:
    """`vector` holds all weights, and may be changed in place between steps."""

    def __init__(self, network: Neural, model: Model, samples: list[Samples], steps: int, seed: int) -> None:
        self.network, self.card, self.samples, self.steps = network, model.card, samples, steps
        self.shapes, self.taken = network.shapes(model.card.observe), 0
        self.random = np.random.default_rng(seed)
        self.vector: Floats = np.concatenate([model.weights[name].ravel() for name in self.shapes])
        self._tensor = torch.from_numpy(self.vector).requires_grad_()
        self._optimiser = torch.optim.Adam([self._tensor], fused=True)
        sizes = np.array([len(each.nd) for each in samples])
        self._shares = sizes / sizes.sum()

    def step(self) -> None:
        progress = (self.taken + 1) / (self.steps + 1)
        self._optimiser.param_groups[0]["lr"] = PACE * max(0, min(progress / WARM_UP, 1 - progress))
        with _one_thread():
            self._tensor.grad = self._gradient()
            self._optimiser.step()
        self.taken += 1

    def batch(self) -> Samples:
        alike = self.samples[self.random.choice(len(self.samples), p=self._shares)]
        size = max(8, BATCH // math.ceil(alike.nl.shape[1] / GROUP))
        return alike.take(self.random.integers(len(alike.nd), size=size)).shuffled(self.random)

    def loss(self, vector: Floats, batch: Samples) -> float:
        with _one_thread(), torch.no_grad():
            return float(self._loss(torch.from_numpy(vector), batch))

    def model(self) -> Model:
        weights = self._named(torch.from_numpy(self.vector.copy()))
        return Model(self.card, {name: values.numpy() for name, values in weights.items()})

    def _gradient(self) -> torch.Tensor:
        (gradient,) = torch.autograd.grad(self._loss(self._tensor, self.batch()), self._tensor)
        return gradient.nan_to_num_(0.0, 0.0, 0.0)

    def _loss(self, tensor: torch.Tensor, batch: Samples) -> torch.Tensor:
        nd, nl = self.network.logits(self._named(tensor), torch.from_numpy(batch.inputs), torch)
        alarms, attackers = (torch.from_numpy(labels).float() for labels in (batch.nd, batch.nl))
        return cross_entropy(nd, alarms) + cross_entropy(nl, attackers, (attackers != UNLABELLED).float())

    def _named(self, tensor: torch.Tensor) -> dict[str, torch.Tensor]:
        parts = tensor.split([math.prod(shape) for shape in self.shapes.values()])  # type: ignore[no-untyped-call]
        return {
            name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }


def fit(
    network: Neural,
    model: Model,
    samples: list[Samples],
    steps: int,
    progress: Callable[[float], None] = lambda done: None,
) -> Model:
    trainer = Trainer(network, model, samples, steps, seed=0)
    for step in range(steps):
        progress(step / steps)
        trainer.step()
    return trainer.model()


@contextmanager
def _one_thread() -> Iterator[None]:
    """These networks are too small to gain from threads, whose number would also change the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
