"""A user's table, dealt out to the agents. Nothing here looks at the rows' values."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.errors import InputError
from ...common.ids import agent_id
from ...common.lanes import Array
from ...common.streams import stream
from ...node.config import Scaling
from ...node.objectives import LinearModel, Objective
from ...node.objectives.logistic import Logistic
from ...node.objectives.mlp import Mlp
from ...node.objectives.neural import TorchObjective
from ...node.objectives.softmax import Softmax
from ...node.rows import Rows, Stored
from ...node.terms import Terms
from ..schema import ProblemSection
from ..tables import Table, TableSource, dirichlet_split, split_notes, split_rows
from . import Problem
from .network import HOLDOUT, network_fields

STEP_DELAY = 40.0
BOX = 1e6  # only a bound on what a message may hold: fits are about 1 in working units
ROUNDING_ROWS = 1e6  # for the audit's slack, as nobody knows the true count


@dataclass(kw_only=True, eq=False)
class TableProblem(Problem):
    features: Array  # the user's units, agent after agent, as they hold them at the end
    targets: Array
    offsets: NDArray[np.int64]
    held_out: Rows
    columns: list[str]  # the name of each value in a row; none for images that came as arrays
    logs: list[Rows] | None = None  # all the rows that each agent ever gets, if they arrive during the run

    def shard(self, agent: int) -> Rows:
        own = slice(self.offsets[agent], self.offsets[agent + 1])
        return self.features[own], self.targets[own]

    def rows(self, agent: int) -> Stored:
        return Stored.of(*self.shard(agent))


def table_problem(
    section: ProblemSection, agents: list[str], objective: Objective, seed: int, table: Table
) -> TableProblem:
    _check_classes(section, table, objective)
    if not (neural := isinstance(objective, TorchObjective)) and table.features.ndim > 2:
        from ..readers.tables.images import as_columns

        table = as_columns(table)
    if section.holdout is None and table.test:
        held_out = table.test
    else:
        part = HOLDOUT * neural if section.holdout is None else section.holdout
        table, held_out = _hold_out(table, part, stream(seed, "holdout"))
    shares = _shares(section, table, agents, stream(seed, "split"))
    ignored = table.test is not None and section.holdout is not None
    unused, logs = ["the files' own test set is not used, as problem.holdout is set"] * ignored, None
    if section.arrivals:
        if section.arrivals.drift and objective.labels:
            raise InputError("problem.arrivals.drift: cannot be added to a class. Use sort_by and window")
        table = replace(table, target=table.target.copy())
        for share in shares:
            table.target[share] += np.linspace(0, section.arrivals.drift, len(share))
        logs = [(table.features[share], table.target[share]) for share in shares]
        shares = [share[-(section.window or 0) :] for share in shares]
    order = np.concatenate(shares)
    return TableProblem(
        **table_fields(section, objective, table.names, table.recipe, seed, table.features.shape[1:]),
        notes=[*table.notes, *unused, *split_notes(agents, shares)],
        features=table.features[order],
        targets=table.target[order],
        offsets=np.cumsum([0, *map(len, shares)]),
        held_out=held_out,
        columns=(table.recipe.features or []) if table.features.ndim > 2 else table.names,
        logs=logs,
    )


def table_fields(
    section: ProblemSection, objective: Objective, names: list[str], recipe: TableSource,
    seed: int, shape: tuple[int, ...] = (),
) -> dict[str, Any]:  # fmt: skip
    """What follows from a table's column names and levels. The agents agree on the rest."""
    classes = tuple(map(agent_id, recipe.classes or ()))
    if isinstance(objective, Logistic | Softmax) and len(classes) > 2:
        objective = Softmax(penalty=objective.penalty, outcomes=len(classes))
    linear, step = isinstance(objective, LinearModel), section.step or (STEP_DELAY, STEP_DELAY)
    convex, box = objective.convex and not section.batch, section.box or BOX
    if isinstance(objective, TorchObjective):
        fields = network_fields(section, objective, shape or (len(names),), len(classes), box, seed)
    else:
        fields = {
            "objective": objective,
            "dim": objective.dimension(len(names) + linear),
            "terms": Terms(*step, box, math.inf, ROUNDING_ROWS, convex=convex, smooth=objective.smooth),
            "start": section.start or (-0.1, 0.1),
            "ticks_per_agent": 3000 if section.arrivals else 1000,
            "batch": section.batch or 0,
        }
    return fields | {
        "weight": 1.0,
        "scaling": Scaling(
            tuple(names),
            (0.0,) * len(names),
            (1.0,) * len(names),
            recipe.target or "target",
            intercept=linear,
        ),
        "classes": classes,
        "categories": {name: tuple(map(agent_id, levels)) for name, levels in recipe.categories.items()},
    }


def _shares(section: ProblemSection, table: Table, agents: list[str], seed: int) -> list[NDArray[np.intp]]:
    if not section.dirichlet:
        return split_rows(table, agents, seed)
    if not table.classes:
        raise InputError("problem.dirichlet: deals out classes, and this model's target is a number")
    if table.owners is not None or table.sort_key is not None:
        raise InputError("problem.dirichlet: does not go with owner, sort_by or a file for each agent")
    return dirichlet_split(table, len(agents), section.dirichlet, seed)


def _check_classes(section: ProblemSection, table: Table, objective: Objective) -> None:
    count, linear = len(table.classes or ()), isinstance(objective, LinearModel)
    if (
        (linear or isinstance(objective, Mlp))
        and not section.classes
        and count > max(20, math.sqrt(len(table.target)))
    ):
        remedy = 'model = "linear"' if linear else "regression = true"
        raise InputError(
            f"{table.origin}: the target has {count:,} different values, so it looks like a number and not a "
            f"class. Choose {remedy}, or list them under classes"
        )


def _hold_out(table: Table, part: float, seed: int) -> tuple[Table, Rows]:
    rows = len(table.target)
    if not part:
        return table, (table.features[:0], table.target[:0])
    if not 0 < (count := round(part * rows)) < rows:
        raise InputError(f"problem.holdout: {part:g} of {rows:,} rows leaves none to test on, or none to fit")
    kept = np.random.default_rng(seed).permutation(rows) >= count
    owners = table.owners and np.array(table.owners, object)[kept].tolist()
    keys = None if table.sort_key is None else table.sort_key[kept]
    fitted = replace(
        table, features=table.features[kept], target=table.target[kept], owners=owners, sort_key=keys
    )
    return fitted, (table.features[~kept], table.target[~kept])
