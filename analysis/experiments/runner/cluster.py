"""Reaching a Dask cluster, or starting one on this machine."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from ....common.errors import InputError

CONNECT_S = 10
LOOPBACK = "127.0.0.1"
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"  # the runner stops its workers
LOCAL_SETTINGS: dict[str, object] = {
    "distributed.scheduler.allowed-failures": 0,  # `dispatch` finds out which run kills its worker
    "distributed.scheduler.worker-ttl": None,  # a long compiled call sends no heartbeat
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.admin.tick.interval": "1s",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # it slows NumPy down
}


@contextmanager
def connect(scheduler: str | Client | None, workers: int | None, runs: int) -> Iterator[Client]:
    if isinstance(scheduler, Client):
        yield scheduler
    elif scheduler:
        try:
            client = Client(scheduler, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there: {error}") from None
        with silence_logging_cmgr(logging.CRITICAL), client:
            yield client
    else:
        size = min(workers or CPU_COUNT, runs)
        with _local_cluster(size) as cluster, Client(cluster, set_as_default=False) as client:
            yield client


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Whoever can reach a scheduler can run code on it, so even on loopback it asks for a fresh key."""
    with (
        tempfile.TemporaryDirectory(prefix="gossipguard-", ignore_cleanup_errors=True) as scratch,
        dask.config.set({**LOCAL_SETTINGS, "temporary-directory": scratch}),
        _caller_undisturbed(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            host=LOOPBACK,
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            preload=[IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL + 1,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _caller_undisturbed() -> Iterator[None]:
    """Each new worker would run the caller's script again, and Dask would change our environment."""
    script, environment = sys.modules["__main__"], dict(os.environ)
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
