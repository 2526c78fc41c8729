"""Deployed agents through faults and rollouts, as real processes on Mosquitto with mutual TLS."""

import shutil
import subprocess

import numpy as np
import psutil
import pytest
from conftest import program
from fleet import GOSSIPGUARD, Fleet, MoteLogs, until

import gossipguard
from gossipguard.cli import main

SQUARE = {
    "instances": 0,
    "ticks": 10**6,
    "topology": {"kind": "complete", "n": 4},
    "defence": {"kind": "audit"},
}
TRIANGLE = SQUARE | {"topology": {"kind": "complete", "n": 3}}
LIAR_CUT = {("2", "1"), ("3", "1"), ("4", "1")}


@pytest.fixture(autouse=True)
def mosquitto():
    program("mosquitto")


def test_cuts_outlive_kills_and_a_broker_restart_and_nobody_else_is_cut(tmp_path):
    with Fleet(tmp_path / "fleet", SQUARE | {"attacker": [{"agents": ["1"]}]}).start_all() as fleet:
        until(lambda: fleet.cuts() == LIAR_CUT)
        fleet.kill("1")  # so that a cut can only come from the checkpoint
        state = fleet.bundle("2") / "state"
        gossipguard.replay(state, out=tmp_path / "replayed")
        assert '"agent": "1"' in (tmp_path / "replayed/summary.json").read_text()
        fleet.kill("2")
        shutil.copytree(state, tmp_path / "old")
        fleet.start("2")
        fleet.gossips("2")

        fleet.kill("2")
        fleet.kill("broker")
        shutil.copytree(tmp_path / "old", state, dirs_exist_ok=True)
        fleet.start("2")
        until(lambda: "cannot reach the broker" in fleet.log("2"))
        fleet.start_broker()
        fleet.gossips("2", "3", "4", steps=60)
        assert fleet.cuts() == LIAR_CUT

        assert main(["readmit", str(fleet.bundle("3")), "1"]) == 0
        until(lambda: not fleet.model("3")["cuts"])
        assert [fleet.stop(agent) for agent in "234"] == [0, 0, 0]


def test_a_new_key_and_a_new_agent_roll_out_one_device_at_a_time(tmp_path):
    with Fleet(tmp_path / "fleet", TRIANGLE | {"defence": {"kind": "guard"}}).start_all() as fleet:
        fleet.gossips()
        shutil.copytree(fleet.bundle("1"), tmp_path / "stolen")
        fleet.deploy(SQUARE | {"defence": {"kind": "guard"}}, replace_keys=["1"])
        for name in ("broker", "1", "2"):
            fleet.stop(name)
            fleet.start_broker() if name == "broker" else fleet.start(name)
        fleet.start("4")
        until(lambda: "has other settings" in fleet.log("3"))
        fleet.stop("3")
        fleet.start("3")
        fleet.gossips()
        assert not fleet.cuts()

        thief = subprocess.run(
            [*GOSSIPGUARD, "node", tmp_path / "stolen"], capture_output=True, text=True, timeout=30
        )
        assert thief.returncode == 2
        assert "refused our certificate" in thief.stderr


def test_two_runs_share_a_broker_and_end_by_themselves(tmp_path):
    short = TRIANGLE | {"instances": 2, "ticks": 150}
    with Fleet(tmp_path / "a", short) as first, Fleet(tmp_path / "b", short, share=tmp_path / "a") as second:
        first.start_all()
        for agent in second.agents:
            second.start(agent)
        for fleet in (first, second):
            assert [fleet.processes[agent].wait(60) for agent in fleet.agents] == [0, 0, 0]
            assert fleet.model("1")["completed"]["instance"] == 1
            assert "dropped_messages=0" in fleet.log("1")
        model = first.model("1")
        first.start("1")
        assert (first.processes["1"].wait(60), first.model("1")) == (0, model)


def test_the_broker_starts_from_a_folder_of_links_as_a_kubernetes_secret_is(tmp_path):
    with Fleet(tmp_path, TRIANGLE) as fleet:
        (tmp_path / "broker").rename(data := tmp_path / "data")
        (tmp_path / "broker").mkdir()
        for path in data.iterdir():
            (tmp_path / "broker" / path.name).symlink_to(path)
        fleet.start_broker()
        assert psutil.Process(fleet.processes["broker"].pid).cwd() == str(data)


def test_an_instance_that_the_broker_s_death_cut_short_replaces_no_model(tmp_path):
    with Fleet(tmp_path, TRIANGLE | {"ticks": 360}).start_all() as fleet:
        until(lambda: "instance ended" in fleet.log("1"))
        fleet.kill("broker")
        until(lambda: fleet.log("1").count("instance ended") >= 2)
        fleet.stop("1")
        assert fleet.model("1")["completed"]["instance"] == 0


