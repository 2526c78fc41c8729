"""Means over seeds, with confidence intervals."""

from collections.abc import Sequence

import polars as pl

from .measures import SHARES

CONFIDENCE = 0.95


def mean_intervals(runs: pl.DataFrame, by: Sequence[str], measures: Sequence[str]) -> pl.DataFrame:
    """A row for each group: `runs`, and for each measure `x` its mean `x` with `x_low` and `x_high`.

    The interval is Student's, over the values that are not null. It needs two of them. It ends at 0 unless
    a value is negative, and that of a share ends at 1.
    """
    columns = [pl.len().alias("runs")]
    for name in measures:
        values = pl.col(name).cast(pl.Float64)
        columns.append(
            pl.struct(mean=values.mean(), spread=values.std(), size=values.count(), least=values.min()).alias(
                name
            ),
        )
    groups = runs.group_by(by, maintain_order=True).agg(columns) if by else runs.select(columns)
    return groups.select(
        *groups[:, : len(by) + 1], *(each for name in measures for each in _bounds(groups[name]))
    )


def _bounds(moments: pl.Series) -> list[pl.Series]:
    from scipy.special import stdtrit

    name, (mean, spread, size, least) = moments.name, moments.struct.unnest()
    half = pl.Series(stdtrit(size.to_numpy() - 1.0, (1 + CONFIDENCE) / 2)) * spread / size.sqrt()
    low = (mean - half).zip_with(least.fill_null(0) < 0, (mean - half).clip(0))
    high = (mean + half).clip(None, 1) if name in SHARES else mean + half
    return [mean.alias(name), low.alias(f"{name}_low"), high.alias(f"{name}_high")]
