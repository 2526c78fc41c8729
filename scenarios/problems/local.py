"""Rows that never leave their devices. The agents agree on a scaling, unless the scenario fixes one."""

import math
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec

from ...common import kinds
from ...common.errors import InputError
from ...common.ids import agent_id, slug
from ...node.objectives import Objective
from ...node.rows import Stored
from ..readers.options import LogSource
from ..readers.spelling import fold
from ..schema import Counting, Number, Positive, ProblemSection
from . import Problem
from .table import STEP_DELAY, table_fields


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
        return Stored(
            b"",
            b"",
            len(self.scaling.features) + (self.scaling.intercept and self.terms.curvature < math.inf),
        )


def local_problem(
    section: ProblemSection, agents: list[str], objective: Objective, seed: int
) -> LocalProblem:
    _check_local(section, objective)
    levels = {name.casefold(): list(map(agent_id, each)) for name, each in section.categories.items()}
    names = [
        column
        for name in section.features or ()
        for column in (
            [f"{name}={level}" for level in levels[name.casefold()][1:]]
            if name.casefold() in levels
            else [name]
        )
    ]
    if not section.public:
        return LocalProblem(**table_fields(section, objective, names, section, seed))
    public = kinds.convert(section.public, Public, "problem.public")
    if not len(public.columns) == len(public.centres) == len(public.scales) > 0:
        raise InputError("problem.public: columns, centres and scales must have the same length, at least 1")
    problem = LocalProblem(**table_fields(section, objective, list(public.columns), section, seed))
    assert problem.scaling
    problem.weight, problem.scaling = len(agents) / public.rows, msgspec.structs.replace(
        problem.scaling, centres=public.centres, scales=public.scales,
        target_centre=public.target_centre, target_scale=public.target_scale,
    )  # fmt: skip
    if problem.neural:
        return problem
    scale, delay = section.step or (STEP_DELAY / public.curvature, STEP_DELAY)
    size = public.size if problem.terms.convex and public.size else math.inf
    problem.terms = problem.terms._replace(
        step_scale=scale, step_delay=delay, curvature=public.curvature, rows=float(public.rows), size=size
    )
    return problem


def own_source(section: ProblemSection, agent: str) -> LogSource:
    """How one agent reads its file. `{agent}` in the path stands for its id, as in bundle names."""
    source = LogSource(**{key: getattr(section, key) for key in LogSource.__struct_fields__})
    return msgspec.structs.replace(source, path=(section.local or "").replace("{agent}", slug(agent)))


def _check_local(section: ProblemSection, objective: Objective) -> None:
    if pooled := [
        key for key in ("path", "dataset", "owner", "sort_by", "dirichlet", "shape") if getattr(section, key)
    ]:
        raise InputError(f"problem.{pooled[0]}: does not go with problem.local, as there is no pooled table")
    if not PurePosixPath(section.local or "").is_absolute():
        raise InputError("problem.local: expected the absolute path of the file on each device")
    if not (section.target and (section.public or section.features is not None)):
        raise InputError(
            "problem.local: needs problem.target and problem.features, so that all devices read alike"
        )
    if objective.labels and not (section.classes or section.public):
        raise InputError("problem.local: needs problem.classes, since a device may not hold every class")
    if scored := [key for key in ("holdout", "metrics") if getattr(section, key)]:
        raise InputError(f"problem.{scored[0]}: does not go with problem.local, as nothing scores a fleet")
    names = [section.target, *(section.features or section.public.get("columns", ()))]
    if len(set(map(fold, names))) < len(names):
        raise InputError("problem.features: must name each column once, and not the target")
    for name, (least, greatest) in section.valid.items():
        if fold(name) not in map(fold, names):
            raise InputError(f"problem.valid: unknown column {name!r}. {kinds.suggest(name, names)}")
        if not least <= greatest:
            raise InputError(f"problem.valid.{name}: expected [least, greatest]")
