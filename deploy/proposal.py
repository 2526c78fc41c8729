"""From a scenario on a sample to one whose rows stay on the devices."""

import math

import msgspec
from msgspec.structs import replace

from ..common.errors import InputError
from ..common.progress import Progress, quietly
from ..engines.prepare import prepare
from ..node.defences import Need, needs
from ..scenarios.parts import defences
from ..scenarios.planning import make_plan
from ..scenarios.problems.local import Public
from ..scenarios.schema import Scenario
from ..scenarios.tables import load_table

MARGIN = 2.0  # the devices' rows will differ from the sample's


def propose(
    sample: Scenario, local: str, rows: int | None = None, progress: Progress = quietly
) -> tuple[Scenario, list[str]]:
    """A scenario for devices that hold about `rows` rows in all, each in its file `local`; and notes."""
    section = sample.problem
    if section.kind != "table" or section.local:
        raise InputError("problem: a proposal needs a sample table: set problem.path and problem.target")
    if detectors := defences(sample.defence).detectors:
        raise InputError(
            f"defence: {detectors[0].kind} is calibrated on the agents' rows, which stay on the devices"
        )
    plan = prepare(sample, progress)
    scaling, terms = plan.settings.scaling, plan.settings.terms
    assert scaling
    public = Public(
        columns=scaling.features,
        centres=scaling.centres,
        scales=scaling.scales,
        target_centre=scaling.target_centre,
        target_scale=scaling.target_scale,
        rows=int(terms.rows) if rows is None else rows,
        curvature=MARGIN * terms.curvature,
        size=MARGIN * terms.size if terms.size < math.inf else None,
    )
    recipe = load_table(section, plan.problem.objective.labels).recipe
    problem = replace(
        section,
        **dict.fromkeys(("path", "dataset", "owner", "sort_by")),
        **{key: getattr(recipe, key) for key in ("target", "features", "categories", "classes")},
        step=(terms.step_scale, terms.step_delay),
        box=terms.box,
        local=local,
        public=msgspec.to_builtins(public),
    )
    defence, notes = sample.defence, list(plan.notes)
    if Need.BUDGET in needs(plan.settings) and not defence.budget:
        budget = {"budget": MARGIN * terms.budget_floor, "budget_surge": MARGIN * terms.budget_surge}
        defence = replace(defence, **budget, budget_fade=terms.budget_fade, flow=terms.flow)
    if not (section.owner or section.sort_by):
        notes.append(
            "the sample was dealt out at random, so the limits suit devices with similar rows. "
            "If they differ, name the sample's device column as problem.owner"
        )
    if rows is None:
        notes.append(
            f"the devices are taken to hold {public.rows:,} rows in all, as the sample does; see --rows"
        )
    proposed = replace(plan.scenario, problem=problem, defence=defence)
    make_plan(proposed)  # refuses a bad path or row count now, not at deployment
    return proposed, notes
