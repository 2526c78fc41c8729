"""From a scenario to a plan that is ready to run."""

from ..common.errors import InputError
from ..common.progress import Progress, quietly
from ..scenarios.parts import defences
from ..scenarios.plan import Plan
from ..scenarios.planning import make_plan
from ..scenarios.schema import Scenario


def prepare(scenario: Scenario, progress: Progress = quietly) -> Plan:
    return rehearse(make_plan(scenario), progress)


def rehearse(plan: Plan, progress: Progress = quietly) -> Plan:
    """Add the thresholds that the defence needs."""
    if obstacle := plan.obstacle():
        raise InputError(f"topology: {obstacle}")
    if detectors := defences(plan.scenario.defence).detectors:
        from .rehearsal.calibration import calibrate

        plan.thresholds = calibrate(plan, detectors, progress)
    return plan
