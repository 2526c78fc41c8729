"""One agent's part in gossip learning: merge what neighbours sent, take a step, and send the result on."""

from collections.abc import Collection

import numpy as np

from ...config import Merge
from ..detectors.neural.model import Floats
from .trainer import Trainer

SHARE = 0.5  # μ
TOLERANCE = 0.5  # of loss: guessing has 1.4, and a trained model far less
LARGEST = 1e6  # no honest weight comes near this, and none below it overflows


class MeanMerger:
    """With the papers' merge: W ← (1 − μ)·W + μ·W_received."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self.inbox: dict[str, Floats] = {}  # each neighbour's newest, so a flood gains nothing

    @property
    def finished(self) -> bool:
        return self.trainer.taken >= self.trainer.steps

    def hear(self, sender: str, values: bytes) -> None:
        """Weights of the wrong length, or that are not finite, are dropped."""
        if len(values) == self.trainer.vector.nbytes and not self.finished:
            received = np.frombuffer(values, "<f4").copy()
            if np.abs(received).max() <= LARGEST:
                self.inbox[sender] = received

    def round(self, standing: Collection[str]) -> bytes:
        """Returns the weights to send."""
        for sender, received in self.inbox.items():
            if sender in standing:
                self.merge(sender, received, standing)
        self.inbox.clear()
        self.trainer.step()
        return self.trainer.vector.astype("<f4").tobytes()

    def audience(self, standing: list[str]) -> list[str]:
        """Whom to send them to."""
        return standing and [standing[self.trainer.random.integers(len(standing))]]

    def merge(self, sender: str, received: Floats, standing: Collection[str]) -> None:
        self.trainer.vector += SHARE * (received - self.trainer.vector)


class RobustMerger(MeanMerger):
    """Refuses weights that do clearly worse on its own samples, and bounds the pull of the rest.

    No neighbour moves it further than the one at the median distance would, which a minority cannot choose.
    """

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.distances: dict[str, float] = {}

    def merge(self, sender: str, received: Floats, standing: Collection[str]) -> None:
        own, gap = self.trainer.vector, received - self.trainer.vector
        self.distances[sender] = distance = float(np.linalg.norm(gap))
        known = sorted(self.distances.get(agent, 0.0) for agent in standing)
        radius = known[(len(known) - 1) // 2]
        batch = self.trainer.batch()
        if distance and self.trainer.loss(received, batch) <= self.trainer.loss(own, batch) + TOLERANCE:
            own += SHARE * min(1.0, radius / distance) * gap


MERGES: dict[Merge, type[MeanMerger]] = {"mean": MeanMerger, "robust": RobustMerger}
