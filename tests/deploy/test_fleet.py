"""Deployed agents through faults and rollouts, as real processes on Mosquitto with mutual TLS."""

import shutil
import subprocess
import tomllib

import numpy as np
import pytest
from conftest import program
from fleet import GOSSIPGUARD, Fleet, until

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
    short = TRIANGLE | {"instances": 2, "ticks": 60}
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


def test_rows_stay_on_the_devices_and_are_read_again(tmp_path, capsys):
    def write(name, slope):
        x = np.random.default_rng(list(name.encode())).normal(20, 5, 50)
        (tmp_path / f"{name}.csv").write_text("y,x\n" + "".join(f"{slope * v + 1},{v}\n" for v in x))

    def slope_is(slope):
        completed = fleet.model("1")["completed"]
        return completed and completed["estimate"][0] == pytest.approx(slope, abs=0.05)

    for name in ("sample", "1", "2"):
        write(name, 2.0)
    (tmp_path / "sample.toml").write_text(
        'instances = 0\nticks = 150\n[topology]\nkind = "complete"\nn = 2\n[network]\nwake_ms = 20\n'
        '[problem]\npath = "sample.csv"\ntarget = "y"\n'
    )
    assert (
        main(
            [
                "propose",
                str(tmp_path / "sample.toml"),
                "--local",
                f"{tmp_path}/{{agent}}.csv",
                "--rows",
                "100",
            ]
        )
        == 0
    )
    (tmp_path / "sample.csv").unlink()
    with Fleet(tmp_path / "fleet", tomllib.loads(capsys.readouterr().out)).start_all() as fleet:
        until(lambda: slope_is(2.0))
        (tmp_path / "2.csv").write_text("y,x\n1,2\n3,4\n5,oops\n")
        until(lambda: "keeping the rows read before" in fleet.log("2"))
        for name in ("1", "2"):
            write(name, 2.3)
        until(lambda: slope_is(2.3))
        assert not fleet.cuts()
