import json
import math
import random
import re
import socket
import tracemalloc
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from browser import AWKWARD, chromium, links, visit
from conftest import program
from fleet import GOSSIPGUARD, Fleet, until
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families
from stories import Circle, state

import gossipguard
from gossipguard.analysis.monitor.recorder import Recorder
from gossipguard.analysis.monitor.state import FleetState
from gossipguard.analysis.monitor.view import view
from gossipguard.broker.mqtt import topics
from gossipguard.broker.mqtt.status import Heartbeat, Report
from gossipguard.cli import main
from gossipguard.deploy.bundle import MonitorBundle
from gossipguard.node.messages import Accusation, encode
from gossipguard.node.trace import Scored, Verdict


class Scene:
    """Three agents that sign their steps, and a monitor that hears what the test tells it."""

    def __init__(self, traces=None, limit=math.inf):
        self.circle = Circle(signed=True)
        self.settings = self.circle.plan.settings
        neighbours = {name: tuple(agent.links) for name, agent in self.circle.agents.items()}
        bundle = MonitorBundle(host="", port=0, name="three", settings=self.settings, neighbours=neighbours)
        self.watch = FleetState(bundle, traces and Recorder(traces, bundle, limit))

    def tell(self, status, speaker=None, now=0.0):
        self.watch.hear(
            now, topics.topic(self.settings.run, topics.STATUS, speaker or status.who), encode(status)
        )

    def publish(self, message):
        self.watch.hear(0.0, topics.topic_of(message), encode(message))

    def two_versions(self, liar):
        step = self.circle.open(liar, "3")
        return step, self.circle.forge(step, opens=False)

    def page(self, now=0.0):
        if not self.watch.connected:
            self.watch.note_broker(now)
        self.watch.sample(now)
        return view(self.watch)


def beat(who, **changes):
    return replace(Heartbeat(who, 0.0, 0, 0, 1, state(0, 0), False, [], [], 0), **changes)


def accusing(by, agent, steps=(), detector="audit"):
    return Report(by, Verdict(0.0, agent, detector, True, "trust me", steps))


def test_an_agent_that_falls_silent_is_down_and_no_longer_counts_in_the_agreement():
    scene = Scene()
    for who, x in [("1", 0), ("2", 1), ("3", 4)]:
        scene.tell(beat(who, state=state(x, 0)))
    assert scene.page()["verdict"] == ["All 3 agents are up, and nobody is suspected."]
    scene.tell(beat("1"), now=9)
    scene.tell(beat("2", state=state(1, 0)), now=9)
    assert "Silent: agent 3." in scene.page(10)["verdict"]
    assert [sample[1:] for sample in scene.watch.samples] == [(4 / 3, 3, 0), (0.5, 0.5, 1)]


def test_a_proof_is_shown_in_the_monitors_own_words_until_the_liar_is_readmitted():
    scene = Scene()
    scene.tell(beat("2", cuts=["1"]))
    scene.tell(accusing("2", "1", scene.two_versions("1")))
    (case,) = scene.page()["cases"]
    assert (case.cut, case.evidence.strength) == (True, "signed")
    assert case.evidence.reason == "its step 1 was published in two versions"
    scene.tell(beat("2"))
    assert scene.page()["cases"] == []


@pytest.mark.parametrize("trick", ["innocent steps", "a forged step", "the accuser's own lie"])
def test_a_false_proof_tells_against_its_sender_only(trick):
    scene = Scene()
    step = scene.circle.open("1", "3")
    steps = {
        "innocent steps": (step,),
        "a forged step": (step, replace(step, opens=False)),
        "the accuser's own lie": scene.two_versions("2"),
    }[trick]
    scene.tell(accusing("2", "1", steps))
    assert "Sent a false proof: agent 2." in scene.page()["verdict"]
    assert not scene.watch.proved() and not scene.watch.suspected()


