"""The R script that gives a report's estimates."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from farr.data.study_design import DesignKind
from farr.designs.propensity import PropensitySource
from farr.display.page import one_line
from farr.effects.associations import steps_of
from farr.effects.covariate_patterns import as_text
from farr.effects.predictors import plain_text
from farr.formula.parser import parse_expression
from farr.models.fit import Fit
from farr.publish.report.analysis.subset_constants import SUMMARIES
from farr.publish.report.analysis.survival_study import SurvivalStudy, hazard_name
from farr.publish.report.code.preparation import row_options
from farr.publish.report.code.python_code import named_analyses
from farr.publish.report.code.r_data import fitted_data_lines, r_options
from farr.publish.report.code.r_designs import stacked_definition
from farr.publish.report.code.r_estimates import compare_calls, compare_function, comparison_lines
from farr.publish.report.code.r_formulas import expression, outcome_of
from farr.publish.report.code.r_imputation import in_each_set
from farr.publish.report.code.r_models import (
    BEYOND_CRR,
    FINE_GRAY,
    has_survey,
    is_beyond_crr,
    is_censored,
    is_stacked,
    model_call,
    r_call,
    used_rows,
    visit_lines,
)
from farr.publish.report.code.r_values import column, quote_reserved, text, vector
from farr.publish.report.study import Study


def r_code(study: Study) -> str:
    """The data is prepared once, and then each of the report's analyses follows."""
    analyses = named_analyses(study)
    steps = (_complete_cases, _models, _compare, _estimates)
    parts: list[Iterable[str]] = [_preparation([each for _, each in analyses])]
    for name, each in analyses:
        parts.append([f"# ---- {name} ----"] if analyses[1:] else [])
        if is_beyond_crr(each.fit):
            parts.append([BEYOND_CRR])
            continue
        parts += [step(each) for step in (*steps, _trends, _risks)]
        if isinstance(each, SurvivalStudy):
            parts += [_survival(each), _competing(each), _adjusted_survival(each)]
        parts.append(_subgroups(each))
    for name, each in analyses:
        if (complete := each.complete_case) and not is_beyond_crr(each.fit):
            before = "invisible(list2env(as.list(prepare(observed)), environment()))"
            parts.append([f"# ---- {name}: complete cases ----", before])
            parts += [step(complete) for step in steps]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _variables(fit: Fit) -> list[str]:
    recipe = fit.recipe
    variables = [variable.name for variable in (*recipe.variables.values(), *recipe.removed)]
    if recipe.subset and "subset" not in row_options(fit):
        return [name for name in variables if name != recipe.subset.name]
    return variables


def _preparation(studies: Sequence[Study]) -> Iterator[str]:
    by, fits, listed = list[str](), list[Fit](), set[str]()
    for study in studies:
        by += study.by
        fits += [study.fit, *study.subgroup_fits.values(), *study.earlier_models.values()]
        listed |= study.listed_columns
    yield from preparation_lines(fits, listed, by)
    timed = (study for study in studies if isinstance(study, SurvivalStudy))
    if not any(fit.info.models_incidence for fit in fits) and any(s.other_hazard for s in timed):
        yield FINE_GRAY


def preparation_lines(
    fits: Sequence[Fit], listed: Collection[str], by: Sequence[str] = ()
) -> Iterator[str]:
    """The packages, data and functions that these fits need. `by` are further expressions."""
    written = [*(w for fit in fits for w in (*_variables(fit), *row_options(fit).values())), *by]
    calls = {n.value for w in written for n in parse_expression(w).walk() if n.kind == "call"}
    libraries = [r_call(fit).library for fit in fits]
    if has_survey(fits[0]):
        libraries.append("survey")
    if calls & {"ns", "bs"}:
        libraries.append("splines")
    yield from (f"library({library})" for library in dict.fromkeys(libraries) if library)
    yield 'options(contrasts = c("contr.treatment", "contr.treatment"))'
    yield from fitted_data_lines(fits, written, listed)
    if any(fit.info.models_incidence for fit in fits):
        yield FINE_GRAY
    if isinstance(design := fits[0].study_design, PropensitySource) and any(map(is_stacked, fits)):
        yield stacked_definition(design.estimand)


def _complete_cases(study: Study) -> Iterator[str]:
    return rows_lines(study.fit)


def rows_lines(fit: Fit, without: Sequence[int] = ()) -> Iterator[str]:
    """Marks the rows that the fit used, but for those that it is then refitted `without`."""
    lines = "\n".join(_rows_used(fit, without))
    if fit.imputed is None:
        yield lines
    else:
        yield f"invisible({in_each_set(lines)})"
        yield "d <- sets[[1]]$d"


