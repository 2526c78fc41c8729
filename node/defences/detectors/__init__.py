"""Statistical detectors. ND asks whether any neighbour attacks, and NL which. Each module is one kind."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....common.kinds import Kind, numbers
from ....common.lanes import Array, Lane


class View(NamedTuple):
    """Some decisions' inputs. Axes: decision, instance, agent (the observer first), [frame,] coordinate."""

    first: Array
    last: Array
    frames: Array
    ticks: float  # the time that one instance's frames cover

    def pick(self, agents: list[int]) -> "View":
        return View(self.first[:, :, agents], self.last[:, :, agents], self.frames[:, :, agents], self.ticks)

    def observing(self, coordinates: int) -> "View":
        kept = slice(0, coordinates)
        return View(self.first[..., kept], self.last[..., kept], self.frames[..., kept], self.ticks)

    def coarsened(self, frames: int) -> "View":
        *outer, fine, coordinates = self.frames.shape
        if fine == frames:
            return self
        return self._replace(frames=self.frames.reshape(*outer, frames, -1, coordinates).mean(axis=-2))


class Scores(NamedTuple):
    """Larger is more suspicious."""

    nd: Array  # by decision
    nl: Array  # by decision and neighbour


Scorer = Callable[[View], Scores]


class Detector(Kind, frozen=True):
    frames: ClassVar[int] = 1  # into how many frames it wants an instance cut
    span: ClassVar[int] = 0  # above 0, it sees only the last `span` frames, and decides every `stride` frames
    stride: ClassVar[int] = 0

    def score(self, view: View) -> Scores:
        raise NotImplementedError

    def scorer(self, model: bytes) -> Scorer:
        """The scoring function. A learned detector builds it from its model."""
        return self._checked_score

    def _checked_score(self, view: View) -> Scores:
        scores, (decisions, _, agents, _) = self.score(view), view.first.shape
        nd, nl = scores if isinstance(scores, tuple) and len(scores) == 2 else (None, None)
        return Scores(
            numbers(self, "score", nd, (decisions,)), numbers(self, "score", nl, (decisions, agents - 1))
        )

    def decisions(self, view: View) -> View:
        """What it decides on in whole instances: their windows, or each of its sliding spans in turn."""
        view = view.coarsened(self.frames)
        if not self.span:
            return view
        frames = view.frames.reshape(-1, 1, *view.frames.shape[2:])
        ends = range(self.span, self.frames + 1, self.stride)
        spans = np.stack([frames[:, :, :, end - self.span : end] for end in ends], axis=1)
        return self.recent(spans.reshape(-1, *spans.shape[2:]), view.ticks)

    def recent(self, frames: Array, ticks: float) -> View:
        """A sliding detector's view of `span` frames from an instance of `ticks` ticks."""
        return View(frames[:, :, :, 0], frames[:, :, :, -1], frames, ticks * self.span / self.frames)


def suspects(scores: Scores, nd_threshold: Lane, nl_threshold: Lane) -> NDArray[np.intp]:
    """The neighbour that each decision names, or −1: NL is asked only after ND fires, and may name nobody."""
    named = (scores.nd > nd_threshold) & (scores.nl.max(axis=1) > nl_threshold)
    return np.where(named, scores.nl.argmax(axis=1), -1)
