import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

from gossipguard.engines.batch.kernel import step
from gossipguard.engines.compiler.fingerprint import fingerprint
from gossipguard.node import terms
from gossipguard.node.defences import limit
from gossipguard.node.defences.detection import frames


@pytest.mark.parametrize(
    ("module", "name", "value", "matters"),
    [
        (limit, "RECENT", 9.0, True),
        (limit, "_room", terms.mix, True),
        (frames, "hold", terms.mix, False),
    ],
)
def test_compiled_code_is_keyed_on_what_it_calls_however_deeply(module, name, value, matters, monkeypatch):
    before = fingerprint(step)
    monkeypatch.setattr(module, name, value)
    assert (fingerprint(step) != before) is matters


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / ".dev/gossipguard", tmp_path / "site/gossipguard", ignore=ignored)


def run(install, out, **environment):
    words = ["run", "paper", "--set=defence.kind=none", "--set=attacker=[]", "--set=ticks=50", f"--out={out}"]
    kept = {key: value for key, value in os.environ.items() if "CACHE" not in key and "XDG" not in key}
    command = [sys.executable, "-m", "gossipguard", *words]
    done = subprocess.run(command, cwd=install.parent, env=kept | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (out / "summary.json").read_text(), done.stderr


def test_an_edited_rule_is_compiled_again_and_an_unchanged_one_is_not(install, tmp_path):
    first, _ = run(install, tmp_path / "first")
    cached = {path: path.stat().st_mtime_ns for path in install.rglob("*.nbc")}
    assert cached and run(install, tmp_path / "same")[0] == first
    assert cached == {path: path.stat().st_mtime_ns for path in install.rglob("*.nbc")}
    rule = install / "node/terms.py"
    rule.write_text(rule.read_text().replace("return terms.step_scale /", "return 0.5 * terms.step_scale /"))
    assert run(install, tmp_path / "edited")[0] != first


def test_a_run_works_where_neither_the_install_nor_home_can_be_written(install, tmp_path):
    # Root ignores permissions, so a file stands in the way of each folder that a cache could go in.
    for folder in [install, *filter(os.path.isdir, install.rglob("*"))]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    summary, log = run(install, tmp_path / "run", HOME=str(tmp_path / "home"))
    assert '"updates": 100' in summary and (tmp_path / "run/overview.png").exists()
    assert log.count("set NUMBA_CACHE_DIR") == 1
