"""Thresholds keep the rate that was asked for, and the cache never serves a stale one."""

import numpy as np
import pytest

import gossipguard
from gossipguard import InputError, load_scenario
from gossipguard.analysis.runs import evaluate
from gossipguard.common.progress import quietly
from gossipguard.engines.batch import run_batch
from gossipguard.engines.prepare import prepare
from gossipguard.engines.rehearsal import calibration
from gossipguard.engines.rehearsal.cache import cached
from gossipguard.engines.rehearsal.recording import _compute, _simulate
from gossipguard.engines.rehearsal.runs import Rehearsal
from gossipguard.node.defences.detection.thresholds import CALM, FAR, NEAR, Trials, thresholds
from gossipguard.scenarios.planning import make_plan

SMALL = {"defence.kind": "sd", "defence.false_alarm": 0.2, "ticks": 100}
PLUGIN = """
from gossipguard import Detector, Scores

class Mine(Detector, frozen=True):
    def score(self, view):
        gaps = {} * abs(view.last[:, 0, 1:, 0] - view.last[:, 0, :1, 0])
        return Scores(gaps.max(axis=1), gaps)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPGUARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(calibration, "SECONDS", 0.3)
    monkeypatch.setattr(calibration, "ATTACKED_SECONDS", 0.3)


def rehearses(changes):
    tasks = set()
    prepare(load_scenario("paper", SMALL | changes), lambda task, done: tasks.add(task))
    return any("thresholds" in task for task in tasks)


@pytest.mark.parametrize("kind", ["td", "sd"])
def test_the_rates_hold_on_fresh_runs_also_after_the_first_cuts(kind):
    plan = prepare(load_scenario("paper", {"defence.kind": kind, "instances": 5}))
    calm = run_batch(plan.with_attackers().with_settings(cuts=False, instances=3000))
    assert 0.007 < calm.alarms[kind] / calm.decisions[kind] < 0.013
    attacked = [evaluate(plan.reseeded(seed)) for seed in range(80)]
    assert sum(each.false_cuts for each in attacked) < 0.02 * 80 * 5 * 8


@pytest.mark.parametrize(("kind", "window"), [("td", 5), ("sd", 1)])
def test_a_detector_cuts_most_links_to_the_attacker_and_few_others(kind, window):
    """From one instance, TD's NL is little better than chance, so it gets the papers' largest window."""
    changes = {"defence.kind": kind, "defence.window": window, "instances": 5 * window}
    plan = prepare(load_scenario("paper", changes))
    attacked = [evaluate(plan.reseeded(seed)) for seed in range(80)]
    assert sum(each.missed for each in attacked) < 0.2 * 80 * 4
    assert sum(each.false_cuts for each in attacked) < 0.1 * 80 * 4


def test_agents_with_few_decisions_pool_them_and_keep_their_own_scale():
    random, scales = np.random.default_rng(0), np.geomspace(1, 1e4, 400)
    calm = np.full(60, CALM)
    trials = [
        Trials(scale * random.exponential(size=60), np.zeros(60), calm == CALM, calm) for scale in scales
    ]
    nd, _ = thresholds(trials, np.full(400, 4), 0.01)
    exceeded = np.exp(-nd / scales)
    assert 0.006 < exceeded.mean() < 0.014
    assert exceeded[-50:].mean() < 0.03


def test_a_rare_situation_sets_the_threshold_when_it_is_the_worst():
    situation = np.repeat([CALM, NEAR, FAR], [10_000, 10_000, 1000])
    top = np.random.default_rng(0).random(len(situation)) + (situation == FAR)
    trials = Trials(1.0 * (situation != CALM), top, situation != NEAR, situation)
    _, (nl,) = thresholds([trials], np.array([4]), 0.01)
    assert (top[situation == FAR] > nl).mean() <= 0.01


def test_a_rehearsal_is_made_again_only_when_something_that_matters_changed():
    assert rehearses({})
    for same in [{}, {"seed": 5}, {"attacker.agents": ["7"]}, {"instances": 9}, {"defence.action": "alert"}]:
        assert not rehearses(same), same
    others = {"topology.rows": 4, "problem.noise": 0.1, "problem.dim": 1, "ticks": 101, "defence.window": 2}
    for key, value in (others | {"defence.false_alarm": 0.3, "defence.with_self": False}).items():
        assert rehearses({key: value}), key


def test_an_edited_plug_in_gets_new_thresholds(tmp_path):
    found = []
    for factor in (1, 10):
        (tmp_path / "mine.py").write_text(PLUGIN.format(factor))
        plan = prepare(load_scenario("paper", SMALL | {"defence.kind": f"{tmp_path}/mine.py:Mine"}))
        found.append(plan.thresholds[0].nd)
    assert found[1] == pytest.approx(10 * found[0])


def test_a_lossy_network_is_rehearsed_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "SECONDS", 0.08)
    monkeypatch.setattr(calibration, "ATTACKED_SECONDS", 0.01)
    changes = SMALL | {"network.loss": 0.5, "attacker": [], "instances": 150, "defence.action": "alert"}
    tally = gossipguard.run("paper", changes=changes, trace=False, out=tmp_path / "run").summary.detectors[
        "sd"
    ]
    assert 0.14 < tally.alarms / tally.decisions < 0.26


def test_sim_and_batch_record_the_same_views():
    plan = make_plan(load_scenario("paper", SMALL | {"defence.kind": "none", "defence.window": 2}))
    cut = np.arange(36) == 4  # agent 2 has cut agent 1
    ((_, computed),), ((_, simulated),) = (
        play(plan, cut, 4, range(4), [1]) for play in (_compute, _simulate)
    )
    assert computed.frames.shape == (2, 2, 4, 4, 2)
    for one, other in zip(computed, simulated, strict=True):
        assert one == pytest.approx(other)


def test_a_large_graph_is_rehearsed_in_a_bounded_number_of_instances():
    large = {"topology.rows": 32, "topology.cols": 32, "ticks": 227_000, "defence.kind": "sd"}
    rehearsal = Rehearsal(make_plan(load_scenario("paper", large)), 1, 1, quietly)
    assert rehearsal.afford(2, 24, 30_000) < 300
    with pytest.raises(InputError, match="processor hours"):
        rehearsal.afford(2, 10**7, 10**7)


def test_a_damaged_cache_entry_is_made_again(tmp_path):
    assert cached("things", 1, lambda: b"first") == cached("things", 1, lambda: b"second") == b"first"
    (entry,) = (path for path in (tmp_path / "cache" / "things").iterdir() if not path.suffix)
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("things", 1, lambda: b"third") == b"third"
