import json
import shutil

import pytest
from browser import AWKWARD, chromium, links, visit
from msgspec.structs import replace

import gossipguard
from gossipguard.analysis import style
from gossipguard.analysis.report import report
from gossipguard.analysis.results.history import load_history
from gossipguard.cli import main
from gossipguard.common.errors import InputError
from gossipguard.node.config import Part
from gossipguard.node.trace import Verdict

LATE_LIAR = {"ticks": 2000, "attacker": [{"agents": ["1"], "kind": "stubborn", "start": 500}]}


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def caught(tmp_path_factory):
    return gossipguard.run(LATE_LIAR, out=tmp_path_factory.mktemp("caught"))


@pytest.fixture
def copy(caught, tmp_path):
    return shutil.copytree(caught.folder, tmp_path / "theirs")


def slide(page, part):
    page.fill("#time", str(int(part * int(page.get_attribute("#time", "max")))))


def test_a_run_opens_with_its_verdict_and_can_be_followed_through_time(browser, caught, tmp_path):
    assert main(["report", str(caught.folder)]) == 0
    alone = shutil.copy(caught.folder / "report.html", tmp_path / "mailed.html")
    with visit(browser, alone.as_uri()) as page:
        assert page.inner_text("h1") == "Agent 1 attacked, and every honest neighbour dropped it."
        assert (page.inner_text("#tick"), links(page, "cut")) == ("tick 2,000", 4)
        slide(page, 0.1)
        assert links(page, "cut") == 0
        page.click("#play")
        page.wait_for_selector("#graph .link.cut:not([d=''])", state="attached")
        page.click("#play")

        page.locator("#graph .attacker").click(force=True)
        assert "Neighbours: 2, 3, 4, 7" in page.inner_text("#chosen")
        states = page.inner_text("[data-panel=states]")
        assert all(label in states for label in ("honest agents", "optimum", "attacker 1", "its target"))
        evidence = page.inner_text("#cases")
        assert "proof checked" in evidence and "cut by 2, 3, 4, 7" in evidence and "gradient, g" in evidence
        with page.expect_download() as download:
            page.click("[data-panel=states] a:text('PDF')")
        assert download.value.path().read_bytes().startswith(b"%PDF")
    figures = {path.name for path in (caught.folder / "report-figures").iterdir()}
    assert figures == {"overview.png", "overview.pdf", "states.png", "states.pdf"}


def test_a_detectors_scores_stand_beside_its_thresholds(browser, tmp_path):
    changes = {"instances": 3, "ticks": 600, "defence.kind": "none", "defence.watch": ["sd"]}
    result = gossipguard.run("paper", changes=changes, trace=False, out=tmp_path)
    with visit(browser, report(tmp_path).as_uri(), width=375) as page:
        panel = page.locator("[data-panel=scores-sd]")
        assert "threshold" in panel.inner_text() and "an attacker's score" in panel.inner_text()
        panel.locator("select").select_option("agent 2 over time")
        assert panel.locator(".series .points").first.get_attribute("d").count("M") == 3
        assert links(page, "reported") == len({(each.by, each.agent) for each in result.summary.alerts}) > 0
        assert "suspicion" in page.inner_text("#cases")


def test_awkward_names_stay_text(browser, tmp_path):
    pairs = [{"source": a, "target": b} for a in AWKWARD for b in AWKWARD if a < b]
    (tmp_path / "g.json").write_text(
        json.dumps({"nodes": [{"id": each} for each in AWKWARD], "links": pairs})
    )
    scenario = {
        "name": AWKWARD[5],
        "topology": {"kind": "file", "path": str(tmp_path / "g.json")},
        "attacker": [{"agents": [AWKWARD[5], AWKWARD[6]], "kind": "stubborn"}],
    }
    gossipguard.run(scenario, trace=False, out=tmp_path / "run")
    with visit(browser, report(tmp_path / "run").as_uri(), width=375) as page:
        assert AWKWARD[5] in page.inner_text("h1")
        assert page.locator("img").count() == 0 and page.locator("script").count() == 2
        for name in AWKWARD:
            page.fill("#find", name)
            assert page.inner_text("#chosen").startswith(f"Agent {name}: ")
            assert name in page.inner_text("#cases")


def test_among_a_thousand_agents_the_attackers_are_named_and_anyone_can_be_found(browser, tmp_path):
    scenario = {
        "ticks": 30_000,
        "topology": {"kind": "torus", "rows": 25, "cols": 40},
        "attacker": [{"agents": ["77", "500"], "kind": "stubborn"}],
        "defence": {"kind": "audit"},
    }
    gossipguard.run(scenario, mode="batch", out=tmp_path)
    assert report(tmp_path).stat().st_size < 3 * 2**20
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        assert page.locator("#graph .agent").count() == 1000
        assert page.locator("#graph text").all_text_contents() == ["77", "500"]
        page.fill("#find", "78")
        page.dblclick("#zoom-in")
        assert "It cut: 77." in page.inner_text("#chosen")
        assert "79" in page.locator("#graph text").all_text_contents()
        assert "not checked" in page.inner_text("#cases")


