from typing import Annotated

from msgspec import Meta

from ...common.lanes import Array, Key, Matrix, State, floats, lanes, rule, tail
from ..neighbourhood import Link, Neighbourhood
from ..objectives import linear_gradient, sampled_gradient
from ..objectives.local import LocalObjective
from ..terms import STATED, Terms, descent_terms, mix
from . import Optimiser, descend


class Dps(Optimiser):
    """The distributed projected subgradient method: x ← P_X[m − γ·∇f(m)], with m the mixed state.

    Its step fades `stretch` times as slowly as the problem's own.
    """

    stretch: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1.0

    obeys = ("size", "convexity", "smoothness")

    def direction(self, mixed: Array, size: float) -> Array:
        return self.gradient(mixed)

    def promises(self, terms: Terms) -> Terms:
        return terms._replace(
            step_scale=self.stretch * terms.step_scale, step_delay=self.stretch * terms.step_delay
        )

    def join(self, local: LocalObjective, neighbourhood: Neighbourhood) -> None:
        super().join(local, neighbourhood)
        if local.loss is not None:
            self.advance = neighbourhood.compiler(advance)

    def step(
        self, now: float, seq: int, share: float, before: bytes, cited: bytes, link: Link | None, opens: bool
    ) -> bytes:
        if (loss := self.local.loss) is None:
            return super().step(now, seq, share, before, cited, link, opens)
        (rows, targets, weight, batch, key), after = self.local.shard, self.after
        self.advance(
            self.terms, self.stated, seq, share, before, cited,
            loss, rows, targets, weight, batch, key, self.mixed, after,
        )  # fmt: skip
        return after.tobytes()


@rule
def advance(
    terms: Terms, stated: Array, seq: int, share: float, before: State, cited: State,
    loss: int, features: Matrix, targets: Array, weight: float, batch: int, key: Key,
    mixed: Array, after: Array,
) -> None:  # fmt: skip
    """A whole step on a linear model, written to `mixed` and `after`."""
    own, other = floats(before), floats(cited)
    for k in lanes(len(mixed)):
        mixed[k] = mix(own[k], other[k], share)
    if 0 < batch < len(targets):
        sampled_gradient(loss, features, targets, weight, batch, key, seq, mixed, after)
    else:
        linear_gradient(loss, features, targets, weight, mixed, after)
    descend(descent_terms(terms, stated, seq), seq, mixed, tail(stated, STATED + len(mixed)), after)
