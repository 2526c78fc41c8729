"""A deployment running as real processes on real Mosquitto, for tests and benchmarks."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

from gossipguard.common.ids import slug
from gossipguard.deploy.deployment import deploy
from gossipguard.engines.prepare import prepare
from gossipguard.scenarios.loading import load_scenario

GOSSIPGUARD = [sys.executable, "-P", "-m", "gossipguard"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=60):
    """Wait for a condition, and give its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def plain_mosquitto(folder, *lines):
    """Mosquitto on loopback without TLS. Gives its port and process."""
    port, conf = free_port(), folder / "mosquitto.conf"
    settings = [f"listener {port} 127.0.0.1", "set_tcp_nodelay true", "user root"]
    conf.write_text("\n".join([*settings, *(lines or ["allow_anonymous true"]), ""]))
    env = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
    with subprocess.Popen(["mosquitto", "-c", conf], stderr=subprocess.DEVNULL, env=env) as process:
        try:
            until(lambda: listening(port))
            yield port, process
        finally:
            process.terminate()


class Fleet(contextlib.AbstractContextManager):
    def __init__(self, folder, scenario, **options):
        self.folder, self.processes = folder, {}
        if "share" not in options:
            options.setdefault("port", free_port())
        self.deploy(scenario, **options)
        (folder / "logs").mkdir()

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.wait()

    def deploy(self, scenario=None, **options):
        if scenario:
            self.plan = prepare(load_scenario(scenario))
        self.agents = self.plan.graph.agents
        self.deployment = deploy(self.plan, self.folder, "systemd", **options)
        self.site = self.deployment.site

    def bundle(self, agent):
        return self.folder / "agents" / slug(agent)

    def start_broker(self, prefix=()):
        self._start("broker", [*prefix, *GOSSIPGUARD, "broker", self.folder / "broker"])
        if not prefix:
            until(lambda: listening(self.site.port))

    def start(self, agent, *options, prefix=()):
        self._start(agent, [*prefix, *GOSSIPGUARD, "node", self.bundle(agent), *options])

    def start_monitor(self, port, *options):
        self._start("monitor", [*GOSSIPGUARD, "monitor", self.folder, "--port", str(port), *options])
        until(lambda: listening(port))
        return f"http://127.0.0.1:{port}/"

    def start_all(self):
        self.start_broker()
        for agent in self.agents:
            self.start(agent)
        return self

    def stop(self, name):
        """SIGTERM. Gives the exit status."""
        self.processes[name].terminate()
        return self.processes[name].wait(30)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def model(self, agent):
        path = self.bundle(agent) / "state" / "model.json"
        return json.loads(path.read_text()) if path.exists() else {"steps": 0, "cuts": [], "completed": None}

    def cuts(self):
        return {(agent, cut) for agent in self.agents for cut in self.model(agent)["cuts"]}

    def gossips(self, *agents, steps=20):
        """Wait until these agents, or all, have taken more steps."""
        before = {agent: self.model(agent)["steps"] for agent in agents or self.agents}
        until(lambda: all(self.model(agent)["steps"] >= count + steps for agent, count in before.items()))

    def is_quiet(self, agent):
        log = self.log(agent)
        return log.rfind("going quiet") > max(log.rfind("back at work"), log.rfind("event=resuming"))

    def log(self, name):
        return (self.folder / "logs" / slug(name)).read_text()

    def _start(self, name, command):
        with (self.folder / "logs" / slug(name)).open("a") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log)


class MoteLogs:
    """Four motes' logs, which start with five readings each and get the rest of a table, with faults."""

    def __init__(self, table, folder):
        rows = [line.split(",") for line in table.read_text().splitlines()[1:]]
        self.lines = {mote: [f"{r[0]},{r[4]},{r[3]}\n" for r in rows if r[1] == mote] for mote in "1234"}
        self.paths = {mote: folder / f"mote-{mote}.csv" for mote in "1234"}
        for mote, path in self.paths.items():
            path.write_text("".join(["reading,Temperature,humidity\n", *self.lines[mote][:5]]))
        faults = ["0,ERR,ERR\n", "0,-999,40\n", "0,3.4e38,40\n", "\0" * 500 + "\n", "0,27.1,40,27.2,41\n"]
        for number, fault in enumerate(faults):
            self.lines["1234"[number % 4]].insert(500 * (number + 1), fault)
        problem = {"local": f"{folder}/mote-{{agent}}.csv", "target": "humidity", "features": ["temperature"]}
        self.scenario = {"topology": {"kind": "ring", "n": 4}, "problem": problem}

    def grow(self, seconds, parts=20):
        """Each part ends in the middle of a line. Half way, the first log is rotated."""
        for part in range(parts):
            for mote, path in self.paths.items():
                text = "".join(self.lines[mote][5:])
                start, stop = (len(text) * each // parts for each in (part, part + 1))
                piece = text[start:stop]
                if mote == "1" and part == parts // 2:
                    rest, _, piece = piece.partition("\n")
                    with path.open("a") as file:
                        file.write(f"{rest}\n")
                    path.rename(f"{path}.1")
                with path.open("a") as file:
                    file.write(piece)
            time.sleep(seconds / parts)
