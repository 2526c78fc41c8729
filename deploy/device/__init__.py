"""One agent on its device: the live driver, with a state folder, heartbeats and a clean stop."""

import asyncio
import contextlib
import fcntl
import itertools
import signal
from collections.abc import Iterator
from pathlib import Path

import msgspec
import structlog

from ...broker.mqtt.endpoint import Endpoint
from ...broker.mqtt.status import HEARTBEAT_S
from ...common.errors import InputError
from ...common.kinds import suggest
from ...engines.live.driver import Driver, first_of, run_loop, signing_agent
from ...node.keys import SigningKeys
from ...node.messages import UNHEARD
from ...node.trace import (
    Agreed,
    Began,
    Ended,
    HeldBack,
    Notice,
    Readmitted,
    Record,
    Scored,
    Verdict,
    without_steps,
)
from ...node.units import Agreement
from ..bundle import SIGNING_KEY, AgentBundle, read_bundle, read_part
from .heartbeats import Heartbeats
from .model_file import ModelFile
from .rotation import RotatingTrace
from .rows import OwnRows
from .state import StateFolder

HEARTBEATS_PER_CHECKPOINT = 3

log = structlog.get_logger()


def run_node(
    folder: Path,
    state: Path | None = None,
    *,
    broker: str | None = None,
    allow_plain: bool = False,
    data: Path | None = None,
    trace: bool = True,
    patience_s: float = 60,
    stay: bool = False,
) -> None:
    """Run the agent of a bundle until it finishes, or until SIGTERM or Ctrl-C."""
    bundle, state = read_bundle(folder, AgentBundle), (state or folder / "state").absolute()
    if data:
        if not bundle.local:
            raise InputError(
                f"{folder}: this bundle holds its own rows. --data needs a scenario with problem.local"
            )
        bundle = msgspec.structs.replace(bundle, local=bundle.local | {"path": str(data.absolute())})
    endpoint, secret = bundle.endpoint(folder, broker, allow_plain), _signing_secret(folder, bundle)
    structlog.contextvars.bind_contextvars(agent=bundle.config.info.id)
    with _exclusive(state), contextlib.chdir(folder):  # a bundle names its plug-ins by relative paths
        run_loop(Device(bundle, secret, endpoint, StateFolder(state), trace).run(patience_s, stay))


def readmit(folder: Path, agent: str, state: Path | None = None) -> None:
    """Ask a running or stopped node to restore its link to a neighbour."""
    info, state = read_bundle(folder, AgentBundle).config.info, state or folder / "state"
    if agent not in info.neighbours:
        raise InputError(
            f"{folder}: {agent!r} is not a neighbour of {info.id}. {suggest(agent, info.neighbours)}"
        )
    if not (state / "lock").exists():
        raise InputError(f"{state}: no node has run with this state folder. Pass the node's own --state")
    StateFolder(state).request_readmission(agent)


