import re

import polars as pl

import farr


def lm(task):
    data, formula, fit = getattr(task, task.source), _formula(task), farr.lm
    return lambda: fit(formula, data, weights=task.weights).tidy(), _read


def _formula(task) -> str:
    """As a user would write it, with factor() around the groups that are stored as numbers."""
    if task.source == "pandas":
        return task.formula
    types = pl.read_parquet_schema(task.parquet)
    codes = [name for name in task.factors if name in types and types[name].is_numeric()]
    return re.sub(r"\w+", lambda m: f"factor({m[0]})" if m[0] in codes else m[0], task.formula)


def _read(tidy):
    return tidy.select("term", "estimate", "std_error").rows()
