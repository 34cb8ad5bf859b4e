"""One ordinary use of every public function and command, on the `clinical` workload.

A function's case is its call and the obvious call in R, if there is one. The names of a call's
parameters say what it is given, off the clock: `d` is the data, `path` a file, `x` and `p` are
columns, and the others are the fits of FITS. scripts/sweep.R has the same names.
"""

from functools import partial

import farr

TERMS = "treatment + age + bmi + smoking"
LINEAR, LOGISTIC = f"sbp ~ {TERMS}", f"died ~ {TERMS}"
HAZARDS, GRADED = f"Surv(years, died) ~ {TERMS}", f"grade ~ {TERMS}"
CURVES, TWO_BY_TWO = "Surv(years, died) ~ treatment", "died ~ treatment"
R_TABLE = "table(d$treatment, d$died)"
NUMBERS, MIXED = ["age", "bmi", "sbp"], ["age", "bmi", "sex", "smoking"]

FITS = {
    "linear": partial(farr.lm, LINEAR),
    "logistic": partial(farr.glm, LOGISTIC),
    "hazards": partial(farr.cox, HAZARDS),
    "graded": partial(farr.ordinal, GRADED),
}

# A test's formula, and R's call.
TESTS = {
    "t_test": ("sbp ~ sex", "t.test(sbp ~ sex, d)"),
    "oneway_test": ("sbp ~ smoking", "oneway.test(sbp ~ smoking, d)"),
    "wilcoxon_test": ("sbp ~ sex", "wilcox.test(sbp ~ sex, d)"),
    "kruskal_test": ("sbp ~ smoking", "kruskal.test(sbp ~ smoking, d)"),
    "cor_test": ("~ sbp + age", "cor.test(d$sbp, d$age)"),
    "binom_test": ("~ died", "binom.test(sum(d$died), nrow(d))"),
    "prop_test": (TWO_BY_TWO, f"prop.test({R_TABLE})"),
    "chisq_test": ("care ~ smoking", "chisq.test(table(d$care, d$smoking))"),
    "fisher_test": (TWO_BY_TWO, f"fisher.test({R_TABLE})"),
    "mcnemar_test": ("~ diabetic + died", "mcnemar.test(table(d$diabetic, d$died))"),
    "trend_test": (
        "died ~ grade",
        "{n <- table(d$grade, d$died); prop.trend.test(n[, 2], rowSums(n))}",
    ),
    "crosstab": ("care ~ smoking", "table(d$care, d$smoking)"),
    "odds_ratio": (TWO_BY_TWO, f"epitools::oddsratio({R_TABLE})"),
    "risk_ratio": (TWO_BY_TWO, f"epitools::riskratio({R_TABLE} + 0)"),
    "risk_difference": (TWO_BY_TWO, f"prop.test({R_TABLE})"),
    "logrank_test": (CURVES, f"survdiff({CURVES}, d)"),
    "kaplan_meier": (CURVES, f"survfit({CURVES}, d)"),
    "lm": (LINEAR, f"summary(lm({LINEAR}, d))"),
    "glm": (LOGISTIC, f"summary(glm({LOGISTIC}, binomial, d))"),
    "cox": (HAZARDS, f"coxph({HAZARDS}, d)"),
    "ordinal": (GRADED, f"ordinal::clm(factor(grade) ~ {TERMS}, data = d)"),
    "multinomial": (
        f"care ~ {TERMS}",
        f"nnet::multinom(care ~ {TERMS}, d, Hess = TRUE, trace = FALSE)",
    ),
}
DISTRIBUTIONS = {"norm": (), "t": (10,), "chisq": (3,), "f": (3, 40), "binom": (200, 0.6)}


def _test(name: str) -> tuple:
    formula, in_r = TESTS[name]
    return lambda d: getattr(farr, name)(formula, d), in_r


def _distribution(name: str) -> tuple:
    function, shape = getattr(farr, name), DISTRIBUTIONS[name[1:]]
    rest = "".join(f", {parameter}" for parameter in shape)
    if name in ("dbinom", "pbinom"):
        return lambda x: function(x, *shape), f"{name}(x{rest})"
    return lambda p: function(p, *shape), f"{name}(p{rest})"


