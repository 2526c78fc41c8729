"""A device's log, as loggers really write it."""

import asyncio
import gzip
import os
import threading

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stories import plan_of
from structlog.testing import capture_logs

import gossipguard
from gossipguard import InputError
from gossipguard.deploy.device import rows as own_rows
from gossipguard.deploy.device.rows.wild import wild
from gossipguard.deploy.device.state import StateFolder
from gossipguard.scenarios.problems.local import own_source

HEADER = "time,temperature,humidity\n"
CLEAN = [[20.5, 40.0], [21.25, 1042.5]]


class Device:
    def __init__(self, folder, name="rows.csv", **keys):
        self.path, self.state = folder / name, StateFolder(folder)
        problem = {"local": str(self.path), "target": "humidity", "features": ["temperature"]} | keys
        self.plan = plan_of({"problem": problem})
        self.restart()

    def restart(self):
        source, labels = own_source(self.plan.scenario.problem, "1"), self.plan.problem.objective.labels
        self.rows, self.held = (
            own_rows.OwnRows(msgspec.to_builtins(source), self.plan.settings, labels, self.state),
            None,
        )

    def append(self, text):
        with self.path.open("ab") as file:
            file.write(text if isinstance(text, bytes) else text.encode())
        return self.read()

    def read(self):
        with capture_logs():
            self.held = asyncio.run(self.rows.read()) or self.held
        return np.column_stack(self.held.load(0)).tolist()


def test_bad_lines_are_skipped_and_counted_and_a_half_written_one_waits(tmp_path):
    device = Device(tmp_path)
    assert device.append("") == device.append(HEADER) == []
    assert device.append("1,20,40\n2,ERR,ERR\n3,21,4") == [[20, 40]]
    assert device.append("1\n" + "\0" * 90 + "4,9,9\n5,22,426,23,43\n7,nan,1\n8,1e999,1\n9,\xff\n") == [
        [20, 40],
        [21, 41],
    ]
    assert device.append(f"\n# restarted\n{HEADER}10,24,44\n")[2:] == [[24, 44]]
    status = device.rows.status
    assert (status.rows, status.skipped) == (3, 6)
    assert status.last_skipped == "rows.csv, line 9: it has 2 cells, and the header has 3"
    device.restart()
    assert (len(device.read()), device.rows.status.skipped) == (3, 6)


def test_a_last_line_that_never_gets_its_end_is_named(tmp_path):
    device = Device(tmp_path)
    assert (device.append(f"{HEADER}1,20,40\n2,21,4"), device.rows.status.skipped) == ([[20, 40]], 0)
    os.utime(device.path, (0, 0))
    assert (device.read(), device.rows.status.last_skipped) == (
        [[20, 40]],
        "rows.csv, line 3: it has no line end",
    )


def test_megabytes_of_nul_bytes_cost_one_line(tmp_path):
    device = Device(tmp_path)
    assert device.append(f"{HEADER}1,20,40\n" + "\0" * 2**22 + "2,9,9\n3,21,41\n") == [[20, 40], [21, 41]]
    assert device.rows.status.skipped == 1


def test_a_new_header_may_put_the_columns_in_another_order(tmp_path):
    assert Device(tmp_path).append(f"{HEADER}1,20,40\nhumidity;temperature\n41;21\n") == [[20, 40], [21, 41]]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfHumidity , TEMPERATURE\r\n40, 20.5\r\n\r\n1042.5, 21.25\r\n",
        b"Greenhouse 4\n\nid;temperature;humidity\na;20,5;40\nb;21,25;1.042,5\n;;\nTotal;41,75;1.082,5\n",
        b'"temperature"\t"humidity"\tnote\n20.5\t40\t"a\tb"\n21.25\t"1,042.5"\t\n',
        b"# temperature humidity\n20.5   40\n 21.25 1.0425e3\n",
        b"temperature,humidity\r20.5,40\r21.25,1042.5\r",
        "temperature,humidity\n20.5,40\n21.25,1042.5\n".encode("utf-16"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_rows(tmp_path, content):
    device = Device(tmp_path)
    assert (device.append(content), device.rows.status.skipped) == (CLEAN, 0)


def test_a_parquet_file_is_read_whole_and_its_bad_rows_are_skipped_too(tmp_path):
    device = Device(tmp_path, "rows.parquet")
    pl.DataFrame({"humidity": [40.0, 7, 1042.5], "temperature": [20.5, None, 21.25]}).write_parquet(
        device.path
    )
    assert (device.read(), device.rows.status.skipped) == (CLEAN, 1)


def test_an_unclear_decimal_mark_is_named(tmp_path):
    with pytest.raises(InputError, match="decimals or thousands"):
        Device(tmp_path).append("temperature;humidity\n20;1,042\n")


def test_levels_classes_valid_ranges_and_a_window(tmp_path):
    keys = {"features": ["soil", "temperature"], "categories": {"soil": ["clay", "sand", "silt"]}}
    device = Device(
        tmp_path, model="logistic", classes=["dry", "wet"], valid={"Temperature": [-40, 85]}, window=2, **keys
    )
    rows = "clay,1,dry\nSilt,2,WET\npeat,3,dry\nsand,86,dry\nsand,4,damp\nsand,5,dry\n"
    assert device.append(f"soil,temperature,humidity\n{rows}") == [[0, 1, 2, 1], [1, 0, 5, 0]]
    assert device.rows.status.skipped == 3


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"valid": {"temp": [0, 1]}}, "unknown column 'temp'"), ({"valid": {"humidity": [9, 1]}}, "least")],
)
def test_a_valid_range_that_cannot_work_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        Device(tmp_path, **keys)


