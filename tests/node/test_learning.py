"""The neural detectors: their files, their training in one place and by gossip, and their verdicts."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import program
from fleet import plain_mosquitto

import gossipguard
from gossipguard import Detector, InputError, View, load_scenario
from gossipguard.analysis.experiments.reproduction import gossip_learning, setups
from gossipguard.analysis.experiments.training import train
from gossipguard.common import kinds
from gossipguard.engines.prepare import prepare
from gossipguard.engines.rehearsal import calibration, training
from gossipguard.node.defences.detectors.neural import grouping
from gossipguard.node.defences.detectors.neural.model import Card, Model
from gossipguard.node.defences.learning.merging import MeanMerger
from gossipguard.node.defences.learning.trainer import Trainer, fit

TDNN = setups.Method("tdnn", 2)


@pytest.fixture(scope="module", autouse=True)
def brief_training(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOSSIPGUARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(training, "STEPS", 250)
        patch.setattr(training, "SECONDS", 0.1)
        patch.setattr(calibration, "SECONDS", 0.2)
        patch.setattr(calibration, "ATTACKED_SECONDS", 0.2)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train("paper", "sdnn", out=tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def fifty_each():
    return gossip_learning.shares(setups.samples(TDNN, setups.NEXT_TO, 9 * 50 // 2))


def untrained(kind, degree):
    network, random = kinds.build(Detector, kind, {}), np.random.default_rng(degree)
    model = network.untrained(Card(detector=kind, ticks=64, frames=64, window=2, observe=3, scale=1.0))
    frames = random.normal(size=(5, 2, 1 + degree, 64, 3))
    return network, model, network.decisions(View(frames[:, :, :, 0], frames[:, :, :, -1], frames, 64))


def named(entries):
    return {(entry.by, entry.agent) for entry in entries}


def test_neighbours_are_grouped_in_fours_and_padded_with_the_observer():
    assert grouping(2) == [1, 2, 0, 0]
    assert grouping(4) == [1, 2, 3, 4]
    assert grouping(6) == [1, 2, 3, 4, 3, 4, 5, 6]


def test_a_neighbour_gets_the_highest_score_of_its_groups():
    network, model, view = untrained("tdnn", 6)
    score = network.scorer(model.to_bytes())
    whole, first, second = (score(view.pick([0, *rows])) for rows in (range(1, 7), range(1, 5), range(3, 7)))
    assert whole.nd == pytest.approx(np.maximum(first.nd, second.nd), abs=1e-5)
    expected = np.hstack([first.nl[:, :2], np.maximum(first.nl[:, 2:], second.nl[:, :2]), second.nl[:, 2:]])
    assert whole.nl == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", ["tdnn", "sdnn", "cnn", "setnn"])
@pytest.mark.parametrize("degree", [1, 4, 9])
def test_numpy_detects_with_the_network_that_pytorch_trains(kind, degree):
    network, model, view = untrained(kind, degree)
    scores = network.scorer(model.to_bytes())(view)
    tensors = {name: torch.from_numpy(values) for name, values in model.weights.items()}
    nd, nl = network.logits(tensors, torch.from_numpy(network.inputs(view, 1.0)), torch)
    assert scores.nl.shape == (len(view.first), degree)
    assert scores.nd == pytest.approx(nd.numpy(), abs=1e-4)
    assert scores.nl == pytest.approx(nl.numpy(), abs=1e-4)


def test_setnn_ignores_the_order_of_neighbours_and_the_units():
    network, model, view = untrained("setnn", 5)
    score, other = network.scorer(model.to_bytes()), view.pick([0, 5, 4, 3, 2, 1])
    assert score(other._replace(frames=1e3 * other.frames)).nl[:, ::-1] == pytest.approx(
        score(view).nl, abs=1e-3
    )


def test_setnn_cuts_within_one_instance_and_replay_agrees(tmp_path):
    summary = gossipguard.run("paper", changes={"defence.kind": "setnn"}, out=tmp_path / "run").summary
    assert {(cut.by, cut.tick) for cut in summary.cuts if cut.agent == "1"} == {(by, 500) for by in "2347"}
    assert gossipguard.replay(tmp_path / "run", out=tmp_path / "again").summary.cuts == summary.cuts


def test_train_reports_on_held_out_runs_and_overwrites_nothing(trained):
    assert trained.nd.auc > 0.9 and trained.nl.auc > 0.9
    assert 0.003 < trained.false_alarms < 0.02 and trained.wronged < 0.02
    with pytest.raises(InputError, match="already exists"):
        train("paper", "sdnn", out=trained.path)


def test_a_model_file_brings_its_thresholds_and_needs_no_pytorch(trained, tmp_path):
    script = f"""
