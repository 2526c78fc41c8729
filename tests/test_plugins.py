import importlib
import shutil

import pytest

import gossipguard
from gossipguard import InputError
from gossipguard.cli import main

MINE = """
import os, pathlib
from typing import Annotated
import numpy as np
from msgspec import Meta
import gossipguard as gg

pathlib.Path(os.environ["LOADED"]).touch()

class Kite(gg.Topology):
    tail: Annotated[int, Meta(ge=1)] = 1
    def graph(self, seed):
        line = ["c", *range(self.tail)]
        return gg.Graph.from_pairs([("a", "b"), ("b", "c"), ("c", "a"), *zip(line, line[1:])])

class Ridge(gg.Objective):
    penalty: float = 0.1
    def loss(self, state, x, y):
        return (((x @ state - y) ** 2).mean() + self.penalty * state @ state) / 2
    def gradient(self, state, x, y):
        return x.T @ (x @ state - y) / len(y) + self.penalty * state

class Constant(gg.Attack):
    value: float = 1.0
    def lie(self, turn):
        return np.full(len(turn.out), self.value)

class Far(gg.Detector):
    def score(self, view):
        distance = np.abs(view.last[:, :, 1:] - view.last[:, :, :1]).mean(axis=(1, 3))
        return gg.Scores(distance.max(axis=1), distance)

class Timid(gg.Aggregator):
    radius: float = 0.01
    def blend(self, meeting):
        return meeting.own + np.clip(meeting.partner - meeting.own, -self.radius, self.radius) / 2
"""
STUDY = """
ticks = 200
[topology]
kind = "mine.py:Kite"
[problem]
dataset = "diabetes"
features = ["bmi", "bp"]
model = "mine.py:Ridge"
penalty = 0.5
[[attacker]]
agents = ["a"]
kind = "mine.py:Constant"
value = 3
[defence]
kind = "mine.py:Timid"
watch = ["mine.py:Far"]
false_alarm = 0.25
[network]
wake_ms = 20
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADED", str(tmp_path / "loaded"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gossipguard.engines.rehearsal.calibration.SECONDS", 0.01)
    monkeypatch.setattr("gossipguard.engines.rehearsal.calibration.ATTACKED_SECONDS", 0.01)
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "study.toml").write_text(STUDY)
    return "study.toml"


@pytest.mark.parametrize("mode", ["sim", "live"])
def test_all_five_families_work_together_and_replay(study, mode):
    result = gossipguard.run(study, mode=mode)
    assert sorted(result.summary.agents) == ["0", "a", "b", "c"]
    steps = gossipguard.load_steps(result.folder, units="working")
    assert steps.filter(agent="a")["after"][-1].to_list() == [3, 3]
    assert max(result.summary.estimate) < 1.5, "without the aggregation rule, all would follow the attacker"
    assert {(alert.by, alert.agent) for alert in result.summary.alerts} >= {("b", "a"), ("c", "a")}
    assert gossipguard.replay(result.folder, scenario=study).summary.alerts == result.summary.alerts


def test_all_five_families_work_on_sweep_workers(study):
    brief = {"ticks": 12, "defence.false_alarm": 0.5}
    done = gossipguard.sweep(study, seeds=1, changes=brief, workers=1)
    assert done.results["excess_loss"].item() == gossipguard.run(study, changes=brief).summary.excess_loss


def test_parameters_reach_the_plugin_and_are_validated(study):
    assert gossipguard.check(study, changes={"topology.tail": 3}).agents == 6
    for change, message in [
        ({"topology.tail": 0}, r"topology.tail: expected `int` >= 1"),
        ({"problem.penality": 1}, "Did you mean 'penalty'"),
        ({"attacker.value": "much"}, r"attacker\[1\].value: expected `float`"),
        ({"attacker.kind": "mine.py:Kite"}, "has no Attack class named 'Kite'"),
    ]:
        with pytest.raises(InputError, match=message):
            gossipguard.check(study, changes=change)


def test_a_plugin_may_come_from_a_package_or_import_its_neighbours(study, tmp_path, monkeypatch):
    shutil.copytree(tmp_path, tmp_path / "site" / "gossip_extras", ignore=shutil.ignore_patterns("site"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    (tmp_path / "long_kite.py").write_text("from mine import Kite\nclass Long(Kite):\n    tail: int = 5\n")
    importlib.invalidate_caches()
    assert gossipguard.check(study, changes={"topology.kind": "gossip_extras.mine:Kite"}).agents == 4
    assert gossipguard.check(study, changes={"topology.kind": "long_kite.py:Long"}).agents == 8


@pytest.mark.parametrize("defence", [{}, {"defence.kind": "audit", "defence.watch": []}])
def test_someone_elses_folder_never_runs_their_code(study, tmp_path, defence, capsys):
    theirs = str(gossipguard.run(study, changes=defence).folder)
    # An edited file would be run afresh by whatever loaded it.
    (tmp_path / "mine.py").write_text(MINE + "\n# as it reaches us")
    (tmp_path / "loaded").unlink()
    trace = f"{theirs}/traces/b.trace"
    for words in [
        *(["replay", place] for place in (theirs, trace)),
        *(["replay", theirs, "--defence", kind] for kind in ("none", "audit", "td")),
        ["replay", theirs, "--set", "defence.window=2"],
        ["export", theirs],
        ["verify", theirs],
        ["report", theirs],
    ]:
        assert main(words) in (0, 2)
        assert not (tmp_path / "loaded").exists(), words
    assert "If you trust it" in capsys.readouterr().err
    assert main(["replay", theirs, "--defence", "td", "--scenario", study]) == 0
    assert (tmp_path / "loaded").exists()


def test_a_folder_cannot_name_code_for_a_detector_to_train_against(study, tmp_path):
    theirs = gossipguard.run("paper", changes={"ticks": 20}).folder
    (theirs / "scenario.toml").write_text(
        f'ticks = 20\n[defence]\nkind = "tdnn"\nattacks = ["{tmp_path}/mine.py:Constant"]'
    )
    with pytest.raises(InputError, match="If you trust it"):
        gossipguard.replay(theirs, defence="tdnn")
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize(
    ("key", "base", "body", "mode", "message"),
    [
        ("attacker.kind", "Attack", "def lie(self, turn): 1 / 0", "sim", "line 3, in lie: ZeroDivisionError"),
        (
            "attacker.kind",
            "Attack",
            "def lie(self, turn): 1 / 0",
            "live",
            "line 3, in lie: ZeroDivisionError",
        ),
        ("attacker.kind", "Attack", "def lie(self): pass", "sim", "line 3: TypeError: Bad.lie() takes 1"),
        ("attacker.kind", "Attack", "def lie(self, turn): pass", "sim", "line 3: Bad.lie must give numbers"),
        ("attacker.kind", "Attack", "def rule(turn): turn.out[99] = 0", "batch", "IndexError"),
        ("attacker.kind", "Attack", "def rule(turn): open('x')", "batch", "line 3: Numba cannot compile"),
        ("attacker.kind", "Attack", "import nowhere", "sim", "bad.py, line 2: ModuleNotFoundError"),
        ("defence.kind", "Detector", "pass", "sim", "Bad needs a method `score`"),
        (
            "defence.kind",
            "Detector",
            "def score(self, view): return 1, 2",
            "sim",
            "line 3: Bad.score must give",
        ),
        (
            "defence.kind",
            "Aggregator",
            "def blend(self, m): return m.own[:1]",
            "sim",
            "shape (11,), and gave",
        ),
        (
            "problem.model",
            "Objective",
            "def gradient(self, *_): return 1.0",
            "sim",
            "line 3: Bad.gradient must",
        ),
        ("optimiser.kind", "Optimiser", "pass", "sim", "Bad needs a method `direction`"),
        ("optimiser.kind", "Optimiser", "def direction(self, *_): pass", "sim", "line 3: Bad.direction must"),
        ("defence.kind", "Defence", "def share(self, *_): pass", "sim", "line 3: Bad.share must"),
        (
            "defence.kind",
            "Defence",
            "def hear(self, *_): 1 / 0",
            "live",
            "line 3, in hear: ZeroDivisionError",
        ),
        ("attacker.kind", "Attack", "def rule(turn, size): pass", "batch", "line 3: a `rule` can name only"),
        ("topology.kind", "Topology", "def graph(self, seed): return [(1, 2)]", "sim", "must give a Graph"),
    ],
)
def test_a_mistake_gives_one_message(key, base, body, mode, message, tmp_path, capfd):
    (tmp_path / "bad.py").write_text(f"import gossipguard\nclass Bad(gossipguard.{base}):\n    {body}\n")
    changes = {"ticks": 100, "attacker.start": 0, "topology.kind": "ring", "topology.n": 3}
    changes |= {"defence.kind": "none", key: f"{tmp_path}/bad.py:Bad"}
    if key == "topology.kind":
        del changes["topology.n"]
    words = [f"--set={key}={value}" for key, value in changes.items()]
    assert main(["run", "diabetes", *words, f"--mode={mode}", f"--out={tmp_path}/run"])
    printed = capfd.readouterr().err
    assert message in printed.splitlines()[-1]
    assert "Traceback" not in printed


@pytest.mark.parametrize("mode", ["sim", "batch"])
def test_a_compiled_rule_finds_its_parameters_by_name_or_in_knobs(mode, tmp_path):
    fields = "import gossipguard\nclass Mine(gossipguard.Attack):\n    a: float = 2.0\n    b: int = 3\n"
    rules = [
        "rule(turn, b, a): turn.out[:] = a - b",
        "rule(turn): turn.out[:] = turn.knobs[0] - turn.knobs[1]",
    ]
    for number, rule in enumerate(rules):
        (tmp_path / "mine.py").write_text(f"{fields}    def {rule}\n")
        changes = {"attacker.kind": f"{tmp_path}/mine.py:Mine", "ticks": 50}
        result = gossipguard.run("paper", mode=mode, changes=changes, out=tmp_path / str(number))
        assert result.history.states[-1, -1, 0].tolist() == [-1, -1]
