"""The statistical detectors as a defence: it scores the recorded states when that is due."""

import math
from collections import deque

import numpy as np

from ...config import Calibration
from ...neighbourhood import Neighbourhood
from ..detectors import Detector, View
from .decisions import Decisions
from .frames import Recording

COMPLETE = 0.9  # an instance that was cut shorter than this is no evidence


class CalibratedDetector:
    def __init__(self, calibration: Calibration) -> None:
        self.detector = calibration.detector.build(Detector)
        self.learns, self.next_frame = calibration.learning, 0
        self.adopt(calibration)

    def adopt(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.score = None if calibration.learning else self.detector.scorer(calibration.model)


class Detection(Recording):
    def join(self, neighbourhood: Neighbourhood) -> None:
        self.detectors = list(map(CalibratedDetector, neighbourhood.info.calibrations))
        self.resolution = math.lcm(*(each.detector.frames for each in self.detectors))
        super().join(neighbourhood)
        self.window: deque[tuple[View, set[int]]] = deque(maxlen=self.settings.window)

    def adopt(self, calibration: Calibration) -> None:
        """Detect with what gossip learning gave."""
        for each in self.detectors:
            if each.learns and each.calibration.detector == calibration.detector:
                each.adopt(calibration)

    def begin(self, now: float, elapsed: float) -> None:
        super().begin(now, elapsed)
        for each in self.detectors:
            each.next_frame = (
                math.ceil(elapsed * each.detector.frames / self.settings.ticks) + each.detector.span
            )
        self.due = min(map(self._time, self.detectors))

    def deadline(self, now: float) -> None:
        """The decisions of sliding detectors."""
        view, standing = self.view((now - self.began) / self.frame_ticks), set(self.standing_rows())
        for each in self.detectors:
            detector, end = each.detector, each.next_frame
            if self._time(each) <= now:
                frames = view.coarsened(detector.frames).frames[:, :, :, end - detector.span : end]
                recent = detector.recent(frames, self.settings.ticks)
                self._decide(now, each, recent, standing & self._present(now, recent.ticks))
                each.next_frame += detector.stride
        self.due = min(map(self._time, self.detectors))

    def end(self, now: float, instance: int) -> None:
        """Decide if this instance completes a window."""
        ticks, size = self.settings.ticks, self.settings.window
        if self.joined > (1 - COMPLETE) * ticks or now - self.began < COMPLETE * ticks:
            self.window.clear()
            return
        self.window.append((self.view(self.resolution), self._present(now, ticks)))
        if (instance + 1) % size or len(self.window) < size:
            return
        views, present = zip(*self.window, strict=True)
        first, last, frames = (np.concatenate([view[part] for view in views], axis=1) for part in range(3))
        rows = set(self.standing_rows()).intersection(*present)
        for each in self.detectors:
            if not each.detector.span:
                self._decide(
                    now, each, View(first, last, frames, ticks).coarsened(each.detector.frames), rows
                )

    def _decide(self, now: float, detector: CalibratedDetector, view: View, rows: set[int]) -> None:
        if rows and detector.score:
            shared, ids = self.neighbourhood, list(self.neighbourhood.links)
            scores = detector.score(view.pick([0, *sorted(rows)]))
            neighbours = [ids[row - 1] for row in sorted(rows)]
            decisions = Decisions(scores, detector.calibration, neighbours, self.settings)
            shared.records += (decisions.record(0, now),)
            if verdict := decisions.verdict(0, now):
                shared.conclude(verdict)

    def _present(self, now: float, ticks: float) -> set[int]:
        """A neighbour that fell silent looks stubborn, and is only unknown."""
        patience = max(ticks / 4, 20 * self.settings.agents)
        return {row for row, heard in enumerate(self.heard) if now - heard <= patience}

    def _time(self, each: CalibratedDetector) -> float:
        if not each.detector.span or each.next_frame > each.detector.frames:
            return math.inf
        return self.began + each.next_frame * self.settings.ticks / each.detector.frames
