"""Running an experiment's jobs: in this process, on a local Dask cluster, or on the user's."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from ....common.errors import InputError
from ....common.progress import Progress, quietly
from ....scenarios.tables import load_table
from .jobs import Entry, Job
from .user_files import UserFiles


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # None: one for each core
    scheduler: Any = None  # a Dask scheduler's address, or a client of one
    progress: Progress = quietly
    isolates: bool = False  # even on this machine, runs get processes and copies of files of their own

    def __post_init__(self) -> None:
        if self.workers is not None and (self.scheduler or self.workers < 1):
            raise InputError("--workers is the size of a local cluster: at least 1, and not with --scheduler")

    def run(
        self, jobs: list[Job], files: UserFiles | None = None, name: str = "", done: int = 0,
        first: Sequence[Callable[[], None]] = (),
    ) -> Generator[Sequence[Entry], None, None]:  # fmt: skip
        """Entries as they arrive, after `done` earlier ones. A local cluster shares out `first` first."""
        total = done + (runs := sum(len(job.seeds) for job in jobs))
        if not runs:
            return
        if 1 in (self.workers, runs) and not (self.scheduler or self.isolates):
            singles = (each._replace(seeds=[int(seed)]) for each in jobs for seed in each.seeds)
            for number, job in enumerate(singles, done):
                self.progress(job.title, number / total)
                yield job.work(job, load_table)
            return
        from .cluster import connect
        from .dispatch import dispatch

        self.progress("starting the workers", done / total)
        with connect(self.scheduler, self.workers, runs) as client:
            if not self.scheduler:
                client.gather([client.submit(task) for task in first])
            copies = (files or UserFiles()) if self.scheduler or self.isolates else None
            yield from dispatch(client, jobs, copies, name, total, self.progress)
