"""Validation in new rows and by the bootstrap, cross-validated Cox models, and decision curves."""

import math
from functools import partial

import polars as pl

import farr
from reference.cases import Case, table

ALSO_IN_BLOCKS = True

R_SETUP = r"""
library(survival)
study$cause <- study$status * (1 + (study$stage == 1))
study$risk <- plogis(-3 + study$age / 20 + study$score / pi)
old <- study[1:130, ]
new <- study[131:240, ]
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13)
settled <- function(f, d, ...) {
  fit <- NULL
  for (round in 1:8) fit <- glm(f, binomial, d, start = coef(fit), ...)
  fit
}
risk_by <- function(fit, d, h) 1 - c(summary(survfit(fit, d, se.fit = FALSE), times = h)$surv)

# The root of the summed squares of the derivatives of an estimate in each unit's weight.
jackknife <- function(estimate, unit) {
  moves <- sapply(unique(unit), function(u) {
    (estimate(1 + 1e-5 * (unit == u)) - estimate(1 - 1e-5 * (unit == u))) / 2e-5
  })
  sqrt(rowSums(rbind(moves)^2))
}

binary <- function(y, p, cluster = NULL) {
  d <- na.omit(data.frame(y, p, l = qlogis(p), unit = if (is.null(cluster)) seq(y) else cluster))
  curve <- pROC::roc(d$y, d$p, direction = "<", levels = 0:1)
  fits <- list(settled(y ~ l, d), settled(y ~ offset(l), d))
  error <- function(fit) sqrt(tail(diag(if (is.null(cluster)) vcov(fit) else
    sandwich::vcovCL(fit, d$unit, type = "HC0", cadjust = FALSE)), 1))
  means <- function(w) c(weighted.mean((d$y - d$p)^2, w), sum(w * d$y) / sum(w * d$p))
  errors <- jackknife(means, d$unit)
  list(
    estimate = c(
      curve$auc, rms::val.prob(d$p, d$y, pl = FALSE)["Brier"],
      sapply(fits, function(fit) tail(coef(fit), 1)), mean(d$y) / mean(d$p)
    ),
    std_error = c(
      if (is.null(cluster)) sqrt(pROC::var(curve)), errors[1], sapply(fits, error), errors[2]
    )
  )
}

linear <- function(f) {
  d <- na.omit(data.frame(y = new$sbp, p = predict(lm(learning(f), old), new)))
  figures <- function(w) {
    errors <- weighted.mean((d$y - d$p)^2, w)
    c(sqrt(errors), 1 - errors / weighted.mean((d$y - weighted.mean(d$y, w))^2, w),
      coef(lm(y ~ p, d, weights = w))[2], weighted.mean(d$y - d$p, w))
  }
  list(estimate = figures(rep(1, nrow(d))), std_error = jackknife(figures, seq(nrow(d))))
}

# The AUC, Brier score and observed / expected, weighted by survival's own weights for censoring.
weighted_figures <- function(d, h, w = rep(1, nrow(d))) {
  d$w <- w
  known <- d$cause > 0 | d$time >= h
  ipcw <- rttright(Surv(pmin(time, h), known) ~ 1, d, weights = w, renorm = FALSE)
  y <- d$cause == 1 & d$time <= h
  wins <- (sign(outer(d$p[y], d$p[!y], "-")) + 1) / 2
  risk <- summary(survfit(Surv(time, factor(cause, 0:2)) ~ 1, d, weights = w), times = h)$pstate[2]
  c(ipcw[y] %*% wins %*% ipcw[!y] / sum(ipcw[y]) / sum(ipcw[!y]),
    sum(ipcw * (y - d$p)^2) / sum(w), risk / weighted.mean(d$p, w))
}
timed <- function(time, cause, p, h, errors = TRUE) {
  d <- na.omit(data.frame(time, cause, p, x = log(-log(1 - p))))
  d$end <- pmin(d$time, h)
  d$ending <- d$cause * (d$time <= h)
  ranks <- concordance(Surv(ifelse(ending == 2, h, end), ending == 1) ~ p, d, reverse = TRUE)
  if (any(d$ending == 2)) {
    fit <- cmprsk::crr(d$end, d$ending, d$x, gtol = 1e-12)
  } else {
    fit <- coxph(Surv(end, ending) ~ x, d, control = tight)
  }
  ordered <- function(c, slope, rest) c(c, rest[1:2], slope, rest[3])
  estimate <- ordered(ranks$concordance, fit$coef, weighted_figures(d, h))
  if (!errors) return(estimate)
  rest <- jackknife(function(w) weighted_figures(d, h, w), seq(nrow(d)))
  list(estimate = estimate, std_error = ordered(sqrt(ranks$var), sqrt(fit$var), rest))
}

by_rms <- function(f, seed) {
  fit <- rms::lrm(f, na.omit(study[all.vars(f)]), x = TRUE, y = TRUE, eps = 1e-12, gradtol = 1e-10)
  set.seed(seed)
  found <- rms::validate(fit, B = 40, eps = 1e-12)
  with(as.data.frame(unclass(found)[c("Dxy", "B", "Slope"), ]), list(
    estimate = index.corrected, conf_low = Lower, conf_high = Upper
  ))
}

# `build` gives a function that judges its model on any rows.
optimism <- function(build, d, unit = seq_len(nrow(d)), draws = 8) {
  members <- split(seq_len(nrow(d)), match(unit, unique(unit)))
  set.seed(1)
  flattery <- replicate(draws, {
    drawn <- d[unlist(members[sample(length(members), replace = TRUE)]), ]
    judge <- build(drawn)
    judge(drawn) - judge(d)
  })
  build(d)(d) - rowMeans(flattery)
}
of_mean <- function(y, p) {
  errors <- mean((y - p)^2)
  c(sqrt(errors), 1 - errors / mean((y - mean(y))^2), cov(y, p) / var(p), mean(y - p))
}
with_knots <- function(d) {
  fit <- lm(sbp ~ ns(age, 3) + sex, d)
  function(d) of_mean(d$sbp, predict(fit, d))
}
with_steps <- function(d) {
  top <- quantile(d$ldl, 0.9)
  middle <- median(d$age[d$ldl < top])
  prepared <- function(d) transform(d[d$ldl < top, ], older = age > middle)
  fit <- lm(sbp ~ older + ldl, prepared(d))
  function(d) of_mean(prepared(d)$sbp, predict(fit, prepared(d)))
}
with_cox <- function(d) {
  fit <- coxph(Surv(time, status) ~ age + score, d, control = tight)
  function(d) timed(d$time, d$status, risk_by(fit, d, 12), 12, FALSE)
}
complete <- function(...) study[complete.cases(study[c(...)]), ]

cox_folds <- function() {
  d <- complete("time", "status", "age", "score")
  set.seed(1)
  fold <- sample(rep_len(1:4, nrow(d)))
  for (k in 1:4) {
    fit <- coxph(Surv(time, status) ~ age + score, d[fold != k, ], control = tight, model = TRUE)
    d$p[fold == k] <- risk_by(fit, d[fold == k, ], 12)
  }
  timed(d$time, d$status, d$p, 12, FALSE)[1:4]
}

benefit <- function(d, risk_in) {
  cuts <- c(0.2, 0.4, 0.5)
  of <- function(rows, cut) mean(rows) * (risk_in(d[rows, ]) - cut) / (1 - cut)
  list(
    net_benefit = sapply(cuts, function(cut) of(d$risk >= cut, cut)),
    treat_all = sapply(cuts, function(cut) of(d$risk >= 0, cut))
  )
}
incidence <- function(d) summary(survfit(Surv(time, factor(cause)) ~ 1, d), times = 12)$pstate[2]

curve <- function() {
  d <- transform(complete("disease", "risk"), x = qlogis(risk))
  ends <- quantile(d$risk, c(0.01, 0.99), type = 1)
  grid <- seq(ends[1], ends[2], length.out = 100)[c(1, 50, 100)]
  at <- predict(settled(disease ~ ns(x, 3), d), data.frame(x = qlogis(grid)), se.fit = TRUE)
  margin <- qnorm(0.975) * at$se.fit
  list(predicted = grid, observed = plogis(at$fit), conf_low = plogis(at$fit - margin),
       conf_high = plogis(at$fit + margin))
}
"""

