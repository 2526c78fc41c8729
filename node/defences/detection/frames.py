"""What detectors see: each neighbour's last heard state, averaged over equal frames of time."""

import math

import numpy as np

from ....common.lanes import Array, Matrix, State, floats, lanes, rule
from ...messages import Step
from ...neighbourhood import Link, Neighbourhood
from .. import Defence
from ..detectors import View


class Recording(Defence):
    """Keeps an instance in `resolution` frames. Row 0 is the agent itself, and its links follow."""

    resolution: int = 1

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.hold, self.frame_ticks = neighbourhood.compiler(hold), self.settings.ticks / self.resolution

    def begin(self, now: float, elapsed: float) -> None:
        rows, observe = 1 + len(self.neighbourhood.links), self.settings.observe
        self.began, self.joined = now - elapsed, elapsed
        self.first, self.frames = np.zeros((rows, observe)), np.zeros((rows, self.resolution, observe))
        self.states, self.since, self.heard = [b""] * rows, [0.0] * rows, [-math.inf] * rows

    def agreed(self, now: float) -> None:
        if self.states[0]:
            self.begin(now, now - self.began)

    def hear(self, now: float, link: Link | None, step: Step) -> None:
        """A first state counts from the start of the instance."""
        row = link.number + 1 if link else 0
        self.heard[row] = now
        state = step.after
        if self.settings.neural:
            state = self.settings.vector(state)[: self.settings.observe].astype(float).tobytes()
        if self.states[row]:
            self._hold(row, (now - self.began) / self.frame_ticks)
        else:
            self.first[row] = floats(state)[: self.settings.observe]
        self.states[row] = state

    def took(self, now: float, step: Step) -> None:
        self.hear(now, None, step)

    def standing_rows(self) -> list[int]:
        return [link.number + 1 for link in self.neighbourhood.standing]

    def view(self, until: float) -> View:
        """This instance so far, up to a time in frames."""
        last = self.first.copy()
        for row, state in enumerate(self.states):
            if state:
                self._hold(row, until)
                last[row] = floats(state)[: self.settings.observe]
        return View(self.first[None, None], last[None, None], self.frames[None, None], self.settings.ticks)

    def _hold(self, row: int, until: float) -> None:
        if until > self.since[row]:
            self.hold(self.frames[row], self.states[row], self.since[row], float(until))
            self.since[row] = float(until)


@rule
def hold(frames: Matrix, state: State, since: float, until: float) -> None:
    """Add a state that stood from `since` to `until`, both counted in frames."""
    values = floats(state)
    for frame in range(int(since), min(int(until) + 1, len(frames))):
        add_held(frames[frame], values, min(until, frame + 1) - max(since, frame))


@rule
def add_held(sums: Array, state: Array, time: float) -> None:
    for k in lanes(len(sums)):
        sums[k] += time * state[k]
