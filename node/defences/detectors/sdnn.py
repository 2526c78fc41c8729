from ....common.lanes import Array
from . import View
from ._differences import spatial_differences
from .neural import Grouped


class SpatialNetwork(Grouped, frozen=True):
    """A neural network on how far each neighbour's state stayed from the others, summed over time."""

    def features(self, view: View) -> Array:
        return spatial_differences(view)
