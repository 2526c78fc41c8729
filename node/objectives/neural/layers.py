import torch


class ChannelsLast(torch.nn.Module):
    """Changes only the order in memory, in which a CPU convolves and pools much sooner."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return images.to(memory_format=torch.channels_last)
