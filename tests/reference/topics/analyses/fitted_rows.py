"""`augment` and `confint`, for each kind of model."""

from functools import partial

import farr
from reference.cases import Case, table

ALSO_IN_BLOCKS = True
R_SETUP = """
library(survival)
first <- function(observed, fitted) list(
  row = as.integer(names(fitted)), observed = observed,
  fitted = fitted, residual = observed - fitted
) |> lapply(head, 30)
of_mean <- function(fit) first(as.double(model.response(model.frame(fit))), fitted(fit))
of_cox <- function(fit) first(
  as.double(fit$y[, "status"]), setNames(predict(fit, type = "expected"), names(resid(fit)))
)
bounds <- function(x) list(conf_low = x[, 1], conf_high = x[, 2])
exactly <- coxph.control(eps = 1e-11, toler.chol = 1e-12)
"""


def first(model, formula, **options):
    return model(formula, table("study"), **options).augment().head(30)


def bounds(model, formula, **options):
    return model(formula, table("study")).confint(**options).drop("term")


LOGISTIC = "glm(disease ~ age + lab, binomial, study, epsilon = 1e-14)"
CASES = [
    Case(
        "weighted lm",
        "of_mean(lm(sbp ~ lab + sex, study, age > 40, weights = w0))",
        partial(first, farr.lm, "sbp ~ lab + sex", subset="age > 40", weights="w0"),
    ),
    Case("logistic", f"of_mean({LOGISTIC})", partial(first, farr.glm, "disease ~ age + lab")),
    Case(
        "rates",
        "of_mean(glm(visits ~ lab + offset(log(years)), poisson, study, epsilon = 1e-14))",
        partial(first, farr.glm, "visits ~ lab + offset(log(years))", family="poisson"),
    ),
    Case(
        "cox",
        "of_cox(coxph(Surv(time, status) ~ lab + strata(sex), study, control = exactly))",
        partial(first, farr.cox, "Surv(time, status) ~ lab + strata(sex)"),
    ),
    Case(
        "confint of lm",
        "bounds(confint(lm(sbp ~ age + sex, study), level = 0.9))",
        partial(bounds, farr.lm, "sbp ~ age + sex", level=0.9),
    ),
    Case(
        "confint of odds ratios",
        f"bounds(exp(confint.default({LOGISTIC})))",
        partial(bounds, farr.glm, "disease ~ age + lab", exponentiate=True),
    ),
]
