"""Four motes for many simulated days, each with a day's window of its readings and a device's bounded trace.

    python benchmarks/fleet_year.py wsn_singlehop.csv DAYS MINUTES

Each mote repeats its readings, one in 5 s, and its agent gets them every so many minutes. A fifth agent lies,
is cut, and is switched off after an hour.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from measuring import heading, row

import gossipguard
from gossipguard.deploy.device.rotation import RotatingTrace
from gossipguard.engines.prepare import prepare
from gossipguard.engines.sim import Simulation, simulated_agent
from gossipguard.node.messages import encode
from gossipguard.node.rows import Stored

DAY, ROWS_A_DAY = 86_400 * 100, 17_280  # five agents take 100 ticks a second


class Year(Simulation):
    def __init__(self, table: Path, days: int, minutes: float, folder: Path) -> None:
        readings = pl.read_csv(table)
        pl.concat([readings, readings.head(4000).with_columns(mote_id=pl.lit(5, pl.Int64))]).write_csv(
            folder / "t.csv"
        )
        problem = {
            "path": folder / "t.csv",
            "owner": "mote_id",
            "target": "humidity",
            "features": ["temperature"],
        }
        scenario = {
            "ticks": days * DAY,
            "topology": {"kind": "ring", "n": 5},
            "problem": problem
            | {"arrivals": {"deliveries": int(days * 1440 / minutes), "until": days * DAY}},
            "attacker": {"agents": [5]},
            "fault": {"agents": [5], "start": DAY // 24},
        }
        plan = prepare(gossipguard.load_scenario(scenario))
        plan.rows = self.rows
        self.table, self.minutes, self.folder, self.days, self.sent = plan.problem, minutes, folder, days, 0
        super().__init__(plan, agents=[simulated_agent(config, tracing=True) for config in plan.configs()])
        self.writers = [RotatingTrace(folder / agent.id, agent.config.info) for agent in self.agents]
        carry = self.broker._carry

        def counted(now, listeners, message, sound):
            self.sent += len(encode(message)) * (1 + len(listeners))
            return carry(now, listeners, message, sound)

        self.broker._carry = counted
        self.clock.process(self.report())

    def rows(self, agent: int, deliveries: int = 0) -> Stored:
        features, targets = self.table.shard(agent)
        held = (int(deliveries * self.minutes * 12) + np.arange(ROWS_A_DAY)) % len(targets)
        return Stored.of(features[held], targets[held])

    def report(self):
        heading(
            "Day", "Resident MiB", "Trace MB on disk", "Messages, MB a day", "Steps a day", "Slope", "Proofs"
        )
        step, sent, steps, agent = max(1, self.days // 6), 0, 0, self.agents[0]
        for day in range(step, self.days + 1, step):
            yield self.clock.timeout(day * DAY - 1 - self.clock.now)
            disk = sum(path.stat().st_size for path in (self.folder / "1").rglob("*.trace"))
            moved, taken = (self.sent - sent) / 4e6 / step, (agent.steps - steps) // step
            memory, slope = psutil.Process().memory_info().rss / 2**20, agent.settled.estimate[0]
            row(
                day,
                f"{memory:.0f}",
                f"{disk / 1e6:.0f}",
                f"{moved:.1f}",
                taken,
                f"{slope:.3f}",
                len(agent.neighbourhood.proofs),
            )
            sent, steps = self.sent, agent.steps


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Year(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), Path(scratch)).run()