def test_a_disk_that_takes_nothing_does_not_stop_the_gossip(tmp_path):
    with Fleet(tmp_path, TRIANGLE | {"topology": {"kind": "complete", "n": 2}}) as fleet:
        fleet.start_broker()
        fleet.start("1")
        command = [program("prlimit"), "--fsize=0", *GOSSIPGUARD, "node", fleet.bundle("2")]
        fleet.processes["2"] = starved = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        fleet.gossips("1", steps=40)
        starved.terminate()
        assert starved.communicate()[1].count("cannot write the checkpoint") == 1
        assert starved.returncode == 0


def test_a_table_that_is_replaced_is_read_again_and_a_wrong_one_is_named(tmp_path):
    def write(name, slope):
        x = np.random.default_rng(list(name.encode())).normal(20, 5, 50)
        (tmp_path / "new").write_text("y,x\n" + "".join(f"{slope * v + 1},{v}\n" for v in x))
        (tmp_path / "new").replace(tmp_path / f"{name}.csv")

    def slope_is(slope):
        completed = fleet.model("1")["completed"]
        return completed and completed["estimate"][0] == pytest.approx(slope, abs=0.05)

    write("1", 2.0)
    (tmp_path / "2.csv").write_text("y,z\n1,2\n")
    problem = {"local": f"{tmp_path}/{{agent}}.csv", "target": "y", "features": ["x"]}
    scenario = {"topology": {"kind": "complete", "n": 2}, "network": {"wake_ms": 20}, "problem": problem}
    with Fleet(tmp_path / "fleet", scenario).start_all() as fleet:
        assert fleet.processes["2"].wait(60) == 2 and "no column 'x'" in fleet.log("2")
        write("2", 2.0)
        fleet.start("2")
        until(lambda: slope_is(2.0))
        (tmp_path / "2.csv").unlink()
        until(lambda: "keeping the rows read before" in fleet.log("2"))
        for name in ("1", "2"):
            write(name, 2.3)
        until(lambda: slope_is(2.3))
        assert not fleet.cuts()


def test_four_motes_follow_their_dirty_logs_and_keep_the_model_through_a_power_cut(tmp_path, shared_data):
    def completed(agents):
        return [fleet.model(agent)["completed"] or {"rows": 0} for agent in agents]

    def all_hold_the_pooled_fit():
        return all(
            each["rows"] > 18_000 and abs(each["estimate"][0] + 0.533) < 0.02 for each in completed("1234")
        )

    logs = MoteLogs(shared_data / "wsn_singlehop.csv", tmp_path)
    with Fleet(tmp_path / "fleet", logs.scenario | {"network": {"wake_ms": 15}}).start_all() as fleet:
        fleet.gossips()
        logs.grow(seconds=4)
        until(all_hold_the_pooled_fit)
        until(lambda: all(fleet.is_quiet(agent) for agent in "1234"))
        assert "temperature = -999" in fleet.log("2") and "skipped bad lines" in fleet.log("1")

        # Agent 1 restarts, so the two that are left go back to work and find the others gone.
        for agent in "134":
            fleet.kill(agent)
        fleet.start("1")
        until(lambda: fleet.model("2")["current"]["estimate"][0] > 1.1 and fleet.is_quiet("2"))
        assert all_hold_the_pooled_fit() and {tuple(each["agents"]) for each in completed("12")} == {
            tuple("1234")
        }
        for agent in "34":
            fleet.start(agent)
        until(
            lambda: all(abs(fleet.model(agent)["current"]["estimate"][0] + 0.533) < 0.02 for agent in "1234")
        )
        until(all_hold_the_pooled_fit)
        assert not fleet.cuts()
        state = fleet.bundle("1") / "state"
    assert gossipguard.load_model(state).predict({"temperature": [25]}) == pytest.approx([47.3], abs=0.1)
    assert not gossipguard.replay(state, out=tmp_path / "replayed").summary.cuts


def test_devices_train_a_network_that_predicts_and_cut_a_liar(tmp_path):
    problem = {"dataset": "digits", "model": "mlp", "hidden": 8}
    scenario = {
        "ticks": 400,
        "topology": SQUARE["topology"],
        "problem": problem,
        "attacker": {"kind": "gaussian"},
    }
    with Fleet(tmp_path / "fleet", scenario).start_all() as fleet:
        assert [fleet.processes[agent].wait(60) for agent in "234"] == [0, 0, 0]
        assert fleet.cuts() == LIAR_CUT
    images, labels = fleet.plan.problem.held_out
    predicted = gossipguard.load_model(fleet.bundle("2") / "state").predict(images)
    assert (predicted.astype(int) == labels).mean() > 0.7
