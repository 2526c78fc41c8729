"""The `sim` driver: the agents themselves, on a SimPy clock that counts ticks.

At each tick one agent, drawn uniformly, wakes. That is the papers' model, and what Poisson clocks amount to.
"""

import random
from bisect import bisect_right
from collections.abc import Generator
from pathlib import Path

import numpy as np
import simpy

from ..broker.network import Fault
from ..broker.virtual import Client, VirtualBroker
from ..common.progress import Progress, quietly
from ..common.streams import bits, stream, waking
from ..node.agent import Agent
from ..node.assembly import build_agent
from ..node.config import AgentConfig
from ..node.continuous import ContinuousAgent
from ..node.defences import Defence, Need, needs
from ..node.insider import Insider
from ..node.keys import keys_for
from ..node.rows import Stored
from ..node.terms import PERIOD
from ..node.trace import without_steps
from ..scenarios.plan import Plan
from .compiler import compiled
from .outcome import Outcome
from .tracefile import TraceWriter, trace_path

Process = Generator[simpy.Event, None, None]
STRETCH = 2000  # ticks between two flushes
FLUSH_RECORDS = 256


def run_sim(plan: Plan, traces: Path | None = None, progress: Progress = quietly) -> Outcome:
    """Run a plan, writing each agent's trace into the folder `traces` if there is one."""
    return Simulation(plan, traces).run(progress)


def simulated_agent(config: AgentConfig, tracing: bool, **more: Defence) -> Agent:
    return build_agent(config, keys_for(config.info.settings, config.info.id), compiled, tracing, **more)


