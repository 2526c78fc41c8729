"""What the agents minimise. Each module here is one `problem.model`."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ...common.kinds import Kind
from ...common.lanes import Array, Lane, accumulate, clamp, inner, lanes, rule

SQUARED, LOGISTIC, HUBER, ABSOLUTE = range(4)  # the built-in losses, as compiled code knows them


class Objective(Kind, frozen=True):
    """A loss over rows. Features arrive standardised."""

    labels: ClassVar[bool] = False  # targets are classes 0, 1, ...; otherwise they are standardised too
    convex: ClassVar[bool] = False  # promises convexity, exact float64 gradients and a true `curvature`
    smooth: ClassVar[bool] = True

    def dimension(self, features: int) -> int:
        """The number of parameters."""
        return features

    def loss(self, state: Array, features: Array, targets: Array) -> float:
        """The mean loss over the rows."""
        raise NotImplementedError

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        """A subgradient of `loss`."""
        raise NotImplementedError

    def mean_loss(self, states: Array, features: Array, targets: Array) -> float:
        """`loss`, averaged over several states."""
        return float(np.mean([self.loss(state, features, targets) for state in states]))

    def gradients(self, states: Array, features: Array, targets: Array, offsets: Lane) -> Array:
        """Each agent's summed gradient at its own state. Agent i holds rows `offsets[i]:offsets[i + 1]`."""
        sums = np.zeros(states.shape)
        for agent, (start, stop) in enumerate(pairwise(offsets)):
            if stop > start:
                sums[agent] = (stop - start) * self.gradient(
                    states[agent], features[start:stop], targets[start:stop]
                )
        return sums

    def curvature(self, features: Array) -> float:
        """How fast `gradient` can change. The first step size is its inverse."""
        return float(np.linalg.norm(features, 2) ** 2 / len(features))

    def minimise(self, features: Array, targets: Array, box: float, guess: Array) -> Array:
        """The minimum inside the box; a local one, near `guess`, if the loss is not convex."""
        from scipy.optimize import minimize

        options: dict[str, Any] = (
            {"maxiter": 5000, "ftol": 0, "gtol": 1e-11} if self.convex else {"maxiter": 200}
        )
        bounds = [(-box, box)] * len(guess)
        found = minimize(
            self.loss, guess, (features, targets), "L-BFGS-B", self.gradient, bounds=bounds, options=options
        )
        return np.asarray(found.x)


class LinearModel(Objective, frozen=True):
    """A convex loss of the prediction features·state."""

    convex = True
    code: ClassVar[int]
    bend: ClassVar[float] = 1.0  # the loss's largest second derivative
    steepest: ClassVar[float] = 1.0  # and its largest slope

    def penalty(self, predictions: Array, targets: Array) -> Array:
        raise NotImplementedError

    def loss(self, state: Array, features: Array, targets: Array) -> float:
        return float(self.penalty(state @ features.T, targets).mean())

    def mean_loss(self, states: Array, features: Array, targets: Array) -> float:
        blocks = np.array_split(states, min(len(states), 1 + len(states) * len(targets) // 2**22))
        return sum(len(block) * self.loss(block, features, targets) for block in blocks) / len(states)

    def gradients(self, states: Array, features: Array, targets: Array, offsets: Lane) -> Array:
        counts, sums = np.diff(offsets), np.zeros(states.shape)
        slopes = slope(self.code, np.einsum("rk,rk->r", features, states.repeat(counts, axis=0)), targets)
        sums[counts > 0] = np.add.reduceat(features * slopes[:, None], offsets[:-1][counts > 0])
        return sums

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        out = np.empty(len(state))
        linear_gradient(self.code, features, targets, 1 / len(targets), state, out)
        return out

    def curvature(self, features: Array) -> float:
        return self.bend * super().curvature(features)

    def compress(self, features: Array, targets: Array) -> tuple[Array, Array]:
        """Fewer rows with the same summed gradient, where the loss allows it."""
        return features, targets


@rule
def slope(loss: int, prediction: Lane, target: Lane) -> Lane:
    """The loss's derivative in the prediction."""
    if loss == SQUARED:
        return prediction - target
    if loss == LOGISTIC:
        return 1 / (1 + np.exp(clamp(-prediction, -700.0, 700.0))) - target
    if loss == HUBER:
        return clamp(prediction - target, -1.0, 1.0)
    return np.sign(prediction - target)


@rule
def linear_gradient(loss: int, rows: Array, targets: Array, weight: float, at: Array, out: Array) -> None:
    for k in lanes(len(out)):
        out[k] = 0.0
    for row in lanes(len(targets)):
        accumulate(out, weight * slope(loss, inner(rows[row], at), targets[row]), rows[row])
