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


def refuse_simulated(plan: Plan) -> None:
    """What agents on clocks of their own cannot do."""
    if plan.settings.synchronous:
        raise InputError("optimiser.synchronous: needs the shared clock of `sim`")
    if any(attacker.omniscient for attacker in plan.attackers.values()):
        raise InputError("attacker.omniscient: only `sim` can show an attacker every agent. Set it to false")
