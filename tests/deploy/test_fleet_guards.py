"""Our own clients try our own broker. Agent 3 never runs: they use its bundle."""

import contextlib
import queue
import random
import shutil
import subprocess

import msgspec
import numpy as np
import paho.mqtt.client as paho
import psutil
import pytest
from conftest import program
from fleet import GOSSIPGUARD, Fleet, until

from gossipguard.broker.mqtt import topics
from gossipguard.broker.mqtt.status import Heartbeat, decode_status
from gossipguard.deploy.bundle import AgentBundle, read_bundle
from gossipguard.engines.live.driver import signing_agent
from gossipguard.node.messages import encode

SCENARIO = {"instances": 0, "ticks": 10**6, "topology": {"kind": "complete", "n": 3}}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    program("mosquitto")
    with Fleet(tmp_path_factory.mktemp("fleet"), SCENARIO) as fleet:
        fleet.start_broker()
        for agent in "12":
            fleet.start(agent, "--wait", "0")
        fleet.gossips("1", "2")
        yield fleet


@contextlib.contextmanager
def client(fleet, bundle, client_id="", will=None, certificate=True):
    """Connected if the broker allows. `events` gets each answer's code, and `inbox` each message."""
    made = paho.Client(
        paho.CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, reconnect_on_failure=False
    )
    made.events, made.inbox = queue.Queue(), queue.Queue()
    made.on_connect = made.on_publish = lambda _, __, ___, code, ____: made.events.put(str(code))
    made.on_disconnect = lambda *_: made.events.put("disconnected")
    made.on_subscribe = lambda *_: made.events.put("subscribed")
    made.on_message = lambda _, __, message: made.inbox.put(message)
    folder = fleet.folder / bundle
    made.tls_set(folder / "ca.pem", *([folder / "cert.pem", folder / "key.pem"] * certificate))
    if will:
        made.will_set(will, b"forged")
    try:
        made.connect("127.0.0.1", fleet.site.port)
        made.loop_start()
        made.greeting = made.events.get(timeout=20)
    except OSError:
        made.greeting = "disconnected"
    try:
        yield made
    finally:
        made.disconnect()
        made.loop_stop()


def answer(sender, topic, payload=b"x", **options):
    sender.publish(topic, payload, qos=1, **options)
    return sender.events.get(timeout=20)


def steps_of(fleet, agent):
    return topics.topic(fleet.site.run, topics.STEPS, agent)


def dropped_by_1(fleet):
    with client(fleet, "monitor") as monitor:
        monitor.subscribe(topics.topic(fleet.site.run, topics.STATUS, "1"))
        while not isinstance(status := decode_status(monitor.inbox.get(timeout=20).payload), Heartbeat):
            pass
    return status.dropped


def first_step(fleet, **changes):
    """A step that agent 3 signed."""
    config, secret = (
        read_bundle(fleet.bundle("3"), AgentBundle).config,
        (fleet.bundle("3") / "signing.key").read_bytes(),
    )
    (agent := signing_agent(config, secret, False)).start(0.0)
    return agent.keys.signed(msgspec.structs.replace(agent.latest, signature=b"", **changes))


def test_no_certificate_gets_no_connection(fleet):
    with client(fleet, "agents/3", certificate=False) as stranger:
        assert stranger.greeting == "disconnected"


def test_a_node_says_which_certificate_is_wrong(fleet, tmp_path):
    other = Fleet(tmp_path, SCENARIO, port=fleet.site.port)
    command = [*GOSSIPGUARD, "node", other.bundle("1")]
    assert (
        "the certificate of the broker"
        in subprocess.run(command, capture_output=True, text=True, timeout=30).stderr
    )
    shutil.copy(fleet.bundle("1") / "ca.pem", other.bundle("1"))
    assert (
        "refused our certificate"
        in subprocess.run(command, capture_output=True, text=True, timeout=30).stderr
    )


