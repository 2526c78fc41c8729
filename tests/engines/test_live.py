"""`run --mode live`: real processes, on both brokers."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from conftest import program
from fleet import GOSSIPGUARD, free_port, plain_mosquitto, until
from stories import Circle

import gossipguard
from gossipguard.broker.mqtt.endpoint import Endpoint
from gossipguard.common.errors import InputError
from gossipguard.engines.live.driver import Driver
from gossipguard.engines.live.runner import run_live
from gossipguard.engines.prepare import prepare
from gossipguard.engines.tracefile import open_trace
from gossipguard.node.messages import encode
from gossipguard.node.trace import Ended
from gossipguard.scenarios.loading import load_scenario

TRIANGLE = {"topology": {"kind": "complete", "n": 3}, "ticks": 600, "network": {"wake_ms": 10}}


def verdicts(folder):
    return sorted(map(str, json.loads((folder / "summary.json").read_text())["cuts"]))


@pytest.mark.parametrize("broker", ["embedded", "mosquitto"])
def test_abilene_cuts_its_liar_and_replay_agrees(tmp_path, shared_data, broker):
    program("mosquitto")
    scenario = {
        "ticks": 3300,
        "topology": {"path": str(shared_data / "Abilene.graphml")},
        "problem": {
            "path": str(shared_data / "wsn_singlehop.csv"),
            "target": "humidity",
            "features": ["temperature"],
        },
        "attacker": [{"agents": ["7"]}],
        "network": {"wake_ms": 70},  # a pace that a busy machine keeps, with the broker in Python
    }
    with plain_mosquitto(tmp_path) as (port, _):
        url = f"mqtt://127.0.0.1:{port}" if broker == "mosquitto" else None
        summary = gossipguard.run(scenario, mode="live", broker=url, out=tmp_path / "run").summary
    assert {(cut.by, cut.agent) for cut in summary.cuts} == {("6", "7"), ("8", "7"), ("10", "7")}
    assert summary.estimate[0] == pytest.approx(-0.533, abs=0.03)
    gossipguard.replay(tmp_path / "run", out=tmp_path / "again")
    assert verdicts(tmp_path / "again") == verdicts(tmp_path / "run")


def test_loss_latency_and_crashes_are_acted_out_and_cut_nobody():
    faults = [{"agents": ["1"], "start": 100, "stop": 300}, {"agents": ["2"], "start": 500}]
    network = {"wake_ms": 10, "loss": 0.2, "latency_ms": 5, "jitter_ms": 10}
    outcome = run_live(prepare(load_scenario(TRIANGLE | {"network": network, "fault": faults})))
    down = np.isnan(outcome.states[0, :, :, 0])
    assert down[33].tolist() == [True, False, False]
    assert down[-1].tolist() == [False, True, False]
    assert not [finding for _, finding in outcome.findings if getattr(finding, "cut", False)]
    assert 100 < outcome.updates < 900


def test_an_agent_that_a_partition_leaves_alone_takes_no_step():
    outcome = run_live(
        prepare(load_scenario(TRIANGLE | {"ticks": 200, "fault": [{"kind": "partition", "agents": ["3"]}]}))
    )
    assert (outcome.states[0, 0] == outcome.states[0, -1]).all(axis=1).tolist() == [False, False, True]


def test_a_message_that_overtakes_an_overdue_wake_brings_no_check_forward():
    async def overloaded():
        circle = Circle(ticks=10**6)
        driver = Driver(circle["1"].agent, Endpoint(host="127.0.0.1", port=free_port()), 2, print)
        driver._origin, driver._running = time.monotonic(), True
        driver.started.set()
        driver._ring()
        driver._origin -= 100 / driver.ticks_per_s  # eight checks pass before the loop gets to the alarm
        step, due = circle.open("2", "3"), driver.agent.due
        driver._receive(driver.step_topics["2"], encode(step))
        assert driver.agent.links["2"].latest == step and driver.agent.due == due
        driver._ring()
        assert driver.agent.due > 100

    asyncio.run(overloaded())


def test_an_unreachable_broker_is_named():
    with pytest.raises(InputError, match=r"cannot reach the broker mqtt://127.0.0.1:\d+: connection refused"):
        run_live(prepare(load_scenario(TRIANGLE)), broker=f"mqtt://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_or_killed_runner_leaves_traces_and_no_process(tmp_path, end):
    (scenario := tmp_path / "long.toml").write_text(
        'ticks = 20000\n[topology]\nkind = "complete"\nn = 3\n[defence]\nkind = "audit"'
    )
    command = [*GOSSIPGUARD, "run", scenario, "--mode", "live", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as runner:
        try:
            until(lambda: sum(path.stat().st_size > 5000 for path in tmp_path.glob("run/traces/*")) == 3)
            agents = psutil.Process(runner.pid).children()
            assert len(agents) == 3
            assert max(agent.memory_info().rss for agent in agents) < 60 * 2**20
        finally:
            runner.send_signal(end)
        assert "Traceback" not in runner.stderr.read()

    def gone(agent):
        with contextlib.suppress(psutil.NoSuchProcess):
            return agent.status() == psutil.STATUS_ZOMBIE
        return True

    until(lambda: all(map(gone, agents)))
    for path in tmp_path.glob("run/traces/*"):
        with open_trace(path) as (_, batches):
            assert isinstance(list(batches)[-1][-1], Ended)


def test_an_agents_process_imports_no_heavy_library():
    code = "import sys, gossipguard.engines.live.worker, gossipguard.deploy.device; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split())
    assert not loaded & {"numba", "polars", "networkx", "matplotlib", "torch", "scipy", "cryptography"}
