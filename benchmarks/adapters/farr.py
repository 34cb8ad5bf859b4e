import re
from pathlib import Path

import polars as pl

import farr
from adapters.task import column_means


def expression(task):
    """Any expression on the data `d`. Its setup is run anew each time, since fits keep results."""
    frame = pl.read_parquet(task.parquet)  # which keeps the order of levels
    forms = {"polars": frame, "csv": task.csv, "parquet": task.parquet}
    scope = {
        "farr": farr,
        "d": frame.to_pandas() if task.source == "pandas" else forms[task.source],
    }
    code = compile(task.code, "<job>", "eval")
    task.before_run = lambda: exec(task.setup, scope)

    def work():
        result = eval(code, scope)
        return result.tidy() if hasattr(result, "tidy") else result  # some work waits to be read

    return work, _read


def lm(task):
    """With weights that are not whole, Farr's default errors are robust, and the peers' are not."""
    return _prepare(task, farr.lm, **({"vcov": "model"} if task.weights else {}))


def glm(task):
    return _prepare(task, farr.glm, family=task.family)


def cox(task):
    return _prepare(task, farr.cox)


def ordinal(task):
    return _prepare(task, farr.ordinal)


def multinomial(task):
    work, _ = _prepare(task, farr.multinomial)
    return work, lambda tidy: _read(tidy.with_columns(term=pl.format("{}:{}", "outcome", "term")))


def concordance(task):
    data = getattr(task, task.source)

    def work():
        fit = farr.cox(task.formula, data)
        return fit.tidy(), fit.glance()

    def read(result):
        tidy, glance = result
        c_index = "concordance", glance["concordance"], glance["concordance_std_error"]
        return [*_read(tidy), c_index]

    return work, read


def kaplan_meier(task):
    data = getattr(task, task.source)
    return (
        lambda: farr.kaplan_meier(task.formula, data).median(),
        lambda medians: [(*row, None) for row in medians.select(*task.terms, "estimate").rows()],
    )


def logrank(task):
    data = getattr(task, task.source)
    return (
        lambda: farr.logrank_test(task.formula, data),
        lambda test: [("statistic", test.statistic, None)],
    )


def _prepare(task, fit, **options):
    data, formula = getattr(task, task.source), _formula(task)
    return lambda: fit(formula, data, weights=task.weights, **options).tidy(), _read


def _formula(task) -> str:
    """As a user would write it, with factor() around the groups that are stored as numbers."""
    if task.source == "pandas":
        return task.formula
    types = pl.read_parquet_schema(task.parquet)
    codes = [name for name in task.factors if name in types and types[name].is_numeric()]
    return re.sub(r"\w+", lambda m: f"factor({m[0]})" if m[0] in codes else m[0], task.formula)


def _read(tidy):
    return tidy.select("term", "estimate", "std_error").rows()


def _fitter(task, **options):
    data, formula = task.polars, _formula(task)
    if task.family == "gaussian":
        return lambda: farr.lm(formula, data, **options)
    return lambda: farr.glm(formula, data, task.family, **options)


def bare_fit(task):
    return _fitter(task), lambda fit: []


def robust(task):
    return _fitter(task, vcov=task.vcov, cluster=task.cluster), lambda fit: _read(fit.tidy())


def marginal(task):
    fit = _fitter(task)()
    return (
        lambda: farr.marginal(fit, task.exposure),
        lambda result: [("difference", result.estimate, result.std_error)],
    )


def check(task):
    """Its tests are not R's, so the two are held only to the same Cook's distances."""
    fit = _fitter(task)()
    return (
        lambda: farr.check(fit),
        lambda _: [("largest_cooks_d", farr.influence(fit).tidy()["cooks_d"].max(), None)],
    )


def leave_one_out(task):
    fit = _fitter(task)()
    return (
        lambda: farr.cross_validate(fit, folds="loo"),
        lambda result: [("rmse", result.rmse, None)],
    )


def validate(task):
    """The fit and its corrected figures. The draws are R's, so the answers are too."""
    data, formula = getattr(task, task.source), _formula(task)
    names = ("auc", "brier", "calibration_slope")
    return (
        lambda: farr.validate(farr.glm(formula, data), draws=200, seed=1),
        lambda result: [(name, getattr(result, name), None) for name in names],
    )


def report(task):
    outcome, terms = _formula(task).split(" ~ ")
    data, (exposure, *adjust) = task.polars, terms.split(" + ")

    def work():
        written = farr.report(data, outcome, exposure, adjust)
        written.html()
        return written.fit

    return work, lambda fit: _read(fit.tidy())


def plot(task):
    if task.thinned_to:
        task.polars = task.polars.sample(min(task.thinned_to, len(task.polars)), seed=1)
    fit, x = _fitter(task)(), None
    if task.kind in ("fit", "box"):
        x = task.terms[0]
    return lambda: farr.plot(fit, task.kind, x=x).png(), lambda png: [("bytes", len(png), None)]


def classical(task):
    data, test = getattr(task, task.source), getattr(farr, task.test)
    options = {"method": task.correlation} if task.correlation else {}
    formula = f"~ {task.outcome} + {task.terms[0]}" if task.correlation else task.formula
    return (
        lambda: test(formula, data, **options),
        lambda result: [(task.figure, getattr(result, task.figure), None)],
    )


def describe(task):
    data = getattr(task, task.source)

    def read(tidy):
        figures = ["mean", "sd", "min", "q1", "median", "q3", "max"]
        return [(f"{r['variable']}_{f}", r[f], None) for r in tidy.to_dicts() for f in figures]

    return lambda: farr.describe(data, task.terms).tidy(), read


def read(task):
    path = Path(task.csv)
    if task.semicolons:
        path = path.with_name("semicolons.csv")
        task.polars.write_csv(path, separator=";", decimal_comma=True)
    return lambda: farr.read(path), column_means
