"""Updates per CPU second over MQTT, with the broker counted: 9 agents, 3x3 torus, the papers' problem.

usage: live_rate.py [WAKE_MS [SECONDS [ROW ...]]]

A bare client sends packets of a step's size in the protocol's pattern (wake, open, answer), and computes
nothing. Start-up is not counted, and traces are off. live_disropt.py measures the peer.
"""

import asyncio
import multiprocessing
import os
import random
import resource
import socket
import sys
import tempfile
import time
from pathlib import Path

import paho.mqtt.client as paho
import psutil

from gossipguard.broker.mqtt.client import Client
from gossipguard.broker.mqtt.endpoint import Endpoint
from gossipguard.engines.live.driver import TIMER_S, run_loop
from gossipguard.engines.live.wakes import CATCH_UP_WAKES
from gossipguard.node.messages import Step, encode

sys.path.append(str(Path(__file__).parents[1] / "tests"))

WAKE_MS, SECONDS = (float(value) for value in [*sys.argv[1:3], *(1, 5)[len(sys.argv[1:3]) :]])
RUN, STATE, NOBODY = "0" * 12, bytes(16), 255
PACKET = encode(Step(RUN, bytes(16), "1", 0, 0, 999, STATE, STATE, "2", 0, 999, STATE, 0.5, True))


def cpu_seconds():
    """Of this process and its children, living or ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    living = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return time.process_time() + ended.ru_utime + ended.ru_stime + living


def gossipguard(defence, port):
    from gossipguard.engines.live.runner import run_live
    from gossipguard.engines.prepare import prepare
    from gossipguard.scenarios.loading import load_scenario

    network, ticks = {"wake_ms": WAKE_MS}, int(9000 * SECONDS / WAKE_MS)
    plan = prepare(load_scenario({"ticks": ticks, "defence": {"kind": defence}, "network": network}))
    marks = []

    def progress(_, done):
        if len(marks) < 2 and done >= (0.1, 0.9)[len(marks)]:
            marks.append((done, cpu_seconds()))

    outcome = run_live(plan, None, progress, f"mqtt://127.0.0.1:{port}" if port else None)
    (first, start), (last, end) = marks
    return outcome.updates * (last - first) / (end - start)


class Bare:
    def __init__(self, me):
        self.me, self.sent, self.topic = me, 0, f"gg/{RUN}/s/{me}"
        self.neighbours = [other for other in range(9) if (other // 3 == me // 3) != (other % 3 == me % 3)]
        self.reads = [f"gg/{RUN}/s/{other}" for other in self.neighbours]

    def send(self, partner):
        self.sent += 1
        self.publish(self.topic, bytes([partner]) + PACKET[1:])

    def hear(self, _, payload):
        if payload[0] == self.me:
            self.send(NOBODY)

    def wakes(self):
        """Opens an exchange whenever one is due, and yields the time until the next."""
        due = time.monotonic()
        end = due + SECONDS
        while (now := time.monotonic()) < end:
            due = max(due, now - CATCH_UP_WAKES * WAKE_MS / 1000)
            while now >= due:
                self.send(random.choice(self.neighbours))
                due += random.expovariate(1000 / WAKE_MS)
            yield due - now + TIMER_S

    def on_paho(self, port, gate):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: self.hear("", message.payload)
        client.connect("127.0.0.1", port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe([(topic, 0) for topic in self.reads])
        self.publish = client.publish
        gate.wait()
        for wait in self.wakes():
            client.loop(wait)

    def on_link(self, port, gate):
        async def main():
            link = Client(Endpoint(host="127.0.0.1", port=port), str(self.me), self.hear, reads=self.reads)
            await link.connect()
            self.publish = link.publish
            gate.wait()
            loop, wakes, ended = asyncio.get_running_loop(), self.wakes(), asyncio.Event()

            def ring():
                ended.set() if (wait := next(wakes, None)) is None else loop.call_later(wait, ring)

            ring()
            await ended.wait()

        run_loop(main())


def bare_agent(client, me, port, gate, sent):
    client(agent := Bare(me), port, gate)
    sent[me] = agent.sent
    os._exit(0)  # tearing the interpreter down is not counted for the agents either


def bare(client, port):
    context = multiprocessing.get_context("spawn")  # as the agents are started
    gate, sent = context.Barrier(10), context.Array("q", 9)
    processes = [context.Process(target=bare_agent, args=(client, me, port, gate, sent)) for me in range(9)]
    for process in processes:
        process.start()
    gate.wait()
    start = cpu_seconds()
    for process in processes:
        process.join()
    return sum(sent) / (cpu_seconds() - start)


ROWS = {
    "bare-paho": lambda port: bare(Bare.on_paho, port),
    "bare-link": lambda port: bare(Bare.on_link, port),
    "none": lambda port: gossipguard("none", port),
    "none-embedded": lambda _: gossipguard("none", None),
    "audit": lambda port: gossipguard("audit", port),
    "guard": lambda port: gossipguard("guard", port),
    "guard-embedded": lambda _: gossipguard("guard", None),
}

if __name__ == "__main__":
    from fleet import plain_mosquitto

    with tempfile.TemporaryDirectory() as folder, plain_mosquitto(Path(folder)) as (port, _):
        for name in sys.argv[3:] or ROWS:
            print(f"{name:15}{ROWS[name](port):8,.0f} updates per CPU second", flush=True)
