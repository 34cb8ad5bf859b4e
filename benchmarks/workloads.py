"""The simulated tables. `python workloads.py NAME ROWS FOLDER` writes one as CSV and Parquet."""

import math
import sys
from pathlib import Path

import numpy as np
import polars as pl

import farr


def screening(rows: int) -> pl.DataFrame:
    return farr.example("screening", rows=rows)


def hypertension(rows: int) -> pl.DataFrame:
    return screening(rows).with_columns(htn=(pl.col("DIS") <= 2).cast(int))


def coins(rows: int) -> pl.DataFrame:
    """The screening table with an outcome that is related to nothing."""
    return screening(rows).with_columns(coin=np.random.default_rng(6).integers(2, size=rows))


def gappy(rows: int) -> pl.DataFrame:
    """The screening table with one in twenty of BMI and of FBS missing."""
    rng = np.random.default_rng(2)
    return screening(rows).with_columns(
        pl.when(pl.Series(rng.random(rows) >= 0.05)).then(name) for name in ("BMI", "FBS")
    )


def wide(rows: int) -> pl.DataFrame:
    """Correlated measurements in which no row repeats, text factors, and every kind of outcome."""
    rng = np.random.default_rng(3)
    common = rng.normal(0, 5, rows)
    table = {f"x{i + 1}": common + rng.normal(50, 10, rows) for i in range(20)}
    site, arm = rng.integers(200, size=rows), rng.integers(3, size=rows)
    score = rng.normal(0, 0.2, 200)[site] + arm / 5
    for slope, x in zip(np.linspace(-0.025, 0.03, 20), table.values(), strict=True):
        score += slope * (x - 50)
    death = np.ceil(2500 * rng.standard_exponential(rows) / np.exp(score))
    last_contact = rng.integers(200, 3650, rows)
    return pl.DataFrame(table).with_columns(
        site=pl.Series([f"s{number:03}" for number in range(200)])[site],
        arm=pl.Series(["control", "high", "low"])[arm],
        y=rng.normal(score),
        event=(rng.logistic(score) > 2).astype(int),
        visits=rng.poisson(np.exp(score / 2)),
        grade=1 + np.searchsorted([-1, 0.3, 1.8], rng.logistic(score)),
        time=np.minimum(death, last_contact),
        died=(death <= last_contact).astype(int),
    )


def narrow(rows: int) -> pl.DataFrame:
    return wide(rows).select("event", "arm", *(f"x{i + 1}" for i in range(10)))


def ordered(rows: int) -> pl.DataFrame:
    return narrow(rows).sort("event", "x1")


def rare_outcome(rows: int) -> pl.DataFrame:
    """One row in 2,000 has the event, which still depends on the predictors."""
    table, rng = narrow(rows), np.random.default_rng(4)
    risk = pl.Series(rng.gumbel(size=rows)) + (table["x1"] - table["x2"]) / 30
    return table.with_columns(
        event=(risk.rank(descending=True) <= math.ceil(rows / 2000)).cast(int)
    )


def rare_level(rows: int) -> pl.DataFrame:
    """A fourth arm of 20 scattered rows, 5 of them with the event."""
    table, rng = narrow(rows), np.random.default_rng(5)
    chosen = [
        rng.choice(np.flatnonzero(table["event"] == outcome), count, replace=False)
        for outcome, count in [(0, 15), (1, 5)]
    ]
    return table.with_columns(table["arm"].scatter(np.sort(np.concatenate(chosen)), "pilot"))


def follow_up(rows: int) -> pl.DataFrame:
    """Times in whole days, a category in four grades, and up to 10,000 clinics."""
    table = wide(rows).select("time", "died", "grade", "arm", *(f"x{i + 1}" for i in range(10)))
    return table.with_columns(clinic=np.random.default_rng(7).permutation(rows) % 10_000)


def untied(rows: int) -> pl.DataFrame:
    """Times become ranks, since among a million random times some are equal but for rounding."""
    return follow_up(rows).with_columns(pl.col("time").rank("random", seed=8).cast(float))


WORKLOADS = {
    make.__name__: make
    for make in (
        *(screening, hypertension, coins, gappy, wide, ordered, rare_outcome, rare_level),
        *(follow_up, untied),
    )
}

if __name__ == "__main__":
    name, rows, folder = sys.argv[1:]
    table = WORKLOADS[name](int(rows))
    table.write_csv(Path(folder, "table.csv"))
    table.write_parquet(Path(folder, "table.parquet"))
