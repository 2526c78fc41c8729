"""Simulation testing: whole scenarios drawn from seeds, run in `sim`, and held to the invariants."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tomli_w

from ....engines.prepare import prepare
from ....scenarios.loading import load_scenario
from ....scenarios.parsing import Tables
from ..runner import Runner
from ..runner.jobs import Entry, Job
from .drawing import draw_scenario
from .invariants import INVARIANTS, Trial


class Breach(NamedTuple):
    invariant: str
    detail: str


class Failure(NamedTuple):
    seed: int
    breach: Breach
    scenario: str  # the smallest scenario file found that breaks the same invariant


def fuzz(seeds: range, defence: str = "guard", workers: int = 1) -> Iterator[Failure | None]:
    """For each seed as it ends, its failure or None."""
    for entries in Runner(workers).run([Job("fuzz", partial(_try_seeds, defence), seeds=seeds)]):
        for entry in entries:
            died = entry.failure and Failure(entry.seed, Breach("nothing crashes", entry.failure), "")
            yield died or entry.result


def _try_seeds(defence: str, job: Job, _: object) -> list[Entry]:
    return [Entry(cell=job.cell, seed=seed, result=try_seed(seed, defence)) for seed in job.seeds]


def try_seed(seed: int, defence: str = "guard") -> Failure | None:
    tables = draw_scenario(seed, defence)
    if not (breach := first_breach(tables)):
        return None
    while simpler := next(_still_failing(tables, breach), None):
        tables, breach = simpler
    return Failure(seed, breach, tomli_w.dumps(tables))


def first_breach(tables: Tables) -> Breach | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            trial = Trial.run(prepare(load_scenario(tables)), Path(folder, "traces"))
            for invariant in INVARIANTS:
                if detail := invariant(trial):
                    return Breach(invariant.__name__.replace("_", " "), detail)
        except Exception as error:
            return Breach("nothing crashes", f"{type(error).__name__}: {error}")
    return None


def _still_failing(tables: Tables, breach: Breach) -> Iterator[tuple[Tables, Breach]]:
    for candidate in _simplifications(tables):
        if (found := first_breach(candidate)) and found.invariant == breach.invariant:
            yield candidate, found


def _simplifications(tables: Tables) -> Iterator[Tables]:
    for key in ("fault", "attacker"):
        for number in range(len(tables[key])):
            yield tables | {key: tables[key][:number] + tables[key][number + 1 :]}
    for key in ("latency_ms", "jitter_ms", "loss"):
        if tables["network"][key]:
            yield tables | {"network": tables["network"] | {key: 0}}
    if tables["instances"] > 1:
        yield tables | {"instances": 1}
