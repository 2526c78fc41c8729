"""Files that version 1 of each format wrote must keep opening whole. Never regenerate `stored/v1`."""

import contextlib
import json
import secrets
import shutil
import subprocess
import tomllib
import urllib.request

import msgspec
import pytest
from conftest import ROOT, program
from fleet import GOSSIPGUARD, free_port, listening, plain_mosquitto, until
from nacl.signing import SigningKey
from safetensors import safe_open

import gossipguard

STORED = ROOT / "tests/stored/v1"
RUNS = tomllib.loads((STORED / "summaries/runs.toml").read_text())


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "run", tmp_path / "run")


def test_a_stored_scenario_loads_with_every_key():
    scenario = gossipguard.load_scenario(STORED / "run/scenario.toml")
    assert (scenario.topology.parameters, scenario.attacker[0].start, scenario.ticks) == ({"n": 3}, 10, 30)


def test_stored_traces_replay_to_the_stored_summary(run, tmp_path):
    again = gossipguard.replay(run, out=tmp_path / "again")
    assert len(again.summary.cuts) == 2
    assert (
        json.loads(again.summary.to_json()).items() >= json.loads((run / "summary.json").read_text()).items()
    )


def test_stored_proofs_still_verify(run):
    assert [(each.agent, bool(each.reason and each.key)) for each in gossipguard.verify(run)] == [
        ("1", True)
    ] * 2


def test_a_stored_run_gets_its_report(run):
    assert "every honest neighbour dropped it" in gossipguard.report(run).read_text()


def to_rounding(text):
    """Another processor may round differently, and another SciPy may stop its search a little sooner."""
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), rel=1e-5))


@pytest.mark.parametrize("name", RUNS)
def test_a_seeded_run_of_dps_gives_its_stored_summary(name, tmp_path):
    summary = json.loads(gossipguard.run(**RUNS[name], trace=False, out=tmp_path).summary.to_json())
    summary["status"] = summary["status"].replace(
        "settled", "not converged"
    )  # version 1 had one word for both
    stored = to_rounding((STORED / f"summaries/{name}.json").read_text())
    assert {key: summary[key] for key in stored} == stored


def test_a_stored_model_detects_with_the_thresholds_that_it_was_saved_with(tmp_path):
    model = STORED / "sdnn.safetensors"
    changes = {"ticks": 200, "instances": 4, "defence": {"kind": "sdnn", "model": model, "false_alarm": 0.1}}
    summary = gossipguard.run("paper", changes=changes, out=tmp_path).summary
    stored = json.loads(safe_open(model, "numpy").metadata()["gossipguard"])["thresholds"]
    assert [each.nd_threshold for each in summary.scores[:8]] == pytest.approx(
        [stored["nd"][int(each.by) - 1] for each in summary.scores[:8]], abs=1e-3
    )
    assert {cut.by for cut in summary.cuts if cut.agent == "1"} == set("2347")


def test_a_stored_state_folder_replays_to_a_signed_proof(tmp_path):
    replayed = gossipguard.replay(STORED / "state", out=tmp_path)
    assert [(cut.by, cut.agent) for cut in replayed.summary.cuts] == [("2", "1")]
    assert all(each.reason and each.key for each in gossipguard.verify(tmp_path))


def with_new_keys(fleet):
    """No private key is stored, so the bundles get new ones."""
    keys = {agent: SigningKey(secrets.token_bytes(32)) for agent in "123"}
    for path in fleet.rglob("bundle.msgpack"):
        fields = msgspec.msgpack.decode(path.read_bytes())
        settings = fields.get("settings") or fields["config"]["post"]["settings"]
        settings["keys"] = {agent: bytes(key.verify_key) for agent, key in keys.items()}
        path.write_bytes(msgspec.msgpack.encode(fields))
    for agent, key in keys.items():
        (fleet / "agents" / agent / "signing.key").write_bytes(bytes(key))
    return fleet


def test_stored_bundles_run_and_a_stored_checkpoint_keeps_its_cut(tmp_path):
    program("mosquitto")
    fleet, page = with_new_keys(shutil.copytree(STORED / "fleet", tmp_path / "fleet")), free_port()
    shutil.copytree(STORED / "state", fleet / "agents/2/state")
    before = json.loads((STORED / "state/model.json").read_text())

    def model(agent):
        path = fleet / "agents" / agent / "state/model.json"
        return json.loads(path.read_text()) if path.exists() else {"cuts": []}

    def start(*words):
        process = processes.enter_context(subprocess.Popen([*GOSSIPGUARD, *words, f"--broker={url}"]))
        processes.callback(process.terminate)

    def metrics():
        return urllib.request.urlopen(f"http://127.0.0.1:{page}/metrics").read().decode()

    with plain_mosquitto(tmp_path) as (port, _), contextlib.ExitStack() as processes:
        url = f"mqtt://127.0.0.1:{port}"
        start("monitor", fleet, f"--port={page}")
        start("node", fleet / "agents/2")
        start("node", fleet / "agents/3", "--wait=0")
        until(lambda: model("2")["completed"]["instance"] > before["current"]["instance"])
        assert model("2")["cuts"] == ["1"], "agent 1 is not up, so this can only come from the checkpoint"
        start("node", fleet / "agents/1")
        until(lambda: model("3")["cuts"] == ["1"])
        until(lambda: listening(page) and 'gossipguard_agent_proved{agent="1"} 1' in metrics())


def test_a_stored_sweep_loads_whole_and_is_not_mixed_with_this_version_s_runs(tmp_path):
    folder, vary = shutil.copytree(STORED / "sweep", tmp_path / "sweep"), {"defence.kind": ["none", "guard"]}
    with pytest.raises(gossipguard.InputError, match="gossipguard version"):
        gossipguard.sweep("paper", vary, seeds=3, changes={"ticks": 200}, workers=1, out=folder)
    assert len(gossipguard.load_sweep(folder).results) == 4
    assert (folder / "journal.jsonl").read_bytes() == (STORED / "sweep/journal.jsonl").read_bytes()


def test_so_does_a_stored_arena(tmp_path):
    folder = shutil.copytree(STORED / "arena", tmp_path / "arena")
    options = {"attacks": ["drift"], "seeds": 2, "quick": True, "changes": {"ticks": 3001}, "workers": 1}
    with pytest.raises(gossipguard.InputError, match="gossipguard version"):
        gossipguard.arena("paper", defences=["guard", "none"], **options, out=folder)
    assert "guard held best" in gossipguard.report(folder).read_text()
    assert (folder / "runs.csv").read_bytes() == (STORED / "arena/runs.csv").read_bytes()


def test_a_stored_reproduction_keeps_its_figures(tmp_path):
    folder = shutil.copytree(STORED / "reproduction", tmp_path / "papers")
    curves = folder / "curves/17.json"
    curves.write_text(curves.read_text().replace("The models carry over", "As stored, they carry over"))
    (claim,) = gossipguard.reproduce([17], quick=True, out=folder).claims
    assert claim.claim.startswith("As stored")
    assert (folder / "results.csv").read_bytes() == (STORED / "reproduction/results.csv").read_bytes()
