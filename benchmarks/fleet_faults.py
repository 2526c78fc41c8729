"""A deployed fleet through faults: generated bundles, mutual TLS, a network namespace for each agent.

usage (as root): fleet_faults.py [FAULT ...]

Nine agents fit the diabetes table under `guard`, and agent 1 attacks. Each fault strikes ten seconds into a
run. The error is the surviving honest agents' mean distance from their pooled optimum, in working units.
Needs iproute2 and libfaketime. Nothing outside the namespaces and one temporary folder is touched.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gossipguard.analysis.results.pooled import pool
from gossipguard.node.units import standard_state

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fleet import Fleet, until

SECONDS, WAKE_MS, VICTIM = 80, 100, "5"
SCENARIO = {
    "ticks": 9000 * SECONDS // WAKE_MS,
    "problem": {"dataset": "diabetes", "features": ["age", "bmi", "bp", "s5"]},
    "attacker": [{"agents": ["1"], "start": 200}],
    "network": {"wake_ms": WAKE_MS},
}
BROKER = "10.77.0.254"


def namespace(name):
    return f"gg{os.getpid()}-{name}"


def inside(name):
    return ["ip", "netns", "exec", namespace(name)]


def ip(name, words):
    subprocess.run(["ip", "-n", namespace(name), *words.split()], check=True)


@contextlib.contextmanager
def namespaces(agents):
    """The broker's namespace holds a bridge, with a cable to each agent's."""
    with contextlib.ExitStack() as made:
        for name in ("broker", *agents):
            subprocess.run(["ip", "netns", "add", namespace(name)], check=True)
            made.callback(subprocess.run, ["ip", "netns", "delete", namespace(name)])
        ip("broker", "link add hub up type bridge")
        ip("broker", f"address add {BROKER}/24 dev hub")
        for agent in agents:
            ip("broker", f"link add to{agent} master hub up type veth peer eth0 netns {namespace(agent)}")
            ip(agent, f"address add 10.77.0.{agent}/24 dev eth0")
            ip(agent, "link set eth0 up")
        yield


def undisturbed(fleet):
    pass


def broker_restart(fleet):
    fleet.kill("broker")
    time.sleep(5)
    fleet.start_broker(inside("broker"))


def killed_for_good(fleet):
    fleet.kill(VICTIM)


def killed_and_restarted(fleet):
    for _ in range(3):
        fleet.kill(VICTIM)
        fleet.start(VICTIM, prefix=inside(VICTIM))
        time.sleep(3)


def old_checkpoint(fleet):
    """The whole state folder goes back ten seconds, its epoch included."""
    state, copy = fleet.bundle(VICTIM) / "state", fleet.folder / "copy"
    fleet.processes[VICTIM].send_signal(signal.SIGSTOP)
    shutil.copytree(state, copy)
    killed_and_restarted(fleet)
    fleet.kill(VICTIM)
    shutil.rmtree(state)
    copy.rename(state)
    fleet.start(VICTIM, prefix=inside(VICTIM))


def paused(fleet):
    fleet.processes[VICTIM].send_signal(signal.SIGSTOP)
    time.sleep(30)
    fleet.processes[VICTIM].send_signal(signal.SIGCONT)


def partition(fleet):
    for state, seconds in (("down", 25), ("up", 0)):
        for agent in ("5", "6", "9"):
            ip("broker", f"link set to{agent} {state}")
        time.sleep(seconds)


def clock_jump(fleet):
    for offset in ("+400d", "-4000d"):
        (fleet.folder / "clock").write_text(offset)
        time.sleep(10)
    assert f"timestamp={time.gmtime().tm_year - 11}" in until(
        lambda: "ended" in (log := fleet.log(VICTIM)) and log, 90
    )


def full_disk(fleet):
    filler = fleet.bundle(VICTIM) / "state" / "filler"
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(2**26))
    time.sleep(30)
    assert "No space left" in fleet.log(VICTIM)
    filler.unlink()


FAULTS = [undisturbed, broker_restart, killed_for_good, killed_and_restarted, old_checkpoint]
FAULTS += [paused, partition, clock_jump, full_disk]


def victim_prefix(fleet, fault, cleanup):
    if fault is clock_jump:
        (clock := fleet.folder / "clock").write_text("+0")
        library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
        fake = ["FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", f"FAKETIME_TIMESTAMP_FILE={clock}"]
        return ["env", f"LD_PRELOAD={library}", *fake]
    if fault is full_disk:
        (state := fleet.bundle(VICTIM) / "state").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", state], check=True)
        cleanup.callback(subprocess.run, ["umount", "--lazy", state])
    return []


def suffer(fault):
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        fleet = Fleet(folder, SCENARIO, host=BROKER)
        cleanup.enter_context(namespaces(fleet.agents))
        cleanup.enter_context(fleet)
        fleet.start_broker(inside("broker"))
        for agent in fleet.agents:
            extra = victim_prefix(fleet, fault, cleanup) if agent == VICTIM else []
            fleet.start(agent, prefix=[*inside(agent), *extra])
        fleet.gossips(steps=1)
        time.sleep(8)
        fault(fleet)
        ended = [agent for agent in fleet.agents[1:] if fleet.processes[agent].wait(2 * SECONDS) == 0]
        assert len(ended) == 8 - (fault is killed_for_good), list(map(fleet.log, fleet.agents))
        plan = fleet.plan
        estimates = [np.array(fleet.model(agent)["completed"]["estimate"]) for agent in ended]
        pooled = pool(plan, None)
        states = standard_state(pooled.scaling, np.array(estimates))
        optimum = pooled.optimum(range(1), np.isin(fleet.agents, ended), states[:1])
        return np.linalg.norm(states - optimum, axis=1).mean(), [cut for _, cut in fleet.cuts()]


for fault in [fault for fault in FAULTS if fault.__name__ in sys.argv[1:]] or FAULTS:
    error, cuts = suffer(fault)
    verdict = f"attacker cut by {cuts.count('1')} of 4, {len(cuts) - cuts.count('1')} false cuts"
    print(f"{fault.__name__:22}error {error:.4f}, {verdict}", flush=True)