RISK, HAZARD = "disease ~ age + bmi + sex", "Surv(time, status) ~ age + score"
CAUSES = {"horizon": 12, "event": 1, "censored": 0}
NUMERICAL = {"tolerance": 1e-7, "why": "R's errors are from numerical derivatives"}


def study():
    return table("study").with_columns(
        cause=pl.col("status") * (1 + (pl.col("stage") == 1)),
        risk=1 / (1 + (3 - pl.col("age") / 20 - pl.col("score") / math.pi).exp()),
    )


def figures(result, skip=0):
    found = result.tidy()
    return {"estimate": found["estimate"], "std_error": found["std_error"][skip:]}


def in_new_rows(model, formula, skip=0, horizon=None, **options):
    fit = model(formula, study().head(130), **options)
    return figures(farr.validate(fit, study().tail(110), horizon=horizon), skip)


def published(formula, **options):
    return figures(farr.validate(formula, study(), **options))


def as_rms():
    found = farr.validate(farr.glm(RISK, study()), draws=40, seed=3).tidy().head(3)
    columns = pl.col("estimate", "conf_low", "conf_high")
    as_somers = pl.when(pl.col("measure") == "auc").then(columns * 2 - 1).otherwise(columns)
    return found.select(as_somers)


def corrected(fit, **options):
    return farr.validate(fit(), draws=8, **options).tidy()["estimate"]