def test_a_lone_traces_replay_has_its_proof_but_no_graph(browser, caught, tmp_path):
    gossipguard.replay(shutil.copy(caught.folder / "traces" / "2.trace", tmp_path), out=tmp_path / "again")
    with visit(browser, report(tmp_path / "again").as_uri()) as page:
        assert page.inner_text("h1") == "The traces point to agent 1."
        assert "proof checked" in page.inner_text("#cases")
        assert page.locator("#graph").count() == 0


def test_a_doctored_proof_is_called_false(browser, copy):
    history = load_history(copy)
    for _, found in history.findings:
        if isinstance(found, Verdict):
            found.steps = tuple(replace(step, after=step.before) for step in found.steps)
    history.save(copy)
    with visit(browser, report(copy).as_uri()) as page:
        assert set(page.locator(".badge").all_inner_texts()) == {"false proof"}
        assert "Falsely accused by 2, 3, 4, 7" in page.inner_text("#cases summary")


def test_someone_elses_folder_runs_no_code_and_reaches_none_of_my_files(copy, tmp_path):
    (copy / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    history, mine = load_history(copy), tmp_path / "mine.txt"
    history.settings = replace(history.settings, objective=Part(f"{copy / 'trap.py'}:Trap"))
    history.save(copy)
    mine.write_text("my secret")
    for name in ("scenario.toml", "report.html"):
        (copy / name).unlink(missing_ok=True)
        (copy / name).symlink_to(mine)
    assert "my secret" not in report(copy).read_text()
    assert mine.read_text() == "my secret"
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("summary.json", lambda data: data[:50], "summary.json: cannot be read"),
        ("summary.json", lambda data: data.replace(b'"version": 1', b'"version": 9'), "needs a newer"),
        ("summary.json", lambda data: data.replace(b'"1"', b'"stranger"'), "do not belong together"),
        ("history.msgpack", lambda data: data[:-9], "history.msgpack: cannot be read"),
    ],
)
def test_a_damaged_folder_is_refused_with_its_cause(copy, name, damage, cause):
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        report(copy)


def test_a_folder_of_runs_points_to_one_of_them(copy):
    with pytest.raises(InputError, match=r"holds no finished run.*Did you mean .*theirs"):
        report(copy.parent)


def test_a_sweep_names_its_best_setting_and_its_table_sorts_by_number(browser, tmp_path):
    vary = {"defence.kind": ["none", "audit"], "ticks": [900, 2000]}
    means = gossipguard.sweep("paper", vary, seeds=8, workers=1, out=tmp_path).means.sort("excess_loss")
    with visit(browser, report(tmp_path).as_uri()) as page:
        assert f"lowest with defence.kind = audit, ticks = {means['ticks'][0]}" in page.inner_text("h1")
        assert page.locator(".charts .card").first.locator(".series").count() == 2
        page.click("th:has-text('excess loss')")
        ticks = page.locator("table").first.locator("td:nth-child(2)").all_inner_texts()
        assert ticks == [f"{each:,}" for each in means["ticks"]]


def test_an_arena_names_the_defence_that_held(browser, tmp_path):
    entrants = {"attacks": ["stubborn"], "defences": ["none", "audit"]}
    gossipguard.arena("paper", **entrants, quick=True, workers=1, out=tmp_path)
    with visit(browser, report(tmp_path).as_uri(), width=375) as page:
        assert page.inner_text("h1") == "Against its worst attack, audit held best."
        assert "--quick" in page.inner_text("header")
        page.locator("img").evaluate("picture => picture.decode()")


def test_a_reproduction_counts_its_claims_and_lists_those_that_failed(browser, tmp_path):
    claims = [
        {"figure": "5", "claim": "TD finds the attacker", "holds": True, "evidence": "AUC 0.99"},
        {"figure": "6", "claim": "SD < TD", "holds": False, "evidence": "AUC 0.7"},
    ]
    (tmp_path / "claims.json").write_text(json.dumps(claims))
    with style.figure(1, 1) as figure:
        style.save(figure, tmp_path / "figures" / "5")
    (tmp_path / "results.csv").write_text("figure,auc\n5,0.99\n6,0.7\n")
    with visit(browser, report(tmp_path).as_uri()) as page:
        assert page.inner_text("h1") == "The reproduction bore out 1 of 2 claims."
        assert "Figure 6, not seen: SD < TD." in page.inner_text("header")
        assert "AUC 0.7" in page.inner_text("[data-panel=paper-6]")
        page.locator("[data-panel=paper-5] img").evaluate("picture => picture.decode()")


def test_a_networks_report_follows_its_accuracy_and_shows_the_length_of_a_lie(browser, tmp_path):
    changes = {"ticks": 400, "attacker.kind": "gaussian", "attacker.start": 100}
    result = gossipguard.run("digits", changes=changes, out=tmp_path / "run")
    with visit(browser, report(result.folder).as_uri()) as page:
        slide(page, 0.1)
        assert links(page, "cut") == 0
        page.locator("#graph .attacker").first.click(force=True)
        overview = page.inner_text("[data-panel=overview]")
        assert "The worst agent's accuracy" in overview and "optimum" not in overview
        assert "an honest agent's is at most" in page.inner_text("#cases")


def test_a_proof_is_checked_where_the_agents_agreed_on_the_scaling(browser, tmp_path):
    result = gossipguard.run("diabetes", changes={"ticks": 300, "attacker.start": 100}, out=tmp_path / "run")
    with visit(browser, report(result.folder).as_uri()) as page:
        assert "proof checked" in page.inner_text("#cases")
