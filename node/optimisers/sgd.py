import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...common.lanes import Array, norm
from ..neighbourhood import Link, Neighbourhood
from ..objectives.local import LocalObjective
from ..terms import Terms, budget, descent_terms, step_size
from ..vectors import mix_into, scratch
from . import NO_FADING, Optimiser

Rate = Annotated[float, Meta(gt=0, le=1e6)]
Schedule = Annotated[tuple[Annotated[float, Meta(ge=0, le=1e6)], ...], Meta(min_length=1)]
USUAL_SCHEDULE = (1.0, 0.0)  # times the problem's own first step
TINY, TINY_EVERY = 1e-20, 64  # a dead unit's momentum would fade into subnormal numbers, which are slow


class Sgd(Optimiser):
    """Stochastic gradient descent: v ← momentum·v + (1 − momentum)·∇f(x), and x ← x − rate·v.

    Several rates are joined by straight lines, evenly through the instance. An agent takes `local_steps`
    after each mix. With `synchronous`, all agents step at once, and each mixes with all its neighbours.
    """

    rate: Rate | Schedule | None = None
    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    local_steps: Annotated[int, Meta(ge=1, le=10**6)] = 1
    synchronous: bool = False

    def __post_init__(self) -> None:
        self.rates = (self.rate,) if isinstance(self.rate, int | float) else self.rate or USUAL_SCHEDULE
        if not max(self.rates):
            raise ValueError("some rate must be above 0")

    def promises(self, terms: Terms) -> Terms:
        """Its step is the longest that it takes."""
        size = max(self.rates) * (1.0 if self.rate else step_size(terms, 0)) * self.local_steps
        return super().promises(terms)._replace(step_scale=size * NO_FADING, step_delay=NO_FADING)

    def join(self, local: LocalObjective, neighbourhood: Neighbourhood) -> None:
        super().join(local, neighbourhood)
        self.settings, self.neighbourhood, self.stride = local.settings, neighbourhood, 0.0

    def last_update(self) -> Array:
        return np.asarray(self.local_steps * self.stride * self.memory.get("velocity", 0 * self.mixed))

    def step(
        self, now: float, seq: int, share: float, before: bytes, cited: bytes, link: Link | None, opens: bool
    ) -> bytes:
        settings, terms = self.settings, descent_terms(self.terms, self.stated, seq)
        self.mixed, self.after = mixed, after = scratch(settings, "step")
        mix_into(mixed, settings.vector(before), settings.vector(cited), share)
        size = step_size(terms, seq)
        self.stride = size * self._part(now) / self.local_steps * (1 - self.momentum)
        move = self._move(mixed, seq)
        for _ in range(1, self.local_steps):
            move += self._move(np.add(mixed, move, out=after), seq)
        if terms.budget_floor < math.inf and (length := norm(move)) > (longest := size * budget(terms, seq)):
            move *= longest / length
        np.add(mixed, move, out=after)
        if not norm(after) < terms.box:
            after.clip(-terms.box, terms.box, out=after)
        return after.tobytes()

    def _part(self, now: float) -> float:
        """Of the highest rate. By the clock, or agents that step more often would stop before the others."""
        rates, last = self.rates, len(self.rates) - 1
        progress = (now - self.neighbourhood.began) / self.settings.ticks
        place, along = divmod(last * min(max(progress, 0.0), 1.0), 1)
        return (rates[int(place)] * (1 - along) + rates[min(int(place) + 1, last)] * along) / max(rates)

    def _move(self, state: Array, seq: int) -> Array:
        """The velocity is kept without its factor 1 − momentum, which saves a pass over it."""
        gradient = self.gradient(state)
        if (velocity := self.memory.get("velocity")) is None:
            velocity = self.memory["velocity"] = np.zeros_like(state)
        velocity *= self.momentum
        velocity += gradient
        if not seq % TINY_EVERY:
            velocity *= np.abs(velocity) > TINY
        return np.multiply(velocity, -self.stride, out=gradient)
