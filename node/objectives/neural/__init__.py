"""A neural network as an objective. An agent's state is its weights, end to end, in float32."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta

from ....common.errors import InputError
from ....common.lanes import Array
from .. import Objective

if TYPE_CHECKING:
    import torch

    from .flat_module import FlatModule


class TorchObjective(Objective, frozen=True, dict=True, kw_only=True):
    """Override `network`, and set `labels = True` for classes."""

    device: Annotated[str, Meta(pattern=r"^(cpu|cuda)(:\d+)?$")] = "cpu"
    outcomes: Annotated[int, Meta(ge=1)] = 1  # the classes, or 1 for a number; the table sets it
    row_shape: tuple[int, ...] = ()  # channels, height and width, if the rows are images; likewise

    def network(self, features: int) -> "torch.nn.Module":
        """Maps rows of `features` values each to a score for each class, or to one prediction."""
        raise NotImplementedError

    def criterion(self, outputs: "torch.Tensor", targets: "torch.Tensor") -> "torch.Tensor":
        """The mean loss: cross-entropy for classes, and otherwise half the squared error."""
        import torch

        if self.labels:
            return torch.nn.functional.cross_entropy(outputs, targets)
        return ((outputs.reshape(targets.shape) - targets) ** 2).mean() / 2

    def module(self, state: Array, features: int) -> "torch.nn.Module":
        """A new network with this state, such as a summary's `estimate`. It takes standardised rows."""
        return self._build(features, "cpu").holding(np.asarray(state))

    def initial_state(self, features: int, seed: int) -> Array:
        return self._build(features, "cpu", seed).values.numpy()

    def dimension(self, features: int) -> int:
        return len(self.initial_state(features, 0))

    def check_outputs(self, state: Array, shape: tuple[int, ...]) -> None:
        """On two blank rows, so that a network that does not suit the table is refused before the run."""
        try:
            given = self.outputs(state, np.zeros((2, *shape), np.float32)).shape[1:]
        except RuntimeError as error:  # PyTorch's, which names no line of the user's
            raise InputError(
                f"problem.model: the network cannot take rows of shape {shape}: {error}"
            ) from None
        if self.labels and type(self).criterion is TorchObjective.criterion and given < (self.outcomes,):
            raise InputError(
                f"problem.model: the network must give a score for each of the {self.outcomes} classes, "
                f"and gives an array of shape {given} for a row"
            )

    def curvature(self, features: Array) -> float:
        """A network has no such bound."""
        return 1.0

    def seed_dropout(self, key: int) -> None:
        self._draws[0] = key >> 1

    def outputs(self, state: Array, features: Array) -> Array:
        """In evaluation mode, a row each."""
        return self._flat(features).outputs(state, features)

    def loss_of(self, outputs: Array, targets: Array) -> float:
        import torch

        return float(self.criterion(torch.from_numpy(outputs), torch.from_numpy(self._wanted(targets))))

    def loss(self, state: Array, features: Array, targets: Array) -> float:
        return self.loss_of(self.outputs(state, features), targets)

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        """In training mode."""
        self._draws[0] += 1
        return self._flat(features).gradient(
            state, features, self._wanted(targets), self.criterion, self._draws[0]
        )

    @cached_property
    def _draws(self) -> list[int]:
        return [0]

    @cached_property
    def _built(self) -> dict[int, "FlatModule"]:
        return {}

    def _wanted(self, targets: Array) -> Array:
        return targets.astype(np.int64 if self.labels else np.float32)

    def _flat(self, rows: Array) -> "FlatModule":
        if (features := math.prod(rows.shape[1:])) not in self._built:
            self._built[features] = self._build(features, self.device)
        return self._built[features]

    def _build(self, features: int, device: str, seed: int = 0) -> "FlatModule":
        """Frozen layers are no part of the state, so every agent computes with those of seed 0."""
        try:
            from .flat_module import FlatModule
        except ModuleNotFoundError:
            raise InputError("this model needs PyTorch: pip install 'gossipguard[learn]'") from None
        return FlatModule(lambda: self.network(features), device, seed)
