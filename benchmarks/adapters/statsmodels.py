import re
from functools import partial

import statsmodels.formula.api as smf


def lm(task):
    if task.weights:
        return _prepare(task, partial(smf.wls, weights=task.pandas[task.weights]))
    return _prepare(task, smf.ols)


def glm(task):
    return _prepare(task, {"binomial": smf.logit, "poisson": smf.poisson}[task.family], disp=0)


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
