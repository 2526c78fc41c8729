"""A scenario's network and faults in a live run, acted out by each agent on what it receives."""

import asyncio
import math
import random
from collections.abc import Sequence

from ...broker.network import Fault, Network
from ...node.messages import Message
from .driver import Driver


class EmulatingDriver(Driver):
    down = ended_down = False
    lost_steps = 0  # taken before a crash, so that no `Ended` record counts them

    @property
    def finished(self) -> bool:
        return self.ended_down or self.agent.finished

    def suffer(self, network: Network, faults: Sequence[Fault]) -> None:
        self.network = network
        self.partitions = [fault for fault in faults if fault.kind == "partition"]
        self.own_faults = [fault for fault in faults if self.agent.id in fault.agents]
        self.chance = random.Random(self.agent.config.key + 1).random

    def deliver(self, now: float, message: Message) -> None:
        network = self.network
        if self.chance() < network.loss or any(
            f.separates(now, message.who, self.agent.id) for f in self.partitions
        ):
            return
        if delay_ms := network.latency_ms + network.jitter_ms * self.chance():
            asyncio.get_running_loop().call_later(delay_ms / 1000, self.call, self._arrive, message)
        else:
            self._arrive(message)

    def wake(self, now: float, draw: float) -> None:
        if not self.down and self.chance() * math.prod(f.factor for f in self._active(now, "slow")) < 1:
            super().wake(now, draw)

    def attend(self, now: float) -> None:
        agent, was_down = self.agent, self.down
        self.down = bool(self._active(now, "crash"))
        if self.down and not was_down:
            self.lost_steps += agent.steps
        if self.down:
            self.ended_down = now >= self.settings.instances * self.settings.ticks
        elif was_down:
            self.apply(agent.resume(now, agent.checkpoint(now), agent.epoch + 1))
        else:
            super().attend(now)

    def _arrive(self, message: Message) -> None:
        if not self.down:
            super().deliver(self.now(), message)

    def _active(self, now: float, kind: str) -> list[Fault]:
        return [fault for fault in self.own_faults if fault.kind == kind and fault.start <= now < fault.end]
