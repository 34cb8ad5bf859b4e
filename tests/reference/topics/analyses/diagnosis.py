"""The accuracy of tests and markers, and DeLong's comparison of ROC curves."""

import farr
from reference.cases import Case, table

ALSO_IN_BLOCKS = True
R_SETUP = """
grades <- c("mild", "moderate", "severe")
marker <- function(x, rows = TRUE, direction = "<") {
  pROC::roc(study$disease[rows], x[rows], direction = direction, levels = 0:1)
}
area <- function(curve) as.numeric(pROC::ci.auc(curve))[c(2, 1, 3)]
at <- function(curve, x) unlist(pROC::coords(curve, x, ret = c("threshold", "sens", "spec")))
compared <- function(...) with(pROC::roc.test(..., method = "delong"), c(statistic, p.value))
wilson <- function(x, n) {
  found <- suppressWarnings(prop.test(x, n, correct = FALSE))
  c(x / n, found$conf.int)
}
ratio <- function(x, y) {
  found <- suppressWarnings(epitools::riskratio.wald(rbind(rev(y), rev(x))))
  found$measure[2, ]
}
accuracy <- function(tp, fp, fn, tn) rbind(
  wilson(tp, tp + fn), wilson(tn, tn + fp), wilson(tp, tp + fp), wilson(tn, tn + fn),
  ratio(c(tp, fn), c(fp, tn)), ratio(c(fn, tp), c(tn, fp))
)
of_rows <- function(up, w = 1, ill = study$disease == 1) {
  accuracy(sum(w * up * ill), sum(w * up * !ill), sum(w * (!up) * ill), sum(w * (!up) * !ill))
}
# Mercaldo, Lau and Zhou's logit intervals.
predictive <- function(se, sp, n1, n0, p) {
  z <- c(0, -1, 1) * qnorm(.975)
  rbind(
    plogis(log(se * p / (1 - sp) / (1 - p)) + z * sqrt((1 - se) / se / n1 + sp / (1 - sp) / n0)),
    plogis(log(sp * (1 - p) / (1 - se) / p) + z * sqrt(se / (1 - se) / n1 + (1 - sp) / sp / n0))
  )
}
# Where Pearson's statistic, at the proportions that maximise the likelihood, is critical.
koopman <- function(x, n, between) uniroot(function(r) {
  q <- min(Re(polyroot(c(sum(x), -(r * (n[1] + x[2]) + x[1] + n[2]), r * sum(n)))))
  p <- c(r * q, q)
  sum((x - n * p)^2 / pmax(n * p * (1 - p), 1e-9)) - qchisq(.95, 1)
}, between, tol = 1e-14)$root
clustered <- function(up) {
  d <- data.frame(clinic = study$clinic, ill = study$disease, up = +up, w = 1)
  design <- survey::svydesign(~clinic, weights = ~w, data = d)
  t(sapply(1:0, function(state) {
    found <- survey::svyratio(~ I((ill == state) * (up == state)), ~ I(1 * (ill == state)), design)
    p <- unname(coef(found))
    n <- min(sum(d$ill == state), p * (1 - p) / vcov(found))
    wilson(p * n, n)
  }))
}
"""
GRADES = ["mild", "moderate", "severe"]


def curve(marker, **options):
    return farr.roc(f"disease ~ {marker}", table("study"), **options)


def area(marker, **options):
    found = curve(marker, **options)
    return [found.estimate, *found.conf_int]


def point(found):
    return [found.threshold, found.sensitivity, found.specificity]


def compared(*given, **options):
    found = farr.roc_test(*given, **options)
    return [found.statistic, found.p_value]


def figures(found):
    return found.tidy().drop("term").rows()


def accuracy(test, **options):
    return figures(farr.diagnostic_accuracy(f"disease ~ {test}", table("study"), **options))


def of_table(cells, **options):
    return figures(farr.diagnostic_accuracy(cells, **options))


MEN = "sex == 'Male'"
CASES = [
    Case("marker", "area(marker(study$age))", lambda: area("age")),
    Case("missing values", "area(marker(study$lab))", lambda: area("lab", direction="higher")),
    Case(
        "lower",
        "area(marker(study$score, direction = '>'))",
        lambda: area("score", direction="lower"),
    ),
    Case(
        "grades",
        "area(marker(ordered(study$severity, grades)))",
        lambda: area("severity", order=GRADES),
    ),
    Case(
        "counts",
        "area(marker(study$age, rep(seq_along(study$w0), study$w0)))",
        lambda: area("age", weights="w0"),
    ),
    Case("curve", "pROC::coords(marker(study$age), 'all')", lambda: curve("age").curve),
    Case("youden", "at(marker(study$bmi), 'best')", lambda: point(curve("bmi").youden)),
    Case(
        "youden lower",
        "at(marker(-study$bmi, direction = '>'), 'best')",
        lambda: point(curve("I(-bmi)", direction="lower").youden),
    ),
    Case("observed threshold", "of_rows(study$age >= 55)", lambda: figures(curve("age").at(55))),
    Case(
        "lower threshold",
        "of_rows(study$age <= 55)",
        lambda: figures(curve("age", direction="lower").at(55)),
    ),
    Case(
        "paired",
        "compared(marker(study$age), marker(study$bmi))",
        lambda: compared("disease ~ age + bmi", table("study")),
    ),
    Case(
        "paired with gaps",
        "compared(marker(study$age), marker(study$lab))",
        lambda: compared(curve("age"), curve("lab")),
    ),
    Case(
        "one-sided",
        "compared(marker(study$age), marker(study$crp), alternative = 'greater')",
        lambda: compared(curve("age"), curve("crp"), alternative="greater"),
    ),
    Case(
        "independent",
        f"with(study, compared(marker(age, {MEN}), marker(age, !({MEN})), paired = FALSE))",
        lambda: compared(curve("age", subset=MEN), curve("age", subset=f"!({MEN})")),
    ),
    Case(
        "model against marker",
        "compared(marker(fitted(glm(disease ~ age + crp, binomial, study))), marker(study$bmi))",
        lambda: compared(curve("age + crp"), curve("bmi")),
    ),
    Case(
        "rows", "of_rows(study$smoker %in% TRUE, !is.na(study$smoker))", lambda: accuracy("smoker")
    ),
    Case(
        "weighted rows",
        "of_rows(study$age > 55, study$w0)",
        lambda: accuracy("I(age > 55)", weights="w0"),
    ),
    Case("table", "accuracy(90, 20, 10, 180)", lambda: of_table([[90, 20], [10, 180]])),
    Case(
        "prevalence",
        "predictive(.9, .8, 100, 200, .03)",
        lambda: of_table([[90, 40], [10, 160]], prevalence=0.03)[2:4],
    ),
    Case(
        "empty cell",
        "c(koopman(c(20, 0), c(23, 40), c(2, 100)), koopman(c(3, 40), c(23, 40), c(.01, .13)), "
        "koopman(c(3, 40), c(23, 40), c(.14, .9)))",
        lambda: [(rows := of_table([[20, 0], [3, 40]]))[4][1], *rows[5][1:]],
    ),
    Case(
        "clusters",
        "clustered(study$age >= 55)",
        lambda: accuracy("I(age >= 55)", cluster="clinic")[:2],
    ),
    Case(
        "clusters at a threshold",
        "clustered(study$age >= 55)",
        lambda: figures(curve("age", cluster="clinic").at(55))[:2],
    ),
]
