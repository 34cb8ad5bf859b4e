import re
from functools import partial

import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel


def lm(task):
    if task.weights:
        return _prepare(task, partial(smf.wls, weights=task.pandas[task.weights]))
    return _prepare(task, smf.ols)


def glm(task):
    return _prepare(task, {"binomial": smf.logit, "poisson": smf.poisson}[task.family], disp=0)


def ordinal(task):
    """It fits the logs of the gaps between thresholds, so only the slopes are compared."""
    model = partial(OrderedModel.from_formula, distr="logit")
    work, _ = _prepare(task, model, method="newton", disp=0)
    return work, lambda result: [row for row in _read(result) if "/" not in row[0]]


def multinomial(task):
    work, _ = _prepare(task, smf.mnlogit, disp=0)
    others = task.polars[task.outcome].unique().sort()[1:]

    def read(result):
        return [
            (f"{outcome}:{term}", *figures)
            for place, outcome in enumerate(others)
            for term, *figures in _read([table.iloc[:, place] for table in result])
        ]

    return work, read


def _prepare(task, model, **options):
    frame = task.pandas

    def work():
        fit = model(task.formula, frame).fit(**options)
        return fit.params, fit.bse

    return work, _read


def _read(result):
    estimates, errors = result
    # patsy numbers the columns of a spline from 0.
    names = [re.sub(r"\)\[(\d+)]", lambda m: f"){int(m[1]) + 1}", name) for name in estimates.index]
    return zip(names, estimates, errors, strict=True)
