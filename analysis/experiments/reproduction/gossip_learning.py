"""Gossip learning on the torus, without the optimisation around it."""

from collections.abc import Sequence

import numpy as np

from ....node.config import Merge, Poison
from ....node.defences.detectors.neural.model import Model
from ....node.defences.learning.merging import MERGES
from ....node.defences.learning.poison import Poisoner
from ....node.defences.learning.samples import Samples
from ....node.defences.learning.trainer import Trainer
from .setups import NEXT_TO, Method, untrained

AGENTS = 9


def shares(pooled: list[Samples], agents: int = AGENTS) -> list[list[Samples]]:
    """Deal samples out like cards."""
    return [[each.take(slice(agent, None, agents)) for each in pooled] for agent in range(agents)]


def gossip(
    method: Method, own: Sequence[list[Samples]], rounds: int, merge: Merge, poison: Poison | None = None
) -> list[Model]:
    """Each agent's model, after it has woken `rounds` times in a random order. Agent 1 may poison."""
    plan, start, random = NEXT_TO.plan(), untrained(method), np.random.default_rng(0)
    trainers = [Trainer(method.network(), start, each, rounds, agent) for agent, each in enumerate(own)]
    mergers = [MERGES[merge](trainer) for trainer in trainers]
    if poison:
        mergers[0] = Poisoner(trainers[0], poison)
    for agent in random.permutation(np.arange(AGENTS).repeat(rounds)):
        merger, neighbours = mergers[agent], [str(j) for j in plan.neighbours(agent)]
        values = merger.round(neighbours)
        for neighbour in merger.audience(neighbours):
            mergers[int(neighbour)].hear(str(agent), values)
    return [trainer.model() for trainer in trainers]
