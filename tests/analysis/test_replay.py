import io
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gossipguard
from gossipguard.node import trace

CHANGES = {
    "ticks": 600,
    "instances": 2,
    "network.loss": 0.1,
    "attacker.start": 100,
    "defence.watch": ["sd"],
    "defence.false_alarm": 0.2,
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:  # under loss a rehearsal is slow, and any thresholds will do
        patch.setattr("gossipguard.engines.rehearsal.calibration.SECONDS", 0.01)
        patch.setattr("gossipguard.engines.rehearsal.calibration.ATTACKED_SECONDS", 0.01)
        return gossipguard.run("paper", changes=CHANGES, out=tmp_path_factory.mktemp("replay") / "run")


def records(data):
    return [record for batch in trace.read(io.BytesIO(data), "trace")[1] for record in batch]


def test_replay_gives_the_same_summary(recorded, tmp_path):
    assert recorded.summary.cuts
    assert gossipguard.replay(recorded.folder, out=tmp_path).summary == recorded.summary


def test_one_device_s_trace_gives_its_own_verdicts(recorded, tmp_path):
    lone = shutil.copy(recorded.folder / "traces/2.trace", tmp_path)
    summary = gossipguard.replay(lone, out=tmp_path / "out").summary
    assert summary.cuts == [cut for cut in recorded.summary.cuts if cut.by == "2"]
    assert summary.attackers is None


@pytest.mark.parametrize("defence", ["sd", "audit"])
def test_another_defence_judges_an_undefended_run_whose_outcome_stays(tmp_path, defence):
    undefended = gossipguard.run(
        "paper", changes={"defence.kind": "none", "instances": 4}, out=tmp_path / "run"
    )
    summary = gossipguard.replay(undefended.folder, defence=defence, out=tmp_path / "again").summary
    assert {cut.detector for cut in summary.cuts} == {defence}
    assert summary.suspects[0].agent == "1"
    assert summary.excess_loss == undefended.summary.excess_loss


def test_a_torn_last_record_costs_only_that_record(recorded):
    data = (recorded.folder / "traces/2.trace").read_bytes()
    assert records(data[:-3]) == records(data)[:-1]


def test_a_newer_trace_says_so(recorded):
    data = (recorded.folder / "traces/2.trace").read_bytes().replace(b"version\x02", b"version\x03", 1)
    with pytest.raises(gossipguard.InputError, match="needs a newer gossipguard"):
        records(data)


@given(damage=st.lists(st.tuples(st.integers(0, 6000), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_trace_is_replayed_or_refused(recorded, tmp_path_factory, damage):
    data, folder = (
        bytearray((recorded.folder / "traces/2.trace").read_bytes()[:20_000]),
        tmp_path_factory.mktemp("bad"),
    )
    for place, value in damage:
        data[place] = value
    (folder / "2.trace").write_bytes(data)
    try:
        assert gossipguard.replay(folder, out=folder / "out").summary.agents
    except gossipguard.InputError as error:
        assert "2.trace" in str(error)


def test_a_header_with_a_table_for_a_key_is_refused(tmp_path):
    (tmp_path / "odd.trace").write_bytes(b"\x81\x80\x01")
    with pytest.raises(gossipguard.InputError, match="not a gossipguard trace"):
        gossipguard.replay(tmp_path / "odd.trace", out=tmp_path / "out")
