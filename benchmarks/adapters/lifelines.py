import re

from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test


def cox(task):
    frame, (time, status) = task.pandas[task.columns], _outcomes(task)
    strata = re.findall(r"strata\((\w+)\)", task.formula) or None
    terms = " + ".join(term for term in task.terms if not term.startswith("strata("))
    return lambda: CoxPHFitter().fit(frame, time, status, strata=strata, formula=terms), _read


def concordance(task):
    fit_model, _ = cox(task)

    def work():
        fit = fit_model()
        return fit, fit.concordance_index_

    return work, lambda result: [*_read(result[0]), ("concordance", result[1], None)]


def kaplan_meier(task):
    frame, (time, status) = task.pandas[task.columns], _outcomes(task)

    def work():
        return [
            (group, KaplanMeierFitter().fit(rows[time], rows[status]).median_survival_time_, None)
            for group, rows in frame.groupby(task.terms[0], observed=True)
        ]

    return work, list


def logrank(task):
    frame, (time, status) = task.pandas, _outcomes(task)
    return (
        lambda: multivariate_logrank_test(frame[time], frame[task.terms[0]], frame[status]),
        lambda test: [("statistic", test.test_statistic, None)],
    )


def _outcomes(task) -> list[str]:
    return re.findall(r"\w+", task.outcome)[1:]


def _read(fit):
    return zip(fit.params_.index, fit.params_, fit.standard_errors_, strict=True)
