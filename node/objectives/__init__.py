"""What the agents minimise. Each module here is one `problem.model`."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct

from ...common.kinds import Kind
from ...common.lanes import Array, Lane, accumulate, clamp, inner, lanes, position, rule
from ...common.streams import uniform
from ..config import Scaling

SQUARED, LOGISTIC, HUBER, ABSOLUTE = range(4)  # the built-in losses, as compiled code knows them
STEPS_BACK = 4.0


Strength = Annotated[float, Meta(ge=0, le=1e100)]


class Penalty(Struct, frozen=True, forbid_unknown_fields=True):
    """Adds ridge·|β|²/2 + lasso·|β|₁ to the mean loss, for the slopes β in the user's units."""

    ridge: Strength = 0.0
    lasso: Strength = 0.0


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

    def curvature(self, features: Array) -> float:
        """How fast `gradient` can change. The first step size is its inverse."""
        return float(np.linalg.norm(features, 2) ** 2 / len(features))

    def penalties(self, scaling: Scaling | None) -> tuple[Array, Array]:
        """The ridge's strength and the lasso's, for each standardised parameter."""
        return np.zeros(0), np.zeros(0)


class LinearModel(Objective, frozen=True):
    """A convex loss of the prediction features·state."""

    penalty: Strength | Penalty = 0.0  # a number is a ridge

    convex = True
    code: ClassVar[int | None] = None
    bend: ClassVar[float] = 1.0  # the loss's largest second derivative
    steepest: ClassVar[float] = 1.0  # and its largest slope

    def row_losses(self, predictions: Array, targets: Array) -> Array:
        raise NotImplementedError

    def loss(self, state: Array, features: Array, targets: Array) -> float:
        return float(self.row_losses(state @ features.T, targets).mean())

    def mean_loss(self, states: Array, features: Array, targets: Array) -> float:
        blocks = np.array_split(states, min(len(states), 1 + len(states) * len(targets) // 2**22))
        return sum(len(block) * self.loss(block, features, targets) for block in blocks) / len(states)

    def gradient(self, state: Array, features: Array, targets: Array) -> Array:
        out = np.empty(len(state))
        assert self.code is not None
        linear_gradient(self.code, features, targets, 1 / len(targets), state, out)
        return out

    def curvature(self, features: Array) -> float:
        return self.bend * super().curvature(features)

    def hessian(self, state: Array, features: Array) -> Array:
        """Of the mean loss. Where the loss has kinks, that of least squares stands in."""
        return features.T @ features / len(features)

    def overshoot(self, state: Array, features: Array, targets: Array) -> float:
        """A part of the curvature at zero, with which a few steps lead back from a state that is too far out.

        A loss on classes is flat there. Rows that told the classes apart may have led to such a state.
        """
        outward = float(self.gradient(state, features, targets) @ state)
        if outward <= 0:
            return 0.0
        steepness = float(state @ self.hessian(0 * state, features) @ state)
        return min(1.0, STEPS_BACK * outward / max(steepness, 1e-300))

    def predict(self, state: Array, features: Array) -> Array:
        """The target, or a chance for each class."""
        return features @ state

    @property
    def strengths(self) -> Penalty:
        return self.penalty if isinstance(self.penalty, Penalty) else Penalty(self.penalty)

    def penalties(self, scaling: Scaling | None) -> tuple[Array, Array]:
        if not scaling:
            return super().penalties(scaling)
        slopes = np.append(scaling.target_scale / np.array(scaling.scales), 0.0)
        slopes = np.resize(slopes, self.dimension(len(slopes)))
        unit, strengths = scaling.target_scale**2, self.strengths
        return (strengths.ridge / unit * slopes * slopes).clip(max=1e12), (
            strengths.lasso / unit * slopes
        ).clip(max=1e12)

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
def sampled_gradient(
    loss: int, rows: Array, targets: Array, weight: float,
    batch: int, key: Lane, draw: int, at: Array, out: Array,
) -> None:  # fmt: skip
    """On the `draw`-th mini-batch of a stream."""
    for k in lanes(len(out)):
        out[k] = 0.0
    scale = weight * len(targets) / batch
    for each in lanes(batch):
        row = np.int64(uniform(key, draw * batch + position(each), 0.0, len(targets)))
        accumulate(out, scale * slope(loss, inner(rows[row], at), targets[row]), rows[row])


@rule
def linear_gradient(loss: int, rows: Array, targets: Array, weight: float, at: Array, out: Array) -> None:
    for k in lanes(len(out)):
        out[k] = 0.0
    for row in lanes(len(targets)):
        accumulate(out, weight * slope(loss, inner(rows[row], at), targets[row]), rows[row])
