"""Agreement between raters and methods, and the tests of normality, spread and repeated ranks."""

from functools import cache, partial

import numpy as np
import polars as pl

import farr
from reference.cases import Case, table

ALSO_IN_BLOCKS = True
R_SETUP = """
i <- 1:60
rated <- data.frame(a = 50 + 9 * sin(i^2), b = 52 + 9 * sin(i^2) + 4 * sin(2 * i^2),
  c = 45 + 11 * sin(i^2) + 5 * sin(3 * i^2))
graded <- as.data.frame(lapply(rated, function(x) findInterval(x, c(42, 48, 55)) + 1))
graded$never_2 <- ifelse(graded$b == 2, 1, graded$b)
test <- function(t) unname(c(t$statistic, t$parameter, t$p.value))
# irr's p-value is 1 minus a probability, which loses a small one.
z_test <- function(k) c(k$value, k$statistic, 2 * pnorm(-abs(k$statistic)))
cohen <- function(counts, weighted = 0) {
  k <- psych::cohen.kappa(counts, w.exp = max(1, weighted))
  if (weighted) c(k$confid[2, ], k$var.weighted) else c(k$confid[1, ], k$var.kappa)
}
# No package has Fleiss's kappa with weights, so it is its definition. Its variance is the
# infinitesimal jackknife's, with each subject's derivative by a complex step.
fleiss <- function(ratings, power) {
  x <- as.matrix(ratings)
  apart <- function(a, b) (a != b) * abs(a - b)^power
  kappa <- function(w) {
    w <- w / sum(w)
    p <- sapply(1:4, function(level) sum(w * rowMeans(x == level)))
    seen <- rowMeans(combn(ncol(x), 2, function(j) apart(x[, j[1]], x[, j[2]])))
    1 - sum(w * seen) / sum(outer(p, p) * outer(1:4, 1:4, apart))
  }
  slopes <- sapply(i, function(row) Im(kappa(1 + 1e-20i * (i == row))) / 1e-20)
  c(kappa(rep(1, 60)), sqrt(sum(slopes^2)))
}
icc <- function(...) with(irr::icc(rated, ...), c(value, lbound, ubound, Fvalue, p.value))
limits <- function(a, b, coverage = 0.95, level = 0.95) {
  d <- a - b; m <- (a + b) / 2; n <- length(d); z <- qnorm((1 + coverage) / 2)
  margin <- qt((1 + level) / 2, n - 1) * sd(d) * sqrt(1 / n + z^2 / (2 * (n - 1)))
  line <- lm(d ~ m)
  slope <- function(f) c(coef(f)[2], confint(f, level = level)[2, ], coef(summary(f))[2, 4])
  list(figures = rbind(c(mean(d), t.test(d, conf.level = level)$conf.int),
      outer(mean(d) + c(-z, z) * sd(d), c(0, -margin, margin), "+")),
    trend = slope(line), spread = slope(lm(abs(resid(line)) ~ m)))
}
# rstatix takes the second group minus the first.
dunn <- function(adjust) {
  d <- data.frame(y = round(study$sbp), g = factor(study$region))
  with(rstatix::dunn_test(d, y ~ g, adjust), list(z = -statistic, p = p.adj))
}
"""


@cache
def rated():
    first, second, third = (np.sin(k * np.arange(1, 61) ** 2) for k in (1, 2, 3))
    columns = {"a": 50 + 9 * first, "b": 52 + 9 * first + 4 * second}
    return pl.DataFrame({**columns, "c": 45 + 11 * first + 5 * third})


@cache
def graded():
    grades = pl.DataFrame({c.name: np.digitize(c, [42, 48, 55]) + 1 for c in rated()})
    return grades.with_columns(never_2=pl.col("b").replace(2, 1))


def z_test(formula, **options):
    result = farr.kappa(formula, graded(), **options)
    return [result.estimate, result.statistic, result.p_value]


def kappa_interval(formula, **options):
    result = farr.kappa(formula, graded(), **options)
    return [result.conf_int[0], result.estimate, result.conf_int[1], result.std_error**2]


def fleiss(weighting):
    result = farr.kappa("~ a + b + c", graded(), weighting=weighting)
    return [result.estimate, result.std_error]


def icc(**options):
    result = farr.icc("~ a + b + c", rated(), **options)
    return [result.estimate, *result.conf_int, result.statistic, result.p_value]


