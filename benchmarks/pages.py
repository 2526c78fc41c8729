"""CPU time of the overview picture, of `gossipguard report`, and of the monitor's work on each message."""

import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

import gossipguard
from gossipguard.analysis.monitor.recorder import Recorder
from gossipguard.analysis.monitor.state import FleetState
from gossipguard.analysis.monitor.view import view
from gossipguard.analysis.pictures.overview import draw_overview
from gossipguard.broker.mqtt import topics
from gossipguard.broker.mqtt.status import Heartbeat
from gossipguard.deploy.bundle import MonitorBundle
from gossipguard.engines.live.driver import signing_agent
from gossipguard.engines.prepare import prepare
from gossipguard.node.keys import SigningKeys
from gossipguard.node.messages import encode

RUNS = {
    "9 agents": {},
    "1,000 agents": {"topology": {"kind": "small-world", "n": 1000}, "ticks": 200_000},
    "100,000 agents": {"topology.rows": 250, "topology.cols": 400, "ticks": 2_000_000},
    "100,000 instances": {"instances": 100_000, "ticks": 200},
}


def cpu(job: Callable[..., object], *arguments: object) -> float:
    """With that of child processes."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    job(*arguments)
    return used() - before


def reports(scratch: Path) -> None:
    for name, changes in RUNS.items():
        folder = scratch / name
        run = gossipguard.run("paper", mode="batch", changes={"defence.kind": "audit", **changes}, out=folder)
        picture = cpu(draw_overview, run.history, run.summary, folder / "overview.png")
        report = cpu(subprocess.check_output, [sys.executable, "-m", "gossipguard", "report", folder])
        size = (folder / "report.html").stat().st_size / 2**20
        print(f"{name}: picture {picture:.2f} s, report {report:.1f} s, {size:.1f} MiB", flush=True)


def monitor(scratch: Path) -> None:
    changes = {"topology.rows": 25, "topology.cols": 40, "defence.kind": "audit"}
    plan = prepare(gossipguard.load_scenario({}, changes))
    secrets = {agent: os.urandom(32) for agent in plan.graph.agents}
    plan = plan.with_settings(keys={agent: SigningKeys.public_key(each) for agent, each in secrets.items()})
    agents = [signing_agent(config, secrets[config.info.id], False) for config in plan.configs()]
    steps, beats = [], []
    for agent in agents:
        sent = agent.start(0.0).messages
        for _ in range(10):
            agent.step(0.0, None, agent.latest.after, 0.0)
        sent += agent.deadline(0.0).messages
        steps += [(topics.topic_of(step), encode(step)) for step in sent]
        beat = Heartbeat(agent.id, 0.0, 0, 0, 10, agent.latest.after, False, [], [], 0)
        beats += 10 * [(topics.topic(plan.settings.run, topics.STATUS, agent.id), encode(beat))]
    neighbours = {agent.id: tuple(agent.links) for agent in agents}
    bundle = MonitorBundle(host="", port=0, name="", settings=plan.settings, neighbours=neighbours)
    watch = FleetState(bundle, Recorder(scratch / "traces", bundle, math.inf))

    def hear(messages: list[tuple[str, bytes]]) -> None:
        for topic, payload in messages:
            watch.hear(0.0, topic, payload)
        watch.sample(0.0)

    for name, messages in {"heartbeats": beats, "recorded steps": steps}.items():
        print(f"monitor of 1,000 agents: {len(messages) / cpu(hear, messages):,.0f} {name} a second")
    assert not watch.rejected
    print(f"a refresh of its page: {1000 * cpu(lambda: msgspec.json.encode(view(watch))):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        reports(Path(scratch))
        monitor(Path(scratch))
