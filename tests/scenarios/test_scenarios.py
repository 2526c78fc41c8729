import json
import os
import subprocess
import sys

import pytest

import gossipguard
from gossipguard.cli import COMMANDS, main
from gossipguard.scenarios.loading import presets

CLEAN = (
    '[topology]\nkind = "small-world"\nn = 12\n\n[[attacker]]\nagents = ["3"]\n\n[defence]\nwatch = ["sd"]\n'
)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("small-world", "Small_World"),
        CLEAN.replace("[[attacker]]", "[attacker]").replace('["3"]', "3").replace('["sd"]', '"sd"'),
        CLEAN.replace('["3"]', "[3.0]"),
    ],
)
def test_a_scenario_as_people_type_it_reads_as_the_clean_one(tmp_path, typed):
    path, loaded = tmp_path / "s.toml", []
    for text in (CLEAN, typed):
        path.write_bytes(text.encode())
        loaded.append(gossipguard.load_scenario(path))
    assert loaded[0] == loaded[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tiks = 5", "unknown key 'tiks'. Did you mean 'ticks'?"),
        ("[defense]", "Did you mean 'defence'?"),
        ("[defence]\nwindw = 2", "defence: unknown key 'windw'. Did you mean 'window'?"),
        ("[topology]\nrow = 2", "topology: unknown key 'row'. Did you mean 'rows'?"),
        ('[defence]\nkind = "gaurd"', "Did you mean 'guard'?"),
        ("[[attacker]]\nagents = [12]", "attacker[1].agents: unknown agent '12'"),
        ("[[attacker]]\ntarget = [1]", "attacker[1].target: expected 2 numbers"),
        ("[[fault]]\nagents = [1]\nstart = 5\nstop = 2", "fault[1]: stop must come after start"),
        ("[network]\nloss = 20", "network.loss: expected `float` < 1"),
        ("[network]\nlatency_ms = nan", "network.latency_ms"),
        ('[problem]\ndataset = "diabetes"\ntarget = "sugar"', "'sugar'"),
        ('[problem]\npath = "rows.csv"\ntarget = "y"', "line 3"),
        ('[problem]\ndataset = "diabetes"\nmodel = "logistic"', "looks like a number"),
        ('[problem]\ntarget = "y"', "problem.target: does not apply"),
        ('[topology]\npath = "edges.csv"', "not connected: 2 agents cannot reach the others: 'd', 'e'"),
        ("ticks = ", "line 1"),
        ("version = 2", "needs a newer gossipguard"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_gives_one_message_naming_the_place_and_the_cause(tmp_path, capsys, text, message):
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n2,oops\n3,4\n4,5\n5,7\n")
    (tmp_path / "edges.csv").write_text("from,to\na,b\nb,c\nd,e\n")
    (tmp_path / "bad.toml").write_text(text + "\n")

    assert main(["run", str(tmp_path / "bad.toml"), "--out", str(tmp_path / "out")]) == 2

    (line,) = capsys.readouterr().err.splitlines()
    assert "bad.toml" in line and message in line
    assert not (tmp_path / "out").exists()


def test_check_counts_a_graph_that_run_would_refuse(shared_data, capsys):
    assert (
        main(
            [
                "check",
                "paper",
                "--set",
                "topology.kind=file",
                "--set",
                f"topology.path={shared_data}/Eunetworks.gml",
                "--json",
            ]
        )
        == 0
    )
    found = json.loads(capsys.readouterr().out)
    assert (found["agents"], found["edges"], found["rows"]) == (15, 16, None)
    assert "not connected" in found["notes"][0]


@pytest.mark.parametrize("name", presets())
def test_every_preset_is_valid(name):
    assert gossipguard.check(name).connected


def test_init_writes_a_scenario_that_runs_and_never_overwrites(tmp_path):
    path = gossipguard.init(tmp_path / "mine.toml")
    assert gossipguard.run(path, mode="batch", out=tmp_path / "out").summary.missed == 0
    assert main(["init", str(path)]) == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: gossipguard {command}" in capsys.readouterr().out


def test_every_listed_kind_has_a_description():
    assert all(len(text) > 10 for family in gossipguard.catalogue().values() for text in family.values())


def test_a_seed_gives_the_same_bytes_whatever_the_hash_seed(tmp_path):
    changes = [
        "--set",
        "network.loss=0.2",
        "--set",
        "network.jitter_ms=20",
        "--set",
        "topology.kind=small-world",
    ]
    for name in "12":
        command = [
            sys.executable,
            "-m",
            "gossipguard",
            "run",
            "paper",
            *changes,
            "--picture",
            "off",
            "--out",
            name,
        ]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": name}, check=True)
    for file in ("summary.json", "traces/2.trace"):
        assert (tmp_path / "1" / file).read_bytes() == (tmp_path / "2" / file).read_bytes()


def test_awkward_ids_stay_text_and_inside_the_run_s_folder(tmp_path):
    ids = ["<script>", "=1+1", "a/b", "+", "../x"]
    (tmp_path / "edges.csv").write_text(
        "from,to\n" + "".join(f"{a},{b}\n" for a in ids for b in ids if a < b)
    )
    scenario = {"topology": {"path": tmp_path / "edges.csv"}, "attacker": {"agents": "../x"}}

    result = gossipguard.run(scenario, out=tmp_path / "out")

    assert {cut.by for cut in result.summary.cuts} == set(ids[:4])
    assert len(list(result.folder.glob("traces/*.trace"))) == 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.csv", "out"]


def test_the_demo_shows_scores_and_then_a_cut(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    undefended, defended = capsys.readouterr().out.split("==")[1:]
    assert "ND (threshold)" in undefended and "has not converged" in undefended
    assert "every honest neighbour dropped it" in defended
    assert (tmp_path / "defended/overview.png").stat().st_size > 10_000
