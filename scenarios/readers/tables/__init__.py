"""Reading a table of rows to fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..options import TableSource


@dataclass(frozen=True, eq=False)
class Table:
    origin: str  # the file or data set, for messages
    features: NDArray[Any]  # N x p in float64 and the user's units, or N images with their channels first
    target: NDArray[np.float64]
    names: list[str]  # of the p features, or the channels; a category's level is `column=level`
    classes: list[str] | None
    owners: list[str] | None
    sort_key: NDArray[np.float64] | None
    notes: list[str]
    recipe: TableSource  # give it a path, and another file is encoded exactly as this one was
    test: tuple[NDArray[Any], NDArray[np.float64]] | None = None  # features and targets that came for testing
