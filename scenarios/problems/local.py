"""Rows that never leave their devices. What agents must agree on then stands in `[problem.public]`."""

import math
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NoReturn

import msgspec
import numpy as np

from ...common import kinds
from ...common.errors import InputError
from ...common.ids import slug
from ...node.config import Scaling
from ...node.objectives import LinearModel, Objective
from ...node.rows import Stored
from ...node.terms import Terms
from ..scaling import working_rows
from ..schema import Counting, Number, Positive, ProblemSection
from ..tables import TableSource, load_table
from . import Problem
from .table import SMALLEST_BOX, STEP_DELAY

PROPOSE = "`gossipguard propose` writes them from a sample"


class Public(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    columns: tuple[str, ...]  # the features, with each category's levels spelt out
    centres: tuple[Number, ...]
    scales: tuple[Positive, ...]
    target_centre: Number = 0.0
    target_scale: Positive = 1.0
    rows: Counting  # over all agents, roughly
    curvature: Positive
    size: Positive | None = None


@dataclass(kw_only=True, eq=False)
class LocalProblem(Problem):
    def rows(self, agent: int) -> Stored:
        assert self.scaling
        return Stored(b"", b"", len(self.scaling.features) + self.scaling.intercept)

    def _elsewhere(self, *_: object) -> NoReturn:
        raise InputError(
            "problem.local: the rows stay on the devices, so this scenario can be deployed, but not run or "
            f"rehearsed here. It needs defence.budget for `guard`, and no statistical detector: {PROPOSE}"
        )

    gradients = optimum = fit = reseeded = _elsewhere  # type: ignore[assignment]


def local_problem(section: ProblemSection, agents: list[str], objective: Objective) -> LocalProblem:
    public = _public(section)
    columns = public.columns, public.centres, public.scales
    target = section.target or "target", public.target_centre, public.target_scale
    scaling = Scaling(*columns, *target, intercept=isinstance(objective, LinearModel))
    exact = objective.convex and not section.batch
    step = section.step or (STEP_DELAY / public.curvature, STEP_DELAY)
    limits = public.curvature, float(public.rows), public.size if exact and public.size else math.inf
    return LocalProblem(
        objective=objective,
        dim=objective.dimension(len(public.columns) + scaling.intercept),
        weight=len(agents) / public.rows,
        terms=Terms(*step, section.box or SMALLEST_BOX, *limits, convex=exact, smooth=objective.smooth),
        start=section.start or (-0.1, 0.1),
        ticks_per_agent=1000,
        scaling=scaling,
    )


def own_source(section: ProblemSection, agent: str) -> TableSource:
    """How one agent reads its file. `{agent}` in the path stands for its id, as in bundle names."""
    source = TableSource(**{key: getattr(section, key) for key in TableSource.__struct_fields__})
    path = (section.local or "").replace("{agent}", slug(agent))
    return msgspec.structs.replace(source, path=path, keep_constant=True)


def read_own_rows(source: TableSource, scaling: Scaling, labels: bool) -> tuple[Stored, list[str]]:
    table = load_table(source, labels)
    if absent := [name for name in scaling.features if name not in table.names]:
        raise InputError(f"{table.origin}: gives no column {absent[0]!r}, which problem.public.columns names")
    features = table.features[:, [table.names.index(name) for name in scaling.features]]
    with np.errstate(over="ignore"):
        rows = working_rows(scaling, features, table.target)
    if not all(np.abs(part).max() < 1e100 for part in rows):
        raise InputError(f"{table.origin}: holds a value too large for the public scaling")
    return Stored.of(*rows), table.notes


def _public(section: ProblemSection) -> Public:
    if pooled := [key for key in ("path", "dataset", "owner", "sort_by") if getattr(section, key)]:
        raise InputError(f"problem.{pooled[0]}: does not go with problem.local, as there is no pooled table")
    if not PurePosixPath(section.local or "").is_absolute():
        raise InputError("problem.local: expected the absolute path of the file on each device")
    if not (section.public and section.target):
        raise InputError(f"problem.local: needs problem.target and the table [problem.public]; {PROPOSE}")
    public = kinds.convert(section.public, Public, "problem.public")
    if not len(public.columns) == len(public.centres) == len(public.scales) > 0:
        raise InputError("problem.public: columns, centres and scales must have the same length, at least 1")
    return public
