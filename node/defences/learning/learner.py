"""Gossip learning inside an agent: a round at each wake, and then its own thresholds for what it learned."""

import numpy as np
from msgspec.structs import replace

from ....common.streams import stream
from ...config import AgentConfig, Calibration, TrainingData
from ...messages import Message, Weights
from ...neighbourhood import Neighbourhood
from ...trace import Learned, Notice
from ..detection import Detection
from ..detection.thresholds import Trials, thresholds
from ..detectors import Detector
from ..detectors.neural import Neural
from .merging import MERGES
from .poison import Poisoner
from .samples import unpack
from .trainer import Trainer


class Learner:
    """One detector's training."""

    def __init__(self, config: AgentConfig, data: TrainingData) -> None:
        self.data = data
        self.calibration = next(c for c in config.info.calibrations if c.detector.kind == data.detector)
        network = self.calibration.detector.build(Detector)
        assert isinstance(network, Neural)
        start, seed = network.load(self.calibration.model), stream(config.key, "learning")
        self.trainer = trainer = Trainer(network, start, unpack(data.samples), data.learning.rounds, seed)
        poison = config.attacker.weights if config.attacker else None
        self.merger = Poisoner(trainer, poison) if poison else MERGES[data.learning.merge](trainer)

    def calibrate(self) -> Calibration | None:
        """The model with thresholds from the held-out samples, unless its scores are not finite."""
        model, judge = self.trainer.model(), self.trainer.network.judge
        with np.errstate(all="ignore"):
            trials = Trials.joined(
                Trials.of(judge(model.weights, each.inputs), each.nl, each.situation)
                for each in unpack(self.data.held_out)
            )
        if not (np.isfinite(trials.nd).all() and np.isfinite(trials.top).all()):
            return None
        (nd,), (nl,) = thresholds([trials], np.zeros(1), self.data.false_alarm)
        return Calibration(self.calibration.detector, float(nd), float(nl), model.to_bytes())


class GossipLearning(Detection):
    config: AgentConfig

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.learners = {data.detector: Learner(self.config, data) for data in self.config.training_data}

    def receive(self, now: float, message: Message) -> None:
        if (
            isinstance(message, Weights)
            and message.to == self.config.info.id
            and message.detector in self.learners
        ):
            self.learners[message.detector].merger.hear(message.who, message.values)

    def wake(self, now: float) -> None:
        for kind, learner in self.learners.items():
            if not learner.merger.finished:
                self._take_round(now, kind, learner)

    def _take_round(self, now: float, kind: str, learner: Learner) -> None:
        shared, merger = self.neighbourhood, learner.merger
        if not learner.trainer.taken:
            # After a restart, replay must forget the earlier model as the agent did.
            self._adopt(now, replace(learner.calibration, model=b""))
        values = merger.round(standing := [link.id for link in shared.standing])
        shared.messages += tuple(
            Weights(*shared.sender, to, kind, values) for to in merger.audience(standing)
        )
        if merger.finished and shared.judges:
            if calibration := learner.calibrate():
                self._adopt(now, calibration)
            else:
                shared.records += (Notice(now, f"gossip gave no usable {kind} model"),)

    def _adopt(self, now: float, calibration: Calibration) -> None:
        self.neighbourhood.records += (Learned(now, calibration),)
        self.adopt(calibration)
