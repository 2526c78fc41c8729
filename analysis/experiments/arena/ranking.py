"""Defences in the order of their worst case."""

import polars as pl

from ....node.trace import ORACLE

INTERVAL = ("excess_loss", "excess_loss_low", "excess_loss_high")
YARDSTICK = ORACLE  # it is told who attacks, so it is shown and not ranked


def rank(results: pl.DataFrame) -> pl.DataFrame:
    loss, ranked = pl.col("excess_loss"), pl.col("defence") != YARDSTICK
    worst = results.group_by("scenario", "defence", maintain_order=True).agg(
        pl.col("attack").get(loss.arg_max()).alias("worst_attack"),
        pl.col(INTERVAL).get(loss.arg_max()),
        loss.filter(pl.col("attack") == "none").first().alias("clean_loss"),
        pl.col("false_cuts").mean(),
        pl.col("defence_settings").first(),
    )
    ordered = pl.concat(rows.sort(loss, maintain_order=True) for rows in worst.partition_by("scenario"))
    place = pl.when(ranked).then(loss).rank("min").over("scenario")
    return ordered.select("scenario", place.alias("rank"), pl.exclude("scenario"))


def verdict(ranking: pl.DataFrame) -> str:
    """On one scenario's ranking."""
    best, *rest = ranking.drop_nulls("rank").to_dicts() or ranking.to_dicts()
    sentence = (
        f"On {best['scenario']}, {best['defence']} holds best: its worst excess loss is "
        f"{best['excess_loss']:.2g}, under {best['worst_attack']}."
    )
    if not rest:
        return sentence
    second = rest[0]
    low, high = second["excess_loss_low"], best["excess_loss_high"]
    if low is None or high is None:
        doubt = " One run gives no interval, so the order is only a hint."
    else:
        doubt = " Their 95% intervals overlap." if low <= high else ""
    runner_up = f"{second['defence']}, with {second['excess_loss']:.2g} under {second['worst_attack']}"
    return f"{sentence} Next is {runner_up}.{doubt}"
