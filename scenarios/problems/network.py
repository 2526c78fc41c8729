"""The public numbers that suit a neural network. They follow from its initialisation, and from no row."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...common.errors import InputError
from ...common.lanes import norm
from ...common.streams import stream
from ...node.config import Neural
from ...node.objectives.neural import TorchObjective
from ...node.terms import Terms, step_size
from ..schema import ProblemSection

RATE, STEP_DELAY = 0.3, 400.0
BATCH, HOLDOUT, WAKES = 32, 0.2, 300
MAX_WEIGHTS = 5_000_000  # so that a proof's three states fit in one trace record
DIGITS_SHAPE = (8, 8)


def network_fields(
    section: ProblemSection,
    objective: TorchObjective,
    shape: tuple[int, ...],
    classes: int,
    box: float,
    seed: int,
) -> dict[str, Any]:
    """Of a `Problem`, for rows of this shape."""
    objective = replace(objective, outcomes=max(classes, 1), row_shape=shape if len(shape) > 1 else ())
    features, seed = math.prod(shape), stream(seed, "weights") % 2**62
    if (dim := objective.dimension(features)) > MAX_WEIGHTS:
        raise InputError(
            f"problem.model: the network has {dim:,} weights, and may have {MAX_WEIGHTS:,} at most"
        )
    objective.check_outputs(first := objective.initial_state(features, seed), shape)
    # Another processor or PyTorch may draw other weights, which must convict nobody.
    widest = min(box, 2 * float(np.abs(first).max()))
    scale, delay = section.step or (RATE * STEP_DELAY, STEP_DELAY)
    return {
        "objective": objective,
        "dim": dim,
        "terms": Terms(scale, delay, box, delay / scale, 1.0, convex=False, smooth=False),
        "start": section.start or (-widest, widest),
        "ticks_per_agent": WAKES,
        "batch": BATCH if section.batch is None else section.batch,
        "neural": Neural(features, None if section.start else seed),
    }


def audited(terms: Terms, objective: TorchObjective, neural: Neural) -> Terms:
    """With a bound on updates: half the length of the first state, which no sound step comes near."""
    longest = max(1.0, norm(objective.initial_state(neural.features, 0)) / 2)
    return terms._replace(budget_floor=longest / step_size(terms, 0))