def _rows_used(fit: Fit, without: Sequence[int]) -> Iterator[str]:
    variables = _variables(fit)
    yield from visit_lines(fit)
    if fit.info.categories:
        levels = vector(fit.info.categories)
        if not fit.coef_index.outcomes:
            levels += ", ordered = TRUE"
        categories = f"factor({quote_reserved(fit.outcome.text)}, levels = {levels})"
        yield f"{column(outcome_of(fit))} <- with(d, {categories})"
    options = r_options(fit)
    conditions = [f"complete.cases({', '.join(expression(fit, name) for name in variables)})"]
    if "subset" in options:
        conditions.append(f"({options['subset']}) %in% TRUE")
    if "weights" in options:
        conditions.append(f"({options['weights']}) > 0")
    yield f"{used_rows(fit)} <- with(d, {' & '.join(conditions)})"
    if not (fit.study_design and fit.study_design.kind is DesignKind.MATCHED):  # ties may differ
        yield f"stopifnot(sum({used_rows(fit)}) == {fit.rows.used})"
    if without:
        yield f"{used_rows(fit)}[c({', '.join(map(str, without))})] <- FALSE"
    if has_survey(fit):
        yield f"design <- subset(whole, .row %in% d$.row[{used_rows(fit)}])"
        yield f"design$variables <- d[{used_rows(fit)}, ]"


def _fitted(study: Study, name: str, fit: Fit) -> str:
    return fitting_line(name, fit, study.fit, study.level)


def fitting_line(name: str, fit: Fit, whole: Fit, level: float) -> str:
    """On the rows of `whole`. For imputed data, a list of the models of each set."""
    code = f"{name} <- {model_call(fit, whole, level)}"
    return code if whole.imputed is None else f"{name} <- {in_each_set(code)}"


def _models(study: Study) -> Iterator[str]:
    yield _fitted(study, "fit", study.fit)
    if study.crude:
        yield _fitted(study, "crude", study.crude.predictor.fit)


def _compare(study: Study) -> Iterator[str]:
    return compare_function(study.fit, study.wording.scale, study.level)


def _estimates(study: Study) -> Iterator[str]:
    yield from comparison_lines(
        study.wording, "fit", "Adjusted" if study.crude else "Estimate", study.adjusted
    )
    if study.crude:
        yield from comparison_lines(study.wording, "crude", "Crude", study.crude)
    for name, effect in study.earlier_effects.items():
        yield _fitted(study, "earlier", effect.predictor.fit)
        yield from comparison_lines(study.wording, "earlier", one_line(name), effect)


def _trends(study: Study) -> Iterator[str]:
    for name, trend in study.trends.items():
        yield f"# p for trend: {one_line(name)}"
        yield _fitted(study, "model", trend.fit)
        names = f"names({r_call(study.fit).coefficients})"
        if study.fit.imputed is not None:
            names = f"with(sets[[1]], {names})"
        yield f'score <- grep("^I[(]", {names}, value = TRUE)[1]'
        if study.fit.info.is_penalised and study.fit.imputed is None:
            yield "model$prob[score]"
        else:
            yield "one <- estimate(model, setNames(1, score))"
            yield "2 * pt(-abs(one[1] / one[2]), one[3])"


def _survival(study: SurvivalStudy) -> Iterator[str]:
    """Unweighted only: R's curves treat whole weights otherwise."""
    fit = study.fit
    if not study.follow_up or fit.recipe.weights:
        return
    group = expression(fit, study.grouping) if study.grouping else "1"
    rows = f"data = d[{used_rows(fit)}, ]"
    yield f"d$.followed <- with(d, {quote_reserved(outcome_of(fit))})"
    yield "# Events and person-time"
    if study.grouping:
        yield f"d$.group <- with(d, factor({group}))"
    by = ".group" if study.grouping else "1"
    yield f'pyears(.followed ~ {by}, {rows}, scale = 1)[c("event", "pyears")]'
    if study.follow_up.everyone["median"][0] is not None:
        yield "# Median follow-up"
        reverse = "Surv(.followed[, 1], 1 - .followed[, 2])"
        yield f"quantile(survfit({reverse} ~ 1, {rows}), 0.5)$quantile"
    if study.curves:
        yield "# Survival, which is one minus the risk"
        yield f"curves <- survfit(.followed ~ {by}, {rows}, conf.int = {study.level:g})"
        yield f"summary(curves, times = {study.landmark:.15g})"


