"""The unit of every experiment: some seeds of one cell, and the entry that each seed gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from ....scenarios.planning import TableReader
from ....scenarios.schema import Scenario


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True):
    cell: str
    seed: int
    failure: str | None = None
    result: Any = None


class Job(NamedTuple):
    cell: str  # stands for all that its results depend on
    work: Callable[[Any, TableReader], Sequence[Entry]]  # takes this job; workers must be able to import it
    scenario: Scenario = Scenario()
    seeds: Any = range(1)  # a sequence or array of whole numbers
    title: str = "running"
