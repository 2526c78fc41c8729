"""An insider that poisons gossip learning. It sends to every neighbour in every round."""

from collections.abc import Collection

import numpy as np

from ...config import Poison
from .merging import MeanMerger
from .samples import UNLABELLED
from .trainer import Trainer

CREEP = 4  # steps' lengths


class Poisoner(MeanMerger):
    """What it sends:

    - `flipped`: a model trained on the opposite labels;
    - `noise`: standard normal weights;
    - `zeros`: a model that says nothing;
    - `creep`: honest weights that it heard, moved a few steps towards the opposite labels.
    """

    def __init__(self, trainer: Trainer, poison: Poison) -> None:
        super().__init__(trainer)
        self.poison, self.heard = poison, trainer.vector.copy()
        trainer.samples = [
            each._replace(nd=1 - each.nd, nl=np.where(each.nl == UNLABELLED, each.nl, 1 - each.nl))
            for each in trainer.samples
        ]

    def audience(self, standing: list[str]) -> list[str]:
        return standing

    def round(self, standing: Collection[str]) -> bytes:
        vector = self.trainer.vector
        if self.poison == "creep":
            self.heard = next(iter(self.inbox.values()), self.heard)
            vector[:] = self.heard
        self.inbox.clear()
        self.trainer.step()
        if self.poison == "creep":
            vector += (CREEP - 1) * (vector - self.heard)
        elif self.poison == "noise":
            vector[:] = self.trainer.random.standard_normal(len(vector))
        elif self.poison == "zeros":
            vector[:] = 0
        return vector.astype("<f4").tobytes()
