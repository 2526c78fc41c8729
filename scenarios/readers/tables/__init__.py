"""Reading a table of rows to fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..options import TableSource


@dataclass(frozen=True, eq=False)
class Table:
    origin: str  # the file or data set, for messages
    features: NDArray[np.float64]  # N x p, in the user's units
    target: NDArray[np.float64]
    names: list[str]  # of the p features; a category's level is `column=level`
    classes: list[str] | None
    owners: list[str] | None
    sort_key: NDArray[np.float64] | None
    notes: list[str]
    recipe: TableSource  # give it a path, and another file is encoded exactly as this one was
