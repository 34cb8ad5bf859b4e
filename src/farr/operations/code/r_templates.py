"""The R that stands for each operation. The first template that fits a call is used.

In a template, {name} is an option's value, and {name=} is ", name = value" under R's name if the
option was given. A call with an option that its template does not mention gets no code.

The code starts from `fit`, or from the data frame `rows` of complete rows. Its columns are y for
the outcome, or time and status; x, x2 and so on for the right of the formula; z for what follows
a bar; and w for weights. Where there is an event, y and status say whether it happened. {formula}
and {right} are written in these names. An operation that takes typed counts starts from the
table `counts`, or from `events` and `totals`. The reference is in the table's first row.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple


class RTemplate(NamedTuple):
    code: str
    # A regular expression for what the call has: its formula in the names above, after "survey: "
    # if it is of one; "counts"; nothing; or the R function of its fit, if that has plain errors.
    shape: str = ""
    when: Mapping[str, Any] = {}  # values that options must have; ... is any that was given


R_NAMES = {
    "alpha": "sig.level",
    "conf_int": "conf.int",
    "conf_type": "conf.type",
    "draws": "B",
    "level": "conf.level",
    "odds_ratio": "or",
    "rescale_p": "rescale.p",
    "title": "main",
    "var_equal": "var.equal",
    "xlabel": "xlab",
    "ylabel": "ylab",
}
R_VALUES: Mapping[str, Mapping[Any, Any]] = {
    "alpha": {None: 0.05},
    "alternative": {"two_sided": "two.sided", "two-sided": "two.sided"},
    "design": {"two_sample": "two.sample", "one_sample": "one.sample"},
    "direction": {None: "<", "higher": "<", "lower": ">"},
    "percent": {"row": 1, "column": 2, "total": None},
    "sides": {None: "two.sided", 1: "one.sided", 2: "two.sided"},
    "use": {"pairwise": "pairwise.complete.obs", "complete": "complete.obs"},
    "weighting": {"linear": 1, "quadratic": 2},
}
# These only word a result, or switch off one of Farr's own checks.
NOT_OF_THE_NUMBERS = ("unit", "independent", "median", "term")

_T = RTemplate
_GROUPS, _ONE, _PAIR, _PAIRED = "y ~ x", "y ~ 1", r"~ x \+ x2", r"Pair\(x, x2\) ~ 1"
_TABLE, _TWO = "counts|y ~ x", f"counts|y ~ x|{_PAIR}"
_TIMES, _CURVES = r"Surv\(time, status\) ~ ", r"Surv\(.*"
_FIXED = "lm|glm|coxph"
_SIDED = "{alternative=}{level=}"
_RANKS = "{mu=}{exact=}{correct=}{conf_int=}" + _SIDED
_DRAWS = "# R's random draws differ from Farr's, so the p-values agree only up to chance.\n"
_DRAWS += "set.seed({seed})\n"
_SURVFIT = "curves <- survfit({formula}, rows, conf.int = {level}{conf_type=})\n"
_INCIDENCE = (
    "# The event is state 1, and the competing causes are state 2.\n"
    "curves <- survfit(Surv(time, factor(status, 0:2)) ~ {right}, rows, conf.int = {level})\n"
)
_MEANS = (
    "found <- emmeans::emmeans(fit, {variable}{by=}{at=}, data = {rows}, level = {level}{scale})\n"
)
_TEST = 'if (family(fit)$family %in% c("binomial", "poisson")) {} else "F"'
_ROC = "pROC::roc(rows$y, as.numeric(rows${}), levels = c(FALSE, TRUE), direction = {{direction}})"
_AREA = "curve <- " + _ROC.format("x") + "\npROC::ci.auc(curve{level=})"
_ICC = "psych::ICC(rows, lmer = FALSE, alpha = 1 - {{level}})$results[{} + 3 * {{average}}, ]"
_BLOCKED, _WIDE = r"y ~ x \| z", 'tapply(rows$y, rows[c("z", "x")], identity)'
_BY_PERSON = f"wide <- {_WIDE}\n"
_ROUNDED = "# Farr rounds a size up.\n"
_T_PLAN = _ROUNDED + "power.t.test(type = {design}, alternative = {sides}{sd=}"
_PLAN = "{n=}{power=}{alpha=}, tol = 1e-10)"
_WILSON = (
    "half_width <- function(n) {\n"
    "  diff(suppressWarnings(prop.test({p} * n, n, correct = FALSE{level=}))$conf.int) / 2\n}\n"
)
_SUMMARY = (
    "described <- function(x) {\n"
    "  if (is.numeric(x)) c(summary(x), sd = sd(x, na.rm = TRUE)) else summary(factor(x), 15)\n}\n"
)
_COUNTED = _SUMMARY + "for (i in {counted}) rows[[i]] <- factor(rows[[i]])\n"
_BY_GROUP = (
    "lapply(rows[complete.cases(groups), , drop = FALSE], described)\n"
    "lapply(split(rows, groups), lapply, described)\n"
    "# This script does not give the standardised differences."
)
_RISK_RATIOS = {
    "risk": "ratio",
    "odds": "sqrt(ratio)",
    "hazard": "(1 - 0.5^sqrt(ratio)) / (1 - 0.5^sqrt(1 / ratio))",
}
_E_VALUE = (
    "# The ratio, and the value of its interval that is nearest to 1\n"
    "ratio <- c({{ratio}}, na.omit(sort(c(1, {{interval}}))[2]))\n"
    "risk_ratio <- {}\n"
    "away <- pmax(risk_ratio, 1 / risk_ratio)\n"
    "away + sqrt(away * (away - 1))"
)
_WORDS = "{title=}{xlabel=}{ylabel=})"
_FAMILIES = {
    "normal": ("norm", "{mean=}{sd=}"),
    "t": ("t", "{df=}"),
    "chisq": ("chisq", "{df=}"),
    "f": ("f", "{df1=}{df2=}"),
    "binomial": ("binom", "{size=}{prob=}"),
}


def _distribution(family: str) -> list[RTemplate]:
    name, shape = _FAMILIES[family]
    bound = "ceiling({below}) - 1" if family == "binomial" else "{below}"
    below, above = f"p{name}({bound}{shape})", f"p{name}({{above}}{shape}, lower.tail = FALSE)"
    codes = {
        ("above", "below"): f"{below} + {above} - ({{above}} < {{below}})",
        ("above",): above,
        ("below",): below,
        ("exactly",): f"d{name}({{exactly}}{shape})",
        ("quantile",): f"q{name}({{quantile}}{shape})",
    }
    return [_T(c, when={"family": family, **dict.fromkeys(keys, ...)}) for keys, c in codes.items()]


TEMPLATES: Mapping[str, list[RTemplate]] = {
    # Plan a study
    "power_means": [
        _T(_T_PLAN + ", delta = abs({difference})" + _PLAN, when={"difference": ...}),
        _T(_T_PLAN + _PLAN),
    ],
    "power_proportions": [_T(_ROUNDED + "power.prop.test(alternative = {sides}{p1=}{p2=}" + _PLAN)],
    "power_correlation": [_T(_ROUNDED + "pwr::pwr.r.test(r = {r}{n=}{power=}{alpha=})")],
    "power_survival": [
        _T(
            _ROUNDED + "# Schoenfeld's number of events\n"
            "(qnorm(1 - {alpha} / 2) + qnorm({power}))^2 * (1 + {ratio})^2 / {ratio} / "
            "log({hazard_ratio})^2",
            when={"power": ..., "hazard_ratio": ...},
        )
    ],
    "precision_mean": [
        _T("qt((1 + {level}) / 2, {n} - 1) * {sd} / sqrt({n})  # the half-width", when={"n": ...}),
        _T(
            _ROUNDED + "excess <- function(n) qt((1 + {level}) / 2, n - 1) * {sd} / sqrt(n) - "
            "{half_width}\nuniroot(excess, c(2, 1e9), tol = 1e-10)$root",
            when={"half_width": ...},
        ),
    ],
    "precision_proportion": [
        _T(_WILSON + "half_width({n})", when={"n": ...}),
        _T(
            _ROUNDED + _WILSON + "uniroot(function(n) half_width(n) - {half_width}, c(1, 1e9), "
            "tol = 1e-10)$root",
            when={"half_width": ...},
        ),
    ],
    "distribution": [template for family in _FAMILIES for template in _distribution(family)],
    # Describe
    "describe": [
        _T(_SUMMARY + "lapply(split(rows, groups), lapply, described)", "columns", {"by": ...}),
        _T(_SUMMARY + "lapply(rows, described)", "columns"),
    ],
    "table_one": [
        *(_T(_COUNTED + _BY_GROUP, "columns", {"by": ..., "overall": o}) for o in (True, False)),
        _T(_COUNTED + "lapply(rows, described)", "columns"),
    ],
    "cor": [_T("cor(Filter(is.numeric, rows), use = {use}{method=})", "columns")],
    "missingness": [_T("colSums(is.na(rows))\nmice::md.pattern(rows, plot = FALSE)", "columns")],
    "crosstab": [
        _T("addmargins(counts)\n100 * proportions(counts, {percent})", _TABLE, {"percent": ...}),
        _T("addmargins(counts)\nchisq.test(counts)$expected", _TABLE, {"expected": True}),
        _T("addmargins(counts)", _TABLE + "|y ~ 1"),
    ],
    "prevalence": [
        _T(
            "lapply(split(rows$y == TRUE, rows[-1], drop = TRUE), function(y) {\n"
            "  prop.test(sum(y), length(y), correct = FALSE{level=})\n})",
            "y ~ x.*",
        ),
        _T("prop.test(sum(rows$y == TRUE), nrow(rows), correct = FALSE{level=})", _ONE),
        _T("svyciprop(~I(y == TRUE), design, level = {level})", "survey: y ~ 1"),
        _T(
            "lapply(split(seq_len(nrow(rows)), rows$x, drop = TRUE), function(i) {\n"
            "  found <- svyciprop(~I(y == TRUE), design[i, ], level = {level})\n"
            "  c(found, confint(found))\n})",
            "survey: y ~ x",
        ),
    ],
    "rates": [
        _T(
            "totals <- aggregate(cbind(status, time) ~ {right}, rows, sum)\n"
            "found <- Map(poisson.test, totals$status, totals$time / {per}, conf.level = {level})\n"
            "cbind(totals, t(sapply(found, function(one) c(one$estimate, one$conf.int))))",
            _TIMES + r"[\w +]+",
        )
    ],
    "kaplan_meier": [
        _T(
            _SURVFIT + "print(curves, rmean = {restricted_mean})", _CURVES, {"restricted_mean": ...}
        ),
        _T(_SURVFIT + "summary(curves, times = {times})", _CURVES, {"times": ...}),
        _T(_SURVFIT + "curves", _CURVES),
    ],
    "cumulative_incidence": [
        _T(_INCIDENCE + "summary(curves, times = {times})", _TIMES + ".*", {"times": ...}),
        _T(_INCIDENCE + "summary(curves)", _TIMES + ".*"),
    ],
    "plot": [
        _T("plot(y ~ x, rows" + _WORDS, _GROUPS),
        _T("plot(y ~ x, rows" + _WORDS, _GROUPS, {"kind": "scatter"}),
        _T("boxplot(y ~ x, rows" + _WORDS, _GROUPS, {"kind": "box"}),
        _T("(if (is.numeric(rows[[1]])) hist else plot)(rows[[1]]" + _WORDS, "y ~ 1|~ x"),
    ],
    # Compare measurements
    "t_test": [
        _T("t.test(y ~ x, rows{mu=}{var_equal=}" + _SIDED + ")", _GROUPS),
        _T("t.test(rows[[1]]{mu=}" + _SIDED + ")", "y ~ 1|~ x"),
        _T("t.test(rows$x, rows$x2, paired = TRUE{mu=}" + _SIDED + ")", _PAIR, {"paired": True}),
        _T("t.test(rows$x, rows$x2, paired = TRUE{mu=}" + _SIDED + ")", _PAIRED),
        _T(
            _BY_PERSON + "t.test(wide[, 1], wide[, 2], paired = TRUE{mu=}" + _SIDED + ")",
            _BLOCKED,
            {"reference": None},
        ),
        _T("svyttest(y ~ factor(x, rev(levels(x))), design)", "survey: y ~ x"),
        _T("svyttest(y ~ 0, design)", "survey: y ~ 1"),
    ],
    "wilcoxon_test": [
        _T("wilcox.test(y ~ x, rows" + _RANKS + ")", _GROUPS),
        _T("wilcox.test(rows[[1]]" + _RANKS + ", digits.rank = 10)", "y ~ 1|~ x"),
        _T(
            "wilcox.test(rows$x - rows$x2" + _RANKS + ", digits.rank = 10)", _PAIR, {"paired": True}
        ),
        _T("wilcox.test(rows$x - rows$x2" + _RANKS + ", digits.rank = 10)", _PAIRED),
        _T(
            _BY_PERSON + "wilcox.test(wide[, 1] - wide[, 2]" + _RANKS + ", digits.rank = 10)",
            _BLOCKED,
            {"reference": None},
        ),
    ],
    "oneway_test": [_T("oneway.test(y ~ x, rows{var_equal=})", _GROUPS)],
    "kruskal_test": [_T("kruskal.test(y ~ x, rows)", _GROUPS)],
    "dunn_test": [
        _T(
            "# rstatix takes the second group minus the first, so each z has the other sign.\n"
            "rstatix::dunn_test(rows, y ~ x, p.adjust.method = {adjust})",
            _GROUPS,
            {"reference": None},
        )
    ],
    "friedman_test": [
        _T(f"friedman.test({_WIDE})", _BLOCKED),
        _T("friedman.test(as.matrix(rows))", r"~ x \+ .*"),
    ],
    "shapiro_test": [
        _T("tapply(rows$y, rows$x, shapiro.test)", _GROUPS),
        _T("shapiro.test(rows[[1]])", "y ~ 1|~ x"),
    ],
    "levene_test": [_T("car::leveneTest(rows$y, factor(rows$x), center = {center})", _GROUPS)],
    "cor_test": [
        _T(
            "cor.test(rows[[1]], rows[[2]]{method=}{exact=}{continuity=}" + _SIDED + ")",
            f"{_PAIR}|{_GROUPS}",
        )
    ],
    # Compare counts and survival
    "chisq_test": [
        _T(
            _DRAWS + "chisq.test(counts{p=}{rescale_p=}, simulate.p.value = TRUE{draws=})",
            _TWO + "|y ~ 1",
            {"simulate": True},
        ),
        _T("chisq.test(counts{correct=}{p=}{rescale_p=})", _TWO + "|y ~ 1"),
        _T("svychisq(~x + y, design)", "survey: y ~ x"),
    ],
    "fisher_test": [
        _T(
            _DRAWS + "fisher.test(counts, simulate.p.value = TRUE{draws=})",
            _TABLE,
            {"simulate": True},
        ),
        _T("fisher.test(counts{odds_ratio=}" + _SIDED + ", workspace = 2e7)", _TABLE),
    ],
    "odds_ratio": [
        _T("epitools::oddsratio(counts{level=})", _TABLE),
        _T("epitools::oddsratio.wald(counts + {correction}{level=})", _TABLE, {"method": "wald"}),
        _T("fisher.test(counts{level=})", _TABLE, {"method": "conditional"}),
    ],
    "risk_ratio": [_T("epitools::riskratio.wald(counts + {correction}{level=})$measure", _TABLE)],
    "risk_difference": [
        _T(
            "prop.test(counts[2:1, 2:1], correct = FALSE{level=})",
            _TABLE,
            {"method": "wald"},
        ),
        _T(
            "# Newcombe's interval, from Wilson's interval of each risk\n"
            "risk <- counts[, 2] / rowSums(counts)\n"
            "wilson <- function(i) {\n"
            "  prop.test(rbind(counts[i, 2:1]), correct = FALSE{level=})$conf.int\n}\n"
            "margin <- sqrt((wilson(2) - risk[2])^2 + (rev(wilson(1)) - risk[1])^2)\n"
            "unname(diff(risk)) + c(estimate = 0, low = -margin[1], high = margin[2])",
            _TABLE,
        ),
    ],
    "mantel_haenszel_test": [
        _T("mantelhaen.test(counts{correct=}{exact=}" + _SIDED + ")", r"y ~ x \| z")
    ],
    "mcnemar_test": [_T("mcnemar.test(counts{correct=})", _TWO)],
    "trend_test": [_T("prop.trend.test(events, totals{score=})", _TABLE)],
    "binom_test": [_T("binom.test(events, totals{p=}" + _SIDED + ")", "counts|y ~ 1")],
    "prop_test": [_T("prop.test(events, totals{p=}{correct=}" + _SIDED + ")", _TABLE + "|y ~ 1")],
    "logrank_test": [_T("survdiff({formula}, rows{rho=})", _TIMES + ".*")],
    "gray_test": [_T("with(rows, cmprsk::cuminc(time, status, x))$Tests[1, ]", _TIMES + "x")],
    # Ask and check a model
    "anova": [
        _T("anova({fits})", "lm|coxph"),
        _T("anova({fits}, test = " + _TEST.format('"Chisq"') + ")", "glm"),
        _T("car::Anova({fits})", "lm|coxph", {"type": 2}),
        _T("car::Anova({fits}, test.statistic = " + _TEST.format('"LR"') + ")", "glm", {"type": 2}),
        _T(
            'options(contrasts = c("contr.sum", "contr.sum"))\n'
            "car::Anova(update({fits}), type = 3)",
            "lm",
            {"type": 3},
        ),
    ],
    "wald_test": [
        _T(
            "asked <- {hypothesis}; terms <- labels(terms(fit))\n"
            "stopifnot(asked %in% c(terms, names(coef(fit))))\n"
            'of_terms <- attr(model.matrix(fit), "assign") %in% match(asked, terms)\n'
            "tested <- of_terms | names(coef(fit)) %in% asked\n"
            "car::linearHypothesis(fit, diag(length(tested))[tested, , drop = FALSE],\n"
            "  rep_len({value}, sum(tested)))",
            "lm|glm",
        )
    ],
    "contrast": [
        _T(
            "mean_at <- function(values) {\n"
            '  emmeans::emmeans(fit, "1", at = c(values, {at}), data = {rows}{scale})\n}\n'
            "both <- rbind(mean_at({first}), mean_at({second}))\n"
            "found <- emmeans::contrast(both, list(difference = c(1, -1)))\n"
            'summary(found, infer = TRUE, adjust = "none", level = {level})',
            "lm|glm",
        )
    ],
    "means": [
        _T(
            _MEANS + "summary(pairs(found, adjust = {pairs}), infer = TRUE)",
            "lm|glm|lmerTest::lmer",
            {"pairs": ...},
        ),
        _T(_MEANS + "found", "lm|glm|lmerTest::lmer"),
    ],
    "marginal": [
        _T(
            "marginaleffects::avg_comparisons(fit, variables = {variable}, newdata = {rows},\n"
            f"  {more}conf_level = {{level}})",
            shape,
            {"measure": measure, "values": None},
        )
        for shape, measure, more in [
            ("lm", "difference", "df = df.residual(fit), "),
            ("glm", "difference", ""),
            ("glm", "ratio", 'comparison = "lnratioavg", transform = exp, '),
        ]
    ],
    "dose_response": [
        _T(
            "points <- c(setNames(list(unique(c({reference}, {doses}))), {variable}), {at})\n"
            "found <- emmeans::emmeans(fit, {variable}, at = points, data = {rows}{scale})\n"
            'found <- emmeans::contrast(found, "trt.vs.ctrl1")\n'
            'summary(found, infer = TRUE, adjust = "none", level = {level})',
            "lm|glm",
            when,
        )
        for when in ({}, {"values": ...})
    ],
    "bootstrap": [
        _T(
            "set.seed({seed}); rows <- {rows}\n"
            "b <- na.omit(coef(fit))\n"
            "draws <- replicate({draws}, {\n"
            "  drawn <- rows[sample(nrow(rows), replace = TRUE), ]\n"
            "  tryCatch(coef(update(fit, data = drawn))[names(b)], error = function(e) b * NA)\n"
            "})\n"
            "draws <- na.omit(matrix(draws, {draws}, byrow = TRUE))\n"
            "# On the scale of the coefficients: a ratio's limits are exp() of these.\n"
            "cbind(estimate = b, std_error = apply(draws, 2, sd),\n"
            "  t(apply(draws, 2, quantile, (1 + c(-1, 1) * {level}) / 2)))",
            _FIXED,
        )
    ],
    "e_value": [
        _T(_E_VALUE.format("ratio"), when={"measure": None}),
        *(
            _T(_E_VALUE.format("ratio" if rare else code), when={"measure": measure, "rare": rare})
            for measure, code in _RISK_RATIOS.items()
            for rare in (False, True)
        ),
    ],
    "baseline_hazard": [_T("basehaz(fit, centered = {centered})", "coxph")],
    "random_effects": [_T("lme4::ranef(fit)", ".*lmer")],
    "variance_components": [_T("lme4::VarCorr(fit)", ".*lmer")],
    "vif": [_T("car::vif(fit)", _FIXED)],
    "ph_test": [_T("cox.zph(fit, transform = {transform})", "coxph")],
    "influence": [
        _T(
            "found <- data.frame(leverage = hatvalues(fit), cooks_d = cooks.distance(fit),\n"
            "  standardised = rstandard(fit), studentised = rstudent(fit))\n"
            "head(found[order(-found$cooks_d), ], 10)",
            "lm|glm",
        )
    ],
    # Diagnosis, prediction and agreement
    "roc": [
        _T(
            _AREA + '\npROC::coords(curve, {thresholds}, input = "threshold")',
            _GROUPS,
            {"thresholds": ...},
        ),
        _T(_AREA, _GROUPS),
    ],
    "roc_test": [
        _T(
            f"first <- {_ROC.format('x')}\nsecond <- {_ROC.format('x2')}\n"
            'pROC::roc.test(first, second, method = "delong"' + _SIDED + ")",
            r"y ~ x \+ x2",
        )
    ],
    "diagnostic_accuracy": [
        _T(
            "# Rows are the test and columns the disease, each with the positive first.\n"
            "share <- function(pair) {\n"
            "  with(prop.test(rbind(pair), correct = FALSE{level=}), c(estimate, conf.int))\n}\n"
            "rbind(sensitivity = share(counts[, 1]), specificity = share(counts[2:1, 2]),\n"
            "  ppv = share(counts[1, ]), npv = share(counts[2, 2:1]))",
            _TABLE,
        )
    ],
    "validate": [
        _T(
            "set.seed({seed})\n"
            "model <- rms::lrm(formula(fit), {rows}, x = TRUE, y = TRUE)\n"
            "found <- rms::validate(model, B = {draws})\n"
            'found\n(1 + found["Dxy", "index.corrected"]) / 2  # the AUC',
            "glm",
            {"is_simple_logistic": True},
        )
    ],
    "decision_curve": [
        _T(
            "# Net benefit, from the risks of the rows that the model was fitted to\n"
            f"sapply({cuts}, function(cut) {{\n"
            "  gain <- mean((fitted(fit) >= cut) * (fit$y - cut))\n"
            "  c(threshold = cut, net_benefit = gain / (1 - cut))\n})",
            "glm",
            {"is_simple_logistic": True, "thresholds": given},
        )
        for cuts, given in [("{thresholds}", ...), ("seq(0.01, 0.99, 0.01)", None)]
    ],
    "kappa": [
        _T("psych::cohen.kappa(unclass(counts), alpha = 1 - {level})$confid[1, ]", _TWO),
        _T(
            "psych::cohen.kappa(unclass(counts), alpha = 1 - {level}, "
            "w.exp = {weighting})$confid[2, ]",
            _TWO,
        ),
        _T("irr::kappam.fleiss(rows)", r"~ x \+ x2 \+ .*"),
    ],
    "icc": [
        _T(start + _ICC.format(row), shape, {"form": form})
        for start, shape in [("", r"~ x \+ .*"), (f"rows <- na.omit({_WIDE})\n", _BLOCKED)]
        for row, form in enumerate(("one_way", "agreement", "consistency"), 1)
    ],
    "bland_altman": [
        _T(
            "difference <- rows[[1]] - rows[[2]]\n"
            "t.test(difference{level=})\n"
            "mean(difference) + c(-1, 1) * qnorm((1 + {coverage}) / 2) * sd(difference)",
            _PAIR,
        )
    ],
}
