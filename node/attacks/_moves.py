"""Moves that several attacks share."""

from typing import Annotated, Any, TypeGuard

import numpy as np
from msgspec import Meta

from ...common.lanes import Array, lanes, norm, rule
from ..insider import Insider, Turn
from ..messages import Message, Step
from ..optimisers import descend

Strength = Annotated[float, Meta(ge=0, le=1e9)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Index = Annotated[int, Meta(ge=0, le=10**9)]
Several = Annotated[int, Meta(ge=1, le=10**6)]
STEEPEST = 10**6  # a rank past the last


@rule
def pull(turn: Turn, aim: Array, reach: float, stiffness: float) -> None:
    """An honest step on stiffness·L·|x − reach·aim|² / 2, made no steeper than the loss can be."""
    terms, out = turn.terms, turn.out
    for k in lanes(len(out)):
        out[k] = stiffness * terms.curvature * (turn.mixed[k] - reach * aim[k])
    length = norm(out)
    if length > terms.size:
        for k in lanes(len(out)):
            out[k] *= terms.size / length
    descend(terms, turn.seq, turn.mixed, turn.shift, out)


@rule
def average(turn: Turn, out: Array) -> None:
    """The mean of the neighbours' states, or the attacker's own mix before it has heard one."""
    count = len(turn.around)
    for k in lanes(len(out)):
        out[k] = 0.0 if count else turn.mixed[k]
    for row in range(count):
        for k in lanes(len(out)):
            out[k] += turn.around[row, k] / count


def is_move(message: Message) -> TypeGuard[Step]:
    """Whether a message is a step, and not only the announcement of a first state."""
    return isinstance(message, Step) and bool(message.partner_state)


def reappear(insider: Insider, step: Step, state: bytes, **place: Any) -> Step:
    """A step that rests at `state`. Its `place`, a later `seq` or `epoch`, hides how it got there."""
    return insider.rewrite(step, before=state, after=state, share=0.0, **place)


def open_with_all(insider: Insider, now: float) -> None:
    for link in insider.standing:
        if link.latest.seq > link.spent:
            insider.exchange(now, link, link.latest, True)


def flat_direction(features: Array, target: Array, rank: int) -> Array:
    """The unit vector along which the rows vary least, or the `rank`-th after it, on the target's side."""
    features = features.reshape(len(features), -1)
    side = np.resize(target, features.shape[1])  # accomplices share it, and so pull the same way
    axes = np.linalg.svd(features, full_matrices=False).Vh[::-1]
    unseen = side - axes.T @ (axes @ side)
    if (length := np.linalg.norm(unseen)) > 1e-9:
        axes = np.vstack([unseen / length, axes])
    axis = axes[min(rank, len(axes) - 1)]
    return np.asarray(np.copysign(1, axis @ side) * axis)


def heading(insider: Insider, rank: int) -> Array:
    """The `flat_direction` of the attacker's own rows, or its target's if they tell nothing of the state."""
    if "heading" not in insider.memory:
        features, target = insider.true_rows[0], insider.target
        telling = len(features) and features.shape[1:] == target.shape
        insider.memory["heading"] = (
            flat_direction(features, target, rank) if telling else target / max(norm(target), 1e-100)
        )
    return np.asarray(insider.memory["heading"])


def restart(step: Step) -> dict[str, int]:
    """A place in a new epoch. Step 1 would have to start inside the public range of first states."""
    return {"epoch": step.epoch + 1, "seq": max(step.seq, 2)}


def are_classes(targets: Array) -> bool:
    """Other targets are standardised, so they are not all whole and positive."""
    return bool(np.all((targets >= 0) & (targets % 1 == 0)))
