"""How an agent gets from a mixed state to its next one. Each module here is one `optimiser.kind`."""

import math
from typing import ClassVar

import numpy as np

from ...common import kinds
from ...common.errors import RunError
from ...common.lanes import Array, clamp, lanes, norm, rule
from ..messages import Step
from ..neighbourhood import Link, Neighbourhood
from ..objectives.local import LocalObjective
from ..terms import LARGEST, WEIGHT, Terms, budget, descent_terms, mix, step_size

NO_FADING = 1e15  # as a step's delay


class Optimiser(kinds.Stateful):
    """Override `direction`. Its `memory` is emptied at each instance, and when the working units change."""

    # The audit's rules that its directions obey, of "size", "convexity" and "smoothness".
    obeys: ClassVar[tuple[str, ...]] = ()
    corrects: ClassVar[bool] = False  # its steps state a link's correction and a shift

    def direction(self, mixed: Array, size: float) -> Array:
        """The agent will publish `mixed` − `size` times this, held to the budget and the box."""
        raise NotImplementedError

    def gradient(self, state: Array) -> Array:
        """Of the agent's own objective."""
        return self.local.subgradient(state)

    def promises(self, terms: Terms) -> Terms:
        """The terms without the rules that it does not obey. Steps are signed over these."""
        return terms._replace(
            size=terms.size if "size" in self.obeys else math.inf,
            convex=terms.convex and "convexity" in self.obeys,
            smooth=terms.smooth and "smoothness" in self.obeys,
        )

    def join(self, local: LocalObjective, neighbourhood: Neighbourhood) -> None:
        self.local, self.terms, self.stated = local, local.settings.terms, neighbourhood.stated
        self.mixed: Array = np.zeros(local.settings.dim, local.settings.dtype)
        self.after = np.zeros_like(self.mixed)

    def last_update(self) -> Array:
        """What its last step took off the mixed state."""
        return self.mixed - self.after

    def hear(self, link: Link, step: Step) -> None:
        """A neighbour's newest step cites this agent."""

    def woke(self, now: float) -> None:
        """The agent was quiet or paused, so its neighbours' silence means nothing."""

    def step(
        self, now: float, seq: int, share: float, before: bytes, cited: bytes, link: Link | None, opens: bool
    ) -> bytes:
        """The state to publish, which also stays in `after`."""
        self.mixed[:] = mix(self.local.settings.vector(before), self.local.settings.vector(cited), share)
        terms = descent_terms(self.terms, self.stated, seq)
        direction = self.direction(self.mixed.copy(), step_size(terms, seq))
        self.after[:] = kinds.numbers(self, "direction", direction, self.mixed.shape)
        if not np.isfinite(self.after).all():
            raise RunError(f"the optimiser {type(self).__name__} gave a direction that is not finite")
        descend(terms, seq, self.mixed, self.after[:0], self.after)
        return self.after.tobytes()


def state_terms(optimiser: Optimiser, local: LocalObjective, state: Array, out: Array) -> None:
    """Write what an agent's steps will state: the terms that follow from the agreement and its rows."""
    terms, agreeing, scale, longest = local.settings.terms, local.settings.agreeing, 1.0, LARGEST
    if agreeing and agreeing.step and local.agreement:
        scale = 1 / local.agreement.curvature
        longest = step_size(terms, 0) / max(local.curvature_at(state), 1 / LARGEST)
    size = local.size if "size" in optimiser.obeys and not local.settings.batch else math.inf
    own = terms.step_scale * scale, terms.step_delay, local.curvature, size, longest
    if len(out):
        out[:WEIGHT] = np.clip(own, 1 / LARGEST, LARGEST)


@rule
def descend(terms: Terms, seq: int, mixed: Array, shift: Array, out: Array) -> None:
    """Turn the direction in `out` into the next state: clip it to the budget, step, and project."""
    stride = step_size(terms, seq)
    if terms.budget_floor < math.inf:
        length, allowed = norm(out), budget(terms, seq)
        if length > allowed:
            stride *= allowed / length
    for k in lanes(len(out)):
        start = mixed[k] - shift[k] if len(shift) else mixed[k]
        out[k] = clamp(start - stride * out[k], -terms.box, terms.box)
