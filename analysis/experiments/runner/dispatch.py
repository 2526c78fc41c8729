"""Feeding runs to a cluster, a few tasks at a time, and keeping each result as it arrives."""

import contextlib
import hashlib
import socket
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, cast

from distributed import Client, Future, KilledWorker

from ....common.errors import RunError
from ....common.progress import Progress
from .jobs import Entry, Job
from .user_files import UserFiles
from .worker import CopiedFiles, work

TASK_S = 0.4  # long enough to hide Dask's overhead, and short enough to lose little
TASKS_PER_WORKER = 2
POLL_S = 0.5
DIED = "its worker died in three attempts, as when memory runs out or a plug-in crashes the process"


class Task(NamedTuple):
    job: Job  # with a few of its seeds
    deaths: int = 0  # of workers that held it


def dispatch(
    client: Client, jobs: list[Job], files: UserFiles | None, name: str, total: int, progress: Progress
) -> Iterator[Sequence[Entry]]:
    # Named after the result's folder, so that resuming replaces what a killed run left on the cluster.
    place = f"{socket.gethostname()} {name}".encode(errors="replace")
    plugin = f"gossipguard-{hashlib.sha256(place).hexdigest()[:16]}" if files else None
    try:
        if files:
            client.register_plugin(CopiedFiles(files), plugin)
        yield from Dispatcher(client, jobs, plugin).run(total, progress)
    except ImportError as error:
        raise RunError(f"the scheduler and every worker need gossipguard installed: {error}") from None
    except (CancelledError, ConnectionError, TimeoutError):
        raise RunError(f"the cluster was lost; to resume, run again with --out {name}") from None
    finally:
        if plugin and client.status == "running":
            with contextlib.suppress(OSError, ValueError):
                client.unregister_worker_plugin(plugin)


class Dispatcher:
    """A dying worker takes all its tasks along. Their runs are tried one by one, and at last alone."""

    def __init__(self, client: Client, jobs: list[Job], plugin: str | None) -> None:
        self.client, self.jobs, self.plugin = client, jobs, plugin
        self.sizes: dict[str, int] = {}  # the runs of each cell that take about TASK_S
        self.fresh = self._fresh_tasks()
        self.retries, self.suspects = deque[Task](), deque[Task]()
        self.pending: dict[Future[Any], Task] = {}
        self.ended: SimpleQueue[Future[Any]] = SimpleQueue()

    def run(self, total: int, progress: Progress) -> Iterator[Sequence[Entry]]:
        remaining, title = sum(len(job.seeds) for job in self.jobs), self.jobs[0].title
        counted, workers = 0.0, 0
        try:
            while remaining:
                if self.client.status != "running":
                    raise ConnectionError
                if time.monotonic() > counted + POLL_S:
                    workers, counted = len(self.client.nthreads()), time.monotonic()
                progress(title if workers else "waiting for a worker", 1 - remaining / total)
                while len(self.pending) < TASKS_PER_WORKER * workers and (task := self._next()):
                    future = self.client.submit(work, self.plugin, task.job, key=f"job-{uuid.uuid4().hex}")
                    self.pending[future], title = task, task.job.title
                    future.add_done_callback(self.ended.put)
                if entries := self._collect():
                    remaining -= len(entries)
                    yield entries
        finally:
            for future in self.pending:
                future.release()

    def _fresh_tasks(self) -> Iterator[Task]:
        for job in self.jobs:
            start = 0
            while start < len(job.seeds):
                size = self.sizes.get(job.cell, 1)
                yield Task(job._replace(seeds=list(map(int, job.seeds[start : start + size]))))
                start += size

    def _next(self) -> Task | None:
        if task := self.retries.popleft() if self.retries else next(self.fresh, None):
            return task
        return self.suspects.popleft() if self.suspects and not self.pending else None

    def _collect(self) -> Sequence[Entry]:
        try:
            job, deaths = self.pending[future := self.ended.get(timeout=POLL_S)]
            entries, seconds = future.result(timeout=4 * POLL_S)
        except Empty:
            return ()
        except TimeoutError:  # the result died with its worker, and Dask is making it again
            self.ended.put(future)
            return ()
        except KilledWorker:
            entries = [Entry(cell=job.cell, seed=job.seeds[0], failure=DIED)] if deaths == 2 else []
            if not entries:
                queue = self.suspects if deaths else self.retries
                queue.extend(Task(job._replace(seeds=[seed]), deaths + 1) for seed in job.seeds)
        else:
            self.sizes[job.cell] = max(1, min(4 * len(entries), int(TASK_S * len(entries) / seconds)))
        del self.pending[future]
        future.release()
        return cast(list[Entry], entries)
