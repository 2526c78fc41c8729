"""A run's course as pictures and reports show it: the moments to draw, and the agents that matter."""

from typing import NamedTuple

import numpy as np

from ...common.lanes import Array
from ..results.history import History
from ..results.summary import Entry, Summary
from .layout import Layout, lay_out

FOLLOWED = 8  # with more instances than this, only the end of each is drawn
LEAST_LOSS = 1e-14  # anything less is rounding, and a zero has no place on a log axis


class Course(NamedTuple):
    """By moment, in working units."""

    ticks: Array
    states: Array  # then by agent and coordinate
    optimum: Array  # for a network, which has none, the honest agents' mean state
    target: Array | None
    distances: Array  # of each agent from the optimum
    scores: dict[str, Array]  # the excess loss, or a network's metrics
    caveat: str  # what was left out


def course_of(history: History) -> Course:
    instances, kept = history.settings.instances, len(history.ticks)
    # A long run's history has a gap before its last instance, which a line must not bridge.
    count = kept if kept >= instances else kept - 1
    snapshots = slice(None) if count <= FOLLOWED else slice(-1, None)
    states = history.states[:count, snapshots]
    each = states.shape[1]
    states = states.reshape(-1, *states.shape[2:])
    if history.optimum is None or history.excess_loss is None:
        optimum, scores = spread(states[:, history.honest].astype(float))[1], history.metrics
    else:
        optimum = np.repeat(history.optimum[:count], each, axis=0)
        scores = {"excess_loss": history.excess_loss.clip(LEAST_LOSS)}
    part = "each instance" if count == instances else f"the first {count:,} of {instances:,} instances"
    return Course(
        history.ticks[:count, snapshots].ravel().astype(float),
        states,
        optimum,
        None if history.target is None else np.repeat(history.target[:count], each, axis=0),
        np.linalg.norm(states - optimum[:, None], axis=2),
        {name: values[:count, snapshots].ravel() for name, values in scores.items()},
        "" if count <= FOLLOWED else f"at the end of {part}",
    )


def spread(values: Array) -> tuple[Array, Array, Array]:
    """Each row's least, mean and greatest value, leaving out the agents that are down."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        mean = np.where(present, values, 0).sum(axis=1) / present.sum(axis=1)
    return (
        np.fmin.reduce(values, axis=1, initial=np.nan),
        mean,
        np.fmax.reduce(values, axis=1, initial=np.nan),
    )


def standing_cuts(summary: Summary) -> list[Entry]:
    """The cuts that no readmission ended."""
    readmitted = {(entry.by, entry.agent): entry.tick for entry in summary.readmissions}
    latest = {(cut.by, cut.agent): cut for cut in summary.cuts}
    return [cut for link, cut in latest.items() if cut.tick >= readmitted.get(link, -1)]


def layout_of(history: History, summary: Summary) -> Layout:
    """The graph, laid out around the attackers and the accused."""
    index = {agent: i for i, agent in enumerate(history.agents)}
    focus = dict.fromkeys([*(summary.attackers or ()), *(suspect.agent for suspect in summary.suspects)])
    return lay_out(history.graph, [index[agent] for agent in focus])
