"""A whole small scenario, drawn from a seed."""

import random

from ....common import kinds
from ....node.attacks import Attack
from ....node.optimisers import Optimiser
from ....scenarios.parsing import Tables

WAKE_MS = 50
CONTINUOUS_WAKES = 2000
COLUMNS = {
    "diabetes": ["age", "sex", "bmi", "bp", "s1", "s3", "s5"],
    "breast-cancer": ["mean radius", "mean texture", "mean smoothness", "mean symmetry"],
}


def draw_scenario(seed: int, defence: str = "guard") -> Tables:
    draw = random.Random(seed)
    topology, n = _topology(draw)
    ticks, instances = n * draw.randint(60, 100), draw.choice([1] * 7 + [2])
    agents, tick_ms = [str(i) for i in range(1, n + 1)], WAKE_MS / n
    attackers = draw.sample(agents, min(draw.choice([0, 1, 1, 1, 2, 3]), (n - 1) // 2))
    groups = [attackers] if draw.random() < 0.7 else [[agent] for agent in attackers]
    tables: Tables = {
        "name": f"fuzz-{seed}",
        "seed": seed,
        "instances": instances,
        "ticks": ticks,
        "topology": topology,
        "problem": _problem(draw),
        "optimiser": draw.choice([{}, {}, *({"kind": kind} for kind in kinds.names(Optimiser))]),
        "attacker": [_attacker(draw, group, ticks) for group in groups if group],
        "defence": {"kind": defence},
        "network": {
            "wake_ms": WAKE_MS,
            "latency_ms": round(tick_ms * draw.choice([0, 0, 0.5, 3, 20]), 2),
            "jitter_ms": round(tick_ms * draw.choice([0, 0, 0, 1, 10]), 2),
            "loss": draw.choice([0, 0, 0.05, 0.2]),
        },
        "fault": [_fault(draw, agents, ticks * instances) for _ in range(draw.choice([0, 1, 1, 2, 3]))],
    }
    if defence == "guard" and draw.random() < 0.3:
        tables["defence"]["budget"] = draw.choice([2.0, 6.0])
    if tables["problem"]["kind"] == "table" and draw.random() < 0.05:  # these take 20 times as long
        _let_rows_arrive(draw, tables, agents)
    return tables


def _let_rows_arrive(draw: random.Random, tables: Tables, agents: list[str]) -> None:
    """Any set of the agents may lose power, also once all have gone quiet."""
    problem, wakes = tables["problem"], len(agents)
    arrivals = {"part": draw.choice([0.5, 0.99, 1.0]), "deliveries": draw.choice([1, 3, 30])}
    problem["arrivals"] = arrivals | {"until": wakes * draw.randint(20, 500)}
    if draw.random() < 0.4:
        problem["window"] = draw.randint(20, 60)
        problem["arrivals"]["drift"] = draw.choice([0, 100]) * (problem["model"] != "logistic")
    if draw.random() < 0.6:
        start, lost = wakes * draw.randrange(700), draw.sample(agents, draw.randint(1, len(agents)))
        stop = start + wakes * draw.randint(1, 400)
        tables["fault"].append({"kind": "crash", "agents": lost, "start": start, "stop": stop})
    tables["instances"], tables["ticks"] = 1, wakes * CONTINUOUS_WAKES


def _topology(draw: random.Random) -> tuple[Tables, int]:
    n = draw.randint(5, 10)
    choices: list[tuple[Tables, int]] = [
        ({"kind": "torus", "rows": 3, "cols": 3}, 9),
        ({"kind": "ring", "n": n - 2}, n - 2),
        ({"kind": "complete", "n": n // 2}, n // 2),
        ({"kind": "small-world", "n": n, "degree": 4, "rewire": 0.4}, n),
        ({"kind": "small-world", "n": n, "degree": 2, "rewire": 0.5}, n),
        ({"kind": "random-regular", "n": n + n % 2, "degree": 3}, n + n % 2),
    ]
    return draw.choice(choices)


def _problem(draw: random.Random) -> Tables:
    if draw.random() < 0.4:
        return {"kind": "least-squares", "dim": draw.choice([1, 2, 2, 3, 6]), "noise": draw.choice([0, 0.3])}
    model = draw.choice(["linear", "linear", "logistic", "huber", "absolute"])
    dataset = "breast-cancer" if model == "logistic" else "diabetes"
    features = draw.sample(COLUMNS[dataset], draw.randint(1, 4))
    problem: Tables = {"kind": "table", "dataset": dataset, "model": model, "features": features}
    extras: list[Tables] = [
        {},
        {},
        {"sort_by": features[0]},
        {"sort_by": "target"},
        {"batch": 8},
        {"box": 0.3},
        {"penalty": 0.1 * (model != "absolute")},
    ]
    return problem | draw.choice(extras)


def _attacker(draw: random.Random, agents: list[str], ticks: int) -> Tables:
    kind = draw.choice(kinds.names(Attack))
    strengths = {key: draw.choice(values) for key, values in kinds.find(Attack, kind).tuning.items()}
    return {
        "agents": agents,
        "kind": kind,
        "start": draw.choice([0, draw.randrange(ticks // 3)]),
        **strengths,
    }


def _fault(draw: random.Random, agents: list[str], ticks: int) -> Tables:
    kind, start = draw.choice(["crash", "partition", "slow"]), draw.randrange(ticks // 3)
    size = draw.randint(1, len(agents) // 2) if kind == "partition" else 1
    fault = {"kind": kind, "agents": draw.sample(agents, size), "start": start}
    return fault if draw.random() < 0.15 else fault | {"stop": start + draw.randint(1, ticks // 4)}
