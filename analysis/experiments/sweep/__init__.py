"""Sweeps: a scenario over any keys' values and many seeds, on a Dask cluster."""

from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....common.progress import Progress, quietly
from ....scenarios.loading import Source
from ..runner import Runner
from ..runner.jobs import Job
from ..store import open_store
from .design import Mode, design_sweep
from .tables import Sweep, load_sweep, manifest_of, write_tables
from .trial import run_trials

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Sweep", "load_sweep", "sweep"]


def sweep(
    scenario: Source,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    seeds: int = 10,
    changes: Mapping[str, Any] | None = None,
    mode: Mode = "auto",
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    send: Iterable[str | Path] = (),
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Sweep:
    """Run every combination of the values in `vary`, on `seeds` seeds that count up from the scenario's.

    `scheduler` is the address of a Dask scheduler, or a client of one; by default a local cluster starts.
    `send` names further files that a plug-in reads. If `out` holds part of this sweep, only the rest is run.
    """
    runner = Runner(workers, scheduler, progress, isolates=True)
    design = design_sweep(scenario, vary or {}, seeds, changes or {}, mode, send)
    work = partial(run_trials, mode)
    jobs = [
        Job(c.digest, work, c.scenario, range(c.scenario.seed, c.scenario.seed + seeds)) for c in design.cells
    ]
    manifest = manifest_of(design)
    with open_store(out, f"{manifest.name}-sweep", manifest, jobs) as store:
        try:
            deque(store.complete(runner, design.files), maxlen=0)
        finally:  # however it ends, the tables hold what was run
            if store.journal.stat().st_size:
                write_tables(store, design)
    return load_sweep(store.folder)
