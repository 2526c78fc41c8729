import numpy as np

from ....common.lanes import Array
from . import View
from .neural import GROUP, TASKS, Grouped, Layers, Tensor, Weights, chain, dense, perceptron, relu

KERNEL, CHANNELS, HIDDEN = 4, 16, 64


class ConvolutionalNetwork(Grouped, frozen=True):
    """A convolutional network on the image of the neighbours' states over time.

    The image has a row for each neighbour, a column for each frame and a channel for each coordinate.
    """

    frames = KERNEL**3

    def features(self, view: View) -> Array:
        """Axes: decision, agent, instance, frame, coordinate."""
        return np.asarray(view.frames - view.frames.mean(axis=2, keepdims=True)).swapaxes(1, 2)

    def layers(self, observe: int) -> Layers:
        layers = {}
        for task, outputs in TASKS.items():
            layers[f"{task}.convolution.0"] = (KERNEL * observe, CHANNELS)
            layers[f"{task}.convolution.1"] = (KERNEL * CHANNELS, CHANNELS)
            layers |= chain(task, GROUP * KERNEL * CHANNELS, HIDDEN, outputs)
        return layers

    def network(self, weights: Weights, task: str, groups: Tensor) -> Tensor:
        images = groups.swapaxes(1, 2)
        for depth in range(2):
            # A 1×4 convolution with stride 4 is one dense layer on each run of four columns.
            patches = images.reshape(*images.shape[:3], -1, KERNEL * images.shape[-1])
            images = relu(dense(weights, f"{task}.convolution.{depth}", patches))
        return perceptron(weights, task, images.reshape(*images.shape[:2], -1)).mean(1)