def test_with_local_rows_a_fleet_runs_for_good_unless_told_otherwise():
    problem = {"local": "/rows.csv", "target": "y", "features": ["x"]}
    assert [
        gossipguard.load_scenario({"problem": problem} | more).instances for more in ({}, {"instances": 2})
    ] == [0, 2]


def test_only_what_was_appended_is_read(tmp_path):
    device = Device(tmp_path)
    device.append(HEADER + "1,20,40\n" * 100)
    with device.path.open("r+b") as file:
        file.write(f"{HEADER}1,99".encode())
    assert device.append("2,21,41\n") == [[20, 40]] * 100 + [[21, 41]]


@pytest.mark.parametrize("how", ["rename", "copy and truncate"])
def test_rows_outlast_rotation_compression_and_a_restart(tmp_path, how):
    device, older = Device(tmp_path), tmp_path / "rows.csv.1"
    device.append(f"{HEADER}1,20,40\n")
    with device.path.open("a") as file:
        file.write("2,21,41\n")  # not read before the rotation
    if how == "rename":
        device.path.rename(older)
    else:
        older.write_bytes(device.path.read_bytes())
        os.truncate(device.path, 0)
    (tmp_path / "rows.csv.bak").write_text(f"{HEADER}0,0,0\n")
    everything = [[20, 40], [21, 41], [22, 42]]
    assert device.append("3,22,42\n") == everything
    (tmp_path / "rows.csv.1.gz").write_bytes(gzip.compress(older.read_bytes()))
    assert device.read() == everything
    older.unlink()
    assert device.read() == everything
    (tmp_path / "rows.csv.1.gz").unlink()
    device.restart()
    assert device.read() == [[22, 42]], "the header went with the oldest file"


def test_a_file_that_is_written_anew_replaces_the_rows(tmp_path):
    device = Device(tmp_path)
    device.append(f"{HEADER}1,20,40\n")
    device.path.write_text(f"{HEADER}1,30,50\n2,31,51\n")
    assert device.read() == [[30, 50], [31, 51]]


def test_a_read_that_hangs_is_reported_while_the_event_loop_goes_on(tmp_path, monkeypatch):
    device, released = Device(tmp_path), threading.Event()
    monkeypatch.setattr(own_rows, "TIME_OUT_S", 0.01)
    monkeypatch.setattr(device.rows.log, "read", lambda: released.wait(30) and None)

    async def watch():
        reading = asyncio.ensure_future(device.rows.read())
        while not reading.done() and not (trouble := device.rows.status.trouble):
            await asyncio.sleep(0.01)
        released.set()
        await reading
        return trouble

    with capture_logs():
        assert "has taken over" in asyncio.run(watch())
    assert not device.rows.status.trouble


@pytest.mark.parametrize("reading", [-999, 3.4e38])
def test_a_lone_wild_reading_is_set_aside_and_named(tmp_path, reading):
    device = Device(tmp_path)
    lines = [f"{k},{20 + k % 17},{40 + k % 5}\n" for k in range(500)]
    rows = device.append("".join([HEADER, *lines[:99], f"0,{reading},40\n", *lines[99:]]))
    assert (len(rows), device.rows.status.last_wild) == (500, f"temperature = {reading:g}")


def test_long_tails_rare_events_and_real_alarms_are_not_wild(shared_data):
    random, motes = np.random.default_rng(0), pl.read_csv(shared_data / "wsn_singlehop.csv")
    columns = [
        each[name].to_numpy()
        for each in motes.partition_by("mote_id")
        for name in ("humidity", "temperature")
    ]
    columns += [random.lognormal(0, 1.5, 5000), random.standard_t(3, 5000), 1.0 * (np.arange(5000) == 7)]
    assert [wild(each).sum() for each in columns] == [0] * len(columns)


@given(
    st.lists(st.binary(max_size=30) | st.text(',;"\t 01.e-\n\r#', max_size=30).map(str.encode), max_size=6)
)
def test_nothing_that_is_appended_loses_a_row_or_crashes(tmp_path_factory, pieces):
    device = Device(tmp_path_factory.mktemp("log"))
    device.append(f"{HEADER}1,20.5,40\n")
    for piece in pieces:
        device.append(piece)
    rows = device.append("\n2,21.25,1042.5\n")
    assert [rows[0], rows[-1]] == CLEAN and np.isfinite(rows).all()
