"""Whole runs, judged by their summaries."""

import numpy as np
import pytest
from stories import plan_of, summary_of

import gossipguard


@pytest.fixture
def sensors(shared_data):
    return {"path": shared_data / "wsn_singlehop.csv", "target": "humidity", "features": ["temperature"]}


@pytest.fixture
def motes(sensors):
    return {
        "ticks": 20_000,
        "topology": {"kind": "complete", "n": 4},
        "problem": sensors | {"owner": "mote_id"},
    }


@pytest.mark.parametrize("defence", ["audit", "guard"])
def test_abilene_drops_its_attacker_and_fits_the_sensors(shared_data, sensors, defence):
    scenario = {
        "topology": {"path": shared_data / "Abilene.graphml"},
        "problem": sensors,
        "attacker": {"agents": 7},
    }
    defended, undefended = (summary_of(scenario, "sim", defence__kind=kind) for kind in (defence, "none"))

    assert {(cut.by, cut.agent) for cut in defended.cuts} == {("6", "7"), ("8", "7"), ("10", "7")}
    assert (defended.parameters, defended.status) == (["temperature", "intercept"], "converged")
    assert defended.estimate[0] == pytest.approx(-0.533, abs=0.03)
    assert undefended.excess_loss > 100 * defended.excess_loss
    assert (undefended.status, undefended.missed) == ("settled", 3)


@pytest.mark.parametrize("defence", ["audit", "guard"])
def test_four_motes_that_disagree_reach_the_pooled_fit_uncut(motes, defence):
    summary = summary_of(motes, "sim", defence__kind=defence)
    assert not summary.cuts
    assert summary.optimum == pytest.approx([-0.533063, 60.641017], abs=1e-6)
    assert summary.estimate[0] == pytest.approx(-0.533063, abs=0.02)


def test_a_budget_that_is_too_tight_cuts_nobody_and_is_reported(motes):
    summary = summary_of(motes, defence__budget=0.15)
    assert (summary.cuts, summary.status) == ([], "settled")
    assert any("budget is too tight" in note for note in summary.notes)


@pytest.mark.parametrize("model", ["linear", "logistic", "huber", "absolute"])
def test_each_model_comes_back_in_the_user_s_units(tmp_path, model):
    random = np.random.default_rng(0)
    dose, height = random.normal(5000, 1000, 4000), random.normal(1.7, 0.1, 4000)
    signal = 0.002 * dose - 10 * height + 7
    noise = random.logistic(size=4000)
    outcome = signal + noise > 0 if model == "logistic" else signal + 0.1 * noise
    np.savetxt(
        tmp_path / "t.csv", np.c_[dose, height, outcome], delimiter=",", header="dose,height,y", comments=""
    )

    summary = summary_of({"problem": {"path": tmp_path / "t.csv", "target": "y", "model": model}})

    assert summary.status == "converged"
    assert summary.optimum == pytest.approx([0.002, -10, 7], rel=0.15)
    assert summary.estimate == pytest.approx(summary.optimum, rel=0.03)


def test_too_long_a_step_is_reported_as_divergence():
    summary = summary_of({"problem": {"dataset": "diabetes", "step": [1e6, 1]}}, defence__kind="none")
    assert summary.status == "diverged"


def test_cuts_that_split_the_graph_are_reported():
    summary = summary_of({"topology": {"kind": "ring", "n": 6}, "attacker": {"agents": [1, 4]}})
    assert summary.split and summary.missed == 0


def test_an_alert_keeps_the_link():
    summary = summary_of("paper", "sim", defence__kind="audit", defence__action="alert")
    assert (summary.cuts, summary.missed) == ([], 4)
    assert [(alert.by, alert.agent) for alert in summary.alerts] == [(by, "1") for by in "2347"]
    assert summary.suspects[0].agent == "1"


def test_a_statistical_cut_falls_after_its_window_and_may_expire():
    changes = {"defence__kind": "sd", "defence__window": 2, "instances": 8}
    lasting, expiring = summary_of("paper", **changes), summary_of("paper", **changes, defence__expire=500)
    assert lasting.cuts and all(cut.tick % 4000 == 0 for cut in lasting.cuts)
    assert not lasting.readmissions
    assert expiring.readmissions[0].tick == expiring.cuts[0].tick + 500


def test_an_agent_that_stays_down_has_no_pull_and_is_left_out():
    summary = summary_of({"fault": {"agents": [5], "start": 10}})
    assert (summary.status, summary.cuts) == ("converged", [])
    assert any("did not finish" in note for note in summary.notes)


def test_guard_recovers_from_a_partition_between_agents_that_disagree():
    scenario = {"problem": {"dataset": "diabetes", "sort_by": "target"}, "ticks": 18_000}
    calm = summary_of(scenario)
    healed = summary_of(
        scenario | {"fault": {"kind": "partition", "agents": [1, 2, 3], "start": 0, "stop": 6000}}
    )
    assert not healed.cuts
    assert healed.excess_loss < 2 * calm.excess_loss


@pytest.mark.parametrize("noise", [0, 0.03, 0.3])
def test_without_an_attack_guard_keeps_up_with_no_defence(noise):
    guarded, undefended = (
        np.mean(
            [
                summary_of(seed=seed, problem__noise=noise, defence__kind=kind).excess_loss
                for seed in range(1000, 1040)
            ]
        )
        for kind in ("guard", "none")
    )
    # With noise, some honest gradients exceed a limit that is set without the pooled rows.
    assert guarded < (2 if noise == 0.3 else 1.3) * undefended


def test_an_honest_agent_s_configuration_is_the_same_with_and_without_an_attacker():
    attacked, calm = plan_of("diabetes"), plan_of("diabetes", attacker=[])
    assert attacked.configs()[1:] == calm.configs()[1:]


def test_no_run_overwrites_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (gossipguard.run("paper", changes={"ticks": 50}).folder for _ in range(2))
    assert first != second
    assert (tmp_path / "runs/latest").resolve() == second.resolve()
    with pytest.raises(gossipguard.InputError, match="nothing is overwritten"):
        gossipguard.run("paper", out=first)


def test_the_resolved_scenario_runs_again_to_the_same_bytes(tmp_path):
    first = gossipguard.run(
        "diabetes", changes={"network.loss": 0.1, "ticks": 2000}, out=tmp_path / "a"
    ).folder
    again = gossipguard.run(first / "scenario.toml", out=tmp_path / "b").folder
    assert (first / "summary.json").read_bytes() == (again / "summary.json").read_bytes()
