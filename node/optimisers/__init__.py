"""How an agent gets from a mixed state to its next one. Each module here is one `optimiser.kind`."""

import math
from typing import ClassVar

import numpy as np

from ...common import kinds
from ...common.errors import RunError
from ...common.lanes import Array, Compiler, clamp, floats, lanes, norm, rule
from ..shard import LocalObjective
from ..terms import Terms, budget, mix, step_size


class Optimiser(kinds.Stateful):
    """Override `direction`. Its `memory` is emptied at each instance."""

    # The audit's rules that its directions obey, of "size", "convexity" and "smoothness".
    obeys: ClassVar[tuple[str, ...]] = ()

    def direction(self, mixed: Array, size: float) -> Array:
        """The agent will publish `mixed` − `size` times this, held to the budget and the box."""
        raise NotImplementedError

    def gradient(self, state: Array) -> Array:
        """Of the agent's own objective."""
        return self.local.gradient(state)

    def promises(self, terms: Terms) -> Terms:
        """The terms without the rules that it does not obey. Steps are signed over these."""
        return terms._replace(
            size=terms.size if "size" in self.obeys else math.inf,
            convex=terms.convex and "convexity" in self.obeys,
            smooth=terms.smooth and "smoothness" in self.obeys,
        )

    def join(self, local: LocalObjective, compiler: Compiler) -> None:
        self.local, self.terms = local, local.settings.terms
        self.mixed, self.after = np.zeros(local.settings.dim), np.zeros(local.settings.dim)

    def step(self, seq: int, share: float, before: bytes, cited: bytes) -> bytes:
        """The state to publish, which also stays in `after`."""
        self.mixed[:] = mix(floats(before), floats(cited), share)
        direction = self.direction(self.mixed.copy(), step_size(self.terms, seq))
        self.after[:] = kinds.numbers(self, "direction", direction, self.mixed.shape)
        if not np.isfinite(self.after).all():
            raise RunError(f"the optimiser {type(self).__name__} gave a direction that is not finite")
        descend(self.terms, seq, self.mixed, self.after)
        return self.after.tobytes()


@rule
def descend(terms: Terms, seq: int, mixed: Array, out: Array) -> None:
    """Turn the direction in `out` into the next state: clip it to the budget, step, and project."""
    stride = step_size(terms, seq)
    if terms.budget_floor < math.inf:
        length, allowed = norm(out), budget(terms, seq)
        if length > allowed:
            stride *= allowed / length
    for k in lanes(len(out)):
        out[k] = clamp(mixed[k] - stride * out[k], -terms.box, terms.box)
