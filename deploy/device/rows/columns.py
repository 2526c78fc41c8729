"""The columns that an agent needs from its table: how to read a cell of each, and how they become rows."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ....common.ids import agent_id
from ....common.lanes import Array
from ....common.wording import quoted
from ....node.config import Scaling
from ....node.rows import Rows
from ....scenarios.readers.options import LogSource
from ....scenarios.readers.spelling import fold, written_with

LARGEST = 1e100
NUMBERS = {mark: re.compile(written_with(mark)) for mark in ".,"}


class Column:
    def __init__(self, name: str, levels: Sequence[object], valid: tuple[float, float] | None) -> None:
        self.name, (self.least, self.greatest) = name, valid or (-LARGEST, LARGEST)
        self.levels = {fold(agent_id(level)): float(at) for at, level in enumerate(levels)}

    def read(self, cell: str, mark: str) -> float:
        """A number, or a level's position. Raises ValueError with the cause."""
        if self.levels:
            if (level := self.levels.get(cell, self.levels.get(fold(agent_id(cell))))) is None:
                raise ValueError(f"{quoted(cell)} is no level of {self.name}")
            return level
        value = _number(cell, mark)
        if not (self.least <= value <= self.greatest and abs(value) <= LARGEST):
            cause = "no number" if math.isnan(value) else "outside the valid range"
            raise ValueError(f"{quoted(cell)}, for {self.name}, is {cause}")
        return value


class Columns:
    """The last of `all` is the target."""

    def __init__(self, source: LogSource, scaling: Scaling, labels: bool) -> None:
        valid = {fold(name): limits for name, limits in source.valid.items()}
        categories = {fold(name): levels for name, levels in source.categories.items()}
        indicators = {
            fold(f"{name}={agent_id(level)}"): (name, at)
            for name, levels in source.categories.items()
            for at, level in enumerate(levels)
        }
        features = [indicators.get(fold(name), (name, None)) for name in scaling.features]
        places = {name: at for at, name in enumerate(dict.fromkeys(name for name, _ in features))}
        self.features = [(places[name], level) for name, level in features]
        self.all = [Column(name, categories.get(fold(name), ()), valid.get(fold(name))) for name in places]
        target, classes = source.target or scaling.target, (source.classes or (0, 1)) if labels else ()
        self.all.append(Column(target, classes, valid.get(fold(target))))
        self.titles = [fold(column.name) for column in self.all]

    def rows(self, table: Array) -> Rows:
        features = np.empty((len(table), len(self.features)))
        for feature, (column, level) in zip(features.T, self.features, strict=True):
            feature[:] = table[:, column] if level is None else table[:, column] == level
        return features, table[:, -1].copy()


def _number(cell: str, mark: str) -> float:
    try:
        if mark == "." and "_" not in cell:
            return float(cell)
    except ValueError:
        pass
    if not NUMBERS[mark].match(cell := cell.strip()):
        return math.nan
    return float(re.sub(rf"[^-+−\deE{mark}]", "", cell).replace(",", ".").replace("−", "-"))
