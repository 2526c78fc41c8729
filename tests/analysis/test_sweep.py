import asyncio
import csv
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest
from distributed import Client
from scipy import stats

import gossipguard
from gossipguard import InputError
from gossipguard.analysis.experiments.intervals import mean_intervals
from gossipguard.cli import main
from gossipguard.cli.sweep import varied

AGENTS = ["=1+1", "<script>", "a/b", "+", "../x"]
VARY = {"defence.kind": ["none", "guard"], "attacker.agents": ["=1+1", "+"]}
FILES = {
    "study.toml": """
ticks = 200
[topology]
path = "graph.csv"
[problem]
path = "data/rows.csv"
target = "y"
model = "my_models.ridge:Ridge"
[[attacker]]
agents = ["+"]
kind = "attack.py:Shove"
""",
    "graph.csv": "source,target\n" + "".join(f"{a},{b}\n" for a in AGENTS for b in AGENTS if a < b),
    "data/rows.csv": "x,y\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(40)),
    "attack.py": """
import gossipguard
class Shove(gossipguard.Attack):
    def lie(self, turn):
        from helper import FORCE
        return turn.out + FORCE
""",
    "helper.py": "FORCE = 0.25\n",
    "lib/my_models/__init__.py": "",
    "lib/my_models/ridge.py": """
import gossipguard
class Ridge(gossipguard.Objective):
    def loss(self, state, x, y):
        return (((x @ state - y) ** 2).mean() + 0.1 * state @ state) / 2
    def gradient(self, state, x, y):
        return x.T @ (x @ state - y) / len(y) + 0.1 * state
""",
}
TROUBLE = """
import os, pathlib, signal
import gossipguard
class Trouble(gossipguard.Attack):
    what: str
    flag: str
    def lie(self, turn):
        if self.what == "raise":
            return 1 / 0
        if self.what == "die" or self.what == "die once" and not os.path.exists(self.flag + self.what):
            pathlib.Path(self.flag + self.what).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return turn.target
"""