def with_steps():
    data = farr.keep(study().drop_nulls(["sbp", "age", "ldl"]), "ldl < quantile(ldl, 0.9)")
    return farr.lm("sbp ~ older + ldl", farr.derive(data, older="age > median(age)"))


def benefit(formula, **options):
    found = farr.decision_curve(formula, study(), thresholds=[0.2, 0.4, 0.5], **options)
    return found.tidy().select("net_benefit", "treat_all")


R_RISKS = f"new$disease, predict(settled({RISK}, old), new, type = 'response')"
CASES = [
    Case("risks", f"binary({R_RISKS})", partial(in_new_rows, farr.glm, RISK), **NUMERICAL),
    Case(
        "risks_clusters",
        f"binary({R_RISKS}, new$clinic)",
        partial(in_new_rows, farr.glm, RISK, skip=1, cluster="clinic"),
        **NUMERICAL,
    ),
    Case(
        "published",
        "binary(study$disease, study$risk)",
        partial(published, "disease ~ risk"),
        **NUMERICAL,
    ),
    Case(
        "means",
        "linear(sbp ~ ns(age, 3) + bmi)",
        partial(in_new_rows, farr.lm, "sbp ~ ns(age, 3) + bmi"),
        **NUMERICAL,
    ),
    Case(
        "cox",
        "{d <- new[complete.cases(new[c('age', 'score')]), ]; timed(d$time, d$status, "
        f"risk_by(coxph({HAZARD}, old, control = tight), d, 12), 12)}}",
        partial(in_new_rows, farr.cox, HAZARD, horizon=12),
        **NUMERICAL,
    ),
    Case(
        "competing",
        "with(study, timed(time, cause, risk, 12))",
        partial(published, "Surv(time, cause) ~ risk", **CAUSES),
        **NUMERICAL,
    ),
    Case("rms", f"by_rms({RISK}, 3)", as_rms, tolerance=1e-6, why="rms stops its refits sooner"),
    Case(
        "knots_and_clusters",
        "{d <- complete('sbp', 'age', 'sex', 'clinic'); optimism(with_knots, d, d$clinic)}",
        partial(corrected, lambda: farr.lm("sbp ~ ns(age, 3) + sex", study(), cluster="clinic")),
    ),
    Case(
        "steps",
        "optimism(with_steps, complete('sbp', 'age', 'ldl'))",
        partial(corrected, with_steps),
    ),
    Case(
        "cox_optimism",
        "optimism(with_cox, complete('time', 'status', 'age', 'score'))",
        partial(corrected, lambda: farr.cox(HAZARD, study()), horizon=12),
    ),
    Case(
        "cox_folds",
        "cox_folds()",
        lambda: farr.cross_validate(farr.cox(HAZARD, study()), folds=4, horizon=12).tidy()[:, 1],
    ),
    Case(
        "benefit",
        "benefit(complete('disease', 'risk'), function(d) mean(d$disease))",
        partial(benefit, "disease ~ risk"),
    ),
    Case(
        "benefit_competing",
        "benefit(complete('time', 'cause', 'risk'), incidence)",
        partial(benefit, "Surv(time, cause) ~ risk", **CAUSES),
    ),
    Case("curve", "curve()", lambda: farr.validate("disease ~ risk", study()).curve[[0, 49, 99]]),
]
