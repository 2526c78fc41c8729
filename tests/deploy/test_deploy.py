"""What `deploy` writes, and what running it again keeps."""

import base64
import contextlib
import importlib.metadata
import itertools
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest
import yaml
from conftest import program
from cryptography import x509
from fleet import free_port
from packaging.requirements import Requirement

import gossipguard
from gossipguard.cli import main
from gossipguard.common.errors import InputError
from gossipguard.common.ids import slug
from gossipguard.deploy.bundle import AgentBundle, read_bundle
from gossipguard.deploy.deployment import deploy
from gossipguard.deploy.runtime import ARM_TORCH, pinned
from gossipguard.engines.prepare import prepare
from gossipguard.scenarios.loading import load_scenario

RING = {
    "topology": {"kind": "ring", "n": 4},
    "problem": {"dataset": "diabetes"},
    "defence": {"kind": "audit"},
}


def planned(**changes):
    return prepare(load_scenario(RING | changes))


def contents(folder, pattern="*"):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob(pattern)
        if path.is_file()
    }


def test_a_bundle_holds_only_its_own_rows_and_keys_and_no_hint_of_the_attacker(tmp_path):
    plan = planned(attacker=[{"agents": ["1"]}])
    deploy(plan, tmp_path, "systemd")
    everything = b"".join(contents(tmp_path / "agents/2").values())
    assert plan.problem.rows(1).features in everything
    assert plan.problem.rows(2).features[:80] not in everything
    assert b"stubborn" not in everything
    assert b"stubborn" in (tmp_path / "agents/1/bundle.msgpack").read_bytes()
    assert everything.count(b"BEGIN PRIVATE KEY") == 1


@pytest.mark.parametrize("target", ["systemd", "compose", "kubernetes"])
def test_no_secret_is_readable_by_others_or_reaches_the_image(tmp_path, target):
    deploy(planned(), tmp_path, target)
    signing = (tmp_path / "agents/1/signing.key").read_bytes()
    marks = (b"-----BEGIN PRIVATE", signing, base64.b64encode(signing))
    secret = [name for name, data in contents(tmp_path).items() if any(mark in data for mark in marks)]
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in secret} == {0o600}
    assert not [name for name in secret if name.startswith("runtime")]


def test_running_it_again_changes_nothing_and_a_new_agent_keeps_the_others_keys(tmp_path):
    deploy(planned(), tmp_path, "systemd", host="hub.example")
    before = contents(tmp_path, "*.pem")
    assert deploy(planned(), tmp_path, "systemd").changed == []
    assert "agents/5" in deploy(planned(topology={"kind": "ring", "n": 5}), tmp_path, "systemd").changed
    assert before.items() <= contents(tmp_path, "*.pem").items()
    assert read_bundle(tmp_path / "agents/5", AgentBundle).host == "hub.example"


def test_a_revoked_agent_stays_out_until_it_gets_a_new_key(tmp_path):
    deploy(planned(), tmp_path, "kubernetes")
    old = (tmp_path / "agents/2/key.pem").read_bytes()
    assert deploy(planned(), tmp_path, "kubernetes", revoke=["2"]).changed == ["broker"]
    assert deploy(planned(), tmp_path, "kubernetes").revoked == ["2"]
    assert not (tmp_path / "agents/2").exists()
    assert not (tmp_path / "kubernetes/agent-2.yaml").exists()
    deploy(planned(), tmp_path, "kubernetes", replace_keys=["2"])
    assert (tmp_path / "agents/2/key.pem").read_bytes() != old


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--revoke", "17"], "unknown agent '17'"),
        (["--host", "hub:8883"], "--host"),
        (["--port", "0"], "--port"),
        (["--set", "defence.kind=oracle"], "would tell honest agents"),
        (["--share", "nowhere"], "is not a deployment"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, capsys, options, message):
    arguments = ["deploy", "paper", "--set", "defence.kind=audit", "--set", "defence.watch=[]"]
    assert main([*arguments, "--target", "compose", "--out", str(tmp_path / "out"), *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_two_revocations_at_once_both_hold(tmp_path):
    deploy(plan := planned(), tmp_path, "systemd")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda agent: deploy(plan, tmp_path, "systemd", revoke=[agent]), "12"))
    assert deploy(plan, tmp_path, "systemd").revoked == ["1", "2"]
    assert len(x509.load_pem_x509_crl((tmp_path / "broker/crl.pem").read_bytes())) == 2


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 12, 40, 100])
def test_after_a_deploy_that_was_cut_short_the_next_lists_everything(tmp_path, monkeypatch, writes):
    replace, count = Path.replace, itertools.count()

    def failing(self, target):
        if next(count) == writes:
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        deploy(planned(), tmp_path, "systemd")
    everything = ["runtime", "broker", *(f"agents/{agent}" for agent in "1234"), "monitor"]
    assert [deploy(planned(), tmp_path, "systemd").changed for _ in range(2)] == [everything, []]


def test_new_code_is_listed_and_a_lost_authority_is_never_replaced(tmp_path):
    deploy(planned(), tmp_path, "systemd")
    (tmp_path / "runtime/gossipguard/node/agent.py").write_text("# an earlier version")
    assert deploy(planned(), tmp_path, "systemd").changed == ["runtime"]
    shutil.rmtree(tmp_path / "authority")
    with pytest.raises(InputError, match=r"ledger\.json: cannot be read"):
        deploy(planned(), tmp_path, "systemd")


