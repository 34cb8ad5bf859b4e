"""The `functions` and `commands` jobs: one ordinary use of each, on the `clinical` workload.

They look for what is slow, and compare no answers.
"""

import sys

from harness.process import execute
from harness.records import Call, Job
from job_types import FARR_FILES, FARR_FRAMES, farr_command

TERMS = "treatment + age + bmi + smoking"
LINEAR, LOGISTIC = f"sbp ~ {TERMS}", f"died ~ {TERMS}"
HAZARDS, GRADED = f"Surv(years, died) ~ {TERMS}", f"grade ~ {TERMS}"
CURVES, TWO_BY_TWO = "Surv(years, died) ~ treatment", "died ~ treatment"
MIXED, TREATED = f"{LINEAR} + (1 | site)", "treatment ~ age + sex + sbp_before"
CAUSES = "Surv(years, died * (1 + diabetic)) ~ treatment"
R_TABLE = "table(d$treatment, d$died)"

# A test's formula, and R's call.
TESTS = {
    "t_test": ("sbp ~ sex", "t.test(sbp ~ sex, d)"),
    "oneway_test": ("sbp ~ smoking", "oneway.test(sbp ~ smoking, d)"),
    "wilcoxon_test": ("sbp ~ sex", "wilcox.test(sbp ~ sex, d)"),
    "kruskal_test": ("sbp ~ smoking", "kruskal.test(sbp ~ smoking, d)"),
    "dunn_test": ("sbp ~ smoking", "rstatix::dunn_test(d, sbp ~ smoking)"),
    # R takes at most 5,000 values at a time, and 200 rows must make two groups.
    "shapiro_test": ("crp ~ I(id %/% 150)", "tapply(d$crp, d$id %/% 150, shapiro.test)"),
    "levene_test": ("sbp ~ smoking", "car::leveneTest(sbp ~ smoking, d)"),
    "friedman_test": (
        "~ sbp + sbp_before + age",
        "friedman.test(cbind(d$sbp, d$sbp_before, d$age))",
    ),
    "diagnostic_accuracy": (
        "died ~ diabetic",
        "{n <- table(d$diabetic, d$died); "
        "list(prop.test(n[2, 2], sum(n[, 2])), prop.test(n[1, 1], sum(n[, 1])))}",
    ),
    "roc_test": (
        "died ~ age + sbp",
        "pROC::roc.test(pROC::roc(d$died, d$age, quiet = TRUE), "
        "pROC::roc(d$died, d$sbp, quiet = TRUE))",
    ),
    "kappa": ("~ diabetic + died", "irr::kappa2(cbind(d$diabetic, d$died))"),
    "icc": ("~ sbp + sbp_before", "irr::icc(cbind(d$sbp, d$sbp_before), 'twoway', 'agreement')"),
    "bland_altman": (
        "~ sbp + sbp_before",
        "{e <- d$sbp - d$sbp_before; list(t.test(e), sd(e), summary(lm(e ~ I(d$sbp - e / 2))))}",
    ),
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
# The parameters of each distribution.
DISTRIBUTIONS = {"norm": "0, 1", "t": "10", "chisq": "3", "f": "3, 40", "binom": "200, 0.6"}


def _distribution(name: str) -> tuple[str, str]:
    argument = "x" if name in ("dbinom", "pbinom") else "p"
    call = f"{name}({argument}, {DISTRIBUTIONS[name[1:]]})"
    return f"farr.{call}", call


# Each case is Farr's call, and the obvious call in R if there is one.
# fmt: off
OF_DATA = {
    **{name: (f"farr.{name}('{formula}', d)", r) for name, (formula, r) in TESTS.items()},
    "mantel_haenszel_test": ("farr.mantel_haenszel_test('died ~ treatment', d, strata='site')",
        "mantelhaen.test(table(d$treatment, d$died, d$site) + 0)"),
    "cor": ("farr.cor(d, ['age', 'bmi', 'sbp'])",
        "cor(d[c('age', 'bmi', 'sbp')], use = 'pairwise')"),
    "plot_boxes": (
        "farr.plot('sbp ~ sex', d).png()",
        "{png(tempfile(), 1040, 900, res = 200); boxplot(sbp ~ sex, d); dev.off()}",
    ),
    "roc_marker": ("farr.roc('died ~ age', d)",
        "pROC::ci.auc(pROC::roc(d$died, d$age, quiet = TRUE))"),
    "describe": ("farr.describe(d)", "summary(d)"),
    "sample": ("farr.sample(d, 500, 1)", "d[sample(nrow(d), 500), ]"),
    "labelled": ("farr.labelled(d, {'sbp': 'blood pressure'})", None),
    "table_one": (
        "str(farr.table_one(d, ['age', 'bmi', 'sex', 'smoking'], 'treatment', tests=True))", None),
    "derive": (f"farr.lm('{LINEAR} + old', farr.derive(d, old='age > 70'))", None),
    "keep": (f"farr.lm('{LINEAR}', farr.keep(d, 'age > 40'))", None),
    "flow": ("farr.flow(farr.keep(d, ['age > 40', 'bmi < 35']))", None),
    "pivot_longer": ("farr.lm('bp ~ visit', farr.pivot_longer(d, {'bp': ['sbp_before', 'sbp']}))",
        None),
    "gee": (f"farr.gee('{LOGISTIC}', d, cluster='id %/% 4')", None),
    "survey": (f"farr.lm('{LINEAR}', farr.survey(d, 'chance', strata='site'))", None),
    "prevalence": ("farr.prevalence('died ~ smoking', d)", None),
    "propensity": (f"farr.lm('sbp ~ treatment', farr.propensity('{TREATED}', d, event='drug'))",
        None),
    "match": (f"farr.lm('sbp ~ treatment', farr.match('{TREATED}', d, event='drug'))", None),
    "balance": (f"farr.balance(farr.propensity('{TREATED}', d, event='drug'))", None),
    **{name: (f"farr.{name}('{CAUSES}', d, event=1)", None)
        for name in ("cumulative_incidence", "gray_test", "fine_gray")},
    "mean_cumulative_count": (
        "farr.mean_cumulative_count('Surv(years, died) ~ treatment', d, id='id')", None),
    "rates": (f"farr.rates('{CURVES}', d)", None),
    "split_time": ("farr.cox('Surv(start, years, died) ~ age', "
        "farr.split_time('Surv(years, died)', d, at=[1, 5]))", None),
    "missingness": ("farr.missingness(d)", None),
    "impute": (f"farr.lm('{LINEAR}', farr.impute(d, m=5))", None),
    "imputed": ("farr.lm('sbp ~ age', farr.imputed(farr.derive(d, set='1 + id %% 2'), 'set'))",
        None),
    "report": ("farr.report(d, 'sbp', 'treatment', ['age', 'bmi']).html()", None),
}
OF_PATH = {
    "read": ("farr.read(d)", None),
    "scan": (f"farr.lm('{LINEAR}', farr.scan(d))", None),
    "variable_labels": ("farr.variable_labels(d)", None),
}
OF_COLUMNS = {
    "power_means": ("farr.power_means(5, sd=12, power=0.9)",
        "power.t.test(delta = 5, sd = 12, power = .9)"),
    "power_proportions": ("farr.power_proportions(0.3, 0.2, power=0.8)",
        "power.prop.test(p1 = .3, p2 = .2, power = .8)"),
    "power_correlation": ("farr.power_correlation(0.3, power=0.8)",
        "pwr::pwr.r.test(r = .3, power = .8)"),
    "power_survival": ("farr.power_survival(0.7, power=0.8)", None),
    "distribution": ("farr.distribution('t', df=10, above=2.1).probability", None),
    "precision_mean": ("farr.precision_mean(12, half_width=2)", None),
    "precision_proportion": ("farr.precision_proportion(0.2, half_width=0.05)", None),
    **{kind + name: _distribution(kind + name) for name in DISTRIBUTIONS for kind in "dpq"},
    "cut": ("farr.cut(x, [0, 120, 140, 300])", "cut(x, c(0, 120, 140, 300))"),
    "expit": ("farr.expit(p)", "plogis(p)"),
    "logit": ("farr.logit(p)", "qlogis(p)"),
    "Random.rnorm": ("farr.Random(1).rnorm(len(x))", "rnorm(length(x))"),
    "Random.runif": ("farr.Random(1).runif(len(x))", "runif(length(x))"),
    "Random.sample": ("farr.Random(1).sample(len(x))", "sample(length(x))"),
    "example": ("farr.example('cohort', len(x))", None),
}
OF_LINEAR_FIT = {
    "Fit.predict": ("fit.predict()", "predict(fit, interval = 'confidence')"),
    "Fit.residuals": ("fit.residuals()", None),
    "anova": ("farr.anova(fit)", "anova(fit)"),
    "anova_type_2": ("farr.anova(fit, type=2)", "car::Anova(fit)"),
    "check": ("farr.check(fit)", None),
    "confounding": ("farr.confounding(fit, 'treatment')",
        "summary(lm(sbp ~ treatment, fit$model))"),
    "contrast": ("farr.contrast(fit, {'age': 70}, {'age': 50})",
        "summary(pairs(emmeans::emmeans(fit, 'age', at = list(age = c(70, 50)))))"),
    "means": ("farr.means(fit, 'smoking')", "summary(emmeans::emmeans(fit, 'smoking'))"),
    "dose_response": ("farr.dose_response(fit, 'age')", None),
    "wald_test": ("farr.wald_test(fit, 'age')", "car::linearHypothesis(fit, 'age')"),
    "influence": ("farr.influence(fit)",
        "{i <- lm.influence(fit, FALSE); list(rstudent(fit, i), cooks.distance(fit, i))}"),
    "vif": ("farr.vif(fit)", "car::vif(fit)"),
    "subgroups": ("farr.subgroups(fit, 'treatment', 'sex')",
        "summary(update(fit, . ~ . + treatment * sex))"),
    "cross_validate": ("farr.cross_validate(fit)",
        "boot::cv.glm(fit$model, glm(formula(fit), data = fit$model), K = 10)"),
    "bootstrap": ("farr.bootstrap(fit, draws=40)",
        "boot::boot(fit$model, function(m, i) coef(lm(formula(fit), m[i, ])), 40)"),
    "explain": ("farr.explain(fit)", None),
    "plot": ("farr.plot(fit, x='age').png()", None),
}
OF_LOGISTIC_FIT = {
    "Fit.summary": ("str(fit.summary())", None),
    "anova_logistic": ("farr.anova(fit, type=2)", "car::Anova(fit)"),
    "check_logistic": ("farr.check(fit)", None),
    "marginal": ("farr.marginal(fit, 'treatment')", None),
    "e_value": ("farr.e_value(1.8)", None),
    "roc": ("farr.roc(fit)", "pROC::ci.auc(pROC::roc(fit$y, fitted(fit), quiet = TRUE))"),
    "validate": ("farr.validate(fit, d)",
        "rms::val.prob(predict(fit, d, type = 'response'), d$died, pl = FALSE)"),
    "decision_curve": ("farr.decision_curve(fit)",
        "sapply(1:99 / 100, function(t) mean((fit$fitted >= t) * (fit$y - t)) / (1 - t))"),
    "regression_table": ("str(farr.regression_table(fit, crude=True))", None),
}
OF_MIXED_FIT = {
    "variance_components": ("farr.variance_components(fit)", None),
    "random_effects": ("farr.random_effects(fit)", None),
}
OF_COX_FIT = {
    "check_cox": ("farr.check(fit)", None),
    "ph_test": ("farr.ph_test(fit)", "cox.zph(fit)"),
    "baseline_hazard": ("farr.baseline_hazard(fit)", "basehaz(fit)"),
}
OF_ORDINAL_FIT = {
    "po_test": ("farr.po_test(fit)", "ordinal::nominal_test(fit)"),
}
# fmt: on

# R takes long over these on a large table, so it runs only with --slow.
SLOW_IN_R = {
    *("friedman_test", "icc"),
    *("glm", "cox", "ordinal", "multinomial", "kaplan_meier", "logrank_test", "fisher_test"),
    *("wilcoxon_test", "kruskal_test", "anova_logistic", "cross_validate", "bootstrap", "po_test"),
}

COMMANDS = {
    **{name.replace("_", "-"): [formula, "{csv}"] for name, (formula, _) in TESTS.items()},
    **{
        name: [LINEAR, "{csv}"]
        for name in ("anova", "check", "cross-validate", "influence", "vif", "regression-table")
    },
    **{name: [HAZARDS, "{csv}"] for name in ("baseline-hazard", "ph-test")},
    **{name: [MIXED, "{csv}"] for name in ("variance-components", "random-effects")},
    **{
        name: [CAUSES, "{csv}", "--event", "1"]
        for name in ("cumulative-incidence", "gray-test", "fine-gray")
    },
    "rates": [CURVES, "{csv}"],
    "mean-cumulative-count": [CURVES, "{csv}", "--id", "id"],
    "balance": ["{csv}", "--propensity", "diabetic ~ age + sex"],
    "e-value": ["1.8"],
    "power-means": ["--difference", "5", "--sd", "12", "--power", "0.9"],
    "power-proportions": ["--p1", "0.3", "--p2", "0.2", "--power", "0.8"],
    "power-correlation": ["--r", "0.3", "--power", "0.8"],
    "power-survival": ["--hazard-ratio", "0.7", "--power", "0.8"],
    "distribution": ["t", "--df", "10", "--above", "2.1"],
    "precision-mean": ["--sd", "12", "--half-width", "2"],
    "precision-proportion": ["--p", "0.2", "--half-width", "0.05"],
    "flow": ["{csv}", "--keep", "age > 40"],
    "gee": [LOGISTIC, "{csv}", "--cluster", "id %/% 4"],
    "missingness": ["{csv}"],
    "prevalence": ["died ~ smoking", "{csv}"],
    "write": ["{csv}", "--derive", "old = age > 70", "-o", "{out}/out.parquet"],
    "bootstrap": [LINEAR, "{csv}", "--draws", "40"],
    "confounding": [LINEAR, "{csv}", "treatment"],
    "contrast": [LINEAR, "{csv}", "age=70", "age=50"],
    "cor": ["{csv}", "--columns", "age,bmi,sbp"],
    "describe": ["{csv}"],
    "plot": ["sbp ~ sex", "{csv}", "-o", "{out}/out.png"],
    "dose-response": [LINEAR, "{csv}", "age"],
    "mantel-haenszel-test": [TWO_BY_TWO, "{csv}", "--strata", "site"],
    "marginal": [LOGISTIC, "{csv}", "treatment", "--family", "binomial"],
    "means": [LINEAR, "{csv}", "smoking"],
    "po-test": [GRADED, "{csv}"],
    "predict": [LINEAR, "{csv}", "-o", "{out}/out.csv"],
    "report": [
        "{csv}",
        "--outcome",
        "sbp",
        "--exposure",
        "treatment",
        "--adjust",
        "age,bmi",
        "-o",
        "{out}/r.html",
    ],
    "validate": [LOGISTIC, "{csv}", "--draws", "10"],
    "decision-curve": [LOGISTIC, "{csv}"],
    "roc": [LOGISTIC, "{csv}", "--family", "binomial"],
    "subgroups": [LINEAR, "{csv}", "treatment", "--by", "sex"],
    "table-one": ["{csv}", "--columns", "age,bmi,sex,smoking", "--by", "treatment"],
    "wald-test": [LINEAR, "{csv}", "age"],
}


def _function_jobs(
    cases: dict, setup: str = "", r_setup: str = "NULL", sources=FARR_FRAMES, slow=FARR_FILES
) -> dict[str, Job]:
    """The two setups run off the clock."""
    jobs = {}
    for name, (code, r_code) in cases.items():
        contenders, slow_contenders = list(sources), list(slow)
        if r_code:
            r = Call("R", "r", "expression", {"code": r_code, "setup": r_setup})
            (slow_contenders if name in SLOW_IN_R else contenders).append(r)
        spec = {"code": code, "setup": setup}
        jobs[f"function:{name}"] = Job(
            code, "clinical", contenders, "expression", spec, slow=slow_contenders, tolerance=None
        )
    return jobs


def _command_job(name: str, arguments: list[str]) -> Job:
    from_parquet = [part.replace("{csv}", "{parquet}") for part in arguments]
    return Job(
        "a whole process",
        "clinical",
        [farr_command("Farr, CSV path", name, *arguments)],
        slow=[farr_command("Farr, Parquet path", name, *from_parquet)],
        tolerance=None,
    )


# fmt: off
FUNCTION_JOBS = {
    **_function_jobs(OF_DATA),
    **_function_jobs(OF_PATH, sources=FARR_FILES, slow=()),
    **_function_jobs(OF_COLUMNS, "x, p = d['sbp'], d['chance']", "x <- d$sbp; p <- d$chance",
        slow=()),
    **_function_jobs(OF_LINEAR_FIT, f"fit = farr.lm('{LINEAR}', d)", f"fit <- lm({LINEAR}, d)"),
    **_function_jobs(OF_LOGISTIC_FIT, f"fit = farr.glm('{LOGISTIC}', d)",
        f"fit <- glm({LOGISTIC}, binomial, d)"),
    **_function_jobs(OF_MIXED_FIT, f"fit = farr.lm('{MIXED}', d)"),
    **_function_jobs(OF_COX_FIT, f"fit = farr.cox('{HAZARDS}', d)",
        f"fit <- coxph({HAZARDS}, d, x = TRUE)"),
    **_function_jobs(OF_ORDINAL_FIT, f"fit = farr.ordinal('{GRADED}', d)",
        f"fit <- ordinal::clm(factor(grade) ~ {TERMS}, data = d)"),
}
# fmt: on
COMMAND_JOBS = {f"command:{name}": _command_job(name, line) for name, line in COMMANDS.items()}


def missing() -> list[str]:
    """The public functions and commands that have no job here."""
    names = execute([sys.executable, "scripts/public_names.py"]).output.split()
    # `run` is the `report` job with its options in a file, `write` is timed as a command, and
    # page.py times `app`.
    elsewhere = {"function:run", "command:run", "function:write", "command:app"}
    covered = {*FUNCTION_JOBS, *COMMAND_JOBS, *elsewhere}
    return [name for name in names if name not in covered]
