"""The report on a run or a replay."""

from pathlib import Path
from typing import Literal

from ...common.files import read_json
from ..pictures.course import course_of
from ..results.history import FILE, load_history
from ..results.summary import VERSION, Summary
from ..results.verdict import PLANTED, coefficients, verdict
from .cases import MAX_CASES, cases
from .content import Content, Table, figure, own_file, table
from .detectors import detector_panels
from .timeline import overview_panel, state_panel, timeline


def describe(folder: Path) -> Content:
    summary = read_json(folder / "summary.json", Summary, VERSION)
    history = load_history(folder) if (folder / FILE).exists() else None
    scenario = own_file(folder, "scenario.toml")
    content = Content(
        " · ".join(filter(None, [summary.name or "run", f"defence: {summary.defence}"])),
        verdict(summary),
        _tone(summary),
        _tiles(summary),
        list(summary.notes),
        tables=_tables(summary),
        cases=cases(folder, summary, history),
        scenario=scenario.read_text("utf-8") if scenario else "",
    )
    if history:
        course = course_of(history)
        content.timeline = timeline(history, summary, course)
        content.panels = [overview_panel(history, summary, course)]
        if history.optimum is not None:
            content.panels.append(state_panel(history, summary, course))
    else:
        content.notes.append("traces alone tell neither the graph nor the optimum, so those are not drawn")
    content.panels += detector_panels(summary, history)
    if len(summary.cuts) + len(summary.alerts) > MAX_CASES:
        content.notes.append(
            f"the evidence covers {MAX_CASES:,} cuts and alerts; summary.json lists them all"
        )
    return content


def _tone(summary: Summary) -> Literal["good", "mixed", "bad", ""]:
    if summary.status == "unknown":
        return ""
    sound = summary.status in ("converged", "trained") and summary.metrics.get("backdoor", 0) <= PLANTED
    if summary.false_cuts or summary.status == "diverged" or (summary.missed and not sound):
        return "bad"
    return "good" if sound and not summary.missed else "mixed"


def _tiles(summary: Summary) -> dict[str, str]:
    tiles = {
        "agents": len(summary.agents),
        "attackers": None if summary.attackers is None else len(summary.attackers),
        "cuts": len(summary.cuts),
        "false cuts": summary.false_cuts,
        "links missed": summary.missed,
        "excess loss": summary.excess_loss,
        "standard errors off": summary.standard_errors,
        **{name.replace("_", " "): value for name, value in summary.metrics.items()},
        "steps": summary.updates,
    }
    return {name: figure(value) for name, value in tiles.items() if value is not None}


def _tables(summary: Summary) -> list[Table]:
    tables = []
    if summary.estimate and summary.optimum:
        reached = summary.status == "converged"
        columns, rows = coefficients(summary)
        tables.append(
            table("The fit, in the data's units", columns, rows, len(summary.estimate), not reached)
        )
    if returns := [(each.by, each.agent, each.tick, each.reason) for each in summary.readmissions]:
        tables.append(table("Readmissions", ["by", "agent", "tick", "reason"], returns, len(returns)))
    return tables
