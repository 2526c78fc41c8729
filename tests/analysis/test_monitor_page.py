"""The monitor's page on real fleets, open at a desktop's width and a phone's at once."""

import contextlib
import re
import signal
from urllib.request import urlopen

import numpy as np
import pytest
from browser import chromium, visit
from conftest import program
from fleet import GOSSIPGUARD, Fleet, free_port, until

import gossipguard

SQUARE = {"instances": 0, "ticks": 10**6, "topology": {"kind": "complete", "n": 4}}


@pytest.fixture(scope="module")
def browser():
    program("mosquitto")
    with chromium() as started:
        yield started


@contextlib.contextmanager
def both_widths(browser, url):
    with visit(browser, url) as desktop, visit(browser, url, width=390) as phone:
        yield desktop, phone


def shows(pages, *texts):
    for page in pages:
        for text in texts:
            page.get_by_text(text).first.wait_for(timeout=60_000)


def kinds(page):
    return sorted(
        each.split()[1]
        for each in page.eval_on_selector_all(
            "#graph .agent", "all => all.map(each => each.className.baseVal)"
        )
    )


def test_a_proof_outlasts_a_new_graph_and_each_outage_is_called_by_its_cause(browser, tmp_path):
    liar, port = {"attacker": [{"agents": ["3"]}]}, free_port()
    with Fleet(tmp_path / "fleet", SQUARE | liar).start_all() as fleet:
        url = fleet.start_monitor(port)
        with both_widths(browser, url) as pages:
            shows(pages, "All 4 agents are up, with 1 proved liar.")
            until(lambda: len(fleet.cuts()) == 3)

            for name in ("monitor", "1", "2", "3", "4", "broker"):
                fleet.stop(name)
            shows(pages, "The monitor does not answer.", "s old.")
            assert [kinds(page) for page in pages] == [["attacker", *["unknown"] * 3]] * 2
            fleet.deploy(SQUARE | liar | {"topology": {"kind": "complete", "n": 3}}, replace_keys=["2"])
            fleet.start_broker()
            fleet.start_monitor(port)
            for agent in "12":  # the liar stays down, so no new proof can be made
                fleet.start(agent)
            shows(pages, "2 of 3 agents are up, with 1 proved liar.", "proof verified")
            until(lambda: [kinds(page) for page in pages] == [["attacker", "honest", "honest"]] * 2)
            with pages[1].expect_download() as download:
                pages[1].click("text=Download the proof")
            assert download.value.suggested_filename in ("3.by.1.json", "3.by.2.json")
            assert [each.agent for each in gossipguard.verify(download.value.path()) if each.reason] == ["3"]

            fleet.processes["broker"].send_signal(signal.SIGSTOP)
            shows(pages, "their state is unknown", "The broker may be stuck", "s old.")
            assert all("agents up\nunknown" in page.inner_text("#tiles") for page in pages)
            fleet.kill("broker")
            fleet.deploy(replace_monitor_key=True)
            fleet.start_broker()
            shows(pages, "cannot reach the broker", "our certificate")
            assert all(" of 3 agents are up" not in page.inner_text("#verdict") for page in pages)


def test_a_monitor_that_starts_after_the_end_shows_the_model_and_the_cuts(browser, tmp_path):
    scenario = SQUARE | {"instances": 1, "ticks": 300, "attacker": [{"agents": ["3"]}]}
    with Fleet(tmp_path, scenario | {"problem": {"dataset": "diabetes", "features": ["bmi"]}}) as fleet:
        fleet.start_broker()
        for agent in fleet.agents:
            fleet.start(agent, "--stay")
        until(lambda: all("event=finished" in fleet.log(agent) for agent in fleet.agents))
        with both_widths(browser, fleet.start_monitor(free_port())) as pages:
            shows(pages, "All 4 agents have finished, with 1 proved liar.", "The model of target")
            slope = float(pages[1].inner_text("#model td:text('bmi') + td"))
            assert slope == pytest.approx(fleet.model("1")["completed"]["estimate"][0], rel=0.05)


def test_the_victim_of_a_false_proof_gets_no_badge(browser, tmp_path):
    fleet = Fleet(tmp_path, SQUARE | {"attacker": [{"agents": ["3"], "kind": "framing"}]})
    with fleet, both_widths(browser, fleet.start_all().start_monitor(free_port())) as pages:
        shows(pages, "Sent a false proof: agent 3.", "Falsely accused by 3")
        for page in pages:
            assert not page.locator("summary:has-text('Falsely accused') .badge").count()
            assert "suspect" not in kinds(page)


def test_the_model_and_the_devices_troubles_are_shown_and_exported(browser, tmp_path):
    for agent, slope in zip("12345", (2, 2, 2, 2, -9), strict=True):
        x = np.random.default_rng(int(agent)).normal(20, 5, 200)
        lines = [f"{v},{slope * (v - 20) + k % 3}" for k, v in enumerate(x)]
        faults = ["ERR,ERR", "-999,1"] * (agent == "2")
        (tmp_path / f"{agent}.csv").write_text("\n".join(["heat,growth", *faults, *lines, ""]))
    problem = {"local": f"{tmp_path}/{{agent}}.csv", "target": "growth", "features": ["heat"]}
    scenario = {"topology": {"kind": "complete", "n": 5}, "network": {"wake_ms": 20}, "problem": problem}
    with Fleet(tmp_path / "fleet", scenario) as fleet:
        fleet.start_broker()
        url = fleet.start_monitor(free_port())
        for agent in fleet.agents:
            fleet.start(agent)
        with both_widths(browser, url) as pages:
            shows(
                pages,
                "The model of growth",
                "from 1,000 rows of 5 agents",
                re.compile(r"Held back by the limit: .*5\."),
            )
            shows(pages, "Agent 2 skipped 1 bad line", "Agent 2 set aside 1 wild reading: heat = -999.")
            until(lambda: all("model\nsettled" in page.inner_text("#tiles") for page in pages))
            assert float(pages[1].inner_text("#model td:text('heat') + td")) == pytest.approx(2, abs=0.02)

            (tmp_path / "1.csv").unlink()
            fleet.stop("2")
            (fleet.bundle("2") / "state/.model.json.new").mkdir()  # as a full disk would, this fails a write
            fleet.start("2")
            fleet._start(
                "twin", [*GOSSIPGUARD, "node", fleet.bundle("3"), "--state", tmp_path / "twin", "--wait=0"]
            )
            shows(pages, "Agent 1 cannot read its rows", "Agent 2 cannot write the model")
            shows(pages, "Two copies of one bundle are running: agent 3.")
            fleet.stop("4")
            fleet.deploy(scenario | {"defence": {"trust": ["1"]}})
            fleet.start("4")
            shows(pages, "this monitor's bundle: agent 4.", "These groups do not mix")
            metrics = urlopen(f"{url}metrics").read().decode()
            for name, agent in [
                ("log_unreadable", 1),
                ("disk_failing", 2),
                ("skipped_lines", 2),
                ("wild_rows", 2),
                ("duplicated", 3),
                ("settings_differ", 4),
            ]:
                assert f'gossipguard_agent_{name}{{agent="{agent}"}} 1.0' in metrics
            assert 'gossipguard_model_coefficient{parameter="heat"}' in metrics
