"""PyPI's `survival`, which is written in Rust and follows R's package."""

import numpy as np
import survival


def cox(task):
    frame = task.pandas[task.columns]
    return lambda: survival.coxph(task.formula, frame), _read


def concordance(task):
    work, _ = cox(task)

    def read(fit):
        found = fit.concordance
        return [*_read(fit), ("concordance", found["concordance"], found["std"])]

    return work, read


def kaplan_meier(task):
    frame = task.pandas[task.columns]

    def work():
        curves = survival.survfit(task.formula, frame)
        ends = np.cumsum(list(curves.strata.values()))[:-1]
        parts = (np.split(np.asarray(values), ends) for values in (curves.time, curves.surv))
        return [
            (name.split("=")[1], times[np.argmax(heights <= 0.5)], None)
            for name, times, heights in zip(curves.strata, *parts, strict=True)
        ]

    return work, list


def logrank(task):
    frame = task.pandas[task.columns]
    return (
        lambda: survival.survdiff(task.formula, frame),
        lambda test: [("statistic", test.chisq, None)],
    )


def _read(fit):
    return zip(fit.coef_names, fit.coefficients, np.sqrt(np.diag(fit.var)), strict=True)
