from ...common.lanes import Array, Compiler, Matrix, State, floats, lanes, rule
from ..objectives import linear_gradient
from ..shard import LocalObjective
from ..terms import Terms, mix
from . import Optimiser, descend


class Dps(Optimiser):
    """The distributed projected subgradient method: x ← P_X[m − γ·∇f(m)], with m the mixed state."""

    obeys = ("size", "convexity", "smoothness")

    def direction(self, mixed: Array, size: float) -> Array:
        return self.gradient(mixed)

    def join(self, local: LocalObjective, compiler: Compiler) -> None:
        super().join(local, compiler)
        self.advance = compiler(advance)

    def step(self, seq: int, share: float, before: bytes, cited: bytes) -> bytes:
        if (loss := self.local.loss) is None:
            return super().step(seq, share, before, cited)
        (rows, targets, weight), after = self.local.shard, self.after
        self.advance(self.terms, seq, share, before, cited, loss, rows, targets, weight, self.mixed, after)
        return after.tobytes()


@rule
def advance(
    terms: Terms, seq: int, share: float, before: State, cited: State,
    loss: int, features: Matrix, targets: Array, weight: float, mixed: Array, after: Array,
) -> None:  # fmt: skip
    """A whole step on a linear model, written to `mixed` and `after`."""
    own, other = floats(before), floats(cited)
    for k in lanes(len(mixed)):
        mixed[k] = mix(own[k], other[k], share)
    linear_gradient(loss, features, targets, weight, mixed, after)
    descend(terms, seq, mixed, after)