def test_an_agent_publishes_only_as_itself_and_reads_only_what_it_needs(fleet):
    with client(fleet, "agents/3") as insider:
        assert answer(insider, steps_of(fleet, "1")) == "Not authorized"
        assert answer(insider, topics.topic(fleet.site.run, topics.ACCUSATIONS, "2", "1")) == "Not authorized"
        assert answer(insider, steps_of(fleet, "3"), b"") == "Success"
        insider.subscribe([("#", 0), ("$SYS/#", 0)])
        heard = {insider.inbox.get(timeout=20).topic for _ in range(200)}
        flows = {topics.topic(fleet.site.run, topics.FLOWS, agent) for agent in "12"}
        assert heard - flows == {steps_of(fleet, "1"), steps_of(fleet, "2")}


def test_the_monitor_can_only_read(fleet):
    with client(fleet, "monitor") as monitor:
        assert answer(monitor, steps_of(fleet, "1")) == "Not authorized"


def test_another_agents_client_id_takes_nothing_over(fleet):
    certified = (fleet.folder / "broker/acl").read_text().split("user 1.")[1].split()[0]
    for name in (f"{fleet.site.run}-1", f"1.{certified}"):
        with client(fleet, "agents/3", name) as insider:
            assert answer(insider, steps_of(fleet, "1")) == "Not authorized"
    assert "lost the broker" not in fleet.log("1")


def test_forged_wills_retained_messages_and_oversized_packets_reach_nobody(fleet):
    before = dropped_by_1(fleet)
    with client(fleet, "agents/3", will=steps_of(fleet, "2")) as insider:
        insider.disconnect(paho.ReasonCode(paho.PacketTypes.DISCONNECT, "Disconnect with will message"))
    with client(fleet, "agents/3") as insider:
        assert answer(insider, steps_of(fleet, "3"), retain=True) == "disconnected"
    with client(fleet, "agents/3") as insider:
        assert answer(insider, steps_of(fleet, "3"), bytes(2**19)) == "disconnected"
    assert dropped_by_1(fleet) == before


def test_a_replay_an_impostor_and_a_bad_signature_are_dropped(fleet):
    before = dropped_by_1(fleet)
    unsigned = msgspec.structs.replace(first_step(fleet), seq=5)
    with client(fleet, "agents/3") as insider:
        for step in (first_step(fleet, run="earlier"), first_step(fleet, who="2"), unsigned):
            assert answer(insider, steps_of(fleet, "3"), encode(step)) == "Success"
    until(lambda: dropped_by_1(fleet) == before + 3)
    assert not fleet.cuts()


def test_a_hundred_thousand_malformed_messages_change_nothing(fleet):
    before, dice, genuine = dropped_by_1(fleet), random.Random(1), encode(first_step(fleet))
    states = [np.array(values).tobytes() for values in ([np.nan, 0], [np.inf, 0], [0.5] * 3, [1e300, 0])]
    signed_nonsense = [encode(first_step(fleet, before=state, after=state)) for state in states]

    def mangled():
        place = dice.randrange(1, len(genuine))
        flipped = genuine[:place] + bytes([genuine[place] ^ dice.randrange(1, 256)]) + genuine[place + 1 :]
        return dice.choice([flipped, genuine[:place], dice.randbytes(place), b"\x91" * place])

    with client(fleet, "agents/3") as insider:
        insider.on_publish = None
        for _ in range(200):
            for payload in (*signed_nonsense, *(mangled() for _ in range(500))):
                sent = insider.publish(steps_of(fleet, "3"), payload)
            sent.wait_for_publish()
    fleet.gossips("1", "2")
    assert dropped_by_1(fleet) > before + 1000  # the broker sheds what an agent cannot take in time
    assert not fleet.cuts()
    assert abs(np.array(fleet.model("1")["current"]["estimate"])).max() < 2
    assert psutil.Process(fleet.processes["1"].pid).memory_info().rss < 60 * 2**20


def test_a_client_that_stops_reading_costs_the_broker_little_memory(fleet):
    broker, topic = (
        psutil.Process(fleet.processes["broker"].pid),
        topics.topic(fleet.site.run, topics.STATUS, "3"),
    )
    with client(fleet, "monitor") as stalled, client(fleet, "agents/3") as sender:
        stalled.subscribe(topic)
        assert stalled.events.get(timeout=20) == "subscribed"
        stalled.loop_stop()
        before = broker.memory_info().rss
        for _ in range(400):
            answer(sender, topic, bytes(250_000))
        assert broker.memory_info().rss - before < 15 * 2**20
