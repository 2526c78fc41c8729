"""What a sweep is to run. A cell is one combination of the varied values, and it is run on each seed."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ....common.errors import InputError
from ....node.attacks import Attack
from ....node.objectives import Objective
from ....node.optimisers import Optimiser
from ....scenarios.loading import Source, about, load_scenario
from ....scenarios.parts import build_part, defences, metrics
from ....scenarios.planning import make_plan
from ....scenarios.schema import Scenario
from ....scenarios.topologies import Topology
from ..runner.user_files import UserFiles

Mode = Literal["auto", "sim", "batch"]
MAX_CELLS = 100_000
MAX_RUNS = 10_000_000


class Cell(NamedTuple):
    values: tuple[Any, ...]
    scenario: Scenario
    digest: str  # of all that its results depend on


@dataclass(frozen=True)
class Design:
    keys: list[str]
    cells: list[Cell]
    seeds: int
    files: UserFiles


def design_sweep(
    source: Source,
    vary: Mapping[str, Iterable[Any]],
    seeds: int,
    changes: Mapping[str, Any],
    mode: Mode,
    send: Iterable[str | Path],
) -> Design:
    """Refuses here what no seed could run: unknown keys and kinds, values out of range, and missing files."""
    if mode not in get_args(Mode):
        raise InputError(f"unknown mode {mode!r}; choose auto, sim or batch")
    axes = {key: _axis(key, values, changes) for key, values in vary.items()}
    _check_size(math.prod(map(len, axes.values())), seeds)
    files, cells = UserFiles(send), dict[str, Cell]()
    for values in itertools.product(*axes.values()):
        scenario = load_scenario(source, {**changes, **dict(zip(axes, values, strict=True))})
        with about(source):
            _check_parts(scenario)
            cell = Cell(values, scenario, files.pack(scenario, mode))
        if (twin := cells.setdefault(cell.digest, cell)) is not cell:
            first, second = (", ".join(map(label, each.values)) for each in (twin, cell))
            raise InputError(f"--vary: ({first}) and ({second}) are the same scenario")
    with about(source):
        _check_that_one_runs(cells.values())
    return Design(list(axes), list(cells.values()), seeds, files)


def label(value: Any) -> str:
    """A varied value, as it would be typed."""
    return str(value) if isinstance(value, str | Path) else json.dumps(value, ensure_ascii=False, default=str)


def _axis(key: str, values: Iterable[Any], changes: Mapping[str, Any]) -> list[Any]:
    if key.strip().lower() == "seed":
        raise InputError(
            "--vary seed: give the number of seeds with --seeds, and the first with --set seed=N"
        )
    if key in changes:
        raise InputError(f"{key} is both set and varied")
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"--vary {key}: expected a list of values, got {values!r}")
    if not (listed := list(itertools.islice(values, MAX_CELLS + 1))):
        raise InputError(f"--vary {key}: give at least one value")
    return [value.tolist() if isinstance(value, np.generic | np.ndarray) else value for value in listed]


def _check_size(cells: int, seeds: int) -> None:
    if seeds < 1:
        raise InputError(f"--seeds: expected 1 or more, got {seeds}")
    if cells > MAX_CELLS or cells * seeds > MAX_RUNS:
        raise InputError(f"a sweep may have {MAX_CELLS:,} combinations and {MAX_RUNS:,} runs at most")


def _check_parts(scenario: Scenario) -> None:
    build_part(Topology, scenario.topology, "topology")
    build_part(Objective, scenario.problem, "problem")
    if scenario.optimiser.kind:
        build_part(Optimiser, scenario.optimiser, "optimiser")
    defences(scenario.defence)
    metrics(scenario.problem)
    for number, section in enumerate(scenario.attacker, 1):
        build_part(Attack, section, f"attacker[{number}]")


def _check_that_one_runs(cells: Iterable[Cell]) -> None:
    """A fault of some combinations is recorded with their runs. One that all share is the scenario's."""
    complaint = None
    for cell in cells:
        try:
            make_plan(cell.scenario)
        except InputError as error:
            complaint = complaint or error
        except Exception:  # a plug-in's, which may fail on this seed alone
            return
        else:
            return
    assert complaint
    raise complaint
