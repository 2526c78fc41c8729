"""How near the agents get to the pooled fit on hard tables, and how far `guard` moves it with no attacker."""

import tempfile
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import polars as pl
from measuring import SEED, heading, row

import gossipguard
from gossipguard.analysis.results.metrics import measure
from gossipguard.analysis.runs import evaluate
from gossipguard.engines.prepare import prepare
from gossipguard.engines.sim import run_sim

FAULTS = {
    "calm": {},
    "20% loss": {"network": {"loss": 0.2}},
    "latency": {"network": {"latency_ms": 60, "jitter_ms": 40}},
    "a crash": {"fault": {"agents": [2], "start": 1000}},
    "a liar": {"attacker": {"start": 700}},
}


def write_tables(folder: Path) -> dict[str, dict]:
    random, problems = np.random.default_rng(SEED), {}

    def add(title: str, columns: dict, **keys: object) -> None:
        pl.DataFrame(columns).write_csv(path := folder / f"{len(problems)}.csv")
        problems[title] = {"path": path, "target": "y", **keys}

    x = random.uniform(0, 10, 900)
    powers = {f"x{k}": x**k for k in range(1, 7)}
    add("six powers of x, sorted by x", powers | {"y": np.sin(x) + random.normal(0, 0.2, 900)}, sort_by="x1")
    time, celsius = 1.7e9 + random.uniform(0, 3e6, 3000), random.normal(15, 5, 3000)
    columns = {"time": time, "celsius": celsius, "kelvin": celsius + random.normal(273.15, 0.01, 3000)}
    add("timestamps and twin columns", columns | {"y": 1e-6 * time + random.normal(celsius)}, sort_by="time")
    owner = random.integers(1, 10, 2000)
    columns = {
        "owner": owner,
        "site": owner,
        "x": (x := random.normal(owner)),
        "y": random.normal(x + np.sin(owner)),
    }
    add("an indicator for each owner", columns, owner="owner", categories={"site": [*range(1, 10)]})
    owner, x = random.choice(9, 20_000, p=2 ** np.arange(9) / 511) + 1, random.lognormal(0, 1.5, (3, 20_000))
    columns = {"owner": owner, "a": x[0], "b": x[1], "c": x[0] + x[2], "y": random.normal([1, 2, 3] @ x, 5)}
    add("skewed columns, 40 to 10,000 rows each", columns, owner="owner")
    x = random.normal(size=(4, 5000))
    columns = {"a": x[0], "b": x[0] + x[1] / 100, "c": x[2], "d": x[3]}
    columns["y"] = (random.logistic(size=5000) + x[0] + 2 * x[2] > 6).astype(int)
    add("a rare class and twin columns", columns, model="logistic")
    add("the same, with that class at one owner", columns, model="logistic", sort_by="y")
    return problems | {
        "breast cancer, with a ridge": {"dataset": "breast-cancer", "model": "logistic", "penalty": 0.001},
        "diabetes": {"dataset": "diabetes"},
        "diabetes by age": {"dataset": "diabetes", "sort_by": "age"},
    }


def plan_of(scenario: dict, defence: str):
    return prepare(gossipguard.load_scenario(scenario, {"defence.kind": defence, "seed": SEED}))


def distance(scenario: dict, defence: str) -> tuple[float, int]:
    summary = evaluate(plan_of(scenario, defence))
    return summary.standard_errors, len(summary.held_back)


def leaving_one_out(scenario: dict) -> float:
    """How far the pooled fit moves without its most influential owner, in standard errors."""
    plan = plan_of(scenario, "none").with_settings(ticks=1)
    accuracy = measure(plan, run_sim(plan))
    pooled, best, everyone = accuracy.pooled, accuracy.optimum, np.arange(plan.settings.agents)
    fits = [pooled.optimum([0], everyone != agent, best) for agent in everyone]
    return pooled.precision(everyone >= 0, best[0]).distances(np.vstack(fits) - best).max()


def line(title: str, scenario: dict) -> list[str]:
    audited = [f"{distance(scenario | fault, 'audit')[0]:.1g}" for fault in FAULTS.values()]
    guarded, held_back = distance(scenario, "guard")
    return [title, *audited, f"{guarded:.2g} ({held_back})", f"{leaving_one_out(scenario):.2g}"]


def updates_needed() -> int:
    """On diabetes by age, to get every agent within 0.1 standard errors. A relayed summary is one."""
    scenario = {"problem": {"dataset": "diabetes", "sort_by": "age"}}
    summaries = (evaluate(plan_of(scenario | {"ticks": ticks}, "audit")) for ticks in range(50, 9000, 25))
    return next(each.updates for each in summaries if each.standard_errors <= 0.1) + 9 * 9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Pool() as pool:
        heading("Table", *FAULTS, "`guard`, calm (held back)", "without one owner")
        scenarios = [(title, {"problem": each}) for title, each in write_tables(Path(scratch)).items()]
        for cells in pool.starmap(line, scenarios, 1):
            row(*cells)
    print(f"\nUpdates to reach 0.1 standard errors on diabetes by age: {updates_needed():,}")
