"""From a scenario on a sample to one whose rows stay on the devices."""

from msgspec.structs import replace

from ..common.errors import InputError
from ..scenarios.parts import defences
from ..scenarios.planning import make_plan
from ..scenarios.schema import Scenario
from ..scenarios.tables import load_table


def propose(sample: Scenario, local: str) -> tuple[Scenario, list[str]]:
    """A scenario for devices that each hold the file `local`; and notes. Only names and levels carry over."""
    section = sample.problem
    if section.kind != "table" or section.local:
        raise InputError("problem: a proposal needs a sample table: set problem.path and problem.target")
    if detectors := defences(sample.defence).detectors:
        raise InputError(
            f"defence: {detectors[0].kind} is calibrated on the agents' rows, which stay on the devices"
        )
    plan = make_plan(sample)
    recipe = load_table(section, plan.problem.objective.labels).recipe
    problem = replace(
        section,
        **dict.fromkeys(("path", "dataset", "owner", "sort_by")),
        **{key: getattr(recipe, key) for key in ("target", "features", "categories", "classes")},
        holdout=0.0,
        local=local,
    )
    proposed = replace(plan.scenario, problem=problem)
    make_plan(proposed)  # refuses a bad path now, not at deployment
    return proposed, plan.notes
