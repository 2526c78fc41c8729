"""The simulated broker, on a SimPy clock that counts ticks."""

import random
from collections.abc import Sequence
from functools import partial

import simpy

from ..node.agent import Agent
from ..node.defences import Need, needs
from ..node.messages import (
    Accusation,
    Ask,
    Declaration,
    FlowReport,
    Message,
    Presence,
    Request,
    Step,
    well_formed,
)
from ..node.neighbourhood import NOTHING, Effects
from ..node.trace import Record
from .network import Fault, Network


class Client:
    """An agent's connection, which holds its effects until they are delivered or written."""

    __slots__ = ("agent", "down", "id", "listeners", "malicious", "outbox", "records", "within_two")

    def __init__(self, agent: Agent) -> None:
        self.agent, self.id, self.malicious, self.down = agent, agent.id, bool(agent.config.attacker), False
        self.listeners: list[Client] = []
        self.within_two: list[Client] = []  # links
        self.outbox: tuple[Message, ...] = ()
        self.records: list[Record] = []

    def take(self, effects: Effects) -> None:
        self.outbox += effects.messages
        self.records += effects.records


class VirtualBroker:
    def __init__(
        self,
        clock: simpy.Environment,
        agents: list[Agent],
        network: Network,
        faults: Sequence[Fault],
        key: int,
    ) -> None:
        self.clock, self.clients = clock, {agent.id: Client(agent) for agent in agents}
        for client in self.clients.values():
            client.listeners = [self.clients[other] for other in client.agent.links]
            if Need.LIMIT in needs(client.agent.settings):
                client.within_two = [self.clients[other] for other in client.agent.config.info.within_two()]
        tick_ms, self.loss = network.wake_ms / len(agents), network.loss
        self.latency, self.jitter = network.latency_ms / tick_ms, network.jitter_ms / tick_ms
        self.partitions = [fault for fault in faults if fault.kind == "partition"]
        self.ideal = network.ideal and not (faults or agents[0].settings.continuous)
        self.random = random.Random(key).random

    def drain(self, now: float, first: Client) -> None:
        """Publish an agent's messages, and then all that they set off at once."""
        senders = [first]
        for sender in senders:
            messages, sender.outbox = sender.outbox, ()
            for message in messages:
                if sender.malicious and not (
                    message.who == sender.id and sender.agent.keys.authentic(message)
                ):
                    continue
                # A step is checked here for all its listeners, and only an insider's can fail.
                sound = type(message) is Step and (not sender.malicious or _is_sound(message, sender.agent))
                if sound and self.ideal:
                    for listener in sender.listeners:
                        if (effects := listener.agent.hear_step(now, message)) is not NOTHING:  # type: ignore[arg-type]
                            listener.outbox += effects.messages
                            listener.records += effects.records
                        if listener.outbox:
                            senders.append(listener)
                else:
                    senders += self._carry(now, self._audience(sender, message), message, sound)

    def _audience(self, sender: Client, message: Message) -> list[Client]:
        if isinstance(message, Step | Declaration | Request | Presence):
            return sender.listeners
        if isinstance(message, FlowReport):
            return sender.within_two
        if isinstance(message, Accusation):
            accused = self.clients.get(message.accused)
            return [client for client in accused.listeners if client is not sender] if accused else []
        addressee = self.clients.get(message.of if isinstance(message, Ask) else message.to)
        return [addressee] if addressee else []

    def _carry(self, now: float, listeners: list[Client], message: Message, sound: bool) -> list[Client]:
        """Lose, delay or deliver a message. Returns the listeners that have something to say at once."""
        if self.loss:
            listeners = [listener for listener in listeners if self.random() >= self.loss]
        for fault in self.partitions:
            if fault.start <= now < fault.end:
                listeners = [each for each in listeners if not fault.separates(now, message.who, each.id)]
        if not (self.latency or self.jitter):
            return self._deliver(now, listeners, message, sound)
        for group in [[listener] for listener in listeners] if self.jitter else [listeners]:
            arrival = self.clock.timeout(self.latency + self.jitter * self.random())
            arrival.callbacks.append(partial(self._arrive, group, message, sound))
        return []

    def _arrive(self, listeners: list[Client], message: Message, sound: bool, _: simpy.Event) -> None:
        now = float(self.clock.now)
        for speaker in self._deliver(now, listeners, message, sound):
            self.drain(now, speaker)

    def _deliver(self, now: float, listeners: list[Client], message: Message, sound: bool) -> list[Client]:
        speakers = []
        for listener in listeners:
            if listener.down:
                continue
            if sound and now < (agent := listener.agent).due and not agent.finished:
                effects = agent.hear_step(now, message)  # type: ignore[arg-type]
            else:
                effects = listener.agent.hear(now, message)
            if effects is not NOTHING:
                listener.take(effects)
            if listener.outbox:
                speakers.append(listener)
        return speakers


def _is_sound(step: Step, sender: Agent) -> bool:
    own = (step.run, step.settings, step.who) == sender.neighbourhood.sender
    return own and well_formed(step, sender.settings)
