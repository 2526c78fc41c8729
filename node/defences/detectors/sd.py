from . import Detector, Scores, View
from ._differences import spatial_differences


class SpatialDifference(Detector, frozen=True):
    """Suspects the neighbour whose state stayed furthest from the others, summed over time."""

    with_self: bool = True  # the observer counts in the neighbourhood's mean

    def score(self, view: View) -> Scores:
        chi = spatial_differences(view)
        if not self.with_self:
            chi = chi - chi[:, 1:].mean(axis=1, keepdims=True)
        own, others = chi[:, :1], chi[:, 1:]
        # ⟨Σ_t (x_j − x_i)⟩ is χ_j − χ_i, and the papers subtract χ_i once more.
        return Scores(nd=(others**2).mean(axis=1), nl=(others - 2 * own) ** 2)
