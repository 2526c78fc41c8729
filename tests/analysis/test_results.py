import asyncio
import csv
import tracemalloc

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gossipguard
from gossipguard import InputError
from gossipguard.cli import main
from gossipguard.engines.tracefile import open_trace
from gossipguard.node.trace import Ended
from gossipguard.scenarios.readers.spreadsheet import read_csv

AGENTS = ["=1+1", "<script>", "a/b", "+", "../x"]


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "graph.csv").write_text(
        "from,to\n" + "".join(f"{a},{b}\n" for a in AGENTS for b in AGENTS if a < b)
    )
    (folder / "rows.csv").write_text("=x,y\n" + "".join(f"{x},{100 + 2 * x + x % 3}\n" for x in range(50)))
    return {
        "ticks": 300,
        "topology": {"path": folder / "graph.csv"},
        "problem": {"path": folder / "rows.csv", "target": "y"},
        "attacker": {"agents": "=1+1", "start": 100},
        "defence": {"kind": "audit", "watch": "td", "false_alarm": 0.25},
        "network": {"wake_ms": 20},
    }


@pytest.fixture(scope="module")
def sim(scenario, tmp_path_factory):
    return gossipguard.run(scenario, out=tmp_path_factory.mktemp("sim"))


def test_steps_add_up_to_the_summary(sim):
    steps = gossipguard.load_steps(sim.folder)
    assert (steps["seq"] > 0).sum() == sim.summary.updates
    assert steps["tick"].is_sorted()
    last = steps.filter(pl.col("agent") != "=1+1").group_by("agent").last()
    assert last["after"].to_numpy().mean(axis=0) == pytest.approx(sim.summary.estimate)
    assert gossipguard.state_names(sim.folder) == ["=x", "intercept"]


def test_working_units_are_the_published_numbers(sim):
    last = gossipguard.load_steps(sim.folder, units="working").filter(agent="a/b")["after"][-1]
    with open_trace(next((sim.folder / "traces").glob("ab-*"))) as (_, batches):
        (ended,) = [record for batch in batches for record in batch if isinstance(record, Ended)]
    assert last.to_numpy().tobytes() == ended.state


def test_one_devices_trace_holds_its_neighbours_steps(sim):
    trace = next((sim.folder / "traces").glob("ab-*"))
    steps = gossipguard.load_steps(trace, heard=True)
    assert (set(steps["by"]), set(steps["agent"])) == ({"a/b"}, set(AGENTS))


def test_verdicts_and_scores_match_the_summary(sim):
    cuts = gossipguard.load_verdicts(sim.folder).filter(action="cut")
    assert len(cuts) == 4
    assert set(cuts.select("by", "agent", "reason").rows()) == {
        (c.by, c.agent, c.reason) for c in sim.summary.cuts
    }
    first = sim.summary.scores[0]
    assert (
        dict(gossipguard.load_scores(sim.folder).filter(by=first.by).select("agent", "nl").rows()) == first.nl
    )


def test_live_gives_the_same_tables_even_inside_an_event_loop(sim, scenario, tmp_path):
    async def notebook():
        live = gossipguard.run(scenario, mode="live", out=tmp_path / "live")
        return live, gossipguard.replay(live.folder, out=tmp_path / "again")

    live, replayed = asyncio.run(notebook())
    for load in gossipguard.load_steps, gossipguard.load_scores, gossipguard.load_verdicts:
        assert len(load(live.folder))
        assert load(live.folder).schema == load(sim.folder).schema
    assert_frame_equal(gossipguard.load_verdicts(replayed.folder), gossipguard.load_verdicts(live.folder))


def test_a_run_without_traces_still_has_scores_and_verdicts(sim, scenario, tmp_path):
    untraced = gossipguard.run(scenario, trace=False, out=tmp_path)
    assert_frame_equal(gossipguard.load_scores(untraced.folder), gossipguard.load_scores(sim.folder))
    assert [path.name for path in gossipguard.export(tmp_path)] == ["verdicts.csv", "scores.csv"]
    with pytest.raises(InputError, match="holds no traces"):
        gossipguard.load_steps(tmp_path)


def test_a_lazy_query_agrees_with_the_loaded_frame(sim):
    def query(steps):
        return steps.filter(pl.col("opens")).group_by("agent").agg(pl.col("tick").max()).sort("agent")

    lazy = query(gossipguard.scan_steps(sim.folder)).collect(engine="streaming")
    assert_frame_equal(lazy, query(gossipguard.load_steps(sim.folder)))
    assert len(gossipguard.scan_steps(sim.folder).head(7).collect()) == 7


def test_streaming_holds_a_small_part_of_a_long_trace(tmp_path):
    scenario = {"ticks": 4000, "topology": {"kind": "ring", "n": 2}, "problem": {"dim": 100}}
    result = gossipguard.run(scenario, changes={"defence.kind": "none"}, out=tmp_path)
    trace = tmp_path / "traces" / "1.trace"
    tracemalloc.start()
    rows = sum(len(piece) for piece in gossipguard.stream_steps(trace, heard=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows >= result.summary.updates
    assert peak < trace.stat().st_size / 4


def test_parquet_holds_the_frames(sim, tmp_path):
    assert main(["export", str(sim.folder), "--format", "parquet", "--out", str(tmp_path)]) == 0
    for name in "steps", "scores", "verdicts":
        loaded = getattr(gossipguard, f"load_{name}")(sim.folder)
        assert_frame_equal(pl.read_parquet(tmp_path / f"{name}.parquet"), loaded, check_row_order=False)


def test_csv_keeps_names_as_text_and_numbers_exact(sim):
    for path in gossipguard.export(sim.folder):
        cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
        assert "'+" in cells
        assert not any(cell.startswith(("=", "+")) for cell in cells)
    steps = read_csv(sim.folder / "csv" / "steps.csv").sort("tick", maintain_order=True)
    assert set(steps["agent"]) == set(AGENTS)
    assert steps["after.=x"].to_list() == gossipguard.load_steps(sim.folder)["after"].arr.first().to_list()
    with pytest.raises(InputError, match="nothing is overwritten"):
        gossipguard.export(sim.folder)


def test_a_torn_trace_loses_one_record_and_a_foreign_file_is_refused(sim, tmp_path, capsys):
    whole = next((sim.folder / "traces").iterdir())
    (tmp_path / "torn.trace").write_bytes(whole.read_bytes()[:-3])
    assert_frame_equal(gossipguard.load_steps(tmp_path), gossipguard.load_steps(whole))
    (tmp_path / "other.trace").write_text("hello")
    assert main(["export", str(tmp_path)]) == 2
    assert "other.trace: not a gossipguard trace" in capsys.readouterr().err
    assert not (tmp_path / "csv").exists()
