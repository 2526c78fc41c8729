from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from ...common.errors import InputError
from .neural import TorchObjective

if TYPE_CHECKING:
    import torch

SMALL = 16  # a shorter side takes small, padded kernels


class Convnet(TorchObjective, frozen=True):
    """Classifies images: for each of `channels` a convolution, a ReLU and pooling, then a linear layer."""

    channels: tuple[Annotated[int, Meta(ge=1, le=4096)], ...] = (16, 32)

    labels = True

    def network(self, features: int) -> "torch.nn.Module":
        from torch import nn

        from .neural.layers import ChannelsLast

        if not self.row_shape:
            raise InputError("problem.model: convnet needs images. For a table of pixels, set problem.shape")
        depth, *plane = self.row_shape
        layers: list[nn.Module] = []
        for channels in self.channels:
            kernel, padding = (5, 0) if min(self.row_shape[1:]) >= SMALL and min(plane) > 5 else (3, 1)
            # Pooling first gives the same result, and leaves the ReLU a quarter of the work.
            convolution, pooling = (
                nn.Conv2d(depth, channels, kernel, 1, padding),
                nn.MaxPool2d(2, ceil_mode=True),
            )
            layers += [ChannelsLast(), convolution, pooling, nn.ReLU()]
            depth, plane = channels, [(side + 2 * padding - kernel + 2) // 2 for side in plane]
        return nn.Sequential(*layers, nn.Flatten(), nn.Linear(depth * plane[0] * plane[1], self.outcomes))
