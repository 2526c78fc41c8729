"""Robust aggregation rules, which replace the mean of two states. Each module here is one `defence.kind`."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from msgspec.structs import replace

from ....common import kinds
from ....common.lanes import Array, Matrix, clamp, floats, lanes, rule, total
from ...config import Part, Settings
from ...messages import Step
from ...neighbourhood import Link, Neighbourhood
from ...terms import HALF, own_terms, step_size, weigh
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
    counts: ClassVar[str] = ""  # the parameter that is in proportion to the attackers among the neighbours

    def knowing(self, attackers: int) -> "Aggregator":
        """For an agent that is told how many of its neighbours attack."""
        return replace(self, **{self.counts: attackers * getattr(self, self.counts)}) if self.counts else self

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
        aggregator, (self.weighs, self.unweighs) = self.part.build(Aggregator), metric_of(self.settings)
        if self.settings.knows_count:
            aggregator = aggregator.knowing(neighbourhood.info.attacking)
        if self.settings.synchronous and not self.settings.screens and hasattr(aggregator, "pairwise"):
            aggregator = replace(aggregator, pairwise=False)  # a round has no partner
        self.aggregator = aggregator
        self.knobs, self.rule = kinds.knobs(aggregator), None
        if not kinds.is_plugin(self.part.kind) and (ours := type(aggregator).rule):  # sure to compile
            self.rule, self.arguments = neighbourhood.compiler(ours), kinds.rule_arguments(aggregator)

    def begin(self, now: float, elapsed: float) -> None:
        self.began, self.terms, self.agreement = now - elapsed, self.settings.terms, 0

    def blend(self, now: float, own: Step, partner: Array, around: Array) -> Array:
        """What the rule gives the agent whose latest step is `own`."""
        if own.agreement != self.agreement:
            self.agreement = own.agreement
            self.terms = own_terms(self.settings.terms, self.neighbourhood.stated)
        size, progress = step_size(self.terms, own.seq), (now - self.began) / self.settings.ticks
        state, compiler = self.settings.vector(own.after), self.neighbourhood.compiler
        if self.settings.neural:  # the rules are compiled for float64
            state, partner, around = (each.astype(float, copy=False) for each in (state, partner, around))
        if len(self.weighs):
            compiler(weigh_states)(
                self.weighs, state, partner, around, rows := np.empty((len(around) + 2, len(state)))
            )
            state, partner, around = rows[0], rows[1], rows[2:]
        meeting = Meeting(
            state, partner, around, self.knobs, size, progress, blended := np.empty(len(partner))
        )
        if self.rule:
            self.rule(meeting, *self.arguments)
        else:
            blended = kinds.numbers(self.aggregator, "blend", self.aggregator.blend(meeting), partner.shape)
        return self.unweighs @ blended if len(self.weighs) else blended


class Aggregation(AggregationRule):
    """The rule as published: its state takes the place of the mix."""

    def mix(self, now: float, cited: bytes) -> bytes:
        shared, settings = self.neighbourhood, self.settings
        return settings.packed(self.blend(now, shared.latest, settings.vector(cited), shared.around()))


class Screening(AggregationRule):
    """The rule beside another defence: it only lowers the partner's share, so steps can still be audited."""

    def share(self, now: float, link: Link, offer: Offer) -> float:
        shared = self.neighbourhood
        blended = self.blend(now, shared.latest, offer.state, shared.around())
        own, partner = (each.astype(float, copy=False) for each in (shared.state, offer.state))
        return shared.compiler(nearest_share)(own, partner, blended)


def metric_of(settings: Settings) -> tuple[Array, Array]:
    """The metric that a rule measures in, and its inverse. A table's working units need none."""
    metric = floats(settings.metric).reshape(-1, settings.dim).copy()
    if not (len(metric) and settings.in_metric):
        return metric[:0], metric[:0]
    return metric, np.asarray(np.linalg.inv(metric), float)


@rule
def weigh_states(metric: Matrix, own: Array, partner: Array, around: Matrix, out: Matrix) -> int:
    """Write them to `out` in that order, and count its rows."""
    weigh(metric, own, out[0])
    weigh(metric, partner, out[1])
    for row in range(len(around)):
        weigh(metric, around[row], out[row + 2])
    return len(around) + 2


@rule
def nearest_share(own: Array, partner: Array, blended: Array) -> float:
    """The partner's share in the mix of two states that comes nearest to `blended`."""
    along = squares = 0.0
    for k in lanes(len(own)):
        along += total((blended[k] - own[k]) * (partner[k] - own[k]))
        squares += total((partner[k] - own[k]) ** 2)
    return float(clamp(along / squares, 0.0, HALF)) if squares else HALF
