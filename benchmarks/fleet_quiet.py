"""Four motes on a ring, with the defaults: how soon they fit their growing logs, and what rest costs.

    unshare -n sh -c 'ip link set lo up && python benchmarks/fleet_quiet.py wsn_singlehop.csv MINUTES'

The table is Suthaharan et al.'s single-hop sensor data. In a network namespace of its own, all that crosses
loopback is the fleet's, with its TLS, TCP and IP headers.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fleet import Fleet, MoteLogs, until

POOLED, MOTES, READING_S = -0.533063, "1234", 5


def slopes(fleet: Fleet, which: str) -> np.ndarray:
    return np.array(
        [(fleet.model(mote).get(which) or {"estimate": [np.inf]})["estimate"][0] for mote in MOTES]
    )


def report_a_minute_later(fleet: Fleet, event: str) -> None:
    began = right = time.monotonic()
    while (now := time.monotonic()) < began + 60:
        right = right if np.abs(slopes(fleet, "completed") - POOLED).max() < 0.02 else now
        time.sleep(0.2)
    off = [np.abs(slopes(fleet, which) - POOLED).max() for which in ("completed", "current")]
    print(f"{event}: within 0.02 from {right - began:.0f} s; at 60 s {off[0]:.1g}, current {off[1]:.1g}")


def counters(fleet: Fleet) -> np.ndarray:
    """Each mote's CPU seconds and bytes written, and its part of the bytes moved."""
    moved = psutil.net_io_counters(pernic=True)["lo"].bytes_sent / len(MOTES)
    processes = [psutil.Process(fleet.processes[mote].pid) for mote in MOTES]
    return np.array(
        [[sum(each.cpu_times()[:4]), each.io_counters().write_bytes, moved] for each in processes]
    )


def measure_rest(fleet: Fleet, logs: MoteLogs, minutes: float) -> None:
    before, began = counters(fleet), time.monotonic()
    for reading in range(int(60 * minutes / READING_S)):
        for mote in MOTES:
            with logs.paths[mote].open("a") as log:
                log.write(logs.lines[mote][reading % 400])
        time.sleep(READING_S)
    cpu, written, moved = (counters(fleet) - before).max(axis=0) / (time.monotonic() - began)
    memory = max(psutil.Process(fleet.processes[mote].pid).memory_info().rss for mote in MOTES) / 2**20
    print(
        f"at rest: {cpu:.2%} of a core, {written * 0.0864:.1f} MB written, {moved * 0.0864:.1f} moved a day"
    )
    print(f"{memory:.0f} MiB resident; cuts: {sorted(fleet.cuts())}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        logs = MoteLogs(Path(sys.argv[1]), Path(scratch))
        with Fleet(Path(scratch, "fleet"), logs.scenario).start_all() as fleet:
            fleet.gossips()
            logs.grow(seconds=40)
            report_a_minute_later(fleet, "after the last row")
            for lost in ("3", "34", "234", "1234"):
                for mote in lost:
                    fleet.kill(mote)
                time.sleep(80)
                for mote in lost:
                    fleet.start(mote)
                report_a_minute_later(fleet, f"after motes {', '.join(lost)} were down for 80 s")
            until(lambda: all(map(fleet.is_quiet, MOTES)))
            measure_rest(fleet, logs, float(sys.argv[2]))
