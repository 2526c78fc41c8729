"""Judging recorded traces again: the same verdicts, or another defence's. The outcome stays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from ..common import kinds
from ..common.errors import InputError
from ..common.files import read_json
from ..common.folders import check_unused, new_folder
from ..common.progress import Progress, quietly
from ..engines.outcome import Outcome
from ..engines.prepare import rehearse
from ..engines.replay import replay_trace
from ..engines.tracefile import find_traces, open_trace
from ..node.config import AgentInfo, Learning, Settings
from ..node.defences import Need, needs, needs_of
from ..node.trace import Ended, Verdict
from ..scenarios.loading import Source, load_scenario, scenario_text
from ..scenarios.parts import defences, plugins
from ..scenarios.plan import Plan
from ..scenarios.planning import make_plan
from ..scenarios.schema import DefenceSection, Scenario
from .results.findings import add_verdicts
from .results.history import FILE, load_history
from .results.proofs import save_proof
from .results.summary import VERSION, Summary
from .runs import Result, save


def replay(
    place: str | Path,
    *,
    defence: str | None = None,
    scenario: Source | None = None,
    changes: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Result:
    """Replay a run's folder, a device's folder or one trace file.

    Another `defence` may need a rehearsal, of the folder's scenario or of `scenario`. Plug-ins are loaded
    only when `defence` or `scenario` names them, and never because a trace or a folder does.
    """
    check_unused(out)
    place, paths = Path(place), find_traces(Path(place))
    home = next((each for each in (place, *place.parents[:2]) if (each / "scenario.toml").is_file()), place)
    judge = _Judge(home, defence, scenario, dict(changes or {}), progress)
    outcome, agents = Outcome(np.zeros(0, np.int64), np.zeros(0)), dict[str, None]()
    infos: dict[str, AgentInfo] = {}
    for number, path in enumerate(paths):
        progress("replaying", number / len(paths))
        with open_trace(path) as (recorded, batches):
            info = judge.info(recorded)
            try:
                records = replay_trace(info, recorded, batches)
            except InputError:
                raise
            except (ValueError, LookupError, ArithmeticError, MemoryError) as error:
                raise InputError(f"{path}: the trace does not fit its own header: {error}") from None
        infos[info.id] = recorded
        agents |= dict.fromkeys([info.id, *info.neighbours])
        outcome.updates += sum(record.steps for record in records if isinstance(record, Ended))
        outcome.absorb(0, info.id, [record for record in records if not isinstance(record, Ended)])

    summary = _recorded_summary(home) or Summary(agents=list(agents), updates=outcome.updates)
    summary.agents = list(dict.fromkeys([*summary.agents, *agents]))
    history = load_history(home) if (home / FILE).exists() else None
    notes, summary.defence = summary.notes, kinds.label(info.settings.defence)
    add_verdicts(summary, outcome, history.graph if history else None)
    if history and len(paths) < len(history.agents):
        summary.missed = summary.split = None
        notes.append(f"only {len(paths):,} of the {len(history.agents):,} agents' traces were replayed")
    summary.notes = list(dict.fromkeys(notes))
    if history:
        history.findings = outcome.findings
    result = Result(summary, new_folder(out, "replay"), history)
    save(result)
    for by, found in outcome.findings:
        # Steps that were recorded without an audit are unsigned, and prove nothing to others.
        if isinstance(found, Verdict) and found.steps and infos[by].settings.audits:
            save_proof(result.folder, by, found, infos[by].settings, infos[by].neighbours[found.agent])
    if judge.plan:
        (result.folder / "scenario.toml").write_text(scenario_text(judge.plan.scenario), "utf-8")
    return result


class _Judge:
    """Chooses the defences and thresholds that judge each trace."""

    def __init__(
        self,
        home: Path,
        defence: str | None,
        scenario: Source | None,
        changes: dict[str, Any],
        progress: Progress,
    ) -> None:
        self.home, self.source, self.progress = home, scenario, progress
        self.changes = changes | ({"defence.kind": defence, "defence.watch": []} if defence else {})
        self.wanted = load_scenario({}, self.changes).defence if self.changes else None
        self.unchanged_but_kind = not changes
        self.plan: Plan | None = None
        if self.wanted and defence and not _judges(self.wanted):
            raise InputError(f"{defence} changes how agents mix and judges nobody, so it cannot be replayed")

    def info(self, recorded: AgentInfo) -> AgentInfo:
        settings, held = recorded.settings, {each.detector.kind: each for each in recorded.calibrations}
        if not self.wanted:
            named = [*held, *(part.kind for part in settings.defences)]
            if foreign := [kind for kind in named if kinds.is_plugin(kind) and kind not in self._trusted()]:
                advice = "If you trust it, name it with --defence, or name the scenario with --scenario"
                raise InputError(
                    f"the trace was judged by the plug-in {foreign[0]}, which is not loaded. {advice}"
                )
            return recorded
        if settings.neural:
            raise InputError(
                "a network's traces hold no states, so no other defence can judge them; run it again"
            )
        kind, chosen = self.wanted.kind, defences(self.wanted)
        if Need.LIMIT in needs_of(kind) & ~needs(settings):
            raise InputError("guard holds agents to limits that this run did not have; try --defence audit")
        judging = {key: chosen.settings[key] for key in ("defence", "defences", "audits")}
        if judging["audits"] and settings.aggregator and not settings.screens:
            raise InputError(
                f"the audit checks the mean of two states, which {settings.aggregator.kind} replaced"
            )
        if self.unchanged_but_kind and all(each.kind in held for each in chosen.detectors):
            calibrations = tuple(held[each.kind] for each in chosen.detectors)
        else:
            plan = self._rehearsed(settings)
            sizes = (plan.settings.dim, plan.settings.ticks)
            if recorded.id not in plan.index or sizes != (settings.dim, settings.ticks):
                raise InputError("the scenario is not the one that this trace was recorded in")
            judging = {
                key: getattr(plan.settings, key) for key in (*judging, "cuts", "window", "observe", "expire")
            }
            calibrations = tuple(each.of(plan.index[recorded.id]) for each in plan.thresholds)
        return replace(
            recorded, settings=replace(settings, **judging), calibrations=calibrations, known_attackers=()
        )

    def _trusted(self) -> list[str]:
        return plugins(load_scenario(self.source)) if self.source else []

    def _rehearsed(self, recorded: Settings) -> Plan:
        if not self.plan:
            # A trace holds no gossip on a detector that the run did not have.
            plan = make_plan(replace(self._scenario(), learning=Learning()))
            built_in = not (recorded.optimiser and kinds.is_plugin(recorded.optimiser.kind))
            if (
                (ours := plan.settings.agreeing)
                and recorded.agreeing
                and built_in
                and recorded.dim == plan.settings.dim
            ):
                # The new defence may have other defaults than the run had.
                stepping = {key: getattr(recorded, key) for key in ("optimiser", "terms", "stated")}
                agreeing = replace(recorded.agreeing, committee=ours.committee, renews=False)
                plan = plan.with_settings(**stepping, agreeing=agreeing)
            self.plan = rehearse(plan, self.progress)
        return self.plan

    def _scenario(self) -> Scenario:
        if self.source:
            return load_scenario(self.source, self.changes)
        if not (self.home / "scenario.toml").is_file():
            raise InputError(
                "this detector needs thresholds from a rehearsal; name the scenario with --scenario"
            )
        # A rehearsal places its own attackers.
        scenario = replace(load_scenario(self.home / "scenario.toml", self.changes), attacker=())
        own = plugins(load_scenario({}, self.changes))
        if foreign := [kind for kind in plugins(scenario) if kind not in own]:
            advice = "If you trust it, name the scenario with --scenario"
            raise InputError(f"a rehearsal would load the plug-in {foreign[0]}. {advice}")
        return scenario


def _judges(section: DefenceSection) -> bool:
    rule_alone = (chosen := defences(section).settings)["aggregator"] and not chosen["screens"]
    return not (rule_alone or Need.ATTACKERS in needs_of(section.kind))


def _recorded_summary(home: Path) -> Summary | None:
    path = home / "summary.json"
    return read_json(path, Summary, VERSION) if path.exists() else None
