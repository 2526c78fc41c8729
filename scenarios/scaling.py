"""Between a table's own units and the standardised ones that agents work in."""

import numpy as np

from ..common.lanes import Array
from ..node.config import Scaling
from ..node.objectives import LinearModel, Objective
from ..node.rows import Rows


def fit_scaling(
    objective: Objective, names: list[str], features: Array, target: str, targets: Array
) -> Scaling:
    centre, scale = (0.0, 1.0) if objective.labels else (float(targets.mean()), float(targets.std()) or 1.0)
    scales = np.where((spread := features.std(axis=0)) > 0, spread, 1.0)
    columns = tuple(names), tuple(features.mean(axis=0).tolist()), tuple(scales.tolist())
    return Scaling(*columns, target, centre, scale, intercept=isinstance(objective, LinearModel))


def working_rows(scaling: Scaling, features: Array, targets: Array) -> Rows:
    scaled = np.ones((len(features), len(scaling.features) + scaling.intercept))
    scaled[:, : len(scaling.features)] = (features - scaling.centres) / scaling.scales
    return scaled, (targets - scaling.target_centre) / scaling.target_scale


def parameter_names(scaling: Scaling | None, dim: int) -> list[str]:
    if scaling and scaling.intercept:
        return [*scaling.features, "intercept"]
    return [f"x{k}" for k in range(1, dim + 1)]


def user_state(scaling: Scaling | None, state: Array) -> Array:
    """A linear model's coefficients in the user's units. Other models have only working units."""
    if not (scaling and scaling.intercept):
        return state
    slopes = state[..., :-1] * scaling.target_scale / scaling.scales
    intercept = scaling.target_centre + state[..., -1] * scaling.target_scale - slopes @ scaling.centres
    return np.concatenate([slopes, intercept[..., None]], axis=-1)


def working_state(scaling: Scaling | None, state: Array) -> Array:
    if not (scaling and scaling.intercept):
        return state
    intercept = state[-1] + state[:-1] @ scaling.centres - scaling.target_centre
    return np.append(state[:-1] * scaling.scales, intercept) / scaling.target_scale