import sys; sys.modules["torch"] = None
from gossipguard.cli import main
run = ["run", "paper", "--picture=off", "--set=defence.kind=sdnn", "--set=instances=6"]
assert main([*run, "--set=defence.model={trained.path}"]) == 0
assert main([*run, "--set=defence.kind=tdnn"]) == 2
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Agent 1 was cut" in done.stdout
    assert "gossipguard[learn]" in done.stderr and "rehearsing" not in done.stderr


def test_a_watched_model_carries_over_to_another_graph_and_its_path_stays_behind(trained):
    changes = {"defence": {"kind": "none", "watch": ["sdnn"], "models": {"sdnn": str(trained.path)}}}
    plan = prepare(load_scenario("paper", changes | {"topology": {"kind": "ring", "n": 5}}))
    (calibration,) = plan.configs()[1].info.calibrations
    assert calibration.detector.parameters == {}
    weights = (
        Model.from_bytes(data).weights["nd.0.weight"]
        for data in (calibration.model, trained.path.read_bytes())
    )
    assert np.array_equal(*weights)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("defence.kind", "tdnn", "detector = 'sdnn'"),
        ("defence.window", 2, "window = 1"),
        ("ticks", 99, "ticks = 2000"),
    ],
)
def test_a_model_for_other_inputs_is_refused(trained, key, value, cause):
    with pytest.raises(InputError, match=cause):
        prepare(
            load_scenario("paper", {"defence.kind": "sdnn", "defence.model": str(trained.path), key: value})
        )


def test_a_damaged_model_is_refused(trained, tmp_path):
    data = trained.path.read_bytes()
    model = Model.from_bytes(data)
    damaged = {
        "not a model": data[:-9],
        "do not fit": model._replace(weights=model.weights | {"nd.0.bias": np.zeros(3, "f4")}).to_bytes(),
        "finite": model._replace(weights=model.weights | {"nd.3.bias": np.full(1, np.nan, "f4")}).to_bytes(),
        "newer": model.with_card(version=2).to_bytes(),
    }
    for cause, content in damaged.items():
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match=f"bad: .*{cause}"):
            prepare(load_scenario("paper", {"defence.kind": "sdnn", "defence.model": str(tmp_path / "bad")}))


def test_bad_weights_and_those_of_cut_neighbours_are_not_merged(fifty_each):
    def after(sender, change):
        merger = MeanMerger(Trainer(TDNN.network(), setups.untrained(TDNN), fifty_each[0], 9, seed=0))
        merger.hear(sender, change(merger.trainer.vector).tobytes())
        return merger.round(["friend"])

    alone = after("cut", lambda own: own + 1)
    for change in (lambda own: own[1:], lambda own: own * np.nan, lambda own: own + np.inf, lambda own: own):
        assert after("friend", change) == alone
    assert after("friend", lambda own: own + 1) != alone


def test_gossip_nears_central_training_and_only_the_default_merge_survives_poison(fifty_each):
    def auc(model):
        return setups.evaluate(TDNN, setups.NEXT_TO, 600, model)["nd"].auc

    central = auc(
        fit(TDNN.network(), setups.untrained(TDNN), [part for own in fifty_each for part in own], 100)
    )
    assert auc(gossip_learning.gossip(TDNN, fifty_each, 60, "robust", "flipped")[1]) > central - 0.02
    assert auc(gossip_learning.gossip(TDNN, fifty_each, 60, "mean", "flipped")[1]) < 0.7


def test_agents_learn_by_gossip_then_cut_and_replay_agrees(tmp_path):
    changes = {"learning.rounds": 60, "instances": 6}
    summary = gossipguard.run("gossip-learning", changes=changes, out=tmp_path / "run").summary
    assert named(summary.cuts) >= {(by, "1") for by in "2347"}
    again = gossipguard.replay(tmp_path / "run", out=tmp_path / "again").summary
    assert (again.cuts, again.scores) == (summary.cuts, summary.scores)
    with pytest.raises(InputError, match="gossip learning"):
        gossipguard.run("gossip-learning", mode="batch", out=tmp_path / "batch")


def test_live_processes_learn_over_mosquitto_and_cut_the_attacker(tmp_path):
    program("mosquitto")
    changes = {"topology": {"kind": "complete", "n": 4}, "ticks": 200, "instances": 12, "network.wake_ms": 20}
    # Processes finish learning in different instances. After lasting cuts, the last to finish would be the
    # attacker's only follower, which no rehearsal covers. Cuts that expire keep each instance's graph whole.
    changes |= {"attacker.target": [-0.5, -0.5], "defence.false_alarm": 0.05, "defence.expire": 1}
    with plain_mosquitto(tmp_path) as (port, _):
        broker = f"mqtt://127.0.0.1:{port}"
        result = gossipguard.run(
            "gossip-learning", mode="live", broker=broker, changes=changes, out=tmp_path / "run"
        )
    assert named(result.summary.cuts) >= {(by, "1") for by in "234"}
    again = gossipguard.replay(result.folder, out=tmp_path / "again").summary
    assert again.cuts == result.summary.cuts
