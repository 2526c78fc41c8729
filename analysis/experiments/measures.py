"""The score by which runs are compared. A table names it in `ranked_by`, unless that is the excess loss."""

from typing import Any, NamedTuple

import polars as pl

COLUMN = "ranked_by"
SHARES = ("accuracy", "worst_accuracy", "backdoor")  # of the rows, so from 0 to 1


class Measure(NamedTuple):
    column: str = "excess_loss"

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Measure":
        return cls(*table[COLUMN].drop_nulls()[:1]) if COLUMN in table.columns else cls()

    @property
    def title(self) -> str:
        return self.column.replace("_", " ")

    @property
    def sign(self) -> int:
        """Times this, more is worse."""
        return -1 if self.column == "accuracy" else 1

    @property
    def interval(self) -> tuple[str, str, str]:
        return self.column, f"{self.column}_low", f"{self.column}_high"

    @property
    def clean(self) -> str:
        """A ranking's column for the run without an attack."""
        return "clean_accuracy" if self.column == "accuracy" else "clean_loss"

    def text(self, value: float, digits: int = 2) -> str:
        return f"{value:.1%}" if self.column in SHARES else f"{value:.{digits}g}"

    def overlap(self, one: dict[str, Any], other: dict[str, Any]) -> bool | None:
        """Of two rows' intervals. None if either has none."""
        _, low, high = self.interval
        if one[low] is None or other[low] is None:
            return None
        return bool(one[low] <= other[high] and other[low] <= one[high])


def without_usual_measure(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(COLUMN) if (table[COLUMN].drop_nulls() == Measure().column).all() else table
