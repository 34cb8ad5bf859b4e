import re

import statsmodels.formula.api as smf


def lm(task):
    frame = task.pandas

    def work():
        if task.weights:
            fit = smf.wls(task.formula, frame, weights=frame[task.weights]).fit()
        else:
            fit = smf.ols(task.formula, frame).fit()
        return fit.params, fit.bse

    return work, _read


def _read(result):
    estimates, errors = result
    # patsy numbers the columns of a spline from 0.
    names = [re.sub(r"\)\[(\d+)]", lambda m: f"){int(m[1]) + 1}", name) for name in estimates.index]
    return zip(names, estimates, errors, strict=True)
