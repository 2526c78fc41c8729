"""Defences in the order of their worst case."""

import polars as pl

from ....node.trace import ORACLE
from ..measures import COLUMN, Measure

YARDSTICK = ORACLE  # it is told who attacks, so it is shown and not ranked


def rank(results: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(map(_rank_scenario, results.partition_by("scenario")), how="diagonal_relaxed")


def _rank_scenario(results: pl.DataFrame) -> pl.DataFrame:
    measure, ranked = Measure.of(results), pl.col("defence") != YARDSTICK
    harm, backdoor = measure.sign * pl.col(measure.column), pl.col(Measure("backdoor").interval)
    backdoors = [backdoor.sort_by("backdoor").last()] if "backdoor" in results.columns else []
    worst = results.group_by("scenario", "defence", maintain_order=True).agg(
        pl.col("attack").get(harm.arg_max()).alias("worst_attack"),
        pl.col(measure.interval).get(harm.arg_max()),
        pl.col(measure.column).filter(pl.col("attack") == "none").first().alias(measure.clean),
        *backdoors,
        pl.col("false_cuts").mean(),
        pl.col("defence_settings", *{COLUMN} & set(results.columns)).first(),
    )
    place = pl.when(ranked).then(harm).rank("min")
    return worst.sort(harm, maintain_order=True).select(
        "scenario", place.alias("rank"), pl.exclude("scenario")
    )


def verdict(ranking: pl.DataFrame) -> str:
    """On one scenario's ranking."""
    best, *rest = ranking.drop_nulls("rank").to_dicts() or ranking.to_dicts()
    measure = Measure.of(ranking)
    sentence = (
        f"On {best['scenario']}, {best['defence']} holds best: its worst {measure.title} is "
        f"{measure.text(best[measure.column])}, under {best['worst_attack']}."
    )
    if not rest:
        return sentence
    second = rest[0]
    doubt = {
        None: " One run gives no interval, so the order is only a hint.",
        True: " Their 95% intervals overlap.",
        False: "",
    }[measure.overlap(best, second)]
    runner_up = (
        f"{second['defence']}, with {measure.text(second[measure.column])} under {second['worst_attack']}"
    )
    return f"{sentence} Next is {runner_up}.{doubt}"