def test_libraries_are_pinned_with_all_that_they_need_and_bring_no_cuda_to_arm():
    lines = list(map(Requirement, pinned(["pynacl", "torch"])))
    arm = {
        each.name: str(each.specifier)
        for each in lines
        if not each.marker or each.marker.evaluate({"platform_machine": "aarch64"})
    }
    assert (arm["cffi"], arm["torch"]) == (f"=={importlib.metadata.version('cffi')}", f"=={ARM_TORCH}")
    assert not [name for name in arm if "nvidia" in name or "cuda" in name]


def test_only_a_broker_on_a_low_port_may_bind_one(tmp_path):
    deploy(planned(), tmp_path, "systemd", port=443)
    units = contents(tmp_path, "*.service")
    assert [name[:6] for name in units if b"AmbientCapabilities=CAP_NET_BIND_SERVICE" in units[name]] == [
        "broker"
    ]


def test_kubernetes_is_told_how_to_delete_an_agent_that_left(tmp_path):
    deploy(planned(), tmp_path, "kubernetes")
    note, *_ = deploy(planned(topology={"kind": "ring", "n": 3}), tmp_path, "kubernetes").notes
    assert note.endswith("delete statefulset,service,secret agent-4`")


def test_someone_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "compose.yaml").write_text("mine")
    with pytest.raises(InputError, match="not a deployment"):
        deploy(planned(), tmp_path, "compose")
    assert contents(tmp_path) == {"compose.yaml": b"mine"}


def test_awkward_ids_stay_text(tmp_path):
    ids = ["../x", "a/+/#", "$HOME <b>", "A", "a"]
    (tmp_path / "ring.csv").write_text(
        "source,target\n" + "".join(f"{a},{b}\n" for a, b in zip(ids, ids[1:] + ids[:1], strict=True))
    )
    deploy(
        planned(name="a: b\n${X}", topology={"path": str(tmp_path / "ring.csv")}), tmp_path / "out", "compose"
    )
    services = yaml.safe_load((tmp_path / "out/compose.yaml").read_text())["services"]
    assert services.keys() == {"broker", *(f"agent-{slug(agent)}" for agent in ids)}
    assert [
        read_bundle(tmp_path / "out/agents" / slug(agent), AgentBundle).config.info.id for agent in ids
    ] == ids
    assert "#" not in (tmp_path / "out/broker/acl").read_text()


def test_an_attack_plug_in_travels_only_to_the_attacker(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from gossipguard.node.attacks import Attack\n"
        "class Zero(Attack, frozen=True):\n"
        "    def lie(self, turn): return 0 * turn.honest\n"
    )
    deploy(
        planned(attacker=[{"agents": ["1"], "kind": f"{tmp_path}/mine.py:Zero"}]), tmp_path / "out", "systemd"
    )
    (copy,) = (tmp_path / "out").glob("**/plugin_*.py")
    assert copy.parent.name == "1"
    assert read_bundle(copy.parent, AgentBundle).config.attacker.attack.kind == f"{copy.name}:Zero"


def test_systemd_accepts_the_units(tmp_path):
    deploy(planned(), tmp_path, "systemd")
    units = list(tmp_path.glob("**/*.service"))
    verdict = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True, text=True)
    assert (len(units), verdict.returncode) == (5, 0)
    assert "gossipguard" not in verdict.stderr


def test_kubernetes_restarts_only_what_changed(tmp_path):
    def digests():
        sets = [list(yaml.safe_load_all(path.read_text()))[-1] for path in tmp_path.glob("kubernetes/[ab]*")]
        return {json.dumps(each) for each in sets}

    deploy(planned(), tmp_path, "kubernetes")
    before = digests()
    deploy(planned(), tmp_path, "kubernetes", replace_monitor_key=True)
    assert [json.loads(each)["metadata"]["name"] for each in digests() - before] == ["broker"]


def test_a_bundle_of_another_kind_or_version_is_named(tmp_path):
    deploy(planned(), tmp_path, "systemd")
    with pytest.raises(InputError, match="not a gossipguard agent bundle"):
        read_bundle(tmp_path / "monitor", AgentBundle)
    path = tmp_path / "agents/1/bundle.msgpack"
    path.write_bytes(msgspec.msgpack.encode(msgspec.msgpack.decode(path.read_bytes()) | {"version": 3}))
    with pytest.raises(InputError, match="needs a newer gossipguard"):
        read_bundle(path.parent, AgentBundle)


def test_the_runtime_starts_with_only_the_libraries_that_it_lists(tmp_path):
    deploy(planned(), tmp_path, "systemd", port=free_port())
    wanted = [Requirement(line) for line in (tmp_path / "runtime/requirements.txt").read_text().splitlines()]
    for requirement in wanted:
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            found = importlib.metadata.distribution(requirement.name)
            wanted += map(Requirement, found.requires or ())
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                with contextlib.suppress(FileExistsError):
                    (tmp_path / "runtime" / name).symlink_to(found.locate_file(name))
    command = [sys.executable, "-S", "-m", "gossipguard", "node", "../agents/1"]
    with subprocess.Popen(command, cwd=tmp_path / "runtime", stderr=subprocess.PIPE, text=True) as node:
        assert any("cannot reach the broker" in line for line in node.stderr)
        node.terminate()
    assert node.returncode == 0

    gossipguard.run(RING | {"ticks": 400}, trace=False, out=tmp_path / "fit")
    (tmp_path / "new.csv").write_text("age,sex,bmi,bp,s1,s2,s3,s4,s5,s6\n50,1,26,95,190,115,50,4,4.6,91\n")
    subprocess.run([*command[:4], "predict", "../fit", "../new.csv"], cwd=tmp_path / "runtime", check=True)
    assert (tmp_path / "runtime/predictions.csv").read_text().startswith("row,prediction\n1,1")