def limits(**options):
    result = farr.bland_altman("~ a + c", rated(), **options)
    figures = np.log(result.figures) if result.is_ratio else result.figures
    return {"figures": figures, "trend": [*result.proportional_bias], "spread": [*result.spread]}


def figures(function, formula, data, **options):
    result = function(formula, table(data) if isinstance(data, str) else data(), **options)
    return [v for v in np.hstack([result.statistic, result.df, result.p_value]) if not np.isnan(v)]


def dunn(adjust):
    found = farr.dunn_test("round(sbp) ~ region", table("study"), adjust=adjust).tidy()
    return {"z": found["statistic"], "p": found["p_value"]}


WEIGHTS = {"none": ("unweighted", 0), "linear": ("equal", 1), "quadratic": ("squared", 2)}
ROYSTON = {"tolerance": 2e-6, "why": "SciPy's normal quantiles for the weights have seven digits"}
CASES = [
    *(
        case
        for name, (in_irr, power) in WEIGHTS.items()
        for case in (
            Case(
                f"kappa, {name}",
                f"z_test(irr::kappa2(graded[1:2], '{in_irr}'))",
                partial(z_test, "~ a + b", weighting=name),
            ),
            Case(
                f"kappa's interval with an unused category, {name}",
                f"cohen(unclass(table(factor(graded$never_2, 1:4), graded$c)), {power})",
                partial(kappa_interval, "~ never_2 + c", weighting=name),
            ),
            Case(f"Fleiss's error, {name}", f"fleiss(graded[1:3], {power})", partial(fleiss, name)),
        )
    ),
    Case(
        "Fleiss's kappa",
        "z_test(irr::kappam.fleiss(graded))",
        partial(z_test, "~ a + b + c + never_2"),
    ),
    *(
        Case(
            f"icc, {form}, {unit}",
            f"icc({arguments}, unit = '{unit}', conf.level = 0.9)",
            partial(icc, form=form, average=unit == "average", level=0.9),
        )
        for form, arguments in [
            ("one_way", "'oneway'"),
            ("consistency", "'twoway', 'consistency'"),
            ("agreement", "'twoway', 'agreement'"),
        ]
        for unit in ("single", "average")
        if form != "agreement"
    ),
    Case(
        "icc, agreement, single",
        "icc('twoway', 'agreement', conf.level = 0.9)[1:4]",
        lambda: icc(level=0.9)[:4],
    ),
    # For absolute agreement irr's test, and its interval for a mean, differ from psych's.
    Case(
        "icc, agreement, by psych",
        "as.matrix(psych::ICC(rated, lmer = FALSE)$results[c(2, 5), c(2, 7, 8, 3, 6)])",
        lambda: [icc(), icc(average=True)],
    ),
    Case("limits", "limits(rated$a, rated$c)", limits),
    Case(
        "limits of ratios",
        "limits(log(rated$a), log(rated$c), 0.9, 0.99)",
        partial(limits, ratio=True, coverage=0.9, level=0.99),
    ),
    Case(
        "shapiro",
        "test(shapiro.test(study$bmi))",
        partial(figures, farr.shapiro_test, "~ bmi", "study"),
        **ROYSTON,
    ),
    Case(
        "shapiro by group",
        "t(sapply(split(study$cost, study$arm), function(x) test(shapiro.test(x))))",
        lambda: farr.shapiro_test("cost ~ arm", table("study")).tidy()[:, 2:4].to_numpy(),
        **ROYSTON,
    ),
    *(
        Case(
            f"levene, {center}",
            f"{{t <- car::leveneTest(bmi ~ factor(region), study, center = {center}); "
            "c(t[1, 2], t$Df, t[1, 3])}",
            partial(figures, farr.levene_test, "bmi ~ region", "study", center=center),
        )
        for center in ("median", "mean")
    ),
    Case(
        "friedman with ties",
        "test(friedman.test(as.matrix(graded)))",
        partial(figures, farr.friedman_test, "~ a + b + c + never_2", graded),
    ),
    Case(
        "friedman of two",
        "test(friedman.test(as.matrix(rated[1:2])))",
        partial(figures, farr.friedman_test, "~ a + b", rated),
    ),
    Case(
        "friedman with missed visits",
        "test(friedman.test(with(followup, tapply(y, list(id, visit), identity))))",
        partial(figures, farr.friedman_test, "y ~ visit | id", "followup"),
    ),
    *(
        Case(f"dunn, {adjust}", f"dunn('{adjust}')", partial(dunn, adjust))
        for adjust in ("holm", "bonferroni", "none")
    ),
]
