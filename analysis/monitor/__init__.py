"""A read-only view of a running network. It publishes nothing, so the network cannot depend on it."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Callable
from pathlib import Path

from ...broker.mqtt import topics
from ...broker.mqtt.client import Client
from ...broker.mqtt.endpoint import Endpoint
from ...common.errors import InputError
from ...common.folders import new_folder
from ...common.ids import slug
from ...deploy.bundle import MonitorBundle, read_bundle
from ...engines.live.driver import first_of, run_loop
from .recorder import Recorder
from .server import serving
from .state import FleetState

SAMPLE_S = 1.0


def monitor(
    folder: Path,
    announce: Callable[[str], None],
    *,
    host: str,
    port: int,
    broker: str | None = None,
    allow_plain: bool = False,
    record: Path | None = None,
    record_bytes: float = 2**30,
) -> None:
    """Watch the network of a deployment's folder, or of its monitor's bundle, until SIGTERM or Ctrl-C."""
    folder = folder / "monitor" if (folder / "monitor").is_dir() else folder
    bundle = read_bundle(folder, MonitorBundle)
    endpoint = bundle.endpoint(folder, broker, allow_plain)
    if record and record.exists() and (not record.is_dir() or any(record.iterdir())):
        raise InputError(
            f"{record}: already holds something, and nothing is overwritten; choose another --record"
        )
    recorder = Recorder(new_folder(record, "") / "traces", bundle, record_bytes) if record else None
    run_loop(_run(FleetState(bundle, recorder), endpoint, host, port, announce))


async def _run(
    fleet: FleetState, endpoint: Endpoint, host: str, port: int, announce: Callable[[str], None]
) -> None:
    run, began, stop = fleet.settings.run, time.monotonic(), asyncio.Event()
    # Heartbeats tell all that the page shows, and steps are most of the traffic.
    steps = f"{topics.topic(run, topics.STEPS)}/+"
    client = Client(
        endpoint,
        f"{slug(run)}-the-monitor",
        lambda topic, payload: fleet.hear(time.monotonic() - began, topic, payload),
        reads=[topic for topic in topics.monitor_access(run).reads if fleet.recorder or topic != steps],
    )

    async def keep_sampling() -> None:
        while True:
            fleet.note_broker(None if client.heard is None else client.heard - began, client.complaint)
            fleet.sample(time.monotonic() - began)
            await asyncio.sleep(SAMPLE_S)

    for number in (signal.SIGTERM, signal.SIGINT):
        with contextlib.suppress(NotImplementedError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        async with serving(fleet, host, port) as url:
            announce(url)
            await first_of(client.stay_connected(), keep_sampling(), stop.wait())
    finally:
        client.close()
        if fleet.recorder:
            fleet.recorder.close(time.monotonic() - began)
