"""What agents see of their neighbours over many instances: from `batch` where it can, and else from `sim`."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np
from msgspec.structs import replace

from ...common.lanes import Lane
from ...node.defences.detection.frames import Recording
from ...node.defences.detectors import View
from ...scenarios.plan import Plan
from ..batch.network import IdealNetwork
from ..batch.support import obstacle
from ..sim import Simulation, simulated_agent

Views = Iterable[tuple[int, View]]  # each with its observer
BLOCK_NUMBERS = 2 * 10**6
BLOCK_TICKS = 2 * 10**7  # of `batch` between two reports of progress
SIM_BLOCK_TICKS = 10**5


def record(
    plan: Plan, cut: Lane, frames: int, decisions: int, observers: Lane
) -> Iterator[tuple[float, Views]]:
    """Blocks of decisions, each with the part that was done before it. `cut` marks links."""
    settings, simulated = plan.settings, obstacle(plan)
    numbers = settings.agents * (frames * settings.observe + settings.dim)
    instances = min(
        BLOCK_NUMBERS // numbers, (SIM_BLOCK_TICKS if simulated else BLOCK_TICKS) // settings.ticks
    )
    size = max(1, instances // settings.window)
    for first in range(0, decisions, size):
        block = range(first * settings.window, min(first + size, decisions) * settings.window)
        yield first / decisions, (_simulate if simulated else _compute)(plan, cut, frames, block, observers)


def _compute(plan: Plan, cut: Lane, frames: int, instances: range, observers: Lane) -> Views:
    network = IdealNetwork(plan, frames=frames)
    network.cut[:], network.proved[:] = cut, True  # nobody is audited
    everyone = network.view(network.play(instances), plan.settings.window)
    for i in observers:
        own = slice(network.starts[i], network.starts[i + 1])
        yield i, everyone.pick([i, *network.neighbours[own][~cut[own]]])


def _simulate(plan: Plan, cut: Lane, frames: int, instances: range, observers: Lane) -> Views:
    plan = plan.reseeded(plan.scenario.seed + instances.start).with_settings(instances=len(instances))
    starts, agents = plan.adjacency[0], []
    recordings = {i: _Keeping(resolution=frames, seen=[]) for i in observers}
    for i, config in enumerate(plan.configs()):
        dropped = tuple(compress(config.info.neighbours, cut[starts[i] : starts[i + 1]]))
        told = replace(config, info=replace(config.info, known_attackers=dropped))
        agents.append(
            simulated_agent(told, False, **({"recording": recordings[i]} if i in recordings else {}))
        )
    Simulation(plan, agents=agents).run()
    for i, recording in recordings.items():
        parts = (np.concatenate([view[part] for view in recording.seen]) for part in range(3))
        first, last, means = (part.reshape(-1, plan.settings.window, *part.shape[2:]) for part in parts)
        standing = 1 + np.flatnonzero(~cut[starts[i] : starts[i + 1]])
        yield i, View(first, last, means, plan.settings.ticks).pick([0, *standing])


class _Keeping(Recording):
    seen: list[View]

    def end(self, now: float, instance: int) -> None:
        self.seen.append(self.view(self.resolution))
