"""The R script that gives a prediction model's coefficients and performance."""

from collections.abc import Iterator

from farr.prediction.validation.predictions import Predicts
from farr.prediction.validation.recorded_steps import learning_steps
from farr.publish.report.code.r_code import fitting_line, preparation_lines, rows_lines
from farr.publish.report.code.r_formulas import outcome_of
from farr.publish.report.code.r_models import (
    BEYOND_CRR,
    is_beyond_crr,
    model_call,
    r_call,
    used_rows,
)
from farr.publish.report.code.r_values import quote_reserved
from farr.publish.report.prediction.model import PredictionModel

_MEASURES = {
    Predicts.MEAN: """measures <- function(y, p) c(rmse = sqrt(mean((y - p)^2)),
  r_squared = 1 - sum((y - p)^2) / sum((y - mean(y))^2),
  calibration_slope = cov(y, p) / var(p), calibration_intercept = mean(y - p))""",
    Predicts.RISK: """measures <- function(y, p) c(
  auc = (mean(rank(signif(p, 12))[y == 1]) - (sum(y) + 1) / 2) / sum(y == 0),
  brier = mean((y - p)^2),
  calibration_slope = coef(glm(y ~ qlogis(p), binomial))[[2]],
  calibration_intercept = coef(glm(y ~ offset(qlogis(p)), binomial))[[1]],
  observed_expected = mean(y) / mean(p))""",
    Predicts.RISK_BY_HORIZON: """measures <- function(y, p) {
  p <- signif(p, 12); time <- pmin(y[, 1], horizon); event <- y[, 2] == 1 & y[, 1] <= horizon
  lost <- !event & time < horizon
  # Weights for censoring, which at a tied time comes after the events
  place <- match(time, sort(unique(time)))
  followed <- survfit(Surv(place + 0.5 * !event, lost) ~ 1)
  w <- ifelse(lost, 0, 1 / stepfun(followed$time, c(1, followed$surv))(place))
  cases <- rowsum(w * event, p); others <- rowsum(w * !event, p)
  c(concordance = concordance(Surv(time, event) ~ p, reverse = TRUE)$concordance,
    auc = sum(cases * (cumsum(others) - others / 2)) / sum(cases) / sum(others),
    brier = mean(w * (event - p)^2),
    calibration_slope = coef(coxph(Surv(time, event) ~ log(-log(1 - p))))[[1]],
    observed_expected = mean(w * event) / mean(p))
}""",
}
_RISK_BY_HORIZON = """predicted <- function(model, new) {
  baseline <- basehaz(model, centered = FALSE)
  hazard <- max(0, baseline$hazard[baseline$time <= horizon])
  1 - exp(-hazard * exp(predict(model, new, type = "lp", reference = "zero")))
}"""


def r_script(model: PredictionModel) -> str:
    fit = model.fit
    if is_beyond_crr(fit):
        return BEYOND_CRR
    coefficients = f"(function(model) {r_call(fit).coefficients})"
    if r_call(fit).coefficients == "coef(model)":
        coefficients = "coef"
    fitted = [
        fitting_line("fit", fit, fit, model.study.level),
        "# The report's equation has any spline, polynomial or scaling multiplied out",
        f"{coefficients}(fit)" if fit.imputed is None else f"rowMeans(sapply(fit, {coefficients}))",
    ]
    parts = (preparation_lines([fit], model.study.listed_columns), rows_lines(fit), fitted)
    return "\n\n".join(filter(None, map("\n".join, (*parts, _performance(model)))))


def _performance(model: PredictionModel) -> Iterator[str]:
    fit, recipe, validation = model.fit, model.fit.recipe, model.validation
    if validation is None or validation.optimism is None:
        return
    has_more = recipe.weights or recipe.strata or recipe.offsets or validation.cohort.cluster
    is_plain = not (
        fit.info.models_incidence or fit.info.is_penalised or validation.optimism.failed
    )
    if has_more or not is_plain or learning_steps(fit) or recipe.outcomes[1 + fit.is_timed :]:
        yield "# This script does not give the performance of a model of this kind."
        return
    if fit.is_timed:
        yield f"horizon <- {model.target.horizon:.15g}"
        yield _RISK_BY_HORIZON
    else:
        yield 'predicted <- function(model, new) predict(model, new, type = "response")'
    yield _MEASURES[model.target.predicts]
    outcome = quote_reserved(outcome_of(fit))
    yield f"judge <- function(model, d) measures(with(d, {outcome}), predicted(model, d))"
    yield f"\n# Harrell's bootstrap\noriginal <- d[{used_rows(fit)}, ]"
    yield f"set.seed({validation.optimism.seed})"
    yield f"optimism <- rowMeans(replicate({validation.optimism.draws}, {{"
    yield "  d <- original[sample(nrow(original), replace = TRUE), ]"
    yield "  again <- " + model_call(fit, fit, model.study.level).replace("\n", "\n  ")
    yield "  judge(again, d) - judge(again, original)"
    yield "}))"
    yield "apparent <- judge(fit, original)"
    yield "cbind(apparent, optimism, corrected = apparent - optimism)"
