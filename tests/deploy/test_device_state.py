"""A device's checkpoint, epoch, bounded trace and pace."""

import contextlib
import resource
import time

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from gossipguard.broker.mqtt.status import decode_status
from gossipguard.common.errors import InputError
from gossipguard.deploy.device.rotation import RotatingTrace
from gossipguard.deploy.device.state import StateFolder, _with_checksum, parse_checkpoint
from gossipguard.engines.live.wakes import WakeClock
from gossipguard.engines.tracefile import open_trace
from gossipguard.node.assembly import build_agent
from gossipguard.node.keys import Keys
from gossipguard.node.trace import Began, Notice
from gossipguard.scenarios.loading import load_scenario
from gossipguard.scenarios.planning import make_plan

CONFIG = make_plan(load_scenario({"defence": {"kind": "none"}})).configs()[0]


def checkpoint():
    agent = build_agent(CONFIG, Keys())
    agent.start(0.0)
    agent.step(1.0, None, agent.latest.after, 0.0)
    return agent.checkpoint(2.0)


def records(path):
    with open_trace(path) as (_, batches):
        return [record for batch in batches for record in batch]


@contextlib.contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_epochs_rise_though_the_clock_goes_back_or_the_disk_is_old(tmp_path, monkeypatch):
    state, now = StateFolder(tmp_path), time.time()
    first, old_disk = state.next_epoch(), (tmp_path / "epoch").read_bytes()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    second = state.next_epoch()
    (tmp_path / "epoch").write_bytes(old_disk)
    monkeypatch.setattr(time, "time", lambda: now + 1)
    assert first < second < state.next_epoch() < 2**53


def test_a_failed_write_keeps_the_last_checkpoint(tmp_path):
    state, saved = StateFolder(tmp_path), checkpoint()
    state.save(saved)
    with capture_logs() as errors, files_limited_to(10):
        for _ in range(3):
            state.save(msgspec.structs.replace(saved, seq=99))
    assert state.load(saved.run) == saved
    assert len(errors) == 1


def test_a_damaged_checkpoint_is_set_aside_and_another_runs_is_refused(tmp_path):
    state = StateFolder(tmp_path)
    state.save(checkpoint())
    with pytest.raises(InputError, match="belongs to the run"):
        state.load("other")
    (tmp_path / "checkpoint").write_bytes(torn := (tmp_path / "checkpoint").read_bytes()[:-9])
    with capture_logs():
        assert state.load("other") is None
    assert (tmp_path / "checkpoint.damaged").read_bytes() == torn


@given(st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_fuzzed_checkpoint_is_refused_or_gives_a_state_inside_the_box(flips):
    data = bytearray(whole := msgspec.msgpack.encode(checkpoint()))
    for place, value in flips:
        data[place % len(data)] = value
    assert data == whole or parse_checkpoint(bytes(data) + _with_checksum(whole)[-4:], "") is None
    with contextlib.suppress(InputError):
        if saved := parse_checkpoint(_with_checksum(bytes(data)), ""):
            (agent := build_agent(CONFIG, Keys())).resume(0.0, saved, 1)
            assert agent.finished or abs(agent.state).max() <= CONFIG.info.settings.terms.box


@given(st.binary(max_size=40))
def test_noise_is_no_status(noise):
    with pytest.raises(ValueError):
        decode_status(noise)


def test_traces_are_bounded_and_each_file_says_where_it_begins(tmp_path):
    trace = RotatingTrace(tmp_path, CONFIG.info, max_bytes=2000)
    trace.append([Began(0.0, 7)])
    for tick in range(200):
        trace.append([Notice(float(tick), "x" * 100)])
    files = list(tmp_path.rglob("*.trace"))
    assert len(files) == 4
    for path in files:
        began, first, *_ = records(path)
        assert began == Began(first.tick, 7, first.tick)
        assert path.stat().st_size < 2200


def test_a_trace_stays_readable_through_a_full_disk(tmp_path):
    trace = RotatingTrace(tmp_path, CONFIG.info)
    trace.append([Began(0.0, 0)])
    with files_limited_to(trace.path.stat().st_size + 20), pytest.raises(OSError):
        trace.append([Began(5.0, 1), Notice(5.0, "lost" * 20)])
    trace.append([Notice(6.0, "kept")])
    assert records(trace.path) == [Began(0.0, 0), Began(6.0, 1, 1.0), Notice(6.0, "kept")]


def test_after_an_outage_the_lost_steps_are_made_up():
    clock = WakeClock(gap=1.0, ticks_per_s=10.0, key=1)

    def wakes_until(start, stop):
        return sum(
            len(list(clock.wakes(now))) for now in range(start, stop) if not clock.ends_outage(now, 1e9)
        )

    assert wakes_until(0, 1000) == pytest.approx(1000, rel=0.1)
    assert clock.ends_outage(4000, 1e9)
    assert wakes_until(4000, 7000) == pytest.approx(3000 + 2 * 3000, rel=0.05)