def write_study(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "study.toml"


@pytest.fixture
def study(tmp_path, monkeypatch):
    scenario = write_study(tmp_path / "study")
    monkeypatch.syspath_prepend(scenario.parent / "lib")
    yield scenario
    for name in ("my_models", "my_models.ridge", "helper"):
        sys.modules.pop(name, None)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A cluster started as an administrator would, from the command line."""
    folder = tmp_path_factory.mktemp("cluster")
    common = "--scheduler-file where.json --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    commands = [f"scheduler --port 0 {common}", f"worker --no-nanny --local-directory . {common}"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command.split()], cwd=folder) for command in commands
    ]
    try:
        with Client(scheduler_file=folder / "where.json", set_as_default=False, timeout=60) as client:
            address = client.scheduler.address
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def results(done):
    return (done.folder / "results.csv").read_bytes()


def test_the_same_bytes_from_any_cluster_and_after_an_interruption(study, scheduler, tmp_path):
    def sweep(name, **options):
        return gossipguard.sweep(study, VARY, seeds=3, out=tmp_path / name, **options)

    def interrupt(task, done):
        if done > 0.3:
            raise KeyboardInterrupt

    def hide_the_folder(task, done):
        if study.exists():
            study.parent.rename(tmp_path / "hidden")

    one = sweep("one", workers=1)
    assert one.results["failure"].null_count() == 12
    assert one.results["excess_loss"].n_unique() > 6

    with pytest.raises(KeyboardInterrupt):
        sweep("resumed", scheduler=scheduler, progress=interrupt)
    assert 0 < len(gossipguard.load_sweep(tmp_path / "resumed").results) < 12
    with (journal := tmp_path / "resumed" / "journal.jsonl").open("ab") as file:
        file.write(b'{"seed":3,"mo')
    assert results(sweep("resumed", workers=4)) == results(one)
    assert len(journal.read_bytes().splitlines()) == 12

    assert results(sweep("remote", scheduler=scheduler, progress=hide_the_folder)) == results(one)


def test_a_row_is_the_run_with_that_seed(scheduler, tmp_path):
    done = gossipguard.sweep(
        "paper",
        {"network.loss": [0, 0.2]},
        seeds=2,
        changes={"seed": 7},
        scheduler=scheduler,
        out=tmp_path / "s",
    )
    expected = [(0.0, 7, "batch"), (0.0, 8, "batch"), (0.2, 7, "sim"), (0.2, 8, "sim")]
    assert done.results.select("network.loss", "seed", "mode").rows() == expected
    summary = gossipguard.run("paper", seed=8, changes={"network.loss": 0.2}, out=tmp_path / "run").summary
    row = done.results.row(3, named=True)
    assert (row["excess_loss"], row["last_cut"]) == (summary.excess_loss, summary.cuts[-1].tick)
    assert done.means["excess_loss"][1] == pytest.approx(done.results["excess_loss"][2:].mean())


@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_is_never_mixed_in(study, scheduler, tmp_path, name):
    first = gossipguard.sweep(study, seeds=1, scheduler=scheduler, out=tmp_path / "s")
    before, changed = results(first), study.parent / name
    last = FILES[name].splitlines()[-1] if name.endswith(".csv") else "start = 5"
    changed.write_text(f"{FILES[name]}{last}\n")
    with pytest.raises(InputError, match="made with another scenario"):
        gossipguard.sweep(study, seeds=2, scheduler=scheduler, out=tmp_path / "s")
    assert results(first) == before


def test_a_lasting_cluster_runs_the_edited_code(study, scheduler, tmp_path):
    losses = set()
    for number, (name, old, new) in enumerate(
        [("helper.py", "", ""), ("helper.py", "0.25", "0.5"), ("lib/my_models/ridge.py", "0.1", "0.9")]
    ):
        (study.parent / name).write_text(FILES[name].replace(old, new))
        changes, out = {"defence.kind": "none"}, tmp_path / str(number)
        done = gossipguard.sweep(study, seeds=1, changes=changes, scheduler=scheduler, out=out)
        losses.add(done.results["excess_loss"].item())
    assert len(losses - {None}) == 3


def test_a_plugin_reads_only_the_files_that_were_sent(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lie.txt").write_text("0.5 0.5")
    Path("reader.py").write_text(
        "import gossipguard, numpy\n"
        "class Reader(gossipguard.Attack):\n"
        "    file: str = 'lie.txt'\n"
        "    def lie(self, turn): return numpy.loadtxt(self.file)\n"
    )

    def failure(out, parameters, send=()):
        changes = {"ticks": 20, "attacker.kind": "reader.py:Reader", **parameters}
        done = gossipguard.sweep("paper", seeds=1, changes=changes, send=send, scheduler=scheduler, out=out)
        return done.results["failure"].item()

    assert "FileNotFoundError" in failure("unsent", {})
    assert failure("sent", {}, ["lie.txt"]) is failure("named", {"attacker.file": "lie.txt"}) is None
    Path("lie.txt").write_text("0 0")
    for arguments in ("sent", {}, ["lie.txt"]), ("named", {"attacker.file": "lie.txt"}):
        with pytest.raises(InputError, match="made with another"):
            failure(*arguments)


def test_a_sweep_grows_without_repeating_a_run_and_never_shrinks(scheduler, tmp_path):
    def sweep(kinds, seeds):
        return gossipguard.sweep(
            "paper", {"defence.kind": kinds}, seeds=seeds, scheduler=scheduler, out=tmp_path
        )

    sweep(["none"], 2)
    assert len(sweep(["oracle", "none"], 3).results) == 6
    assert len((tmp_path / "journal.jsonl").read_bytes().splitlines()) == 6
    for smaller in (["oracle", "none"], 2), (["none"], 3):
        with pytest.raises(InputError, match="choose another --out"):
            sweep(*smaller)


def test_failures_and_killed_workers_cost_no_other_run(tmp_path, capsys):
    (tmp_path / "trouble.py").write_text(TROUBLE)
    changes = [f"attacker.kind={tmp_path}/trouble.py:Trouble", f"attacker.flag={tmp_path}/", "ticks=100"]
    words = [
        "sweep",
        "paper",
        "--vary",
        "attacker.what=die once,raise,die,nothing",
        "--seeds=1",
        "--workers=1",
    ]
    assert main([*words, *(f"--set={change}" for change in changes), f"--out={tmp_path}/s"]) == 1
    assert "2 of 4 runs failed" in capsys.readouterr().err
    once, raised, died, calm = gossipguard.load_sweep(tmp_path / "s").results.iter_rows(named=True)
    assert (tmp_path / "die once").exists()
    assert once["excess_loss"] == calm["excess_loss"] > 0
    assert raised["failure"] == f"{tmp_path}/trouble.py, line 9, in lie: ZeroDivisionError: division by zero"
    assert died["status"] == "failed"
    assert "worker died" in died["failure"]


def test_a_local_cluster_stays_on_loopback_and_leaves_nothing_behind(tmp_path):
    def family():
        return {
            each for each in psutil.Process().children(recursive=True) if "spawn_main" in str(each.cmdline())
        }

    def listening():
        sockets = [each for process in {psutil.Process(), *family()} for each in process.net_connections()]
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    async def notebook():
        return gossipguard.sweep(
            "paper", seeds=2, workers=1, out=tmp_path, progress=lambda *_: seen.update(listening())
        )

    seen, before, environment, others = set(), listening(), dict(os.environ), family()
    assert len(asyncio.run(notebook()).results) == 2
    assert {address.ip for address in seen - before} == {"127.0.0.1"}
    assert (family(), dict(os.environ)) == (others, environment)


def test_names_stay_text_in_a_spreadsheet(study, scheduler, tmp_path):
    vary = {"attacker.agents": AGENTS}
    done = gossipguard.sweep(study, vary, seeds=1, scheduler=scheduler, out=tmp_path / "s")
    assert done.results["attacker.agents"].to_list() == AGENTS
    for name in ("results.csv", "means.csv"):
        _, *rows = csv.reader((done.folder / name).read_text().splitlines())
        assert [row[0] for row in rows] == ["'=1+1", "<script>", "a/b", "'+", "../x"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--vary defence.knd=a,b", "Did you mean 'kind'"),
        ("--vary defence.kind=none,gaurd", "Did you mean 'guard'"),
        ("--vary defence.kind=none,None", "the same scenario"),
        ("--vary defence.kind", "expected KEY=A,B"),
        ("--vary network.loss=0,2", "network.loss"),
        ("--vary attacker.agents=98,99", "unknown agent '98'"),
        ("--vary seed=1,2", "--seeds"),
        ("--seeds 0", "1 or more"),
        ("--seeds 99999999999", "at most"),
        ("--workers 0", "at least 1"),
        ("--send nowhere.npy", "no such file"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, message, tmp_path, capsys):
    assert main(["sweep", "paper", *words.split(), "--out", str(tmp_path / "s")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "s").exists()


def test_a_folder_with_other_contents_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="nothing is overwritten"):
        gossipguard.sweep("paper", out=tmp_path)
    assert [Path(name).name for name in tmp_path.iterdir()] == ["results.csv"]


def test_values_split_at_commas_outside_brackets_and_quotes():
    assert varied(["a=1, 2.5,x y,[td,sd],[],\"p,q\",o'clock,o'clock"]) == {
        "a": [1, 2.5, "x y", ["td", "sd"], [], "p,q", "o'clock", "o'clock"]
    }


def test_intervals_are_students():
    values = [10.0, 12.0, 11.5, 9.0]
    runs = pl.DataFrame({"group": ["a"] * 5 + ["b", "c"], "x": [*values, None, 3.0, None]})
    many, single, empty = mean_intervals(runs, ["group"], ["x"]).select("x_low", "x_high").rows()
    assert many == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert single == empty == (None, None)


def test_the_arena_gives_the_same_bytes_on_a_cluster_that_cannot_see_our_files(study, scheduler, tmp_path):
    entrants = {"attacks": ["stubborn", f"{study.parent}/attack.py:Shove"], "defences": ["none", "guard+ios"]}
    options = entrants | {"quick": True, "seeds": 1, "changes": {"ticks": 40}}
    here = gossipguard.arena(study, **options, workers=1, out=tmp_path / "here")
    there = gossipguard.arena(study, **options, scheduler=scheduler, out=tmp_path / "there")
    assert set(there.results["attack"]) == {"none", "stubborn", "attack.py:Shove"}
    assert (there.folder / "runs.csv").read_bytes() == (here.folder / "runs.csv").read_bytes()
