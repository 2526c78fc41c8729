import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stories import plan_of

from gossipguard.analysis.experiments.arena import arena, evaluation, load_arena
from gossipguard.analysis.experiments.arena.entries import list_entrants
from gossipguard.analysis.experiments.arena.runs import Run, Runs, Tuned
from gossipguard.analysis.experiments.arena.tuning import grid, minimax
from gossipguard.analysis.experiments.runner.user_files import UserFiles
from gossipguard.cli import main
from gossipguard.common.errors import InputError
from gossipguard.node.config import Part
from gossipguard.node.defences.aggregators.nna import Nna
from gossipguard.scenarios.readers.spreadsheet import read_csv

SMALL = {"name": "=small", "ticks": 400, "problem": {"noise": 0.3}}
FEW = {"attacks": ["drift", "gap"], "defences": ["none", "oracle", "guard", "nna"], "seeds": 4, "workers": 1}
PLUGINS = """
from gossipguard import Aggregator, Attack

class Shove(Attack, frozen=True):
    size: float = 0.0
    tuning = {"size": (2.0, 0.001)}

    def lie(self, turn):
        return turn.out + self.size

class Deaf(Aggregator, frozen=True):
    def blend(self, meeting):
        return meeting.own

class Broken(Attack, frozen=True):
    def lie(self, turn):
        return 1 / 0
"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return arena(SMALL, **FEW, out=tmp_path_factory.mktemp("arena"))


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGINS)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12))
def test_minimax_finds_what_trying_every_pair_would(seed, choices, threats):
    losses = np.random.default_rng(seed).random((choices, threats))
    assert minimax(range(choices), range(threats), lambda *pair: losses[pair]) == losses.max(axis=1).argmin()


def test_minimax_dismisses_most_choices_with_one_threat():
    tried = []
    minimax(range(50), range(50), lambda choice, threat: tried.append(1) or choice + 100 * (threat == 7))
    assert len(tried) < 250


def test_a_setting_in_the_scenario_is_not_tuned():
    assert grid([Nna], {"f": 5}) == [
        {"f": 5, "pairwise": False},
        {"f": 5, "pairwise": True},
    ]


def test_the_results_hold_every_pair_and_the_means_of_their_runs(done):
    assert done.results.columns[:6] == [
        "scenario",
        "attack",
        "defence",
        "excess_loss",
        "false_cuts",
        "missed",
    ]
    assert set(done.results["attack", "defence"].rows()) == {
        (attack, defence) for attack in ["none", *FEW["attacks"]] for defence in FEW["defences"]
    }
    runs = read_csv(done.folder / "runs.csv").filter(attack="drift", defence="nna")
    pairing = done.results.filter(attack="drift", defence="nna").row(0, named=True)
    assert pairing["excess_loss"] == pytest.approx(runs["excess_loss"].mean())
    assert pairing["excess_loss_low"] < pairing["excess_loss"] < pairing["excess_loss_high"]
    assert "\n'=small," in (done.folder / "results.csv").read_text()
    assert (done.folder / "heat-map.png").stat().st_size


def test_defences_are_ranked_by_their_worst_case_and_the_oracle_is_not(done):
    worst = dict(done.results.group_by("defence").agg(pl.col("excess_loss").max()).rows())
    assert dict(done.ranking["defence", "excess_loss"].rows()) == worst
    assert done.ranking["excess_loss"].is_sorted()
    places = dict(done.ranking["defence", "rank"].rows())
    assert (places["oracle"], places["none"]) == (None, 3)
    assert done.ranking.filter(defence="none")["worst_attack"].item() != "none"


def test_no_seed_is_both_tuned_on_and_scored(monkeypatch):
    tuned, trials = set(), evaluation._Evaluation._trials

    def noted(*arguments):
        tuned.update(run.seed for run in trials(*arguments))
        return trials(*arguments)

    monkeypatch.setattr(evaluation._Evaluation, "_trials", noted)
    (entrant,) = list_entrants([SMALL], {}, ["bias"], ["nna"], 3, False, UserFiles())
    pairings = evaluation._Evaluation(entrant).pairings()
    assert tuned
    assert not tuned & {run.seed for pairing in pairings for run in pairing.runs}


def test_a_worst_case_that_needs_sim_is_scored_on_every_seed():
    (entrant,) = list_entrants([SMALL], {}, ["gap"], ["audit"], 2, False, UserFiles())
    clean, attacked = evaluation._Evaluation(entrant).pairings()
    assert [run.seed for run in attacked.runs] == [run.seed for run in clean.runs]


def test_an_attack_that_has_met_only_an_easy_seed_gets_more():
    def unsure(*losses):
        pairings = [evaluation.Pairing(None, None, [Run(0, loss, 0, 0) for loss in each]) for each in losses]
        return evaluation._might_be_worst(pairings, 3)

    assert unsure([1, 9, 9], [2]) == 1
    assert unsure([1, 9, 9], [0.5]) is None
    assert unsure([9, 1, 1], [5]) == 1


def test_a_detector_is_scored_on_the_instance_after_its_window():
    scenario = {"attacker": {}, "ticks": 900, "defence": {"kind": "sd", "window": 2}}
    defended, undefended = (
        sum(
            Runs(plan).run(Tuned(plan.settings.defence, {}), Part("stubborn"), seed).harm
            for seed in range(20)
        )
        for plan in (plan_of(scenario), plan_of(scenario, defence__kind="none"))
    )
    # Averaged over all three instances, the loss could not fall below two thirds.
    assert defended < undefended / 2


def test_without_an_attacker_it_picks_a_busy_agent_that_does_not_hold_the_graph_together(tmp_path):
    (tmp_path / "links.csv").write_text("from,to\nhub,a\nhub,b\nhub,c\nhub,leaf\na,b\nb,c\n")
    (only,) = list_entrants(
        [{"topology": {"path": tmp_path / "links.csv"}}], {}, ["bias"], ["none"], 1, True, UserFiles()
    )
    assert only.scenario.attacker[0].agents == ("b",)


def test_an_interrupted_arena_runs_only_what_is_missing_and_ends_the_same(done):
    before = (done.folder / "results.csv").read_bytes()
    journal = done.folder / "journal.jsonl"
    *kept, lost = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(kept) + lost[:99])
    arena(SMALL, **FEW, out=done.folder)
    assert (done.folder / "results.csv").read_bytes() == before
    assert journal.read_text() == "".join([*kept, lost])
    with pytest.raises(InputError, match="Nothing is mixed or overwritten"):
        arena(SMALL | {"seed": 2}, **FEW, out=done.folder)


def test_plug_ins_join_the_built_in_kinds(plugins):
    entrants = list_entrants([SMALL], {}, ["mine.py:Shove"], ["mine.py:Deaf"], 1, True, UserFiles())
    assert {"guard", "median", "td"} < {each.scenario.defence.kind for each in entrants}
    assert entrants[-1].scenario.defence.kind.endswith("mine.py:Deaf")
    assert {"alie", "flood"} < {attack.kind for attack in entrants[0].attacks}


def test_the_command_tunes_a_plug_in_in_other_processes(plugins, tmp_path, capsys):
    chosen = "--attack mine.py:Shove --attack stubborn --defence mine.py:Deaf --defence none"
    assert main(f"arena paper paper --set ticks=200 --seeds 1 --workers 2 {chosen} --out out".split()) == 0
    assert "On paper (2), " in capsys.readouterr().out
    results = load_arena("out").results.filter(scenario="paper", attack="mine.py:Shove")
    assert results.filter(defence="none")["attack_settings"].item() == "size=2.0"
    assert results["defence"].to_list() == ["mine.py:Deaf", "none"]
    assert json.loads((tmp_path / "out/arena.json").read_text())["attackers"]["paper"] == ["1"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--attack aliee", 2, "Did you mean 'alie'?"),
        ("--defence gaurd", 2, "Did you mean 'guard'?"),
        ("--seeds 0", 2, "--seeds"),
        ("--set attacker.agents=99", 2, "unknown agent '99'"),
        ("--attack mine.py:Broken --attack stubborn --defence none", 1, "mine.py, line 17, in lie"),
    ],
)
def test_bad_input_gets_one_message(plugins, capsys, words, status, message):
    assert main(f"arena paper --quick --out out {words}".split()) == status
    assert message in capsys.readouterr().err