def test_a_cut_without_a_proof_makes_a_suspect_unless_a_proved_liar_claims_it():
    scene = Scene()
    scene.tell(beat("1", cuts=["2"]))
    assert scene.watch.suspected() == {"2"}
    scene.publish(Accusation(scene.settings.run, b"", "3", "1", scene.two_versions("1")))
    assert (scene.watch.proved(), scene.watch.suspected()) == ({"1"}, set())


@pytest.mark.parametrize(
    "status",
    [
        beat("2"),
        beat("1", state=state(math.nan, 0)),
        beat("1", state=state(1e300, 0)),
        beat("1", state=b"odd"),
        beat("1", cuts=["a stranger"]),
        accusing("1", "a stranger"),
    ],
)
def test_what_no_honest_agent_says_is_counted_and_ignored(status):
    scene = Scene()
    scene.tell(status, speaker="1")
    assert scene.watch.rejected == 1
    assert scene.page()["verdict"][0] == "No agent has been heard yet."


@given(st.data())
def test_damaged_messages_neither_crash_the_monitor_nor_convict_an_honest_agent(tmp_path_factory, data):
    scene = Scene(tmp_path_factory.mktemp("traces"))
    honest, run = scene.circle.open("1", "3"), scene.settings.run
    status, accusation = (
        topics.topic(run, topics.STATUS, "2"),
        Accusation(run, b"", "2", "1", (honest, honest)),
    )
    genuine = [
        (topics.topic_of(honest), honest),
        (topics.topic_of(accusation), accusation),
        (status, accusing("2", "1", (honest, honest))),
        (status, beat("2", cuts=["1"], scores=[Scored(0.0, "sd", 1.0, 2.0, {"1": 0.5}, 1.0)])),
    ]
    for topic, message in genuine * 5:
        payload = bytearray(encode(message))
        payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
        scene.watch.hear(0.0, topic, bytes(payload))
        scene.page()
    assert not scene.watch.proved()


def test_memory_stays_flat_while_an_agent_says_ever_new_things():
    scene, dice = Scene(), random.Random(1)

    def chatter(rounds):
        for second in range(rounds):
            word = dice.randbytes(500).hex()
            scene.tell(beat("1", scores=[Scored(0.0, word, 1.0, 2.0, {word: 0.5}, 1.0)]))
            scene.tell(Report("1", Verdict(0.0, "2", word, False, word)))
            scene.tell(accusing("1", word))
            scene.watch.hear(0.0, word, word.encode())
            scene.watch.sample(float(second))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        warm = chatter(1000)
        assert chatter(2000) < warm + 30_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("obstacle", "cause"), [("limit", "it reached the limit"), ("disk", "not a directory")]
)
def test_a_recording_that_must_stop_says_so_and_the_watch_goes_on(tmp_path, obstacle, cause):
    (tmp_path / "disk").touch()
    scene = Scene(tmp_path / obstacle / "traces", limit=100)
    scene.publish(scene.circle.open("1", "2"))
    scene.page()
    scene.tell(beat("1"))
    headline, *_, recording = scene.page()["verdict"]
    assert headline.startswith("1 of 3 agents are up")
    assert recording.startswith(f"The recording stopped: {cause}")


def test_a_recorded_accusation_convicts_again_in_the_replay(tmp_path):
    scene = Scene(tmp_path / "traces")
    scene.publish(scene.circle["3"].latest)
    scene.publish(Accusation(scene.settings.run, b"", "2", "1", scene.two_versions("1")))
    scene.watch.recorder.close(1.0)
    (cut,) = gossipguard.replay(tmp_path, out=tmp_path / "again").summary.cuts
    assert (cut.by, cut.agent) == ("3", "1")


def metrics(url):
    families = text_string_to_metric_families(urlopen(f"{url}metrics").read().decode())
    return {
        (each.name, each.labels.get("agent")): each.value for family in families for each in family.samples
    }


def refusal(request):
    with pytest.raises(HTTPError) as caught:
        urlopen(request)
    return caught.value.code


