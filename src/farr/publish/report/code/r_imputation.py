"""Multiple imputation in R: the sets, the steps within each, and Rubin's rules."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from farr.data.columns import Factor
from farr.designs.imputation.donors import ImputationMethod, method_for
from farr.designs.imputation.impute import Impute, ImputedSource
from farr.designs.imputation.imputed import ImputedSets
from farr.publish.report.code.preparation import AnalysedData, AppliedStep
from farr.publish.report.code.r_values import column, quote_reserved, symbol, text, vector

IMPUTING = (Impute, ImputedSets)

POOL = """\
# Rubin's rules, with Barnard and Rubin's degrees of freedom, as in mice's pool()
estimate <- function(models, w) {
  each <- mapply(in_one_set, models, sets, MoreArgs = list(w = w))
  pooled <- mice::pool.scalar(each[1, ], each[2, ]^2, n = each[3, 1], k = 0)
  c(pooled$qbar, sqrt(pooled$t), pooled$df)
}"""


def in_each_set(code: str) -> str:
    return f"lapply(sets, with, {{\n{indent(code, '  ')}\n}})"


def imputation_lines(
    data: AnalysedData, applied: AppliedStep, later: Sequence[str], outcome: str
) -> Iterator[str]:
    """`later` is the code that prepares one completed set, and `outcome` the model's, in R."""
    yield "# Each imputed set is an environment, which holds its own data as d."
    yield "prepare <- function(d) {"
    yield from (indent(line, "  ") for line in later)
    yield "  environment()"
    yield "}"
    if isinstance(applied.step, ImputedSets):
        number = column(applied.step.imputation)
        yield f"completed <- split(d, factor({number}, setdiff({number}, 0)))"
    else:
        assert isinstance(applied.after, ImputedSource)
        yield from _mice_lines(data, applied.after, outcome)
    yield "sets <- lapply(completed, prepare)"


def _mice_lines(data: AnalysedData, imputed: ImputedSource, outcome: str) -> Iterator[str]:
    step, drawn = imputed.step, imputed.drawn
    columns = {name: values for name, values in imputed.used.items() if name != step.by}
    yield "# mice's random draws differ from Farr's, so the results agree only up to chance."
    yield f"observed <- d; known <- d[{vector(columns)}]"
    for name, values in columns.items():
        if (method := method_for(values)) is ImputationMethod.MATCHING:
            continue
        order = ""
        if method is ImputationMethod.ORDINAL and name not in data.grouping:
            assert isinstance(values, Factor)
            order = f", levels = {vector(values.levels)}, ordered = TRUE"
        yield f"known${symbol(name)} <- factor({column(name)}{order})"
    if survey := imputed.needs.survey:
        yield f"known$.weight <- {column(survey.weights)}"
        if survey.strata and len(imputed.other_predictors) > len(imputed.hazards) + 1:
            yield f"known$.stratum <- factor({column(survey.strata)})"
    if imputed.hazards:
        yield "# The event and the cumulative hazard stand for the outcome."
        yield f"null <- coxph({quote_reserved(outcome)} ~ 1, prepare(d)$d)"
        yield 'known$.event <- null$y[, "status"]; known$.hazard <- known$.event - residuals(null)'
    yield f"completed <- rep(list(d), {drawn.sets}); set.seed({step.seed % 2**31})"
    yield f"for (rows in split(seq_len(nrow(d)), {column(step.by) if step.by else 1})) {{"
    yield "  # By default: predictive mean matching, or logistic, multinomial or ordinal regression"
    yield f"  drawn <- mice::mice(data.frame(known[rows, ]), m = {drawn.sets},"
    yield f'    maxit = {step.iterations}, visitSequence = "monotone", printFlag = FALSE)'
    yield f"  for (i in seq_along(completed)) for (name in {vector(drawn.columns)}) {{"
    yield "    values <- as.vector(mice::complete(drawn, i)[[match(name, names(known))]])"
    yield "    completed[[i]][rows, name] <- as.vector(values, mode(as.vector(d[[name]])))"
    yield "  }"
    yield "}"
    for name, amount in (step.shift or {}).items():
        cells = f"completed[[i]][is.na({column(name)}), {text(name)}]"
        yield f"for (i in seq_along(completed)) {cells} <- {cells} + {amount:.15g}"
