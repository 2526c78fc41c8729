"""Fits beside independent solvers, and what a run says about them."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression
from stories import summary_of

import gossipguard
from gossipguard.analysis.results.verdict import verdict
from gossipguard.cli import main
from gossipguard.scenarios.planning import make_plan

FAULTS = {
    "calm": {},
    "loss": {"network": {"loss": 0.2, "latency_ms": 40}},
    "crash": {"fault": {"agents": [2], "start": 800}},
    "liar": {"attacker": {"start": 500}},
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    random, count = np.random.default_rng(3), 1800
    length = random.uniform(40, 200, count)
    frame = pl.DataFrame(
        {
            "length": length,
            "area": length**2 / 100 + random.normal(size=count),
            "noise": random.normal(0, 0.1, count),
            "soil": random.choice(["clay", "sand", "silt"], count),
        }
    ).with_columns(
        price=3 * pl.col("length")
        - pl.col("area")
        + 20 * (pl.col("soil") == "sand")
        + random.normal(0, 9, count),
        fails=np.where(random.logistic(size=count) + length / 8 > 27, "yes", "no"),
        grade=np.array(["a", "b", "c"])[np.digitize(length + random.normal(0, 30, count), [90, 150])],
    )
    frame.write_csv(path := tmp_path_factory.mktemp("rows") / "rows.csv")
    return path


def fit(rows, target, features, defence="audit", **problem):
    return {
        "problem": {"path": rows, "target": target, "features": features, **problem},
        "defence": {"kind": defence},
    }


def columns(rows, names):
    return pl.read_csv(rows)[names].to_numpy()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_correlated_columns_and_a_rare_class_reach_the_exact_fit(rows, model, fault):
    target = "price" if model == "linear" else "fails"
    summary = summary_of(fit(rows, target, ["length", "area"], model=model, sort_by="noise") | FAULTS[fault])
    assert (summary.optimiser, summary.status, summary.false_cuts, summary.missed) == (
        "exact",
        "converged",
        0,
        0,
    )
    assert summary.standard_errors < 0.1


def test_the_estimate_and_its_standard_errors_are_those_of_least_squares(rows):
    summary = summary_of(fit(rows, "price", ["length", "area"], sort_by="length"))
    features = np.column_stack([columns(rows, ["length", "area"]), np.ones(1800)])
    best, (squares,), *_ = np.linalg.lstsq(features, columns(rows, "price"))
    assert summary.estimate == pytest.approx(best, rel=1e-6)
    assert summary.uncertainties == pytest.approx(
        np.sqrt(np.diag(np.linalg.inv(features.T @ features)) * squares / 1797)
    )


def test_dps_stalls_there_without_the_metric_and_is_not_called_converged(rows):
    summary = summary_of(fit(rows, "price", ["length", "area"], sort_by="length", step=[0.3, 40]))
    assert (summary.optimiser, summary.status) == ("dps", "not converged") and summary.standard_errors > 5


def test_a_network_that_a_liar_steered_has_settled_and_not_converged(rows):
    summary = summary_of(
        fit(rows, "fails", ["length"], "none", model="logistic"), attacker={"target": [0, -4]}
    )
    assert summary.status == "settled" and summary.estimate == pytest.approx([0, -4], abs=0.01)
    assert "has not converged" in verdict(summary)[-1]


def test_separable_classes_have_no_fit_to_converge_to():
    summary = summary_of({"problem": {"dataset": "breast-cancer", "model": "logistic"}}, ticks=2000)
    assert summary.status != "converged" and any("problem.penalty" in note for note in summary.notes)


@pytest.mark.parametrize(("ridge", "lasso"), [(2.0, 0), (0, 3.0), (1.0, 1.0)])
def test_penalties_are_in_the_user_s_units(rows, ridge, lasso):
    names = ["length", "area", "noise"]
    summary = summary_of(
        fit(rows, "price", names, penalty={"ridge": ridge, "lasso": lasso} if lasso else ridge)
    )
    peer = ElasticNet(ridge + lasso, l1_ratio=max(lasso / (ridge + lasso), 1e-12), tol=1e-13, max_iter=10**5)
    peer.fit(columns(rows, names), columns(rows, "price"))
    assert summary.estimate == pytest.approx([*peer.coef_, peer.intercept_], rel=1e-5, abs=1e-8)
    assert (summary.estimate[2] == 0) is bool(lasso) and summary.status == "converged"


def test_three_classes_are_fitted_scored_on_held_out_rows_and_predicted(rows, tmp_path):
    scenario = fit(rows, "grade", ["length"], model="logistic") | {"ticks": 4000}
    result = gossipguard.run(scenario, trace=False, out=tmp_path / "all")
    peer = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cg").fit(
        lengths := columns(rows, ["length"]), columns(rows, "grade")
    )
    model = gossipguard.load_model(result.folder)
    assert result.summary.parameters == ["b: length", "b: intercept", "c: length", "c: intercept"]
    assert model.predictions(rows)[:, 1:].to_numpy() == pytest.approx(peer.predict_proba(lengths), abs=1e-5)
    assert model.predict({"length": [45, None, 199]}).tolist() == ["a", None, "c"]
    metrics = summary_of(scenario, problem__holdout=0.25).metrics
    assert metrics["worst_accuracy"] == pytest.approx(peer.score(lengths, columns(rows, "grade")), abs=0.06)


def test_held_out_rows_reach_no_agent_and_predict_keeps_the_rows_in_order(
    rows, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    result = gossipguard.run(
        fit(rows, "price", ["length", "area", "soil"], holdout=0.2), mode="batch", out="run"
    )
    completed = json.loads((tmp_path / "run/model.json").read_text())["completed"]
    assert (completed["rows"], completed["settled"], len(completed["agents"])) == (1440, True, 9)
    assert result.summary.metrics["rmse"] == pytest.approx(9, rel=0.1)

    (tmp_path / "new.csv").write_text("SOIL;Area;length\nsand;100;100\nclay;;100\nClay;100;100\n")
    assert main(["predict", "run/model.json", "new.csv", "--out", "out.csv"]) == 0
    assert pl.read_csv("out.csv")["prediction"].to_list() == [
        pytest.approx(220, abs=2),
        None,
        pytest.approx(200, abs=2),
    ]
    (tmp_path / "odd.csv").write_text("soil,area,length\npeat,1,1\n")
    for table, out, cause in [
        ("new.csv", "out.csv", "nothing is overwritten"),
        ("odd.csv", "o.csv", "'peat'"),
    ]:
        assert main(["predict", "run", table, "--out", out]) == 2
        assert cause in capsys.readouterr().err


def test_an_attack_that_has_not_begun_is_not_reported():
    summary = summary_of("diabetes", ticks=1000)
    assert (summary.attackers, summary.missed) == ([], 0) and verdict(summary)[0].startswith(
        "Nobody attacked"
    )


def test_a_proof_against_an_exact_step_verifies(tmp_path):
    folder = gossipguard.run(
        "diabetes", changes={"ticks": 1700, "defence.kind": "audit"}, out=tmp_path
    ).folder
    assert [bool(each.reason) for each in gossipguard.verify(folder)] == [True] * 4


def test_a_detector_that_acts_gets_plain_dps_and_one_that_watches_changes_nothing():
    def stepping(**defence):
        settings = make_plan(gossipguard.load_scenario("diabetes", {"defence": defence})).settings
        return settings.optimiser and settings.optimiser.kind, settings.agreeing.metric

    assert (stepping(kind="sd"), stepping(watch="sd")) == ((None, False), ("exact", True))