def test_a_real_fleet_is_watched_recorded_and_unmoved_by_the_monitors_end(tmp_path):
    program("mosquitto")
    liar, *honest = names = [AWKWARD[5], "=1+1", "../x", "+"]
    pairs = [{"source": a, "target": b} for a in names for b in names if a < b]
    (tmp_path / "g.json").write_text(json.dumps({"nodes": [{"id": each} for each in names], "links": pairs}))
    scenario = {
        "instances": 0,
        "topology": {"kind": "file", "path": str(tmp_path / "g.json")},
        "network": {"wake_ms": 100},
        "attacker": [{"agents": [liar], "kind": "stubborn", "start": 40}],
    }
    with Fleet(tmp_path / "fleet", scenario) as fleet, chromium() as browser:
        fleet.start_broker()
        fleet._start(
            "monitor", [*GOSSIPGUARD, "monitor", fleet.folder, "--port", "0", "--record", tmp_path / "taped"]
        )
        url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", fleet.log("monitor")))[0]
        with visit(browser, url, width=375) as page:
            page.wait_for_selector("h1:text('No agent has been heard yet.')")
            for name in names:
                fleet.start(name)
            page.wait_for_selector("h1:text('All 4 agents are up, with 1 proved liar.')")
            until(lambda: links(page, "cut") == 3)
            assert f"Agent {liar}" in page.inner_text("#cases") and "proof verified" in page.inner_text(
                "#cases"
            )
            with page.expect_download() as download:
                page.click("text=Download the proof")
            (checked,) = gossipguard.verify(download.value.path())
            assert checked.agent == liar and checked.reason and checked.key

            numbers = metrics(url)
            assert numbers["gossipguard_agents_up", None] == 4
            assert [numbers["gossipguard_agent_proved", name] for name in names] == [1, 0, 0, 0]
            assert refusal(Request(f"{url}state.json", method="POST")) == 405
            assert refusal(Request(url, headers={"Host": "rebound.example"})) == 403
            assert refusal(f"{url}proofs/99.by.0.json") == 404

            fleet.kill(honest[0])
            page.wait_for_selector(f"text=Silent: agent {honest[0]}.")
            fleet.stop("broker")
            page.wait_for_selector("h1:has-text('cannot reach the broker')")
            fleet.start_broker()
            page.wait_for_selector("h1:has-text('3 of 4 agents are up')")
            assert fleet.stop("monitor") == 0
            page.wait_for_selector("h1:text('The monitor does not answer.')")
        assert "Traceback" not in fleet.log("monitor")
        fleet.gossips(*honest[1:], steps=5)
        cuts = fleet.cuts()
    replayed = gossipguard.replay(tmp_path / "taped", out=tmp_path / "replayed").summary
    assert {(cut.by, cut.agent) for cut in replayed.cuts} == cuts == {(name, liar) for name in honest}


def test_a_proof_under_earlier_settings_holds_unless_the_accused_s_key_was_replaced():
    old = Scene()
    for replaced, proved in (("3", {"1"}), ("1", set())):
        settings = replace(old.settings, keys=old.settings.keys | {replaced: bytes(32)})
        earlier = (old.watch.deployed,)
        bundle = MonitorBundle(
            host="", port=0, name="", settings=settings, neighbours=earlier[0].neighbours, earlier=earlier
        )
        scene = Scene()
        scene.watch = FleetState(bundle)
        scene.tell(accusing("2", "1", scene.two_versions("1")))
        assert scene.watch.proved() == proved


def test_a_port_or_folder_in_use_is_refused_with_its_cause(tmp_path, capsys):
    folder = str(Fleet(tmp_path, "paper").folder)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["monitor", folder, "--port", str(taken.getsockname()[1])]) == 2
    assert "Address already in use" in capsys.readouterr().err
    assert main(["monitor", folder, "--port", "0", "--record", folder]) == 2
    assert "nothing is overwritten" in capsys.readouterr().err
