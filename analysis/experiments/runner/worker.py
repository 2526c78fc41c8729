"""An experiment's side on a Dask worker: its copy of the user's files, and the runs that use them."""

import importlib
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from importlib.metadata import version
from pathlib import Path

import msgspec
from distributed import Worker, WorkerPlugin, get_worker

from ....common.errors import RunError
from ....scenarios.tables import Table, TableSource, load_table
from .jobs import Entry, Job
from .user_files import UserFiles, relocate

# Imports and the working folder belong to the whole process, and plug-ins need not be safe in threads.
_one_at_a_time = threading.Lock()


class CopiedFiles(WorkerPlugin):
    """The scheduler hands this to every worker, also to those that join or restart later."""

    def __init__(self, files: UserFiles) -> None:
        self.release, self.files, self.packages = files.release, files.files, files.packages
        self.working_folder = files.working_folder
        self.last_read: tuple[TableSource, bool, Table] | None = None

    def setup(self, worker: Worker) -> None:
        self.installed = version("gossipguard")
        self.root = tempfile.mkdtemp(prefix="gossipguard-", dir=worker.local_directory)
        Path(self.copy_of(self.working_folder)).mkdir(parents=True, exist_ok=True)
        for path, content in self.files.items():
            copy = Path(self.copy_of(path))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        self.files, self.modules = {}, {}  # type: ignore[var-annotated]

    def teardown(self, worker: Worker) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def copy_of(self, path: str) -> str:
        return str(Path(self.root, *Path(path).parts[1:]))

    def run(self, job: Job) -> Sequence[Entry]:
        """Paths in the entries are the user's again."""
        if self.installed != self.release:
            raise RunError(f"a worker has gossipguard {self.installed}, and this run needs {self.release}")
        with chdir(self.copy_of(self.working_folder)), self._own_imports():
            entries = job.work(job._replace(scenario=relocate(job.scenario, self.copy_of)), self._read_table)
        root = msgspec.json.encode(self.root)[1:-1]
        return [
            msgspec.json.decode(msgspec.json.encode(each).replace(root, b""), type=type(each))
            for each in entries
        ]

    def _read_table(self, source: TableSource, labels: bool) -> Table:
        """The copies never change, so seed after seed can share one reading."""
        if not self.last_read or self.last_read[:2] != (source, labels):
            self.last_read = source, labels, load_table(source, labels)
        return self.last_read[2]

    @contextmanager
    def _own_imports(self) -> Iterator[None]:
        """Keep this experiment's modules from others, which may have other code under the same names."""
        path = list(sys.path)
        foreign = {name: sys.modules.pop(name) for name in list(sys.modules) if self._is_packaged(name)}
        known = set(sys.modules)
        sys.path[:0] = map(self.copy_of, self.packages.values())
        sys.modules.update(self.modules)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            own = [
                name for name in sys.modules.keys() - known if self._is_packaged(name) or self._is_copy(name)
            ]
            self.modules = {name: sys.modules.pop(name) for name in own}
            sys.modules.update(foreign)
            sys.path[:] = path

    def _is_packaged(self, module: str) -> bool:
        return module.partition(".")[0] in self.packages

    def _is_copy(self, module: str) -> bool:
        return str(getattr(sys.modules[module], "__dict__", {}).get("__file__")).startswith(self.root)


def work(plugin: str | None, job: Job) -> tuple[Sequence[Entry], float]:
    """The task that Dask runs. Returns the entries, and the seconds that they took."""
    with _one_at_a_time:
        began, worker = time.perf_counter(), get_worker()
        os.environ["GOSSIPGUARD_THREADS"] = str(worker.state.nthreads)
        entries = worker.plugins[plugin].run(job) if plugin else job.work(job, load_table)  # type: ignore[attr-defined]
        return entries, time.perf_counter() - began
