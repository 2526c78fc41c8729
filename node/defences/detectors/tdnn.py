from ....common.lanes import Array
from . import View
from ._differences import temporal_differences
from .neural import Grouped


class TemporalNetwork(Grouped, frozen=True):
    """A neural network on how far each neighbour's state moved in an instance."""

    def features(self, view: View) -> Array:
        return temporal_differences(view)