# fmt: off
FUNCTIONS = {
    **{name: _test(name) for name in TESTS},
    **{kind + name: _distribution(kind + name) for name in DISTRIBUTIONS for kind in "dpq"},
    "mantel_haenszel_test": (lambda d: farr.mantel_haenszel_test(TWO_BY_TWO, d, strata="site"),
        "mantelhaen.test(table(d$treatment, d$died, d$site) + 0)"),
    "cor": (lambda d: farr.cor(d, NUMBERS), "cor(d[c('age', 'bmi', 'sbp')], use = 'pairwise')"),
    "describe": (lambda d: farr.describe(d), "summary(d)"),
    "sample": (lambda d: farr.sample(d, 500, 1), "d[sample(nrow(d), 500), ]"),
    "cut": (lambda x: farr.cut(x, [0, 120, 140, 300]), "cut(x, c(0, 120, 140, 300))"),
    "expit": (lambda p: farr.expit(p), "plogis(p)"),
    "logit": (lambda p: farr.logit(p), "qlogis(p)"),
    "Random.rnorm": (lambda x: farr.Random(1).rnorm(len(x)), "rnorm(length(x))"),
    "Random.runif": (lambda x: farr.Random(1).runif(len(x)), "runif(length(x))"),
    "Random.sample": (lambda x: farr.Random(1).sample(len(x)), "sample(length(x))"),
    "example": (lambda x: farr.example("cohort", len(x)), None),
    "read": (lambda path: farr.read(path), None),
    "scan": (lambda path: farr.lm(LINEAR, farr.scan(path)), None),
    "variable_labels": (lambda path: farr.variable_labels(path), None),
    "labelled": (lambda d: farr.labelled(d, {"sbp": "blood pressure"}), None),
    "Fit.predict": (lambda linear: linear.predict(), "predict(linear, interval = 'confidence')"),
    "Fit.residuals": (lambda linear: linear.residuals(), None),
    "Fit.summary": (lambda logistic: str(logistic.summary()), None),
    "anova": (lambda linear: farr.anova(linear), "anova(linear)"),
    "anova, type 2": (lambda linear: farr.anova(linear, type=2), "car::Anova(linear)"),
    "anova, logistic": (lambda logistic: farr.anova(logistic, type=2), "car::Anova(logistic)"),
    "check": (lambda linear: farr.check(linear), None),
    "check, logistic": (lambda logistic: farr.check(logistic), None),
    "check, Cox": (lambda hazards: farr.check(hazards), None),
    "confounding": (lambda linear: farr.confounding(linear, "treatment"),
        "summary(lm(sbp ~ treatment, linear$model))"),
    "contrast": (lambda linear: farr.contrast(linear, {"age": 70}, {"age": 50}),
        "summary(pairs(emmeans::emmeans(linear, 'age', at = list(age = c(70, 50)))))"),
    "means": (lambda linear: farr.means(linear, "smoking"),
        "summary(emmeans::emmeans(linear, 'smoking'))"),
    "dose_response": (lambda linear: farr.dose_response(linear, "age"), None),
    "wald_test": (lambda linear: farr.wald_test(linear, "age"),
        "car::linearHypothesis(linear, 'age')"),
    "influence": (lambda linear: farr.influence(linear),
        "{i <- lm.influence(linear, FALSE); list(rstudent(linear, i), cooks.distance(linear, i))}"),
    "vif": (lambda linear: farr.vif(linear), "car::vif(linear)"),
    "marginal": (lambda logistic: farr.marginal(logistic, "treatment"), None),
    "roc": (lambda logistic: farr.roc(logistic),
        "pROC::ci.auc(pROC::roc(logistic$y, fitted(logistic), quiet = TRUE))"),
    "subgroups": (lambda linear: farr.subgroups(linear, "treatment", "sex"),
        "summary(update(linear, . ~ . + treatment * sex))"),
    "cross_validate": (lambda linear: farr.cross_validate(linear),
        "boot::cv.glm(linear$model, glm(formula(linear), data = linear$model), K = 10)"),
    "bootstrap": (lambda linear: farr.bootstrap(linear, draws=40),
        "boot::boot(linear$model, function(m, i) coef(lm(formula(linear), m[i, ])), 40)"),
    "ph_test": (lambda hazards: farr.ph_test(hazards), "cox.zph(hazards)"),
    "baseline_hazard": (lambda hazards: farr.baseline_hazard(hazards), "basehaz(hazards)"),
    "po_test": (lambda graded: farr.po_test(graded), "ordinal::nominal_test(graded)"),
    "explain": (lambda linear: farr.explain(linear), None),
    "plot": (lambda linear: farr.plot(linear, x="age").png(), None),
    "regression_table": (lambda logistic: str(farr.regression_table(logistic, crude=True)), None),
    "table_one": (lambda d: str(farr.table_one(d, MIXED, "treatment", tests=True)), None),
    "report": (lambda d: farr.report(d, "sbp", "treatment", ["age", "bmi"]).html(), None),
}
# fmt: on

# R is slow at these on a large table, or run.py has their peers there.
R_ON_SMALL_TABLES_ONLY = {
    *("glm", "cox", "ordinal", "multinomial", "kaplan_meier", "logrank_test", "fisher_test"),
    *("wilcoxon_test", "kruskal_test", "anova, logistic", "cross_validate", "bootstrap", "po_test"),
}

# DATA stands for the file, and OUT for a file to write.
COMMANDS = {
    **{name.replace("_", "-"): [formula, "DATA"] for name, (formula, _) in TESTS.items()},
    **{
        name: [LINEAR, "DATA"]
        for name in ("anova", "check", "cross-validate", "influence", "vif", "regression-table")
    },
    **{name: [HAZARDS, "DATA"] for name in ("baseline-hazard", "ph-test")},
    "bootstrap": [LINEAR, "DATA", "--draws", "40"],
    "confounding": [LINEAR, "DATA", "treatment"],
    "contrast": [LINEAR, "DATA", "age=70", "age=50"],
    "cor": ["DATA", "--columns", ",".join(NUMBERS)],
    "describe": ["DATA"],
    "dose-response": [LINEAR, "DATA", "age"],
    "mantel-haenszel-test": [TWO_BY_TWO, "DATA", "--strata", "site"],
    "marginal": [LOGISTIC, "DATA", "treatment", "--family", "binomial"],
    "means": [LINEAR, "DATA", "smoking"],
    "po-test": [GRADED, "DATA"],
    "predict": [LINEAR, "DATA", "-o", "OUT.csv"],
    "report": [
        "DATA",
        "--outcome",
        "sbp",
        "--exposure",
        "treatment",
        "--adjust",
        "age,bmi",
        "-o",
        "OUT.html",
    ],
    "roc": [LOGISTIC, "DATA", "--family", "binomial"],
    "subgroups": [LINEAR, "DATA", "treatment", "--by", "sex"],
    "table-one": ["DATA", "--columns", ",".join(MIXED), "--by", "treatment"],
    "wald-test": [LINEAR, "DATA", "age"],
}