def _competing(study: SurvivalStudy) -> Iterator[str]:
    fit = study.fit
    if not study.incidence or fit.recipe.weights:
        return
    rows, by = f"d[{used_rows(fit)}, ]", ".group" if study.grouping else "1"
    yield "# Cumulative incidence. The event is state 1, and the competing causes are state 2"
    yield f"d$.followed <- with(d, {quote_reserved(outcome_of(fit))})"
    yield f'd$.cause <- with(d, ifelse({is_censored(fit)}, 0, 2 - .followed[, "status"]))'
    if study.grouping:
        yield f"d$.group <- with(d, factor({expression(fit, study.grouping)}))"
    times = ", ".join(f".followed[, {i}]" for i in range(1, len(fit.recipe.outcomes)))
    options = f"data = {rows}, id = seq_along(.cause), conf.int = {study.level:g}"
    yield f"curves <- survfit(Surv({times}, factor(.cause, 0:2)) ~ {by}, {options})"
    yield f"summary(curves, times = {study.landmark:.15g})"
    if study.gray:
        yield "# Gray's test"
        yield f"with({rows}, cmprsk::cuminc({times}, .cause, .group))$Tests[1, ]"
    if effect := study.other_hazard:
        other = effect.predictor.fit
        if is_beyond_crr(other):
            yield BEYOND_CRR
            return
        yield _fitted(study, "other", other)
        yield from comparison_lines(study.wording, "other", hazard_name(other), effect)


def _adjusted_survival(study: SurvivalStudy) -> Iterator[str]:
    if study.adjusted_risks:
        yield "# This script does not give the adjusted risks."
    if study.restricted_means and study.follow_up and not study.fit.recipe.weights:
        yield "# Restricted mean survival"
        yield f"print(curves, rmean = {study.landmark:.15g})"


def _risks(study: Study) -> Iterator[str]:
    fit = study.fit
    if not study.risks or fit.info.is_penalised or fit.recipe.outcomes[1:]:
        return
    if (prediction := r_call(fit).prediction) is None:
        yield f"# This script does not give the standardised {study.probability.noun}s."
        return
    new = f"d[names(d) != {text(outcome_of(fit))}]" if fit.info.categories else "d"
    code = "\n".join(_standardised(study, f"cbind({prediction.format(new=new)})"))
    yield f"# Standardised {study.probability.noun}s"
    yield code if fit.imputed is None else f"Reduce(`+`, {in_each_set(code)}) / length(sets)"


def _standardised(study: Study, predicted: str) -> Iterator[str]:
    fit, name = study.fit, study.exposure.variables[0].columns[0]
    values = list(study.standard_values.values())
    is_text = isinstance(values[0], str)
    in_r = vector(values) if is_text else f"c({', '.join(map(as_text, values))})"
    spelt = {n.value for v in study.exposure.variables for n in parse_expression(v.name).names}
    weights = r_options(fit).get("weights")
    average = "weighted.mean, row_weights" if weights else "mean"
    if weights:
        yield f"row_weights <- with(d, {weights})[{used_rows(fit)}]"
    nodes = (node for v in _variables(fit) for node in parse_expression(v).walk())
    calls = {node.value for node in nodes if node.kind == "call"}
    for summary in (summary for summary in SUMMARIES if summary in calls):  # of the unchanged rows
        original = f'get("{summary}", asNamespace("stats"))'
        yield f"{summary} <- function(x, ...) {original}(na.omit(tail(x, nrow(d))), ...)"
    yield f"sapply({in_r}, function(value) {{"
    if calls & {"relevel", "cut", *SUMMARIES}:
        yield "  # The unchanged rows come along, so that levels and cut points stay as they were."
        yield f"  changed <- seq_len(sum({used_rows(fit)})); d <- rbind(d[{used_rows(fit)}, ], d)"
        rows, predicted = "changed", f"{predicted}[changed, , drop = FALSE]"
    else:
        yield f"  d <- d[{used_rows(fit)}, ]"
        rows = ""
    yield from (f"  {column(spelling)}[{rows}] <- value" for spelling in sorted(spelt | {name}))
    yield f"  apply({predicted}, 2, {average})"
    yield "})"


def _subgroups(study: Study) -> Iterator[str]:
    if not study.subgroups:
        return
    step = steps_of(study.exposure, study.wording.words.per)[1][0]
    for by, (model, rows) in study.subgroups.models.items():
        yield f"# Subgroups by {one_line(study.withheld_subgroup_names.get(plain_text(by), by))}"
        yield _fitted(study, "groups", model)
        yield from compare_calls("groups", model, rows, step)
