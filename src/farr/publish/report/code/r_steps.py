"""The steps of `derive`, `keep` and reshaping in base R."""

from collections.abc import Collection, Iterator

from farr.data.origin import Derive, Keep, PivotLonger
from farr.designs.keep import KeptSource
from farr.designs.match import MatchedSource
from farr.designs.propensity import PropensitySource
from farr.designs.survey import SurveySource
from farr.display.page import one_line
from farr.publish.report.code.preparation import AnalysedData, AppliedStep
from farr.publish.report.code.r_designs import match_lines, propensity_lines, survey_lines
from farr.publish.report.code.r_values import cell, column, quote_reserved, text, vector

# In Farr, text and factors are alike. R's ifelse gives a factor's codes, and relevel refuses text.
_FOR_TEXT = {
    "ifelse": "ifelse <- function(test, yes, no) base::ifelse(test, as.vector(yes), as.vector(no))",
    "relevel": "relevel <- function(x, ...) stats::relevel(factor(x), ...)",
}


def step_definitions(calls: Collection[str]) -> list[str]:
    return [code for name, code in _FOR_TEXT.items() if name in calls]


def step_lines(data: AnalysedData, applied: AppliedStep) -> Iterator[str]:
    for spelt, actual in applied.column_of.items():
        if spelt != actual:
            yield f"{column(spelt)} <- {column(actual)}"
    match applied.step:
        case Derive(name):
            yield f"{column(name)} <- with(d, {quote_reserved(applied.in_code(data, cell))})"
        case Keep(reason):
            assert isinstance(applied.after, KeptSource)
            if reason:
                yield f"# {one_line(reason)}"
            condition = quote_reserved(applied.in_code(data, cell))
            yield f"d <- d[with(d, {condition}) %in% TRUE, , drop = FALSE]"
            yield f"stopifnot(nrow(d) == {applied.after.selection.remaining})"
        case PivotLonger() as step:
            yield from _longer(step)
    match applied.after:
        case SurveySource():
            yield from survey_lines(applied.after)
        case PropensitySource():
            yield from propensity_lines(applied.after)
        case MatchedSource():
            yield from match_lines(applied.after)


def _longer(step: PivotLonger) -> Iterator[str]:
    yield "# A row for each person and visit"
    if step.adds_id:
        yield f"{column(step.id)} <- seq_len(nrow(d))"
    yield "wide <- d"
    yield f"d <- wide[rep(seq_len(nrow(wide)), each = {len(step.visits)}), , drop = FALSE]"
    yield f"{column(step.names_to)} <- rep({vector(step.visits)}, nrow(wide))"
    for new, olds in step.columns:
        parts = (f"as.vector(wide[[{text(old)}]])" if old else "NA" for old in olds)
        yield f"{column(new)} <- c(rbind({', '.join(parts)}))"
