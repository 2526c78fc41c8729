"""Running a scenario: plan → driver → outcome → summary, and the folder that keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ..common.errors import InputError
from ..common.files import write_json
from ..common.folders import check_unused, new_folder
from ..common.progress import Progress, quietly
from ..engines.modelfile import FILE as MODEL_FILE
from ..engines.outcome import Outcome
from ..engines.prepare import prepare, refuse_simulated
from ..scenarios.loading import Source, about, load_scenario, scenario_text
from ..scenarios.plan import Plan
from .results.history import History, record_history
from .results.proofs import save_proofs
from .results.scoring import model_of, score, summarise
from .results.summary import Summary

Mode = Literal["sim", "live", "batch"]
MAX_KEPT_NUMBERS = 4 * 10**8  # instances times agents times parameters


@dataclass(frozen=True)
class Result:
    summary: Summary
    folder: Path
    history: History | None

    def picture(self) -> Path | None:
        """Draw the graph and the error over time into the folder."""
        if not self.history:
            return None
        from .pictures.overview import draw_overview

        return draw_overview(self.history, self.summary, self.folder / "overview.png")


def run(
    scenario: Source,
    *,
    mode: Mode = "sim",
    seed: int | None = None,
    changes: Mapping[str, Any] | None = None,
    broker: str | None = None,
    allow_plain: bool = False,
    trace: bool = True,
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Result:
    """Run a scenario file, preset or dict, and keep the result in a new folder.

    `changes` maps dotted keys to values, such as `{"defence.kind": "none"}`.
    """
    if mode not in ("sim", "live", "batch"):
        raise InputError(f"unknown mode {mode!r}; choose sim, live or batch")
    if broker and mode != "live":
        raise InputError("--broker needs --mode live")
    check_unused(out)
    loaded = load_scenario(scenario, {**(changes or {}), **({} if seed is None else {"seed": seed})})
    with about(scenario):
        plan = prepare(loaded, progress)
        check_runnable(plan, mode)
    folder = new_folder(out, loaded.name)
    (folder / "scenario.toml").write_text(scenario_text(plan.scenario), "utf-8")
    traces = folder / "traces" if trace else None
    try:
        if mode == "live":
            from ..engines.live.runner import run_live

            outcome = run_live(plan, traces, progress, broker, allow_plain)
        else:
            outcome = drive(plan, mode, traces, progress)
    except InputError:
        # Bad input that only showed now, such as a broker's address, should not use up the folder.
        if [path.name for path in folder.iterdir()] == ["scenario.toml"]:
            (folder / "scenario.toml").unlink()
        raise
    plan = replace(plan, settings=outcome.settings or plan.settings)
    accuracy = score(plan, outcome)
    result = Result(summarise(plan, outcome, accuracy), folder, record_history(plan, outcome, accuracy))
    save(result)
    if model := model_of(plan, result.summary, accuracy):
        write_json(folder / MODEL_FILE, model)
    save_proofs(folder, plan, outcome.findings)
    return result


def evaluate(plan: Plan, mode: Literal["sim", "batch"] | None = None) -> Summary:
    """A prepared plan's summary, with nothing written. By default, in `batch` if it can model the plan."""
    from ..engines.batch.support import obstacle

    mode = mode or ("sim" if obstacle(plan) else "batch")
    check_runnable(plan, mode)
    outcome = drive(plan, mode)
    return summarise(plan, outcome, score(plan, outcome))


def drive(plan: Plan, mode: Mode, traces: Path | None = None, progress: Progress = quietly) -> Outcome:
    from ..engines.batch import run_batch
    from ..engines.sim import run_sim

    return run_batch(plan, progress) if mode == "batch" else run_sim(plan, traces, progress)


def check_runnable(plan: Plan, mode: Mode) -> None:
    settings = plan.settings
    if not settings.instances or plan.scenario.problem.local:
        raise InputError("`instances = 0` and `problem.local` are for a fleet; see `gossipguard deploy`")
    if settings.instances * settings.agents * settings.dim > MAX_KEPT_NUMBERS:
        raise InputError(f"instances times agents times parameters may be {MAX_KEPT_NUMBERS:,} at most")
    if mode == "live" and plan.scenario.problem.arrivals:
        raise InputError("problem.arrivals: is acted out in `sim`. For real logs, see `gossipguard deploy`")
    if mode == "live":
        refuse_simulated(plan)
    if mode == "batch":
        from ..engines.batch.support import refuse_unmodelled

        refuse_unmodelled(plan)


def save(result: Result) -> None:
    (result.folder / "summary.json").write_bytes(result.summary.to_json())
    if result.history:
        result.history.save(result.folder)
