import polars as pl

from adapters.task import column_means

FIGURES = {"mean": "mean", "std": "sd", "min": "min", "max": "max"}
FIGURES |= {"25%": "q1", "50%": "median", "75%": "q3"}


def classical(task):
    frame = task.polars
    correlation = pl.corr(task.outcome, task.terms[0], method=task.correlation)
    return lambda: frame.select(correlation).item(), lambda r: [("estimate", r, None)]


def describe(task):
    frame = task.polars

    def read(table):
        rows = [row for row in table.to_dicts() if row["statistic"] in FIGURES]
        return [(f"{n}_{FIGURES[r['statistic']]}", r[n], None) for r in rows for n in task.terms]

    return lambda: frame.select(task.terms).describe(interpolation="linear"), read


def read(task):
    return lambda: pl.read_csv(task.csv), column_means
