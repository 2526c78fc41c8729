"""Training networks beside a plain PyTorch gossip loop: speed, accuracy without an attacker, and memory.

Usage: python benchmarks/networks.py [speed | memory | accuracy [DATASET] | strengths ARENA_FOLDER DIRICHLET]
It needs Debian's dataset-fashion-mnist. The last two take many minutes, and run only when named.
The speed's peer is a script that takes `small|wide|conv`, and prints its updates per CPU second.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy and PyTorch read it

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import torch
from measuring import SEED, call, command, heading, row

import gossipguard
from gossipguard.analysis.experiments.arena.tuning import grid
from gossipguard.analysis.experiments.intervals import mean_intervals
from gossipguard.analysis.runs import evaluate
from gossipguard.common import kinds
from gossipguard.engines.prepare import prepare
from gossipguard.scenarios.plan import Plan

PEER = Path(__file__).resolve().parents[2] / "shared/peers/torch_loop.py"
FASHION = {"problem.dataset": "fashion-mnist"}
CLEAN = {"seed": SEED, "attacker.count": 0}
SIZES = {
    "small": {},
    "wide": FASHION | {"problem.hidden": 128},
    "conv": FASHION | {"problem.model": "convnet"},
}
SEEDS = {"digits": 8, "fashion-mnist": 3}  # the digits have few test rows, so seeds differ by a point


def rate(changes: dict) -> float:
    """Of a whole `gossipguard.run`: reading, training, traces, scoring over time and saving."""
    repeats = 1 if "problem.model" in changes else 2
    cost = call(lambda: gossipguard.run("digits", changes=CLEAN | changes).summary.updates, repeats)
    return cost.value / cost.cpu


def speed() -> None:
    heading("Network", "The loop's updates a CPU second", "`none`, times that", "`guard`")
    for name, changes in SIZES.items():
        loop = max(int(subprocess.check_output([sys.executable, PEER, name])) for _ in range(2))
        row(
            name,
            f"{loop:,}",
            *(f"{rate(changes | {'defence.kind': d}) / loop:.2f}" for d in ("none", "guard")),
        )


def memory() -> None:
    heading("Weights, on 20 agents under `guard`", "Cost of 300 ticks", "Traces")
    for hidden, attack in [(126, "gradient-flip"), (1258, "gradient-flip"), (1258, "gaussian")]:
        changes = FASHION | {"problem.hidden": hidden, "ticks": 300, "attacker.kind": attack}
        with tempfile.TemporaryDirectory() as folder:
            cost = command(
                "run", "digits", *(f"--set={k}={v}" for k, v in changes.items()), f"--out={folder}/run"
            )
            traces = sum(path.stat().st_size for path in Path(folder, "run/traces").iterdir())
        row(f"{795 * hidden + 10:,}, `{attack}`", cost, f"{traces / 1e6:.0f} MB")


def plain_loop(plan: Plan) -> float:
    """Mean test accuracy of pairwise gossip in PyTorch, with the plan's graph, split and default training."""
    torch.manual_seed(plan.scenario.seed)
    problem, n, ticks = plan.problem, plan.settings.agents, plan.settings.ticks
    centre, scale = problem.features.mean(), problem.features.std()

    def tensors(images: np.ndarray, labels: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.tensor((images - centre) / scale).float(), torch.tensor(labels).long()

    shards = [tensors(*problem.shard(agent)) for agent in range(n)]
    modules = [problem.objective.network(plan.settings.neural.features) for _ in range(n)]
    for module in modules:
        module.load_state_dict(modules[0].state_dict())
    optimisers = [torch.optim.SGD(module.parameters(), 1.0, momentum=0.9) for module in modules]
    for tick in range(ticks):
        i = int(torch.randint(n, ()))
        j = plan.neighbours(i)[torch.randint(len(plan.neighbours(i)), ())]
        with torch.no_grad():
            for one, other in zip(modules[i].parameters(), modules[j].parameters(), strict=True):
                other.copy_(one.lerp_(other, 0.5))
        for k in (k for k in (i, j) if len(shards[k][1])):
            images, labels = shards[k]
            chosen = torch.randint(len(labels), (32,))
            optimisers[k].param_groups[0]["lr"] = 0.03 * (1 - tick / ticks)
            optimisers[k].zero_grad()
            torch.nn.functional.cross_entropy(modules[k](images[chosen]), labels[chosen]).backward()
            optimisers[k].step()
    images, labels = tensors(*problem.held_out)
    with torch.no_grad():
        guesses = [torch.cat([module(part).argmax(1) for part in images.split(100)]) for module in modules]
    return float((torch.stack(guesses) == labels).float().mean())


def accuracy(*datasets: str) -> None:
    heading("Data", "Model", "Dirichlet", "Plain loop", "`guard`", "Difference by seed, in points")
    for dataset in datasets or SEEDS:
        for model in ("mlp", "convnet"):
            for dirichlet in (1, 0.1):
                problem, scores = {"dataset": dataset, "model": model, "dirichlet": dirichlet}, []
                for seed in range(SEED, SEED + SEEDS[dataset]):
                    changes = CLEAN | {"seed": seed, "problem": problem}
                    plan = prepare(gossipguard.load_scenario("digits", changes))
                    scores.append((plain_loop(plan), evaluate(plan).metrics["accuracy"]))
                means = (f"{mean:.1%}" for mean in np.mean(scores, axis=0))
                row(*problem.values(), *means, ", ".join(f"{100 * (b - a):+.1f}" for a, b in scores))


def strengths(folder: str, dirichlet: str) -> None:
    """The arena tunes an attack on one seed. Here `guard` meets each strength on all that it scored."""
    seeds = pl.read_csv(Path(folder, "runs.csv")).filter(attack="none", defence="guard")["seed"]
    heading("Attack", "Strength", "`guard`'s accuracy")
    for kind in ("matched-flip",):
        for keys in grid([kinds.find(gossipguard.Attack, kind)], {}):
            changes = {"problem.dirichlet": float(dirichlet), "attacker.kind": kind}
            changes |= {f"attacker.{key}": value for key, value in keys.items()}
            plans = (prepare(gossipguard.load_scenario("digits", changes | {"seed": seed})) for seed in seeds)
            scores = pl.DataFrame({"accuracy": [evaluate(plan).metrics["accuracy"] for plan in plans]})
            row(
                kind,
                keys,
                "{1:.1%} ({2:.1%} to {3:.1%})".format(*mean_intervals(scores, [], ["accuracy"]).row(0)),
            )


if __name__ == "__main__":
    parts = {"speed": speed, "memory": memory, "accuracy": accuracy, "strengths": strengths}
    for name in sys.argv[1:2] or ("speed", "memory"):
        parts[name](*sys.argv[2:])
