"""Models of a complex survey against the survey package."""

from functools import partial

import numpy as np
import polars as pl

import farr
from reference.cases import Case, table

ALSO_IN_BLOCKS = True
R_SETUP = """
library(survey); library(survival)
study$severity <- factor(study$severity)
row <- seq_len(nrow(study))
study <- transform(study, layer = row %% 5, unit = row %% 7, weight = 1 + row %% 11 * 40,
  size = 9 + row %% 5 * 20, alone = ifelse(row %% 5 == 0, 0, row %% 7))
for (r in 1:12) study[[paste0("rep", r)]] <- study$weight * (0.5 + (row * r + row %/% 7) %% 13 / 12)
nested <- function(id = ~unit, ...)
  svydesign(id, strata = ~layer, weights = ~weight, nest = TRUE, data = study, ...)
replicated <- function(type, ...)
  svrepdesign(data = study, weights = ~weight, repweights = "rep[0-9]", type = type, ...)
figures <- function(fit, df = fit$df.residual, kept = TRUE) list(
  estimate = unname(coef(fit))[kept], std_error = unname(sqrt(diag(vcov(fit))))[kept], df = df
)
linear <- function(design) figures(svyglm(sbp ~ age + arm, design))
lonely <- function(rule) {
  old <- options(survey.lonely.psu = rule); on.exit(options(old))
  linear(nested(~alone))
}
"""
LINEAR = "sbp ~ age + arm"
NESTED = {"strata": "layer", "psu": "unit"}


def sample(**design):
    row = pl.int_range(1, pl.len() + 1)
    weight = 1 + row % 11 * 40
    data = table("study").with_columns(
        *((weight * (0.5 + (row * r + row // 7) % 13 / 12)).alias(f"rep{r}") for r in range(1, 13)),
        row=row,
        layer=row % 5,
        unit=row % 7,
        weight=weight,
        size=9 + row % 5 * 20,
        alone=pl.when(row % 5 == 0).then(0).otherwise(row % 7),
    )
    return farr.survey(data, "weight", **design)


def figures(model, formula, design, **options):
    fit = model(formula, sample(**design), **options)
    slopes = slice(len(fit.model.slopes) if model is farr.ordinal else None)
    return {
        "estimate": np.asarray(fit.coef)[slopes],
        "std_error": np.asarray(fit.se)[slopes],
        "df": fit.inference.df.value,
    }


def linear(name, r, **design):
    return Case(name, r, partial(figures, farr.lm, LINEAR, design))


def iterated(name, r, model, formula, tolerance=1e-6, **options):
    python = partial(figures, model, formula, NESTED, **options)
    return Case(name, r, python, tolerance, why="R stops iterating sooner")


def standardised(design):
    fit = farr.glm("disease ~ age + arm", sample(**design))
    return farr.marginal(fit, "arm").means.tidy().select("estimate", "std_error").to_numpy()


def term_tests():
    fit = farr.lm(LINEAR, sample(**NESTED))
    return farr.anova(fit, type=2).tidy().select("statistic", "p_value").to_numpy()


CASES = [
    *(
        Case(
            f"standardised, {name}",
            f"{{d <- update({r}, arm = factor(arm))\n"
            "m <- svyglm(disease ~ age, design = d, family = quasibinomial, epsilon = 1e-14)\n"
            "p <- svypredmeans(m, ~arm); unname(cbind(coef(p), SE(p))[order(names(coef(p))), ])}",
            partial(standardised, design),
            1e-6,
            why="R stops iterating sooner",
        )
        for name, r, design in [
            ("nested", "nested()", NESTED),
            ("brr", 'replicated("BRR")', {"replicates": "rep*", "method": "brr"}),
        ]
    ),
    Case(
        "term tests",
        "unname(t(sapply(c(~age, ~arm), function(term) "
        "with(regTermTest(svyglm(sbp ~ age + arm, nested()), term), c(Ftest, p)))))",
        term_tests,
    ),
    linear("nested", "linear(nested())", **NESTED),
    linear("population", "linear(nested(fpc = ~size))", **NESTED, population="size"),
    linear("strata alone", "linear(nested(~1))", strata="layer"),
    linear("units alone", "linear(svydesign(~unit, weights = ~weight, data = study))", psu="unit"),
    linear("weights alone", "linear(svydesign(~1, weights = ~weight, data = study))"),
    *(
        linear(rule, f'lonely("{rule}")', strata="layer", psu="alone", lonely=rule)
        for rule in ("certainty", "adjust", "average")
    ),
    linear("brr", 'linear(replicated("BRR"))', replicates="rep*", method="brr"),
    linear("fay", 'linear(replicated("Fay", rho = 0.3))', replicates="rep*", method="fay", fay=0.3),
    linear("bootstrap", 'linear(replicated("bootstrap"))', replicates="rep*", method="bootstrap"),
    linear(
        "jackknife",
        'linear(replicated("JK1", scale = 11 / 12))',
        replicates="rep*",
        method="jackknife",
    ),
    iterated("subgroup", "linear(subset(nested(), age > 70))", farr.lm, LINEAR, subset="age > 70"),
    iterated(
        "logistic",
        "figures(svyglm(disease ~ age + arm, nested(), family = quasibinomial, epsilon = 1e-14))",
        farr.glm,
        "disease ~ age + arm",
    ),
    iterated(
        "cox",
        "{fit <- svycoxph(Surv(time, status) ~ age + arm, nested()); figures(fit, fit$degf.resid)}",
        farr.cox,
        "Surv(time, status) ~ age + arm",
    ),
    iterated(
        "ordinal",
        "figures(svyolr(severity ~ score + arm, nested(), "
        "control = list(reltol = 1e-15, ndeps = rep(1e-6, 5))), kept = 1:3)",
        farr.ordinal,
        "severity ~ score + arm",
        order=["mild", "moderate", "severe"],
    ),
]
