"""Tests of each term of one fit: sequential (type 1), marginal (type 2) and partial (type 3)."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, listing
from farr.data.columns import Floats
from farr.effects.anova.sum_coding import sum_coding
from farr.engine.basis import find_basis
from farr.formula.design import Term
from farr.inference.inference import WaldTest
from farr.models.fit import Fit


class Reduction(NamedTuple):
    """How far the deviance falls when some coefficients are added."""

    df: int
    deviance: float


TermTest = Reduction | WaldTest


def term_tests(fit: Fit, kind: int) -> list[TermTest]:
    return {1: _sequential, 2: _after_terms_without_it, 3: _after_all}[kind](fit)


def _steps(fit: Fit, groups: Sequence[Sequence[int]], coding: Floats) -> list[TermTest]:
    """A test of each group of columns after the first, given the groups before it."""
    steps = fit.coef_index.steps([coding[:, list(group)] for group in groups])
    if fit.likelihood_tests is None:
        return list(sequential_wald_tests(fit, steps, groups[1:]))
    reductions = fit.likelihood_tests.deviance_reductions(steps)
    return [Reduction(step.shape[1], d) for step, d in zip(steps[1:], reductions, strict=True)]


def sequential_wald_tests(
    fit: Fit, steps: Sequence[Floats], columns: Sequence[Sequence[int]]
) -> Iterator[WaldTest]:
    """As in `car::Anova`, what each step after the first adds to the Wald test of all later ones.

    A step is a matrix whose columns are combinations of the coefficients. Its hypothesis is made
    uncorrelated with those of the later steps, so that their chi-squares add up.

    Satterthwaite's df depend on how a hypothesis is written. As in lmerTest's type 3, it has a row
    for each of the step's own `columns` of the design.
    """
    # The QR decomposition is done in whitened coefficients, which keeps its digits.
    typical, root = fit.coefficients.typical, fit.coefficients.root
    to_whitened = np.linalg.pinv(fit.model.unscaled_root * typical[:, None], rtol=1e-15) * typical
    axes = np.linalg.qr(to_whitened @ np.hstack(steps), mode="complete").Q.T @ to_whitened
    ends = pairwise(np.cumsum([step.shape[1] for step in steps]).tolist())
    for (start, end), own in zip(ends, columns, strict=True):
        current, later = axes[start:end], axes[end:]
        if start == end or np.isnan(fit.inference.wald_test(axes[start:]).f):
            yield WaldTest(np.nan, end - start, np.nan)
        else:
            projection = current @ root @ np.linalg.pinv(later @ root) @ later
            rows = current - projection
            if fit.first_set.inference.df.varies:
                rows = np.linalg.solve(rows[:, fit.coef_index.of_columns(list(own))], rows)
            yield fit.inference.wald_test(rows)


def _columns(fit: Fit, terms: Sequence[Term]) -> list[int]:
    return [*range(fit.design.intercept), *(column for term in terms for column in term.columns)]


def _sequential(fit: Fit) -> list[TermTest]:
    kept = fit.equation.kept
    groups = [[column for column in term.columns if kept[column]] for term in fit.design.terms]
    return _steps(fit, [_columns(fit, []), *groups], np.eye(len(kept)))


def _after_terms_without_it(fit: Fit) -> list[TermTest]:
    terms, identity = fit.design.terms, np.eye(len(fit.design))
    tests: list[TermTest] = []
    for term in terms:
        others = [other for other in terms if not set(term.variables) <= set(other.variables)]
        base = _columns(fit, others)
        if fit.aliased:
            without, with_term = _spanned(fit, base), _spanned(fit, [*base, *term.columns])
            deviance = max(0, with_term.deviance - without.deviance)
            tests.append(Reduction(with_term.df - without.df, deviance))
        else:
            tests += _steps(fit, [base, term.columns], identity)
    return tests


def _spanned(fit: Fit, columns: Sequence[int]) -> Reduction:
    """The reduction by some columns. Aliasing is found anew, as it may differ in a submodel."""
    width = len(fit.design)
    if not fit.has_mean:  # the model knows only its estimable columns, so it is fitted again
        terms = [term for term in fit.design.terms if term.columns.start in columns]
        figures = fit.refit(fit.formula_with(terms), **fit.for_estimates_only).glance()
        return Reduction(int(figures["df_model"]), -figures["deviance"])
    kept = find_basis(fit.blocks, fit.design, without=sorted({*range(width)} - {*columns})).kept
    beyond_intercept = np.flatnonzero(kept)[fit.design.intercept :].tolist()
    (test,) = _steps(fit, [_columns(fit, []), beyond_intercept], np.eye(width))
    assert isinstance(test, Reduction)  # Wald tests refuse aliased fits
    return test


def _after_all(fit: Fit) -> list[TermTest]:
    if fit.aliased:
        raise FarrError(
            f"Type 3 tests are not defined here, because {_why_aliased(fit)}. "
            "Use type 2, merge sparse levels, or remove the term."
        )
    coding, terms = sum_coding(fit.design), fit.design.terms
    tests: list[TermTest] = []
    for term in terms:
        base = _columns(fit, [other for other in terms if other is not term])
        tests += _steps(fit, [base, term.columns], coding)
    return tests


def _why_aliased(fit: Fit) -> str:
    sizes = fit.design.sizes
    for term in fit.design.terms:
        factors = tuple(name for name in term.variables if name in sizes)
        if len(factors) > 1 and (empty := _empty_cells(fit, factors)):
            return f"no rows have {listing(empty, limit=4, last='or')}"
    return f"{listing(fit.aliased)} cannot be estimated"


def _empty_cells(fit: Fit, factors: tuple[str, ...]) -> list[str]:
    variables = [fit.design.variables[name] for name in factors]
    shape = [variable.size for variable in variables]
    counts = fit.blocks.total(
        lambda frame: np.bincount(frame.cells(factors), frame.weights, int(np.prod(shape)))
    )
    return [
        " with ".join(f"{v.name} = {v.suffixes[i]}" for v, i in zip(variables, cell, strict=True))
        for cell in np.argwhere(counts.reshape(shape, order="F") == 0)
    ]
