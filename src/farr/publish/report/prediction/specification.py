"""The model as a reader needs it: the coefficients, the equation and a worked example."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from farr.core.errors import listing
from farr.data.columns import Column, Factor
from farr.data.vocabulary import Vocabulary
from farr.formula.values import labels
from farr.models.frames.timeline import level_names
from farr.publish.report.code.preparation import supplied_columns
from farr.publish.report.document import Block, Code, Heading, Prose
from farr.publish.report.prediction.equation import (
    BaselineSurvival,
    EquationTerm,
    Interval,
    LevelIndicator,
    Multiplier,
    Power,
    Quantity,
    fitted_columns,
    rounded,
)
from farr.publish.report.prediction.model import PredictionModel
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.text.rounding import MINUS, amount, rough
from farr.publish.text.wording import capital, level_name, setting

TIMES = " \N{MULTIPLICATION SIGN} "
FEW_VALUES = 10  # a column with no more may be codes, so the example does not round it
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_INVERSE_LINKS = {
    "identity": "LP",
    "logit": f"1 / (1 + exp({MINUS}LP))",
    "probit": "Φ(LP), where Φ is the standard normal distribution function",
    "cloglog": f"1 {MINUS} exp({MINUS}exp(LP))",
    "log": "exp(LP)",
    "inverse": "1 / LP",
}


def _number(value: float) -> str:
    """With every digit that it has."""
    text = np.format_float_positional(rounded(value, 15) + 0.0, trim="-")
    return text.replace("-", MINUS)


def _name(words: Vocabulary, quantity: Quantity) -> str:
    is_call = quantity.name.endswith(")") and " " not in quantity.name
    if quantity.is_column:
        return words.name(quantity.name)
    return quantity.name if is_call else f"({quantity.name})"


def _multiplier(words: Vocabulary, part: Multiplier) -> str:
    name = _name(words, part.of)
    match part:
        case LevelIndicator(of, level):
            if not of.is_column and level == "TRUE":
                return f"[{of.name}]"
            return f"[{name} = {level_name(words, of.name, level)}]"
        case Interval(_, low, high, includes_high):
            above, below = ("<", "≤") if includes_high else ("≤", "<")
            start = f"{_number(low)} {above} " if math.isfinite(low) else ""
            end = f" {below} {_number(high)}" if math.isfinite(high) else ""
            return f"[{start}{name}{end}]"
    if part.origin:
        name = f"{name} {MINUS if part.origin > 0 else '+'} {_number(abs(part.origin))}"
    name = f"max({name}, 0)" if part.is_truncated else f"({name})" if part.origin else name
    return name + (str(part.degree).translate(_SUPERSCRIPTS) if part.degree != 1 else "")


def _term(model: PredictionModel, term: EquationTerm) -> str:
    words = model.study.wording.words
    constant = "Constant" if model.fit.is_timed else "Intercept"
    return TIMES.join(_multiplier(words, part) for part in term.multipliers) or constant


def _baseline_name(model: PredictionModel, baseline: BaselineSurvival) -> str:
    words = model.study.wording.words
    where = ", ".join(setting(words, name, level) for name, level in baseline.stratum)
    return f" for {where}" if where else ""


def _subject(model: PredictionModel) -> str:
    unit = f" ({model.unit})" if model.unit and not model.is_risk else ""
    return f"{'risk of' if model.is_risk else 'predicted'} {model.outcome}{unit}"


def equation_text(model: PredictionModel) -> str:
    equation, (constant, *terms) = model.equation, model.equation.terms
    lines = [f"LP = {_number(constant.coefficient)}"]
    for term in terms:
        sign, size = MINUS if term.coefficient < 0 else "+", _number(abs(term.coefficient))
        lines.append(f"     {sign} {size}{TIMES}{_term(model, term)}")
    result = f"1 {MINUS} S0^exp(LP)" if equation.baselines else _INVERSE_LINKS[equation.link]
    lines += ["", f"{capital(_subject(model))} = {result}"]
    lines += [f"S0 = {_number(b.survival)}{_baseline_name(model, b)}" for b in equation.baselines]
    return "\n".join(lines)


def coefficient_table(model: PredictionModel) -> JournalTable:
    equation, fit = model.equation, model.fit
    kind = "1 minus the baseline incidence" if fit.info.models_incidence else "Baseline survival"
    figures = [(_term(model, t), t.coefficient, t.std_error) for t in equation.terms]
    figures += [
        (f"{kind}, S0{_baseline_name(model, b)}", b.survival, math.nan) for b in equation.baselines
    ]
    rows = [
        Row([name, _number(value), _number(rounded(error, 3)) if error > 0 else ""])
        for name, value, error in figures
    ]
    notes = ["The coefficients serve to predict, and none says what changing a predictor would do."]
    if equation.baselines:
        notes.append("The constant makes LP about 0 on average, and S0 is for an LP of 0.")
    if any(isinstance(p, Power) and p.is_truncated for t in equation.terms for p in t.multipliers):
        notes.append("Splines are written as truncated powers, which give the same curves.")
    if fit.aliased:
        notes.append("Terms that only repeat others are left out.")
    if fit.robust:
        notes.append(f"Standard errors were {fit.robust}.")
    return JournalTable(
        title=f"The model for {model.outcome}",
        headings=["Term", "Coefficient", "Standard error"],
        rows=rows,
        footnotes=notes,
        figures=pl.DataFrame(figures, ["term", "estimate", "std_error"], orient="row").fill_nan(
            None
        ),
    )


def _typical(column: Column) -> Column:
    """The commonest level, or the median in round figures."""
    if isinstance(column, Factor):
        return column[
            np.flatnonzero(column.codes == np.bincount(column.codes + 1).argmax() - 1)[:1]
        ]
    values = column.astype(float)
    median = float(np.nanquantile(values, 0.5, method="inverted_cdf"))
    if len(np.unique(values)) <= FEW_VALUES:
        return column[np.flatnonzero(values == median)[:1]]
    spread = float(np.nanstd(values))
    return np.array([round(median, max(0, -math.floor(math.log10(spread))))])


def _example(model: PredictionModel) -> str:
    """For a person made of each column's typical value, who need not be anyone in the data."""
    fit, words, equation = model.fit, model.study.wording.words, model.equation
    variables = (*fit.recipe.predictors, *fit.recipe.strata, *fit.recipe.offsets)
    names, columns = dict.fromkeys(n for v in variables for n in v.columns), fitted_columns(fit)
    if names.keys() & {*fit.table.dates, *supplied_columns(fit)}:
        return ""
    person = {name: _typical(columns[name]) for name in names}
    values = [labels(v)[0] if isinstance(v, Factor) else rough(v[0], 7) for v in person.values()]
    linear = equation.linear(person)
    if equation.baselines:
        own = [level_names(v, v.coded(v.evaluate(person)))[0] for v in fit.recipe.strata]
        found = [b.survival for b in equation.baselines if [v for _, v in b.stratum] == own]
        predicted = 1 - found[0] ** math.exp(linear[0]) if found else math.nan
    else:
        predicted = float(fit.info.link(linear).mean[0])
    if None in values or not math.isfinite(predicted):
        return ""
    given = ", ".join(setting(words, n, str(v)) for n, v in zip(names, values, strict=True))
    result = (
        f"{rough(100 * predicted)}%" if model.is_risk else amount(rough(predicted, 4), model.unit)
    )
    what = "risk" if model.is_risk else "prediction"
    return f"For example, with {given}, LP is {rough(linear[0], 4)} and the {what} is {result}."


def specification(model: PredictionModel) -> Iterator[Block]:
    parts = [part for term in model.equation.terms for part in term.multipliers]
    words, key = model.study.wording.words, ["LP is the linear predictor."]
    if not all(isinstance(part, Power) for part in parts):
        key.append("A condition in square brackets is 1 if it holds, and 0 if not.")
    if not all(part.of.is_column for part in parts):
        key.append("Functions are as in R, where log is the natural logarithm.")
    if units := [
        f"{words.name(name)} is in {words.unit(name)}"
        for name in dict.fromkeys(n for v in model.fit.recipe.predictors for n in v.columns)
        if words.unit(name)
    ]:
        key.append(f"In the equation, {listing(units, len(units))}.")
    yield Heading("Model specification")
    yield coefficient_table(model)
    yield Code("", equation_text(model))
    yield Prose(" ".join([*key, _example(model)]).strip())
