"""The optimum of pooled rows. It serves only to score a run: no agent could compute it."""

from typing import Any

import numpy as np

from ...common.lanes import Array
from ...node.objectives import LinearModel, Objective
from ...node.objectives.linear import Linear

NEWTON_DIM = 2000  # beyond this many parameters, no Hessian is formed
NEWTON_STEPS = 200


class Loss:
    """The mean loss over some rows, with its penalty. `factor` undoes a compression of the rows."""

    def __init__(
        self, objective: Objective, features: Array, targets: Array, penalties: tuple[Array, Array]
    ) -> None:
        self.objective, self.rows, self.count = objective, (features, targets), len(targets)
        self.ridge, self.lasso = (each if each.any() else np.zeros(1) for each in penalties)
        if isinstance(objective, Linear) and len(targets) > features.shape[1] + 1:
            triangle = np.asarray(np.linalg.qr(np.column_stack(self.rows), mode="r"))
            self.rows = triangle[:, :-1].copy(), triangle[:, -1].copy()
        self.factor = len(self.rows[1]) / self.count
        self.penalised = bool(self.ridge.any() or self.lasso.any())

    def __call__(self, state: Array) -> float:
        return self.mean(state[None])

    def mean(self, states: Array) -> float:
        penalty = (self.ridge * states**2 / 2 + self.lasso * np.abs(states)).sum(axis=1).mean()
        return float(self.factor * self.objective.mean_loss(states, *self.rows) + penalty)

    def gradient(self, state: Array) -> Array:
        """Without the lasso's."""
        return self.factor * np.asarray(self.objective.gradient(state, *self.rows)) + self.ridge * state

    def hessian(self, state: Array) -> Array:
        assert isinstance(self.objective, LinearModel)
        return self.factor * self.objective.hessian(state, self.rows[0]) + self.ridge * np.eye(len(state))


def minimise(loss: Loss, box: float, guess: Array) -> Array:
    """The minimum inside the box; the nearest to `guess` if there are several, or a local one."""
    objective, (features, targets) = loss.objective, loss.rows
    if not isinstance(objective, LinearModel):
        return _search(loss, box, guess)
    if not objective.smooth:
        return _least_deviations(features, targets).clip(-box, box)
    if isinstance(objective, Linear) and not loss.penalised:
        free = guess + np.linalg.lstsq(features, targets - features @ guess, rcond=1e-10)[0]
    elif len(guess) <= NEWTON_DIM:
        free = _newton(loss, len(guess))
        if not loss.penalised:
            values, axes = np.linalg.eigh(loss.hessian(0 * guess))
            unseen = axes[:, values < 1e-14 * values[-1]]
            free += unseen @ (unseen.T @ (guess - free))
    else:
        return _search(loss, box, guess)
    return free if np.abs(free).max() <= box else _search(loss, box, guess.clip(-box, box))


def _newton(loss: Loss, dim: int) -> Array:
    state = np.zeros(dim)
    least = loss(state)
    for _ in range(NEWTON_STEPS):
        step = _newton_step(loss, state)
        size = next((size for size in 0.5 ** np.arange(30) if loss(state + size * step) <= least), 0.0)
        state += size * step
        before, least = least, loss(state)
        if before - least < 1e-16:
            break
    return state


def _newton_step(loss: Loss, state: Array) -> Array:
    """To the minimum of the quadratic model. A lasso's multipliers solve a least squares with bounds."""
    values, axes = np.linalg.eigh(loss.hessian(state))
    root, gradient = axes / np.sqrt(np.maximum(values, 1e-14 * values[-1] + 1e-300)), loss.gradient(state)
    if loss.lasso.any():
        from scipy.optimize import lsq_linear

        held, wanted = loss.lasso > 0, root.T @ gradient - np.linalg.solve(root, state)
        bounds = -loss.lasso[held], loss.lasso[held]
        gradient[held] += lsq_linear(root.T[:, held], -wanted, bounds, "bvls", tol=1e-14).x
    return np.asarray(-root @ (root.T @ gradient))


def _least_deviations(features: Array, targets: Array) -> Array:
    from scipy.optimize import linprog

    # The dual programme has one constraint per parameter, and its multipliers are the fit.
    dual = linprog(
        -targets, A_eq=features.T, b_eq=np.zeros(features.shape[1]), bounds=(-1, 1), method="highs-ipm"
    )
    return np.asarray(-dual.eqlin.marginals)


def _search(loss: Loss, box: float, guess: Array) -> Array:
    from scipy.optimize import minimize

    options: dict[str, Any] = (
        {"maxiter": 5000, "ftol": 0, "gtol": 1e-11} if loss.objective.convex else {"maxiter": 200}
    )

    def slope(state: Array) -> Array:
        return loss.gradient(state) + loss.lasso * np.sign(state)

    return np.asarray(
        minimize(loss, guess, (), "L-BFGS-B", slope, bounds=[(-box, box)] * len(guess), options=options).x
    )
