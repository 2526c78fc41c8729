"""From a scenario to a plan that is ready to run."""

from ..common.errors import InputError
from ..common.progress import Progress, quietly
from ..node.defences import Need, needs
from ..scenarios.parts import defences
from ..scenarios.plan import Plan
from ..scenarios.planning import make_plan
from ..scenarios.schema import Scenario


def prepare(scenario: Scenario, progress: Progress = quietly) -> Plan:
    return rehearse(make_plan(scenario), progress)


def rehearse(plan: Plan, progress: Progress = quietly) -> Plan:
    """Add the budget and the thresholds that the defence needs."""
    if obstacle := plan.obstacle():
        raise InputError(f"topology: {obstacle}")
    if Need.BUDGET in needs(plan.settings):
        progress("setting the budget", 0.0)
        plan = _with_budget(plan)
    if detectors := defences(plan.scenario.defence).detectors:
        from .rehearsal.calibration import calibrate

        plan.thresholds = calibrate(plan, detectors, progress)
    return plan


def _with_budget(plan: Plan) -> Plan:
    section, terms = plan.scenario.defence, plan.settings.terms
    if section.budget:
        own = {
            "budget_floor": section.budget,
            "budget_surge": section.budget_surge,
            "budget_fade": section.budget_fade,
        }
        # No link can have to carry more than the gradients of half the agents.
        terms = terms._replace(**own, flow=plan.settings.agents / 2)  # type: ignore[arg-type]
    elif plan.scenario.problem.local:
        raise InputError(
            "defence.budget: rows that stay on the devices cannot be rehearsed, so give a budget"
        )
    else:
        from .rehearsal.budget import rehearse_budget

        plan = rehearse_budget(plan)
        terms = plan.settings.terms
    return plan.with_settings(terms=terms._replace(flow=section.flow or terms.flow))
