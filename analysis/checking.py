"""Reading all that a scenario names, without running it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..scenarios.loading import Source, about, load_scenario
from ..scenarios.planning import make_plan
from ..scenarios.problems.table import TableProblem


class Findings(msgspec.Struct):
    agents: int
    edges: int
    rows: int | None
    notes: list[str]
    connected: bool
    parameters: int
    ticks: int


def check(scenario: Source, *, changes: Mapping[str, Any] | None = None) -> Findings:
    """Count a scenario's agents, edges and rows, and say what was merged or dropped. Bad input raises."""
    loaded = load_scenario(scenario, changes)
    with about(scenario):
        plan = make_plan(loaded)
    rows = len(plan.problem.targets) if isinstance(plan.problem, TableProblem) else None
    obstacle, settings = plan.obstacle(), plan.settings
    notes = [*filter(None, [obstacle]), *plan.notes]
    return Findings(
        settings.agents, len(plan.graph.edges), rows, notes, not obstacle, settings.dim, settings.ticks
    )
