"""The engines beside their peers: tvopt, and a plain C loop as the machine's limit.

Usage: python benchmarks/targets.py [TVOPT_SCRIPT]
That script takes `pairwise|dpgm SIDE`, and prints tvopt's updates per CPU second on a torus.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import SEED, call, command, heading, row, torus

import gossipguard

HERE = Path(__file__).resolve().parent
TVOPT = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parents[1] / "shared/peers/tvopt_rate.py"


def printed_rate(*words: object) -> int:
    return max(int(subprocess.check_output(list(map(str, words)))) for _ in range(3))


def rate(scenario: dict, **options: object) -> float:
    """Updates per CPU second of the whole `gossipguard.run`, from the scenario to the saved summary."""
    cost = call(lambda: gossipguard.run(scenario, **options).summary.updates, 3)
    return cost.value / cost.cpu


def training_data() -> int:
    from gossipguard.engines.batch.network import IdealNetwork
    from gossipguard.engines.prepare import prepare

    attacked = prepare(gossipguard.load_scenario("paper", {"defence.kind": "none", "seed": SEED}))
    plans = attacked, attacked.with_attackers()
    return sum(int(IdealNetwork(plan, frames=1).play(range(10_000)).updates.sum()) for plan in plans)


def batch(folder: Path) -> None:
    subprocess.run(["cc", "-O3", "-march=native", HERE / "loop.c", "-o", folder / "loop"], check=True)
    peer, limit = printed_rate(sys.executable, TVOPT, "pairwise", 3), printed_rate(folder / "loop")
    heading("`batch`, per core", "updates/s", "times tvopt `pairwise`", "part of the C loop")
    cost = call(training_data, 3)
    rates = {"tvopt `pairwise`": peer, "C loop": limit, "the papers' training data": cost.value / cost.cpu}
    for kind in "none", "audit", "guard":
        rates[f"1,024 agents, `{kind}`"] = rate(
            torus(32, 32, ticks=2_000_000, defence={"kind": kind}), mode="batch"
        )
    for title, updates in rates.items():
        row(title, f"{updates:,.0f}", f"{updates / peer:.0f}", f"{updates / limit:.3f}")


def sim() -> None:
    heading(
        "`sim`, times tvopt `dpgm`", "`dpgm`, updates/s", "`none`", "`audit`", "`guard`", "`guard`, traces on"
    )
    for side in 3, 10, 32:
        peer = printed_rate(sys.executable, TVOPT, "dpgm", side)
        ticks = max(100_000, 222 * side**2)
        cases = ("none", False), ("audit", False), ("guard", False), ("guard", True)
        rates = [
            rate(torus(side, side, ticks=ticks, defence={"kind": kind}), trace=trace) for kind, trace in cases
        ]
        row(f"{side**2:,} agents", f"{peer:,}", *(f"{each / peer:.2f}" for each in rates))


def commands(folder: Path) -> None:
    heading("Command", "Cost")
    row("`--help`", min(command("--help") for _ in range(3)))
    for preset in "paper", "diabetes":
        row(f"`check {preset}`", min(command("check", preset) for _ in range(3)))
    large = [f"--set={change}" for change in ("topology.rows=250", "topology.cols=400", "ticks=5000000")]
    row(
        "`run --mode batch`: 100,000 agents, `guard`, 10 million updates",
        command("run", "paper", "--mode=batch", *large, f"--out={folder}/large"),
    )
    row(
        "`run paper`, 200,000 ticks",
        command("run", "paper", "--set=ticks=200000", "--picture=off", f"--out={folder}/run"),
    )
    row("`replay` of it", command("replay", folder / "run", f"--out={folder}/replay"))


if __name__ == "__main__":
    if not TVOPT.exists():
        sys.exit(f"needs the script that times tvopt: {TVOPT}")
    os.environ["GOSSIPGUARD_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = (
        "1"
    )
    with tempfile.TemporaryDirectory() as scratch:
        batch(Path(scratch))
        sim()
        commands(Path(scratch))
