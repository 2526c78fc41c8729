"""One run of a sweep, as a row of results."""

import msgspec

from ....common.tracebacks import explain
from ....engines.prepare import rehearse
from ....scenarios.planning import TableReader, make_plan
from ..runner.jobs import Entry, Job
from .design import Mode


class Row(Entry):
    mode: str | None = None
    status: str | None = None
    excess_loss: float | None = None
    error: float | None = None
    false_cuts: int | None = None
    missed: int | None = None
    cuts: int | None = None
    alerts: int | None = None
    first_cut: int | None = None  # the ticks at which an attacker lost its first link,
    last_cut: int | None = None  # and at which none had one left
    updates: int | None = None
    ranked_by: str | None = None
    metrics: dict[str, float] | None = None


def run_trials(mode: Mode, job: Job, read_table: TableReader) -> list[Row]:
    return [_run_trial(job, seed, mode, read_table) for seed in job.seeds]


def _run_trial(job: Job, seed: int, mode: Mode, read_table: TableReader) -> Row:
    from ....engines.batch.support import obstacle
    from ...results.held_out import ranked_by
    from ...runs import evaluate

    try:
        plan = rehearse(make_plan(msgspec.structs.replace(job.scenario, seed=seed), read_table))
        driver = mode if mode != "auto" else "sim" if obstacle(plan) else "batch"
        summary = evaluate(plan, driver)
    except (Exception, SystemExit) as error:
        return Row(cell=job.cell, seed=seed, failure=explain(error) or f"{type(error).__name__}: {error}")
    attackers = set(summary.attackers or ())
    caught = [cut.tick for cut in summary.cuts if cut.agent in attackers]
    return Row(
        cell=job.cell,
        seed=seed,
        mode=driver,
        status=summary.status,
        excess_loss=summary.excess_loss,
        error=summary.error,
        false_cuts=summary.false_cuts,
        missed=summary.missed,
        cuts=len(summary.cuts),
        alerts=len(summary.alerts),
        first_cut=min(caught, default=None),
        last_cut=None if summary.missed else max(caught, default=None),
        updates=summary.updates,
        ranked_by=ranked_by(plan, summary.metrics),
        metrics=summary.metrics or None,
    )
