"""The `live` runner: a process for each agent, over TCP to an MQTT broker."""

import asyncio
import contextlib
import os
import secrets
import sys
import threading
import time
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import msgspec

from ...broker.mqtt.client import Client
from ...broker.mqtt.endpoint import Endpoint, parse_url
from ...common.errors import InputError, RunError
from ...common.progress import Progress, quietly
from ...node.config import AgentConfig
from ...node.keys import SigningKeys
from ...node.trace import Notice
from ...scenarios.plan import Plan
from ..outcome import Outcome
from ..tracefile import trace_path
from . import worker
from .driver import first_of
from .worker import News, Orders

MAX_AGENTS = 250  # a process and three file descriptors each
GRACE_S = 5.0
POLL_S = 0.1
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_live(
    plan: Plan,
    traces: Path | None = None,
    progress: Progress = quietly,
    broker: str | None = None,
    allow_plain: bool = False,
) -> Outcome:
    """Run a plan in real time, on the broker at the URL `broker` or else on an embedded one."""
    if plan.settings.agents > MAX_AGENTS:
        raise InputError(f"live mode starts a process per agent, {MAX_AGENTS} at most; use sim, or deploy")
    run = LiveRun(plan, traces, parse_url(broker, allow_plain=allow_plain) if broker else None)
    # A thread of its own leaves Ctrl-C to this one, and works inside a notebook's event loop.
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(asyncio.run, run.run())
        try:
            while not wait([result], POLL_S).done:
                progress(*run.progress())
        finally:
            run.interrupted.set()
    return result.result()


def keyed(plan: Plan, run: str, signing_secrets: Mapping[str, bytes]) -> Plan:
    """The plan as one real run, whose agents sign with these secrets."""
    public = {agent: SigningKeys.public_key(signing_secrets[agent]) for agent in plan.graph.agents}
    return plan.with_settings(run=run, keys=public if plan.settings.audits else {})


class LiveRun:
    def __init__(self, plan: Plan, traces: Path | None, endpoint: Endpoint | None) -> None:
        self.secrets = {agent: secrets.token_bytes(32) for agent in plan.graph.agents}
        self.plan = keyed(plan, secrets.token_hex(6), self.secrets)
        self.traces, self.endpoint = traces, endpoint
        self.settings, self.span = self.plan.settings, plan.graph.span()
        self.outcome = Outcome.blank(self.settings)
        self.duration_s = (
            self.settings.instances * self.settings.ticks * self.settings.wake_ms / 1000 / len(self.secrets)
        )
        self.interrupted = threading.Event()
        self.began: float | None = None

    def progress(self) -> tuple[str, float]:
        if self.began is None:
            return "starting the agents", 0.0
        return "running", min(1.0, (time.monotonic() - self.began) / self.duration_s)

    async def run(self) -> Outcome:
        configs = self.plan.configs()
        async with self._broker() as endpoint:
            agents = [asyncio.create_task(self._agent(config, endpoint)) for config in configs]
            try:
                await first_of(asyncio.wait(agents, return_when=asyncio.FIRST_EXCEPTION), self._watch())
            finally:
                for agent in agents:
                    agent.cancel()
                results = await asyncio.gather(*agents, return_exceptions=True)
        if failures := [result for result in results if isinstance(result, Exception)]:
            raise failures[0]
        # Each wake should give two steps.
        wakes, scenario = self.settings.instances * self.settings.ticks, self.plan.scenario
        if (
            scenario.network.ideal
            and not scenario.fault
            and self.outcome.updates < 0.9 * wakes * self.plan.honest.mean()
        ):
            text = "this machine fell behind; raise network.wake_ms, or give Mosquitto as --broker"
            self.outcome.findings.append((configs[0].info.id, Notice(0.0, text)))
        return self.outcome

    @contextlib.asynccontextmanager
    async def _broker(self) -> AsyncIterator[Endpoint]:
        if self.endpoint:
            trial = Client(self.endpoint, f"{self.settings.run}-runner", lambda *_: None)
            await trial.connect()
            trial.close()
            yield self.endpoint
        else:
            from ...broker.mqtt.embedded import embedded_broker

            async with embedded_broker() as endpoint:
                yield endpoint

    async def _watch(self) -> None:
        """Returns on Ctrl-C, and raises when the agents do not start or do not end."""
        launched, allowance_s = time.monotonic(), 20 + self.settings.agents
        while not self.interrupted.is_set():
            await asyncio.sleep(POLL_S)
            if self.began is None and time.monotonic() > launched + allowance_s:
                raise RunError(
                    f"the agents did not hear each other in {allowance_s} s. "
                    f"Does the broker deny reading the topics gg/{self.settings.run}/#?"
                )
            if self.began and time.monotonic() > self.began + self.duration_s + 3 * allowance_s:
                raise RunError("an agent hangs: it has not ended long after the run's last tick")

    async def _agent(self, config: AgentConfig, endpoint: Endpoint) -> None:
        agent, scenario = config.info.id, self.plan.scenario
        trace = str(trace_path(self.traces, agent)) if self.traces else None
        snapshots = self.outcome.ticks[:-1].tolist()
        network = scenario.network, scenario.fault
        orders = Orders(config, self.secrets[agent], endpoint, self.span, *network, snapshots, trace)
        async with _process() as process:
            assert process.stdin and process.stdout
            process.stdin.write(worker.framed(orders))
            with contextlib.suppress(asyncio.IncompleteReadError):
                while size := int.from_bytes(await process.stdout.readexactly(worker.LENGTH_BYTES)):
                    self._absorb(
                        agent, msgspec.msgpack.decode(await process.stdout.readexactly(size), type=News)
                    )
            if status := await process.wait():
                if self.began is None or status > 0:
                    raise RunError(f"the process of agent {agent} ended with status {status}")
                tick = self.progress()[1] * self.settings.instances * self.settings.ticks
                self.outcome.findings.append(
                    (agent, Notice(tick, f"agent {agent} was killed by signal {-status}"))
                )

    def _absorb(self, agent: str, news: News) -> None:
        if news.failure:
            raise (InputError if news.bad_input else RunError)(f"agent {agent}: {news.failure}")
        self.began = self.began or time.monotonic()
        index = self.plan.index[agent]
        self.outcome.absorb(index, agent, news.records)
        self.outcome.updates += news.lost_steps
        if news.snapshot:
            instance, number, state = news.snapshot
            self.outcome.states[instance, number, index] = self.settings.vector(state)


@contextlib.asynccontextmanager
async def _process() -> AsyncIterator[asyncio.subprocess.Process]:
    """A worker in a session of its own, so that Ctrl-C reaches it only as the end of its input."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", worker.__name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        try:
            await asyncio.wait_for(process.communicate(), GRACE_S)
        except (TimeoutError, asyncio.CancelledError):  # the latter if another agent failed at the same time
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
