import math

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression, PoissonRegressor


def glm(task):
    frame = task.polars
    factors = [name for name in task.terms if name in task.factors]
    references = [f"{name}{frame[name].min()}" for name in factors]
    model, unpenalised = {
        "binomial": (LogisticRegression, {"C": math.inf}),
        "poisson": (PoissonRegressor, {"alpha": 0}),
    }[task.family]

    def work():
        rows = task.complete(frame)
        coded = rows.select(task.terms)
        if factors:
            coded = coded.to_dummies(factors, separator="").drop(references)
        fit = model(solver="newton-cholesky", tol=1e-8, **unpenalised)
        weights = rows[task.weights].to_numpy() if task.weights else None
        fit.fit(coded.cast(pl.Float64).to_numpy(), rows[task.outcome].to_numpy(), weights)
        return coded.columns, fit

    return work, _read


def multinomial(task):
    """It has no reference outcome, so the first one's coefficients are taken from the others."""
    task.family = "binomial"
    work, _ = glm(task)

    def read(result):
        names, fit = result
        table = np.column_stack([fit.intercept_, fit.coef_])
        return [
            (f"{outcome}:{term}", estimate, None)
            for outcome, row in zip(fit.classes_[1:], table[1:] - table[0], strict=True)
            for term, estimate in zip(["Intercept", *names], row, strict=True)
        ]

    return work, read


def _read(result):
    names, fit = result
    slopes = zip(names, fit.coef_.ravel(), strict=True)
    return [(*pair, None) for pair in [("Intercept", fit.intercept_.item()), *slopes]]
