"""Linear models, picked by hand: each option of each function, and each thing a fit can give."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import farr
from reference import lm
from reference.cases import Case, or_refused, table
from reference.lm import Lm

R_SETUP = (
    lm.R_SETUP
    + r"""
glance <- function(fit) {
  s <- summary(fit)
  f <- s$fstatistic %||% c(NA, 0, NA)
  list(
    nobs = nobs(fit), df_model = f[2], df_residual = fit$df.residual, sigma = s$sigma,
    r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, statistic = f[1],
    p_value = pf(f[1], f[2], f[3], lower.tail = FALSE), log_lik = logLik(fit), aic = AIC(fit),
    bic = BIC(fit), deviance = deviance(fit), null_deviance = deviance(fit) / (1 - s$r.squared)
  )
}

tidy <- function(fit, level) {
  known <- coef(summary(fit))
  known <- known[match(names(coef(fit)), rownames(known)), , drop = FALSE]
  setNames(
    data.frame(names(coef(fit)), known, confint(fit, level = level), row.names = NULL),
    c("term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
  )
}

fitted_and_predicted <- function(fit) {
  c(estimates(fit), list(new = unname(predictions(fit, newcomers)[1:2])))
}

by_row <- function(fit) {
  kinds <- c("response", "pearson", "deviance", "working")
  c(
    list(row = as.integer(names(fitted(fit))), fitted = fitted(fit), default = residuals(fit)),
    sapply(kinds, residuals, object = fit, simplify = FALSE)
  )
}

nested <- function(...) {
  setNames(anova(...), c("df_residual", "rss", "df", "sum_sq", "statistic", "p_value"))
}

# Farr counts the dropped rows further down, by variable.
printed <- function(fit) {
  lines <- capture.output(summary(fit))
  lines <- lines[grep("Residuals:$", lines):length(lines)]
  gsub("\\s+", " ", trimws(grep("^$|deleted due to|^---$", lines, value = TRUE, invert = TRUE)))
}
"""
)

# fmt: off
# Fitted alone, then predicted for rows that lie partly beyond the data.
TERMS = [
    "cut(age, c(19, 40, 60, 85))", "cut(age, c(20, 40, 60, 85))", "cut(age, c(60, 19, 85, 40))",
    "cut(age, c(20, 40, 60, 85), include.lowest = TRUE)",
    "cut(age, c(20, 40, 60, 85), right = FALSE)",
    "cut(age, c(20, 40, 60, 85), right = FALSE, include.lowest = TRUE)",
    "cut(age, c(-Inf, 40, 60, Inf))", "cut(age, c(-Inf, 40, 60, Inf), right = FALSE)",
    "cut(age, c(-Inf, 40, Inf), include.lowest = TRUE)", "cut(age, c(0, 40, Inf))",
    "cut(age, c(-Inf, 40, 100))", "cut(score, c(-10, -0.5, 0, 0.5, Inf))",
    "cut(age, seq(0, 100, by = 25))", "cut(age, seq(from = 100, to = 0, length.out = 4))",
    "cut(age, 0:4 * 25)", "cut(age, c(0, 40, 60, 100), c('young', 'Mid', 'old'))",
    "cut(age, c(0, 30, 70, 100), labels = c('ends', 'middle', 'ends'))",
    "cut(age, c(0, 40, 60, 100), labels = 3:1)", "cut(age, c(0, 40, 60, 100), labels = FALSE)",
    "cut(age, c(0, 40, 60, 100), labels = NULL)", "cut(crp * 1000, c(0, 999, 1234, 2500, 1e5))",
    "cut(crp * 1000, c(0, 999, 1234, 2500, 1e5), dig.lab = 6)",
    "cut(crp/1e5, c(0, 1e-5, 2.5e-5, 1e-3))", "cut(score, c(-9, 0.1234, 1.9876, 9), dig.lab = 1)",
    "cut(age + 1000, c(1000, 1041, 1043, 1100))",
    "factor(stage)", "as.factor(stage)", "factor(stage, levels = 4:1)",
    "factor(stage, levels = c(2, 9, 4, 1))", "factor(stage, levels = c('3', '2', '1', '4'))",
    "factor(stage, labels = c('I', 'II', 'III', 'IV'))", "factor(stage, 4:1, 11:14)",
    "factor(stage, 1:4, c('late', 'early', 'early', 'late'))", "factor(stage, labels = 'stage')",
    "factor(arm, levels = c('placebo', 'drug a', 'Drug B'))", "factor(smoker, c(TRUE, FALSE))",
    "factor(arm, c('placebo', 'drug a', 'Drug B'), c('control', 'active', 'active'))",
    "factor(dose)", "factor(age > 50)", "factor(factor(stage, 4:1))",
    "relevel(factor(arm), 'placebo')", "relevel(factor(region), ref = 'Zürich')",
    "relevel(factor(arm), 3)", "relevel(factor(stage), ref = 2)",
    "relevel(factor(smoker), 'TRUE')", "relevel(cut(age, c(0, 40, 60, 100)), '(40,60]')",
    "ns(age)", "ns(age, 1)", "ns(age, 2)", "ns(bmi, df = 5)", "ns(age, knots = c(65, 35, 50))",
    "ns(age, df = 2, knots = c(35, 50))", "ns(age, 4, Boundary.knots = c(30, 70))",
    "ns(age, knots = 50, Boundary.knots = c(100, 0))", "ns(age, 4, intercept = TRUE)",
    "0 + ns(age, 4, intercept = TRUE)", "ns(age, knots = c(40, 40, 60))", "ns(packs, 3)",
    "ns(packs, 5)", "ns(-packs, 4)", "ns(log(crp), 3)", "splines::ns(age, 3)",

    "bs(age)", "bs(bmi, df = 6)", "bs(age, degree = 1)", "bs(age, 4, degree = 1)",
    "bs(age, df = 5, degree = 2)", "bs(age, degree = 5)", "bs(age, knots = c(60, 40))",
    "bs(age, knots = c(50, 50, 50))", "bs(age, 5, Boundary.knots = c(30, 70))",
    "bs(age, knots = 50, Boundary.knots = c(0, 100))", "bs(age, 5, intercept = TRUE)",
    "0 + bs(age, 5, intercept = TRUE)", "bs(packs, 5)", "bs(packs, 4, degree = 1)",
    "poly(age, 1)", "poly(age, 2)", "poly(age, degree = 6)", "poly(stage, 3)", "poly(age)",
    "poly(age, 1, raw = TRUE)", "poly(bmi, 3, raw = TRUE)", "poly(score, 5, raw = T)",
    "scale(age)", "scale(bmi)", "scale(bmi, center = FALSE)", "scale(bmi, scale = FALSE)",
    "scale(bmi, FALSE, FALSE)", "scale(age, center = 50, scale = 10)", "scale(age, center = 50)",
    "scale(age, scale = 10)", "scale(treated)",
    "I(age/max(age, 100))", "I(age * as.numeric(as.Date('2020-03-01') - as.Date('2020-02-27')))",
    "I(age - min(age, 3))",
]
# Where R needs `learning`: it would stop, give NA, or learn again from the new rows.
LEARNED_TERMS = [
    "cut(age, 3)", "cut(bmi, 5)", "cut(score, 4, right = FALSE)", "cut(years, 2, dig.lab = 5)",
    "cut(age, 3, labels = c('a', 'b', 'c'))", "cut(bmi, quantile(bmi), include.lowest = TRUE)",
    "poly(bmi, 3)", "I(bmi - mean(bmi))", "I(bmi > median(bmi))", "I(bmi/sd(bmi))",
    "I(bmi/var(bmi))", "I(bmi/IQR(bmi))", "I((bmi - min(bmi))/(max(bmi) - min(bmi)))",
    "pmax(bmi, quantile(bmi, probs = 0.25))", "I(scale(age)^2)", "I(age - mean(age)) + lab",
    "relevel(arm, 'placebo')", "factor(dose, labels = c('low', 'mid', 'high'))",
    "as.numeric(factor(dose))",
]
# Evaluated on each row of `edges`, where p and q go through every pair of TRUE, FALSE and NA.
VALUES = [
    "round(half)", "round(half, 1)", "round(half, 2)", "round(half, -1)", "round(sizes, 4)",
    "round(half/100, digits = 3)", "floor(half)", "ceiling(half)", "as.integer(half)",
    "whole %% 3", "whole %% -3", "whole %/% 3", "whole %/% -3", "half %% 1", "half %/% 0.5",
    "tenths %/% 0.1", "tenths %/% 0.2", "tenths %% 0.25", "12 %% whole",
    "-whole^2", "(-whole)^3", "2^-tenths", "2^tenths^2", "whole^0.5", "whole**2", "-whole %% 4",
    "whole - 1 - 2", "whole/2/4", "2 * whole %% 4", "p^0", "1^p",
    "log(abs(half))", "log(abs(half), 3)", "log(round, base = 10)", "log2(round)", "log10(round)",
    "log1p(abs(sizes))", "log(half)", "exp(tenths)", "sqrt(half)", "sin(half)", "cos(pi * tenths)",
    "p & q", "p | q", "!p", "!p & q", "!(p | q)", "p | q & !p", "p == q", "p != q", "p > q",
    "p & NA", "p | NA", "p + q", "whole & p", "!whole", "!whole > 2", "is.na(p)", "is.na(p & q)",
    "p %in% TRUE", "p %in% c(FALSE, NA)", "whole %in% c(-1, 2, 100)", "whole %in% -1:3",
    "whole %in% c('2', '10')", "tenths %in% seq(0.1, 1, 0.1)", "cases %in% c('a', 'AB')",
    "cases == 'a'", "cases != signs", "whole == '10'", "amount == '2'", "p == 'TRUE'",
    "ifelse(p, whole, half)", "ifelse(p, 1, NA)", "ifelse(p, q, TRUE)", "ifelse(whole, 1, 2)",
    "ifelse(p, 'x', NA) == 'x'", "ifelse(test = p, no = 1, yes = 2)",
    "pmin(p, q)", "pmin(p, q, na.rm = TRUE)", "pmax(whole, half, 1)", "pmax(p, 0.5, na.rm = TRUE)",
    "as.numeric(p)", "as.numeric(amount)", "as.integer(amount)", "as.numeric(factor(cases))",
    "as.numeric(factor(whole))", "as.numeric(factor(whole, c(5, 4, 3)))",
    "cut(whole, c(-6, 0, 5, 10), labels = FALSE)", "cut(tenths, seq(0, 1, 0.1), labels = FALSE)",
    "cut(tenths, 11, labels = FALSE)", "whole * !p", "p == !q",
]
LEVELS = [
    "factor(cases)", "signs", "accents", "scripts", "factor(amount)", "factor(whole)",
    "factor(half)", "factor(tenths * 3)", "factor(whole/3)", "factor(sizes)", "p",
    "factor(round)", "ifelse(p, 'b', 'A')", "ifelse(p, 10, 'x')",
    "ifelse(p, accents, 'Eb')",
]
SPELLINGS = [
    "I(age+bmi)", "I( age*bmi )", "I(age / bmi)", "I(age ^ 2)", "I(age**2)", "I(age%%7)",
    "I(age %/% 7)", "I(- age)", "I(+age)", "I(age--1)", "I((age))", "I(!smoker)", "I(age>=50)",
    "I(smoker&treated|age<30)", "I(stage%in%1:2)", "I(arm=='placebo')", "I(age*1.50)", "I(age*.5)",
    "I(age*5.)", "I(age*1e3)", "I(age/1e5)", "I(age/100000)", "I(age/123456)", "I(age*0.0001)",
    "I(age*0.001)", "I(age*1.5E-7)", "I(age/1e15)", "I(age*0.1234567890123456789)", "I(age*2L)",
    "I(age*007)", "log(age,base=2)", "log(x=age)", "poly(age,2,raw=T)", "`age`", "log(`age`)",
    "`grip (kg)`", "log(`grip (kg)`)", "`smoking status`:age", "waist.cm", "혈당*지역", "`혈당`",
    "I(지역=='서울')", "ifelse(smoker,'it\\'s','say \"no\"')", "ifelse(smoker,'a\\\\b','c')",
    "ifelse(smoker,'a\\tb','c')", "sex:sbp",
]
# R's answer to a right side that is unusual, rather than to a function.
ALGEBRA = [
    "1", "0 + age", "arm:sex", "arm:sex + arm:treated", "0 + arm:age + arm:sex", "age + sex:age",
    "0 + age + age:sex", "arm/sex/age", "(arm + sex)/age", "age %in% (arm + sex)",
    "(age + sex + arm)^2 - age:sex", "(age + sex)^5", "age - age + bmi", "age + bmi - bmi",
    "-age + bmi", "age - (1)", "age - (bmi - 1)", "age - -1", "age + (0 + sex)", "sbp + age",
    "age + offset(years) + offset(hdl)", "age + offset(years) + offset(years)",
    "sex * (age + 1)", "(1 + sex):age", "(0 + sex) * age",
]
# fmt: on

PLAIN = Lm("sbp ~ age + bmi + arm + smoker")
WEIGHTED = Lm("sbp ~ age + sex * arm", weights="w")
ZERO_WEIGHTS = Lm("change ~ age + region", weights="w0")
OFFSETS = Lm("sbp ~ age + sex + offset(bmi)", offset="2 * years")
EMPTY_CELL = Lm("sbp ~ arm * factor(stage)")
DEPENDENT = Lm("sbp ~ ldl + hdl + total + age")
MODELS = {
    "plain": PLAIN,
    "weighted": WEIGHTED,
    "zero weights": ZERO_WEIGHTS,
    "offsets": OFFSETS,
    "empty cell": EMPTY_CELL,
    "dependent": DEPENDENT,
    "dependent in interaction": Lm("sbp ~ total + sex * (ldl + hdl)", weights="w0"),
    "emptied level": Lm("sbp ~ ward + lab"),
    "weightless level": Lm("sbp ~ age + arm", weights="w * (arm != 'placebo')"),
    "subset with gaps": Lm("sbp ~ ns(age, 3) + sex", subset="bmi > 25"),
    "no intercept": Lm("sbp ~ 0 + arm * age"),
    "through zero": Lm("change ~ 0 + score", weights="w", offset="hdl/10"),
    "intercept only": Lm("change ~ 1", weights="w0"),
    "offset only": Lm("sbp ~ offset(age)"),
    "no columns": Lm("change ~ 0 + offset(score)"),
    "logical outcome": Lm("smoker ~ age + sex"),
    "three-way": Lm("sbp ~ sex * treated * age"),
}
# Few rows, because each of them is stored.
FEW_ROWS = {
    "plain": Lm("change ~ bmi + smoker", subset="clinic < 4"),
    "weighted": Lm("sbp ~ age + sex", weights="w", subset="clinic < 3", offset="years"),
    "zero weights": Lm("sbp ~ age + offset(score)", weights="w0", subset="clinic < 4"),
    "dependent": Lm("log(cost) ~ ldl + hdl + total", subset="clinic < 3"),
}
NESTS = {
    "one term": ["sbp ~ age", "sbp ~ age + arm"],
    "three models": ["sbp ~ 1", "sbp ~ age + sex", "sbp ~ age * sex + arm"],
    "largest in the middle": ["sbp ~ age", "sbp ~ age * sex + arm", "sbp ~ age + sex"],
    "line in a spline": ["sbp ~ age", "sbp ~ poly(age, 2)", "sbp ~ bs(age, 5)"],
    "trend in a factor": ["change ~ stage", "change ~ factor(stage)"],
    "empty cell": ["sbp ~ arm + factor(stage)", "sbp ~ arm * factor(stage)"],
    "fixed slope": ["sbp ~ offset(age/4)", "sbp ~ age"],
    "equal slopes": ["sbp ~ total", "sbp ~ ldl + hdl"],
    "intercept": ["change ~ 0", "change ~ 0 + score", "change ~ score"],
}
SCALES = ["1e-9", "1e-5", "0.001", "0.03", "1", "70", "1000", "1e5", "1e8"]
PRINTED = [
    *(model for name, model in MODELS.items() if name != "no columns"),
    *(Lm(f"I(sbp * {scale}) ~ age + sex + score") for scale in SCALES),
    *(Lm(f"change ~ I(age * {scale}) + smoker") for scale in SCALES),
    *(Lm(f"I(cost * {scale}) ~ 0 + crp", weights="w") for scale in SCALES[::2]),
    Lm("total ~ ldl + I(hdl + score/1000)"),
    Lm("I(sbp + 1e6) ~ age"),
    Lm("sbp ~ poly(age, 3, raw = TRUE)"),
    Lm("score ~ hdl + 지역"),
    Lm("sbp ~ age", subset="clinic == 1"),
    # A minus sign tips the choice between fixed and scientific notation.
    Lm("I(sbp * 4760) ~ 0 + I(age * 33.6) + I(crp * 11.8) + arm"),
    Lm("I(change * 0.00393) ~ I(bmi * 1.52e-06)", subset="clinic < 9"),
]


def about(name: str, model: Lm, r: str, python: Callable[[farr.Fit], Any], **options: Any) -> Case:
    """A question about one model, which `r` calls FIT."""
    return Case(name, r.replace("FIT", model.r), lambda: python(model.fit()), **options)


def fitted_and_predicted(fit: farr.Fit) -> dict[str, Any]:
    new = fit.predict(table("newcomers"))
    return lm.estimates(fit) | {"new": [new["estimate"], new["std_error"]]}


def values(expression: str) -> Any:
    """An offset with no coefficients beside it predicts its own value."""
    edges = table("edges")
    return farr.lm(f"y ~ 0 + offset({expression})", edges).predict(edges[:18])["estimate"]


def by_row(fit: farr.Fit) -> dict[str, Any]:
    kinds = {kind: fit.residuals(kind) for kind in ("response", "pearson", "deviance", "working")}
    return {"row": fit.row_index + 1, "fitted": fit.fitted(), "default": fit.residuals()} | kinds


def nested(models: list[Lm]) -> Any:
    return farr.anova(*(model.fit() for model in models)).tidy().drop("term")


def printed(fit: farr.Fit) -> list[str]:
    as_in_r = re.sub(r"(?ms)^With 95% confidence intervals:.*?^$", "", str(fit))
    block = re.search(r"^(Weighted )?Residuals:.*?^(?=Rows:)", as_in_r, re.M | re.S)
    return [" ".join(line.split()) for line in block[0].splitlines() if line.strip("- ")]


def functions() -> Iterator[Case]:
    for term in [*TERMS, *LEARNED_TERMS]:
        model = Lm(f"sbp ~ {term}", learning=term in LEARNED_TERMS)
        yield about(f"term {term}", model, "fitted_and_predicted(FIT)", fitted_and_predicted)
    for expression in VALUES:
        r = f"with(edges, as.double({expression}))[1:18]"
        yield Case(f"value {expression}", r, partial(values, expression))
    for term in LEVELS:
        yield about(
            f"levels {term}", Lm(f"y ~ 0 + {term}", "edges"), "estimates(FIT)", lm.estimates
        )
    for term in SPELLINGS:
        yield about(f"name {term}", Lm(f"sbp ~ {term}"), "names(coef(FIT))", lambda f: [*f.coef])
    for right in ALGEBRA:
        yield about(f"algebra {right}", Lm(f"sbp ~ {right}"), "estimates(FIT)", lm.estimates)


def results() -> Iterator[Case]:
    new = table("newcomers")
    for name, model in MODELS.items():
        yield about(f"glance {name}", model, "glance(FIT)", farr.Fit.glance)
        yield about(f"anova {name}", model, "all_term_tests(FIT)", lm.all_term_tests)
        if name != "no columns":
            yield about(f"tidy {name}", model, "tidy(FIT, 0.9)", partial(farr.Fit.tidy, level=0.9))
            r = "predictions(FIT, newcomers)"
            yield about(f"predict {name}", model, r, partial(lm.predictions, new=new))
    for name in ("plain", "zero weights", "dependent", "through zero"):
        yield about(f"vcov {name}", MODELS[name], "vcov(FIT)", lambda fit: [*np.array(fit.vcov())])
    for name, model in FEW_ROWS.items():
        yield about(f"rows {name}", model, "by_row(FIT)", by_row)
    r = "predictions(FIT, newcomers, level = 0.8, weights = ~w)"
    python = partial(lm.predictions, new=new, level=0.8, weights="w")
    yield about("predict with new weights", WEIGHTED, r, python)
    for name in ("plain", "weighted"):
        python = partial(lm.predictions, new=None)
        yield about(f"predict own rows {name}", FEW_ROWS[name], "predictions(FIT)", python)
    for i, model in enumerate(PRINTED):
        yield about(f"print {i} {model.formula}", model, "printed(FIT)", printed)


def comparisons() -> Iterator[Case]:
    for name, formulas in NESTS.items():
        for weights in (None, "w0"):
            for order, step in (("up", 1), ("down", -1)):
                models = [Lm(formula, weights=weights) for formula in formulas[::step]]
                r = f"nested({', '.join(model.r for model in models)})"
                yield Case(f"nested {name} {order} {weights}", r, partial(nested, models))
    # `term_tests` works these out from the definition, so hold that to car where car can run.
    for name, model in (("empty cell", EMPTY_CELL), ("dependent", DEPENDENT)):
        r = "with(car::Anova(FIT), list(Df, ifelse(Df == 0, NA, `Sum Sq`), `Pr(>F)`))"
        yield about(f"car type 2 {name}", model, r, second_type)


def departures() -> Iterator[Case]:
    """Where Farr leaves R on purpose, R is asked for what Farr means."""
    # R drops the raw cube of a year, so it is given the same curve in a safe basis.
    years = Lm("sbp ~ poly(age + 1950, 3, raw = TRUE)")
    r = f"glance({Lm('sbp ~ poly(age, 3)').r})"
    yield Case("raw powers of a year", r, lambda: years.fit().glance())
    # R would call a level 1e+05.
    r = "paste0('factor(round/2)', format(unique(edges$round)/2, scientific = FALSE, trim = TRUE))"
    yield about("whole levels", Lm("y ~ 0 + factor(round/2)", "edges"), r, lambda f: [*f.coef])
    # R would trim the mean, give an NA coefficient, and drop the term in silence.
    for right, reason in (
        ("I(age - mean(age, 0.1))", "do not fit mean"),
        ("ns(age, knots = 20, Boundary.knots = c(20, 85))", "inside the range"),
        ("sex:(age - age) + bmi", "a variable on each side"),
    ):
        yield Case(right, "'refused'", partial(or_refused, Lm(f"sbp ~ {right}").fit, reason))
    # R would use polynomial contrasts.
    for plain, option in (("factor(stage)", "ordered"), ("cut(age, 3)", "ordered_result")):
        model = Lm(f"sbp ~ {plain[:-1]}, {option} = TRUE)")
        r = f"coef({Lm(f'sbp ~ {plain}').r})"
        yield about(f"treatment coding of {option}", model, r, lambda fit: np.array(fit.coef))


def second_type(fit: farr.Fit) -> Any:
    return farr.anova(fit, type=2).tidy()["df", "sum_sq", "p_value"].get_columns()


CASES = [*functions(), *results(), *comparisons(), *departures()]
