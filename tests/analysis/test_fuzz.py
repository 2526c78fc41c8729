"""A slice of the simulation tests, and bugs planted to show that each invariant can fail."""

import itertools
import tomllib

import numpy as np
import pytest

from gossipguard.analysis.experiments.fuzz import first_breach, fuzz
from gossipguard.analysis.results.pooled import Precision
from gossipguard.engines import replay
from gossipguard.engines.sim import Simulation
from gossipguard.node.agent import Agent
from gossipguard.node.defences.audit import Audit
from gossipguard.node.optimisers import Optimiser
from gossipguard.node.stack import Stack


@pytest.mark.parametrize("defence", ["guard", "audit"])
def test_drawn_scenarios_keep_every_invariant(defence):
    assert list(filter(None, fuzz(range(60), defence))) == []


def forget_the_epoch(patch):
    resume = Agent.resume
    patch.setattr(Agent, "resume", lambda self, now, saved, epoch: resume(self, now, saved, self.epoch))


def never_cut(patch):
    patch.setattr(Audit, "convict", lambda *_: None)


def skip_the_projection(patch):
    build = Optimiser.join

    def careless(self, *arguments):
        build(self, *arguments)
        self.terms = self.terms._replace(box=1e9)

    patch.setattr(Optimiser, "join", careless)


def stay_down_after_a_crash(patch):
    restart = Simulation._restart

    def deaf(self, client, now):
        restart(self, client, now)
        idle = {"__slots__": (), "exchange": lambda *_: None}
        client.agent.__class__ = type("Deaf", (type(client.agent),), idle)

    patch.setattr(Simulation, "_restart", deaf)


def call_any_fit_converged(patch):
    patch.setattr(Precision, "distances", lambda self, differences: np.zeros(len(differences)))


def drop_accusations_from_replay(patch):
    patch.setattr(replay, "Stack", type("Deaf", (Stack,), {"receive": lambda *_: None}))


def draw_from_a_global_source(patch):
    wake, counter = Agent.wake, itertools.count()
    patch.setattr(Agent, "wake", lambda self, now, draw: wake(self, now, next(counter) * 0.618 % 1))


@pytest.mark.parametrize(
    ("plant", "invariant"),
    [
        (forget_the_epoch, "no honest agent is cut"),
        (never_cut, "rule breakers are cut"),
        (skip_the_projection, "states stay inside the box"),
        (stay_down_after_a_crash, "converges once faults stop"),
        (call_any_fit_converged, "converged means one standard error"),
        (drop_accusations_from_replay, "replay gives the same verdicts"),
        (draw_from_a_global_source, "a rerun gives the same bytes"),
    ],
)
def test_a_planted_bug_is_caught_with_a_scenario_that_shows_it(plant, invariant):
    with pytest.MonkeyPatch.context() as patch:
        plant(patch)
        failures = filter(None, fuzz(range(300)))
        failure = next(each for each in failures if each.breach.invariant == invariant)
        assert first_breach(tomllib.loads(failure.scenario)).invariant == invariant
    assert first_breach(tomllib.loads(failure.scenario)) is None
