"""Labelled decisions to train on."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ....common.lanes import Lane
from ..detectors.neural.model import Floats

UNLABELLED = -1


class Samples(NamedTuple):
    """Decisions of agents with the same number of neighbours."""

    inputs: Floats
    nd: NDArray[np.int8]
    nl: NDArray[np.int8]  # by neighbour: 1, 0 or UNLABELLED
    situation: NDArray[np.int8]

    @classmethod
    def of(cls, inputs: Floats, attackers: Lane, situation: int) -> "Samples":
        """`attackers` marks the neighbours that attack."""
        labels = np.tile(np.int8(attackers), (len(inputs), 1))
        return cls(inputs, labels.max(axis=1), labels, np.full(len(inputs), situation, np.int8))

    def take(self, chosen: Lane) -> "Samples":
        return Samples(self.inputs[chosen], self.nd[chosen], self.nl[chosen], self.situation[chosen])

    def shuffled(self, random: np.random.Generator) -> "Samples":
        """Each sample's neighbours in another order, or NL would learn the attacker's usual place."""
        order, each = random.random(self.nl.shape).argsort(axis=1), np.arange(len(self.nd))[:, None]
        rows = np.column_stack([0 * each, order + 1])
        return self._replace(inputs=self.inputs[each, rows], nl=self.nl[each, order])


def by_degree(parts: Iterable[Samples]) -> list[Samples]:
    alike = defaultdict(list)
    for part in parts:
        if len(part.nd):
            alike[part.nl.shape[1]].append(part)
    return [Samples(*map(np.concatenate, zip(*each, strict=True))) for each in alike.values()]


def pack(parts: list[Samples]) -> bytes:
    named = {f"{n}.{field}": array for n, part in enumerate(parts) for field, array in part._asdict().items()}
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in named.items()})


def unpack(data: bytes) -> list[Samples]:
    named, fields = safetensors.numpy.load(data), Samples._fields
    return [Samples(*(named[f"{n}.{field}"] for field in fields)) for n in range(len(named) // len(fields))]
