import math
from itertools import product

import polars as pl
import polars_ds


def lm(task):
    frame = task.polars
    levels = {name: frame[name].unique().sort() for name in task.factors if name in task.columns}
    columns = [column for term in task.terms for column in _columns(term, levels)]

    def work():
        rows = task.complete(frame).select(task.columns)
        # Not drop_first, which takes the level in the first row as the reference.
        coded = rows.to_dummies(list(levels), separator="") if levels else rows
        report = polars_ds.lin_reg_report(
            *columns, target=task.outcome, weights=task.weights, add_bias=True
        )
        return coded.select(report)

    def read(report):
        names = pl.col("features").replace("__bias__", "Intercept")
        return report.to_series().struct.unnest().select(names, "beta", "std_err").rows()

    return work, read


def _columns(term: str, levels: dict[str, pl.Series]) -> list[pl.Expr]:
    parts = [
        [f"{name}{level}" for level in levels[name][1:]] if name in levels else [name]
        for name in term.split(":")
    ]
    return [
        math.prod(map(pl.col, others), start=pl.col(first)).alias(":".join([first, *others]))
        for first, *others in product(*parts)
    ]
