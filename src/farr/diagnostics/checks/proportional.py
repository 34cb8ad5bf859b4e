"""Ratios that are not the same at all times, or at every cut of an ordered outcome."""

from farr.core.errors import FarrError
from farr.core.messages import Option, Placeholder, Refit, WithoutRows
from farr.diagnostics.checks.finding import (
    Finding,
    involves_exposure,
    judged,
    refit_call,
    rough,
    term_label,
    unjudged,
)
from farr.diagnostics.proportionality import ph_test, po_test
from farr.effects.covariate_patterns import Patterns
from farr.formula.design import Term
from farr.formula.parser import parse_formula
from farr.formula.syntax import quoted
from farr.models.fit import Fit

LARGE_CHANGE = 0.1  # of a typical row's log odds or log hazard


def proportionality(fit: Fit, too_few: str) -> list[Finding]:
    timed = fit.is_timed
    if fit.info.proportional is None:
        return []
    name = f"proportional {fit.info.proportional}" if fit.is_ratio else "equal slopes"
    try:
        table = (ph_test(fit) if timed else po_test(fit)).table
    except FarrError as error:
        return [unjudged(name, error)]
    # The last row is the test of all terms together.
    tests, terms = table[:-1], {t.name: t for t in fit.design.terms}
    where = "with time" if timed else "between the cuts of the outcome"
    advice = f"The reported {fit.measure} is an average over {'time' if timed else 'the cuts'}."
    if timed:
        advice += (
            " The diagnostic plots show how it changes. For the exposure, also report survival at "
            "set times, or the restricted mean survival of kaplan_meier; stratify only by a "
            "confounder."
        )
    return [
        judged(
            name,
            term,
            size=size,
            unit=f"log {fit.measure}" if fit.is_ratio else fit.measure,
            matters=size >= LARGE_CHANGE,
            p_value=p_value,
            multiplier=len(tests),
            too_few=too_few,
            text=f"the {fit.measure} for {term_label(fit, terms[term])} varies {where} by enough "
            f"to move a typical {'log ' if fit.is_ratio else ''}{fit.info.measure.quantity} by "
            f"{rough(size)}",
            remedy=_over_time(fit, terms[term]) if timed else _unordered(fit),
            advice=advice,
        )
        for term, _, df, p_value, size in tests.iter_rows()
        if df
    ]


def _over_time(fit: Fit, term: Term) -> Refit | None:
    """Strata remove a term, so they are not offered for the exposure or an interaction."""
    variable = fit.design.variables[term.variables[0]]
    interacts = any(t.variables[1:] and variable.name in t.variables for t in fit.design.terms)
    if interacts or involves_exposure(fit, term):
        return None
    column = quoted(variable.columns[0])
    groups = variable.name
    if variable.levels is None:
        few = Patterns(fit).levels(variable.columns[0])
        groups = column if few else f"cut({column}, 4)"
    others = [other for other in fit.design.terms if variable.name not in other.variables]
    return refit_call(fit.formula_with([*others, f"strata({groups})"]))


def _unordered(fit: Fit) -> Refit:
    """With the same rows, weights and clusters. An offset, which it cannot take, becomes a term."""
    recipe = fit.recipe
    offset_options = [recipe.offset_option.name] if recipe.offset_option else []
    offsets = [f"I({name})" for name in offset_options if not _is_array(fit, "offset", name)]
    right = parse_formula(fit.formula_with([*fit.design.terms, *offsets])).right
    parts = right.children if "+" in right.operators else (right,)
    terms = [f"I({p.children[0].text})" if p.is_call("offset") else p.text for p in parts]
    formula = f"{fit.outcome.text} ~ {' + '.join(terms)}"
    options = []
    for role in ("weights", "subset", "cluster"):
        if variable := getattr(recipe, role):
            array = WithoutRows() if role == "subset" else Placeholder(role)
            is_array = _is_array(fit, role, variable.name)
            options.append(Option(role, array if is_array else variable.public_name))
    return Refit(formula, tuple(options), model="multinomial")


def _is_array(fit: Fit, role: str, name: str) -> bool:
    """Whether the option's values came with the call, and so have no name in the data."""
    return name.removesuffix("_given") == role and name not in fit.spec.data.names
