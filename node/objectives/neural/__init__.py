"""An objective written as a PyTorch module. An agent's state is the module's parameters, end to end."""

from functools import cached_property

import numpy as np

from ....common.errors import InputError
from ....common.lanes import Array
from .. import Objective

try:
    import torch
except ModuleNotFoundError:
    raise InputError("a TorchObjective needs PyTorch: pip install 'gossipguard[learn]'") from None


class TorchObjective(Objective, frozen=True, dict=True):
    """Override `network`, and set `labels = True` for classes. It computes in float64, on the CPU."""

    def network(self, features: int) -> torch.nn.Module:
        """Maps rows to a score for each class, or to one prediction. The agents draw its weights."""
        raise NotImplementedError

    def criterion(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The mean loss: cross-entropy for classes, and otherwise half the squared error."""
        if self.labels:
            return torch.nn.functional.cross_entropy(outputs, targets)
        return ((outputs.reshape(targets.shape) - targets) ** 2).mean() / 2

    def module(self, state: Array, features: int) -> torch.nn.Module:
        """A new network with this state, such as a summary's `estimate`. It takes standardised rows."""
        flat, network = self._build(features)
        flat[:] = state
        return network

    def dimension(self, features: int) -> int:
        return len(self._build(features)[0])

    def curvature(self, features: Array) -> float:
        """A network has no such bound, so this only sets the default step. `problem.step` overrides it."""
        return super().curvature(features) / (4 if self.labels else 1)

    def loss(self, state: Array, features: Array, targets: Array) -> float:
        with torch.no_grad():
            return float(self._forward(state, features, targets)[0])

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        with torch.enable_grad():
            parts = torch.autograd.grad(*self._forward(state, features, targets), materialize_grads=True)
        return np.concatenate([part.numpy().ravel() for part in parts])

    @cached_property
    def _built(self) -> dict[int, tuple[Array, torch.nn.Module]]:
        return {}

    def _forward(
        self, state: Array, features: Array, targets: Array
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        if (width := features.shape[1]) not in self._built:
            self._built[width] = self._build(width)
        flat, network = self._built[width]
        flat[:] = state
        wanted = torch.from_numpy(targets.astype(np.int64 if self.labels else np.float64))
        return self.criterion(network(torch.from_numpy(features.copy())), wanted), _trained(network)

    def _build(self, features: int) -> tuple[Array, torch.nn.Module]:
        """The network, with its parameters as views of one array."""
        # Frozen layers must be the same on every agent, and a gradient must follow from the state alone.
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = self.network(features).double().eval()
        flat = torch.nn.utils.parameters_to_vector(_trained(network)).detach()
        torch.nn.utils.vector_to_parameters(flat, _trained(network))
        return flat.numpy(), network


def _trained(network: torch.nn.Module) -> list[torch.Tensor]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
