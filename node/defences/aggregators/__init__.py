"""Robust aggregation rules, which replace the mean of two states. Each module here is one `defence.kind`."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from ....common import kinds
from ....common.lanes import Array, Matrix, clamp, floats, lanes, rule, total
from ...config import Part
from ...messages import Step
from ...neighbourhood import Link, Neighbourhood
from ...terms import HALF, step_size
from .. import Defence, Offer


class Meeting(NamedTuple):
    """What an agent knows when it is about to step."""

    own: Array
    partner: Array
    around: Matrix  # the last heard state of each neighbour, the partner's included, a row each
    knobs: Array  # the rule's parameters, in the order of its fields
    step: float  # γ
    progress: float  # through the instance, from 0 to 1
    out: Array


class Aggregator(kinds.Kind, frozen=True):
    """Override `blend`. Or write `rule` in the NumPy that Numba compiles, and `batch` can run it too."""

    rule: ClassVar[Callable[..., None] | None] = None

    def blend(self, meeting: Meeting) -> Array:
        """The state to descend from."""
        if not (rule := type(self).rule):
            raise NotImplementedError
        rule(meeting, *kinds.rule_arguments(self))
        return meeting.out


class AggregationRule(Defence):
    """An agent's side of an aggregation rule."""

    part: Part
    judges = False

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.aggregator = aggregator = self.part.build(Aggregator)
        self.knobs, self.rule = kinds.knobs(aggregator), None
        if not kinds.is_plugin(self.part.kind) and (ours := type(aggregator).rule):  # sure to compile
            self.rule, self.arguments = neighbourhood.compiler(ours), kinds.rule_arguments(aggregator)

    def begin(self, now: float, elapsed: float) -> None:
        self.began = now - elapsed

    def blend(self, now: float, own: Step, partner: Array, around: Array) -> Array:
        """What the rule gives the agent whose latest step is `own`."""
        size, progress = step_size(self.settings.terms, own.seq), (now - self.began) / self.settings.ticks
        meeting = Meeting(
            floats(own.after), partner, around, self.knobs, size, progress, np.empty(len(partner))
        )
        if not self.rule:
            return kinds.numbers(self.aggregator, "blend", self.aggregator.blend(meeting), partner.shape)
        self.rule(meeting, *self.arguments)
        return meeting.out


class Aggregation(AggregationRule):
    """The rule as published: its state takes the place of the mix."""

    def mix(self, now: float, cited: bytes) -> bytes:
        return self.blend(
            now, self.neighbourhood.latest, floats(cited), self.neighbourhood.around()
        ).tobytes()


class Screening(AggregationRule):
    """The rule beside another defence: it only lowers the partner's share, so steps can still be audited."""

    def share(self, now: float, link: Link, offer: Offer) -> float:
        shared = self.neighbourhood
        blended = self.blend(now, shared.latest, offer.state, shared.around())
        return shared.compiler(nearest_share)(shared.state, offer.state, blended)


@rule
def nearest_share(own: Array, partner: Array, blended: Array) -> float:
    """The partner's share in the mix of two states that comes nearest to `blended`."""
    along = squares = 0.0
    for k in lanes(len(own)):
        along += total((blended[k] - own[k]) * (partner[k] - own[k]))
        squares += total((partner[k] - own[k]) ** 2)
    return float(clamp(along / squares, 0.0, HALF)) if squares else HALF