class Simulation:
    def __init__(self, plan: Plan, traces: Path | None = None, agents: list[Agent] | None = None) -> None:
        """`agents` take the place of the plan's own."""
        self.plan, self.settings, self.seed = plan, plan.settings, plan.scenario.seed
        self.clock, self.outcome = simpy.Environment(), Outcome.blank(plan.settings)
        self.agents = agents = agents or [simulated_agent(config, bool(traces)) for config in plan.configs()]
        self.writers = (
            [TraceWriter(trace_path(traces, a.id), a.config.info) for a in agents] if traces else []
        )
        network, faults = plan.scenario.network, plan.scenario.fault
        self.broker = VirtualBroker(self.clock, agents, network, faults, stream(self.seed, "network"))
        self.clients = list(self.broker.clients.values())
        self._show_the_omniscient()
        self.slowdown = dict.fromkeys((agent for fault in faults for agent in fault.agents), 1.0)
        self.crashes = dict.fromkeys(self.slowdown, 0)
        self.missed: dict[str, Stored] = {}  # the rows that came while an agent was down
        self.random = random.Random(stream(self.seed, "faults")).random

    def run(self, progress: Progress = quietly) -> Outcome:
        for fault in self.plan.scenario.fault:
            if fault.kind != "partition":
                self.clock.process(self._suffer(fault))
        if arrivals := self.plan.scenario.problem.arrivals:
            self.clock.process(self._deliver(arrivals.deliveries, arrivals.until or self.settings.ticks // 2))
        try:
            self.clock.run(self.clock.process(self._gossip(progress)))
        finally:
            self._flush(0)
        self.outcome.settled = {
            i: agent.settled for i, agent in enumerate(self.agents) if isinstance(agent, ContinuousAgent)
        }
        return self.outcome

    def _show_the_omniscient(self) -> None:
        """Each one's neighbours come first, as some attacks pick a victim by its place."""
        honest = [agent for agent in self.agents if not agent.config.attacker]
        for insider in self.agents:
            if isinstance(insider, Insider) and insider.attacker.omniscient:
                near = [agent for agent in honest if agent.id in insider.links]
                insider.watched = near + [agent for agent in honest if agent.id not in insider.links]

    def _gossip(self, progress: Progress) -> Process:
        for client in self.clients:
            client.take(client.agent.start(0.0))
        yield self.clock.timeout(0)  # faults that start at once come first
        settings, snapshots = self.settings, self.outcome.ticks.tolist()
        regular = settings.agreeing or settings.continuous or Need.LIMIT in needs(settings)
        period = PERIOD * settings.agents if regular else settings.ticks
        for instance in range(settings.instances):
            key, start, flushed = bits(stream(self.seed, "wakes"), instance), 0, -STRETCH
            while start < settings.ticks:
                now, taken = float(instance * settings.ticks + start), bisect_right(snapshots, start)
                if start % period == 0:
                    self._turn_over(now)
                if taken and snapshots[taken - 1] == start:
                    self._snapshot(instance, taken - 1)
                if start >= flushed + STRETCH:
                    self._flush(FLUSH_RECORDS if self.writers else 1)
                    progress("running", now / (settings.instances * settings.ticks))
                    flushed = start
                stop = min(start - start % period + period, flushed + STRETCH, snapshots[taken])
                if settings.continuous and (calm := self._quiet_until(snapshots[taken], period)) >= stop:
                    stop = calm
                    yield self.clock.timeout(stop - start)
                elif settings.synchronous:
                    yield from self._rounds(now, start, stop)
                else:
                    yield from self._wake(now, *waking(key, np.arange(start, stop), settings.agents))
                start = stop
        self._turn_over(float(settings.instances * settings.ticks))

    def _quiet_until(self, latest: int, period: int) -> int:
        """The last check before anything can happen, so that a year of silence costs little."""
        agents = [client.agent for client in self.clients if not client.down]
        if not all(agent.quiet for agent in agents):
            return 0
        return int(min([latest, self.clock.peek(), *(agent.due for agent in agents)]) // period * period)

    def _wake(self, now: float, wakers: np.ndarray, draws: np.ndarray) -> Process:
        clients, drain, faulty, ideal = self.clients, self.broker.drain, self.slowdown, self.broker.ideal
        for index, draw in zip(wakers.tolist(), draws.tolist(), strict=True):
            client = clients[index]
            if client.id not in faulty or self._is_awake(client):
                client.take(client.agent.wake(now, draw))
                drain(now, client)
            now += 1
            if not ideal:  # on an ideal network, nothing else waits on the clock
                yield self.clock.timeout(1)

    def _rounds(self, now: float, start: int, stop: int) -> Process:
        """A round every `agents` ticks. All step before any hears, and attackers last, as they may watch."""
        for tick in range(start, stop):
            if tick % self.settings.agents == 0:
                awake = sorted(filter(self._is_awake, self.clients), key=lambda client: client.malicious)
                for client in awake:
                    client.take(client.agent.wake(now, 0.0))
                for client in awake:
                    self.broker.drain(now, client)
            now += 1
            if not self.broker.ideal:
                yield self.clock.timeout(1)

    def _is_awake(self, client: Client) -> bool:
        slowdown = self.slowdown.get(client.id)
        return slowdown is None or (not client.down and self.random() * slowdown < 1)

    def _turn_over(self, now: float) -> None:
        """All agents change instance, or make their check, before any hears of it."""
        running = [client for client in self.clients if not client.down]
        for client in running:
            client.take(client.agent.deadline(now))
            if now == self.settings.instances * self.settings.ticks:
                client.take(client.agent.stop(now))
        for client in running:
            self.broker.drain(now, client)

    def _deliver(self, deliveries: int, until: int) -> Process:
        """The agents take turns. One that is down finds its rows when it comes back."""
        turns = deliveries * len(self.clients)
        for turn in range(turns):
            yield self.clock.timeout((turn + 1) * until // turns - self.clock.now)
            done, index = divmod(turn, len(self.clients))
            client, rows, now = self.clients[index], self.plan.rows(index, done + 1), float(self.clock.now)
            assert isinstance(rows, Stored)
            if client.down:
                self.missed[client.id] = rows
            else:
                client.take(client.agent.new_rows(now, rows))
                self.broker.drain(now, client)

    def _suffer(self, fault: Fault) -> Process:
        yield self.clock.timeout(fault.start)
        for agent in fault.agents:
            if fault.kind == "slow":
                self.slowdown[agent] *= fault.factor
            else:
                self.crashes[agent] += 1
                self.broker.clients[agent].down = True
        if fault.stop is not None:
            yield self.clock.timeout(fault.stop - fault.start)
            for agent in fault.agents:
                if fault.kind == "slow":
                    self.slowdown[agent] /= fault.factor
                else:
                    self.crashes[agent] -= 1
                    if not self.crashes[agent]:
                        self._restart(self.broker.clients[agent], float(fault.stop))

    def _restart(self, client: Client, now: float) -> None:
        """The agent keeps only what a checkpoint holds."""
        agent, client.down, client.outbox = client.agent, False, ()
        self.outcome.updates += agent.steps
        client.take(agent.resume(now, agent.checkpoint(now), agent.epoch + 1))
        if rows := self.missed.pop(client.id, None):
            client.take(agent.new_rows(now, rows))
        self.broker.drain(now, client)

    def _snapshot(self, instance: int, number: int) -> None:
        absent = self.settings.packed(np.full(self.settings.dim, np.nan))
        states = b"".join(
            [(not client.down and client.agent.latest.after) or absent for client in self.clients]
        )
        snapshot = self.outcome.states[instance, number]
        snapshot[:] = self.settings.vector(states).reshape(len(self.clients), -1)
        if self.settings.agreeing and not self.settings.neural:
            held = np.array([agent.agreement for agent in self.agents])
            for name, first in zip(*np.unique(held, return_index=True), strict=True):
                if agreement := self.agents[first].local.agreement:
                    snapshot[held == name] = agreement.user_states(snapshot[held == name])

    def _flush(self, least: int) -> None:
        for index, client in enumerate(self.clients):
            if len(records := client.records) >= least:
                if self.writers:
                    self.writers[index].append(records)
                self.outcome.absorb(index, client.id, without_steps(records))
                records.clear()
                if not least and not client.agent.finished:
                    self.outcome.updates += client.agent.steps
