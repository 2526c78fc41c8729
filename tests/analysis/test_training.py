"""Whole runs that train a network."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

import gossipguard
from gossipguard.analysis.runs import evaluate
from gossipguard.common import kinds
from gossipguard.engines.prepare import prepare

FEW = {"ticks": 400, "topology.n": 8, "topology.degree": 4}
SHORT = FEW | {"attacker.count": 1, "problem.hidden": 12}


def summary_of(changes):
    return evaluate(prepare(gossipguard.load_scenario("digits", changes)))


@pytest.fixture(scope="module")
def oracle():
    return summary_of({"defence.kind": "oracle", "ticks": 3000}).metrics["accuracy"]


@pytest.mark.parametrize(
    ("attack", "keys"),
    [("gradient-flip", {}), ("restart", {}), ("ipm-update", {"attacker.epsilon": 8}), ("label-flip", {})],
)
def test_guard_keeps_the_accuracy_that_an_attack_takes_from_an_undefended_network(attack, keys, oracle):
    changes = {"attacker.kind": attack, "ticks": 3000} | keys
    guarded, bare = (summary_of(changes | {"defence.kind": kind}) for kind in ("guard", "none"))
    assert bare.metrics["accuracy"] < oracle - 0.02 < guarded.metrics["accuracy"]
    assert not guarded.cuts  # these obey the audit
    assert set(guarded.attackers) <= set(guarded.held_back)


@pytest.mark.parametrize(
    "topology",
    [{"kind": "random-regular", "n": 20, "degree": 6}, {"kind": "ring", "n": 8}, {"kind": "torus"}],
)
def test_guard_costs_under_a_point_without_an_attacker(topology):
    changes = {"attacker.count": 0, "problem.dirichlet": 0.1, "topology": topology}
    guarded, bare = (summary_of(changes | {"defence.kind": kind}).metrics for kind in ("guard", "none"))
    assert 0.92 < bare["accuracy"] < guarded["accuracy"] + 0.01


def test_a_dead_network_is_no_answer_and_has_no_excess_loss():
    dead = summary_of(SHORT | {"optimiser.rate": 1000, "defence.kind": "none", "attacker.count": 0})
    assert dead.status in ("diverged", "not converged")
    assert (dead.excess_loss, dead.optimum) == (None, None)


@pytest.mark.parametrize("attack", kinds.names(gossipguard.Attack))
def test_no_attack_gets_an_honest_agent_cut_on_a_faulty_network(attack):
    crash = {"agents": ["1"], "start": 60, "stop": 130}
    faults = {"network.loss": 0.1, "network.jitter_ms": 20, "fault": [crash]}
    summary = summary_of(SHORT | faults | {"attacker.kind": attack})
    assert (summary.false_cuts, summary.status) == (0, "trained")


@pytest.mark.parametrize("defence", [*kinds.names(gossipguard.Aggregator), "guard+ios", "audit"])
@pytest.mark.parametrize("synchronous", [False, True])
def test_every_defence_trains_in_exchanges_and_in_rounds(defence, synchronous):
    changes = {"defence.kind": defence, "optimiser.synchronous": synchronous, "attacker.kind": "tailored"}
    summary = summary_of(SHORT | changes | {"attacker.start": 390, "problem.dirichlet": 100})
    assert summary.metrics["accuracy"] > 0.5
    assert not summary.false_cuts


@pytest.mark.parametrize(("attack", "breach"), [("stubborn", "range of first"), ("gaussian", "longer")])
def test_a_liar_is_cut_on_a_proof_that_small_traces_and_reports_keep(attack, breach, tmp_path):
    result = gossipguard.run("digits", changes=SHORT | {"attacker.kind": attack}, out=tmp_path / "run")
    assert result.summary.missed == 0
    assert all(breach in each.reason for each in gossipguard.verify(result.folder))
    assert gossipguard.replay(result.folder, out=tmp_path / "again").summary.cuts == result.summary.cuts
    written = sum(path.stat().st_size for path in (result.folder / "traces").iterdir())
    assert written < result.summary.updates * result.history.settings.state_bytes / 10
    assert len(gossipguard.load_steps(result.folder)) == result.summary.updates + 8
    assert len(gossipguard.export(result.folder)) == 3
    assert breach in gossipguard.report(result.folder).read_text()
    with pytest.raises(gossipguard.InputError, match="hold no states"):
        gossipguard.replay(result.folder, defence="td")


def test_a_backdoor_and_a_metric_of_ones_own_are_scored_over_time(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gossipguard\nclass ErrorRate(gossipguard.Metric):\n"
        "    def score(self, outputs, targets): return (outputs.argmax(1) != targets).mean()\n"
    )
    changes = SHORT | {"ticks": 1500, "attacker.kind": "backdoor", "defence.kind": "none"}
    changes |= {"problem.metrics": [f"{tmp_path}/mine.py:ErrorRate", "balanced-accuracy"]}
    result = gossipguard.run("digits", changes=changes, out=tmp_path / "run")
    metrics, curves = result.summary.metrics, result.history.metrics
    assert metrics["error_rate"] == pytest.approx(1 - metrics["accuracy"])
    assert metrics["balanced_accuracy"] == pytest.approx(metrics["accuracy"], abs=0.02)
    assert summary_of(changes | {"attacker.count": 0}).metrics["backdoor"] < 0.1 < 0.8 < metrics["backdoor"]
    assert curves["accuracy"][0, 0] < 0.3 < curves["accuracy"][0, 5]
    assert {name: curve[0, -1] for name, curve in curves.items()} == metrics
    assert result.picture().exists()
    again = gossipguard.run(result.folder / "scenario.toml", out=tmp_path / "again")
    assert again.summary.to_json() == result.summary.to_json()


@pytest.mark.parametrize("model", ["mlp", "convnet"])
def test_a_trained_network_predicts_from_images_and_from_columns(model, tmp_path):
    changes = FEW | {"problem.model": model, "attacker.count": 0}
    result = gossipguard.run("digits", changes=changes, out=tmp_path / "run")
    digits, predictor = load_digits(), gossipguard.load_model(result.folder)
    labels = predictor.predict(digits.images)
    assert (labels.astype(int) == digits.target).mean() > 0.75
    np.savez(tmp_path / "new.npz", x=digits.images)
    pl.DataFrame(digits.data, schema=digits.feature_names).write_csv(tmp_path / "new.csv")
    assert all((predictor.predict(tmp_path / name) == labels).all() for name in ("new.npz", "new.csv"))


def test_a_network_fits_a_number_in_the_targets_unit(tmp_path):
    problem = {"dataset": "diabetes", "model": "mlp", "regression": True, "hidden": 4}
    result = gossipguard.run({"ticks": 600, "problem": problem}, out=tmp_path / "run")
    assert (result.summary.status, 45 < result.summary.metrics["rmse"] < 65) == ("trained", True)
    row = [[50, 1, 26, 95, 190, 115, 50, 4, 4.6, 91]]
    assert 100 < gossipguard.load_model(result.folder).predict(row)[0] < 200


def test_a_network_trains_live_and_drops_a_liar(tmp_path):
    changes = SHORT | {"topology.n": 4, "topology.degree": 3, "attacker.kind": "gaussian"}
    with pytest.raises(gossipguard.InputError, match="omniscient"):
        gossipguard.run("digits", changes=changes, mode="live", out=tmp_path / "refused")
    changes |= {"attacker.omniscient": False, "problem.dirichlet": 100}
    result = gossipguard.run("digits", changes=changes, mode="live", out=tmp_path / "run")
    assert (result.summary.missed, result.summary.false_cuts) == (0, 0)
    assert result.summary.metrics["worst_accuracy"] > 0.7
    assert all(each.reason and each.key for each in gossipguard.verify(result.folder))


def test_a_sweep_over_the_count_is_ranked_by_accuracy(tmp_path):
    vary, changes = {"attacker.count": [3, 0]}, FEW | {"defence.kind": "none"}
    done = gossipguard.sweep("digits", vary, seeds=3, changes=changes, workers=1, out=tmp_path / "s")
    attacked, clean = done.means["accuracy"]
    assert attacked < clean <= done.means["accuracy_high"][1] <= 1
    assert "The accuracy was highest with attacker.count = 0" in gossipguard.report(done.folder).read_text()


def test_a_figure_has_each_defences_worst_accuracy_for_each_count(tmp_path):
    done = gossipguard.figure(
        "digits", counts=[2, 0], attacks=["restart", "backdoor"], defences=["none", "guard"], quick=True,
        seeds=2, changes=SHORT, workers=1, out=tmp_path / "f",
    )  # fmt: skip
    rows = {(row["attackers"], row["defence"]): row for row in done.table.to_dicts()}
    assert rows[2, "none"]["accuracy"] < 0.5 < rows[2, "guard"]["accuracy"] < rows[0, "guard"]["accuracy"]
    assert (rows[2, "guard"]["rank"], rows[2, "none"]["worst_attack"]) == (1, "restart")
    assert rows[2, "none"]["backdoor"] > 0.3
    assert (done.folder / "figure.pdf").read_bytes().startswith(b"%PDF")
    (line,) = [each for each in (done.folder / "figure.tex").read_text().splitlines() if "guard" in each]
    assert f"& {100 * rows[2, 'guard']['accuracy']:.1f} " in line
    assert "Mean accuracy: higher is better" in gossipguard.report(done.folder).read_text()


def test_a_model_that_is_not_convex_is_ranked_by_its_loss_on_the_honest_rows(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gossipguard\nclass Line(gossipguard.Objective):\n"
        "    def loss(self, x, a, y): return ((a @ x - y) ** 2).mean() / 2\n"
        "    def gradient(self, x, a, y): return a.T @ (a @ x - y) / len(y)\n"
    )
    changes = {"ticks": 300, "problem.model": f"{tmp_path}/mine.py:Line"}
    assert evaluate(prepare(gossipguard.load_scenario("diabetes", changes))).scored_on == "training"
    done = gossipguard.arena(
        "diabetes", attacks=["drift"], defences=["none", "guard"], quick=True, changes=changes, workers=1,
        out=tmp_path / "a",
    )  # fmt: skip
    assert "guard holds best: its worst loss is 0.2" in done.verdict()[0]
