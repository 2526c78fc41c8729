"""A slice of the simulation tests, and bugs planted to show that each invariant can fail."""

import itertools
import tomllib

import numpy as np
import pytest
from stories import plan_of

from gossipguard.analysis.experiments.fuzz import first_breach, fuzz, invariants, try_seed
from gossipguard.analysis.experiments.fuzz.drawing import draw_scenario
from gossipguard.analysis.experiments.fuzz.invariants import Trial, all_settle_on_the_fit_of_the_last_rows
from gossipguard.analysis.results.pooled import Precision
from gossipguard.analysis.results.scoring import score, summarise
from gossipguard.engines import replay
from gossipguard.engines.sim import Simulation, run_sim
from gossipguard.node.agent import Agent
from gossipguard.node.continuous.backlog import Backlog
from gossipguard.node.defences.audit import Audit
from gossipguard.node.optimisers import Optimiser
from gossipguard.node.stack import Stack


@pytest.mark.parametrize("defence", ["guard", "audit"])
def test_drawn_scenarios_keep_every_invariant(defence):
    assert list(filter(None, fuzz(range(60), defence))) == []


def arriving(count):
    return list(
        itertools.islice((s for s in itertools.count() if "arrivals" in draw_scenario(s)["problem"]), count)
    )


def test_so_do_those_in_which_rows_arrive_and_devices_lose_power():
    assert list(filter(None, map(try_seed, arriving(6)))) == []


def test_an_agent_that_stays_quiet_at_new_rows_is_caught(monkeypatch, tmp_path):
    problem = {"dataset": "diabetes", "features": ["bmi"], "sort_by": "target"}
    arrivals = {"part": 0.5, "deliveries": 1, "until": 6000}
    scenario = {"problem": problem | {"arrivals": arrivals}, "topology": {"kind": "ring", "n": 3}}
    scenario |= {"defence": {"kind": "audit"}, "fault": []}
    monkeypatch.setattr(Backlog, "add", lambda *_: None)
    assert "standard errors off" in all_settle_on_the_fit_of_the_last_rows(
        Trial.run(plan_of(scenario), tmp_path)
    )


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


@pytest.mark.parametrize("seed", range(12))
def test_a_network_keeps_the_invariants_that_need_no_optimum(seed, tmp_path):
    problem = {"dataset": "breast-cancer", "model": "mlp", "hidden": 3, "box": [0.3, 1e6][seed % 2]}
    tables = draw_scenario(seed) | {"problem": problem, "optimiser": {}, "ticks": 400}
    plan = plan_of(tables)

    def trial(name):
        outcome = run_sim(plan, tmp_path / name)
        scored = score(plan, outcome)
        return Trial(plan, tmp_path / name, outcome, scored, summarise(plan, outcome, scored))

    first = trial("first")
    assert not invariants.no_honest_agent_is_cut(first)
    assert not invariants.replay_gives_the_same_verdicts(first)
    assert trial("second").stored() == first.stored()