class Device:
    def __init__(
        self, bundle: AgentBundle, secret: bytes, endpoint: Endpoint, state: StateFolder, trace: bool
    ) -> None:
        info, self.state = bundle.config.info, state
        self.agent = signing_agent(bundle.config, secret, trace)
        labels = self.agent.local.objective.labels
        self.rows = OwnRows(bundle.local, info.settings, labels, state) if bundle.local else None
        self.driver = Driver(self.agent, endpoint, bundle.span, self._record)
        self.trace = RotatingTrace(state.path / "traces", info) if trace else None
        self.model = ModelFile(state.path / "model.json", self.agent)
        self.heartbeats = Heartbeats(self.driver)
        self.agreement: Agreement | None = None  # that the records so far are in

    async def run(self, patience_s: float, stay: bool) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        try:
            await first_of(self._gossip(patience_s), stop.wait())
        finally:
            self._save()
        log.info("finished" if self.agent.finished else "stopped", dropped_messages=self.driver.dropped)
        if stay and not stop.is_set():  # a monitor that starts later should still learn the outcome
            await first_of(self.driver.client.stay_connected(self._report), self._keep_house(), stop.wait())

    async def _gossip(self, patience_s: float) -> None:
        saved = self.state.load(self.agent.settings.run)
        # At the first start, a table that cannot be read is a wrong set-up.
        if self.rows and (rows := await (self.rows.read_or_keep() if saved else self.rows.read())):
            self.driver.apply(self.agent.new_rows(0.0, rows))
        epoch = self.state.next_epoch(saved.epoch if saved else 0)
        self.driver.down_s = self.state.checkpoint_age_s() if saved else 0.0
        log.info("resuming" if saved else "starting", run=self.agent.settings.run, state=str(self.state.path))
        chores = [self._keep_house(), *([self._follow(self.rows)] if self.rows else [])]
        await first_of(self.driver.run(epoch, saved, patience_s), *chores)

    async def _keep_house(self) -> None:
        """An idle agent's files are written once, and then only when its model changes."""
        heartbeats, was_idle = self.heartbeats, self.agent.finished
        for beat in itertools.count(1):
            if heartbeats.due:
                self._report()
            await asyncio.sleep(HEARTBEAT_S)
            self._readmit()
            changed, was_idle = heartbeats.idle != was_idle, heartbeats.idle
            if changed and not self.agent.finished:
                log.info("settled, and going quiet" if was_idle else "back at work")
            writes = not was_idle or bool(self.state.failing.keys() & {"model", "checkpoint"})
            if self.model.follow() or changed or writes:
                self._save(checkpoint=changed or (writes and beat % HEARTBEATS_PER_CHECKPOINT == 1))

    async def _follow(self, rows: OwnRows) -> None:
        await self.driver.started.wait()
        async for changed in rows.changes():
            self.driver.apply(self.agent.new_rows(self.driver.now(), changed))

    def _save(self, checkpoint: bool = True) -> None:
        if self.agent.latest is UNHEARD:
            return
        if checkpoint:
            self.state.save(self.agent.checkpoint(self.driver.now()))
        with self.state.writing("model"):
            self.model.follow()
            self.model.write()

    def _readmit(self) -> None:
        for neighbour in self.agent.links if self.driver.started.is_set() else ():
            if self.state.wants_readmitted(neighbour):
                self.driver.apply(self.agent.readmit(self.driver.now(), neighbour))
                self._save()
                self.state.settle_readmission(neighbour)

    def _report(self) -> None:
        unwritable = [f"the {what}: {cause}" for what, cause in self.state.failing.items()]
        self.heartbeats.send(self.model.completed, self.rows.status if self.rows else None, unwritable)

    def _record(self, records: list[Record]) -> None:
        if self.trace:
            with self.state.writing("trace"):
                self.trace.append(records)
        for record in without_steps(records):
            self._note(record)
        if self.agent.finished:
            self._report()

    def _note(self, record: Record) -> None:
        match record:
            case Verdict():
                log.warning("cut" if record.cut else "alert", neighbour=record.agent, reason=record.reason)
                if record.cut:
                    self._save()
                else:
                    self.heartbeats.alerts[record.agent] = record
            case Scored():
                self.heartbeats.scores[record.detector] = record
            case Readmitted():
                log.info("readmitted", neighbour=record.agent, reason=record.reason)
            case Notice():
                log.warning(record.text)
            case Agreed():
                self.agreement = record.agreement
                log.info("agreed on settings", agreement=record.agreement.id)
                self._report()
            case HeldBack():
                log.warning("the limit holds back", agents=record.agents)
            case Began() if not self.agent.settings.agreeing and (part := self.agent.local.part) < 0.999:
                log.warning(f"the rows are steeper than problem.public allows, so they count {part:.0%}")
            case Ended():
                self.model.complete(record, self.agreement)
                log.info("instance ended", instance=record.instance, steps=record.steps)


def _signing_secret(folder: Path, bundle: AgentBundle) -> bytes:
    secret, info = read_part(folder, SIGNING_KEY), bundle.config.info
    if info.settings.audits and (
        len(secret) != 32 or SigningKeys.public_key(secret) != info.settings.keys[info.id]
    ):
        raise InputError(
            f"{folder / SIGNING_KEY}: is not the key of agent {info.id}. Copy the whole bundle again"
        )
    return secret


@contextlib.contextmanager
def _exclusive(state: Path) -> Iterator[None]:
    """Two processes of one agent would keep taking each other's connection."""
    try:
        state.mkdir(parents=True, exist_ok=True)
        lock = (state / "lock").open("a")
    except OSError as error:
        raise InputError(f"{state}: cannot be the state folder: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{state}: another node is running with this state folder") from None
        yield
