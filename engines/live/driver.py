"""The `live` driver: one agent, a monotonic clock and an MQTT client."""

import asyncio
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ...broker.mqtt import topics
from ...broker.mqtt.client import Client
from ...broker.mqtt.endpoint import Endpoint
from ...common.ids import slug
from ...node.agent import Agent
from ...node.assembly import build_agent
from ...node.checkpoint import Checkpoint
from ...node.config import AgentConfig
from ...node.keys import keys_for
from ...node.messages import Ask, Message, Step, decode, encode
from ...node.neighbourhood import Effects
from ...node.trace import Record
from .barrier import Barrier
from .wakes import WakeClock

T = TypeVar("T")
FLUSH_S, QUIET_FLUSH_S = 0.25, 2.0
TIMER_S = 0.001  # the loop's timers are this coarse, and one that rings early would make us spin


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


def signing_agent(config: AgentConfig, secret: bytes, tracing: bool) -> Agent:
    return build_agent(config, keys_for(config.info.settings, secret=secret), tracing=tracing)


class Driver:
    """`record` is handed the agent's records a few times a second."""

    def __init__(
        self, agent: Agent, endpoint: Endpoint, span: int, record: Callable[[list[Record]], None]
    ) -> None:
        self.agent, self.record, self.settings = agent, record, agent.settings
        run, info = self.settings.run, agent.config.info
        self.own_topic = topics.topic(run, topics.STEPS, agent.id)
        self.step_topics = {who: topics.topic(run, topics.STEPS, who) for who in agent.links}
        self.ready_senders = {topics.topic(run, topics.READY, who): who for who in agent.links}
        self.client = Client(
            endpoint,
            f"{slug(run)}-{slug(agent.id)}",
            self._receive,
            reads=topics.agent_access(info).reads,
            writes=[self.own_topic],
            max_bytes=topics.max_packet_bytes(info),
        )
        ready_topic = topics.topic(run, topics.READY, agent.id)
        self.barrier = Barrier(agent.links, span, lambda reach: self.client.publish(ready_topic, reach))
        self.ticks_per_s = 1000 * self.settings.agents / self.settings.wake_ms
        self.started = asyncio.Event()
        self.clock = WakeClock(self.settings.agents, self.ticks_per_s, agent.config.key)
        self.dropped = 0
        self.down_s = 0.0  # how long ago the checkpoint was made, as far as is known
        self._early: deque[Message] = deque(maxlen=8 * len(agent.links))
        self._records: list[Record] = []
        self._running = self._resting = False
        self._alarm: asyncio.TimerHandle | None = None
        self._origin, self._rests_until, self._alarm_at = 0.0, 0.0, math.inf

    @property
    def finished(self) -> bool:
        return self.agent.finished

    def now(self) -> float:
        """The agent's time. It waits for an overdue alarm, or a busy agent would do checks and no wakes."""
        return min(self._elapsed(), self._alarm_at)

    def _elapsed(self) -> float:
        return (time.monotonic() - self._origin) * self.ticks_per_s if self.started.is_set() else 0.0

    async def run(self, epoch: int = 0, saved: Checkpoint | None = None, patience_s: float = 60) -> None:
        """Until the agent has finished. Cancelling stops it cleanly."""
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            await first_of(
                self.client.stay_connected(self._connected),
                self._gossip(epoch, saved, patience_s),
                self._failure,
            )
        finally:
            self._running = False
            self.client.close()
            self.flush()

    def flush(self) -> None:
        records, self._records = self._records, []
        if records:
            self.record(records)

    def apply(self, effects: Effects) -> None:
        self._records += effects.records
        for message in effects.messages:
            if type(message) is not Ask or self.clock.may_ask(self._elapsed(), message.of):
                self.client.publish(self._topic_of(message), encode(message))
        if self._resting and (self.agent.due != self._rests_until or not self.agent.quiet):
            self._resting = self.agent.quiet
            self.clock.start_at(now := self._elapsed())
            self._set_alarm(now, now)

    def deliver(self, now: float, message: Message) -> None:
        self.apply(self.agent.hear(now, message))

    def wake(self, now: float, draw: float) -> None:
        self.apply(self.agent.wake(now, draw))

    def attend(self, now: float) -> None:
        if now >= self.agent.due:
            self.apply(self.agent.deadline(now))

    def _topic_of(self, message: Message) -> str:
        """A neighbour's steps and requests are most messages, so their topics are kept ready."""
        if type(message) is Step or type(message) is Ask:
            return self.step_topics.get(message.who, self.own_topic)
        return topics.topic_of(message)

    async def _gossip(self, epoch: int, saved: Checkpoint | None, patience_s: float) -> None:
        if saved:
            await self.client.first_connection.wait()
        else:
            await self.barrier.wait(patience_s)
        self._origin, self._running = time.monotonic(), True
        self.started.set()
        if saved:
            self.apply(self.agent.resume(0.0, saved, epoch))
            self.clock.make_up(0.0, self.down_s * self.ticks_per_s, self._horizon(0.0))
        else:
            self.apply(self.agent.start(0.0, epoch))
        while self._early:
            self.deliver(0.0, self._early.popleft())
        self.call(self._ring)
        while not self.finished:
            await asyncio.sleep(QUIET_FLUSH_S if self._resting else FLUSH_S)
            self.flush()

    def _connected(self) -> None:
        self.barrier.repeat()
        self._ends_outage(self._elapsed())

    def _ends_outage(self, now: float) -> bool:
        return not self._resting and self.clock.ends_outage(now, self._horizon(now))

    def _horizon(self, now: float) -> float:
        """Until when lost steps are worth making up."""
        return min(self.agent.ends, now + self.settings.ticks)

    def _ring(self) -> None:
        """Take the wakes that are due, and set the next alarm."""
        if not self._running:
            return
        now, agent, self._alarm_at = self._elapsed(), self.agent, math.inf
        self.attend(now)
        for draw in () if agent.quiet else self.clock.wakes(now):
            self.wake(now, draw)
        if not self.finished:
            self._resting, self._rests_until = agent.quiet, agent.due
            wake = math.inf if agent.quiet else self.clock.next_wake
            alarm = min(wake, agent.due) if agent.due > now or agent.quiet else wake
            self._set_alarm(now, max(alarm, now))

    def _set_alarm(self, now: float, tick: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        wait_s, self._alarm_at = (tick - now) / self.ticks_per_s + TIMER_S, tick
        self._alarm = asyncio.get_running_loop().call_later(wait_s, self.call, self._ring)

    def _receive(self, topic: str, payload: bytes) -> None:
        if topic in self.ready_senders:
            self.barrier.hear(self.ready_senders[topic], payload)
        elif not (message := self._genuine(topic, payload)):
            self.dropped += 1
        elif not self._running:
            self._early.append(message)
            self.barrier.hear_started(message.who)
        else:
            if self._ends_outage(now := self._elapsed()):
                self.client.start_over("dropped the messages that piled up during an outage")
            if type(message) is Step:
                self.clock.contact[message.who] = now
            self.call(self.deliver, min(now, self._alarm_at), message)

    def _genuine(self, topic: str, payload: bytes) -> Message | None:
        """The message, if it is of this run and comes from the only agent that may publish on this topic."""
        try:
            message = decode(payload)
        except ValueError:
            return None
        if message.run != self.settings.run:
            return None
        return message if topic == self._topic_of(message) and self.agent.keys.authentic(message) else None

    def call(self, action: Callable[..., None], *arguments: Any) -> None:
        """The event loop would log a callback's error and carry on; `run` should raise it."""
        try:
            action(*arguments)
        except Exception as error:
            self._running = False
            if not self._failure.done():
                self._failure.set_exception(error)


async def first_of(*jobs: Coroutine[Any, Any, object] | asyncio.Future[Any]) -> None:
    """Run jobs until one ends, then cancel the others and wait for them. Raises that one's error."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in tasks:
        if task in done:
            task.result()
