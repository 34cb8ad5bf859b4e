"""The design under sum-to-zero coding, as combinations of its own columns.

Any column is a product of numbers and of one function of each factor. Writing those functions in
the basis (1, is level 2, is level 3, ...) expands every column, under either coding, into a unique
sum of monomials. Equating the two expansions gives the combinations.
"""

from collections.abc import Callable
from functools import reduce
from itertools import product

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats
from farr.formula.design import Design, Term

Monomial = frozenset[tuple[str, int]]


def _treatment(levels: int) -> Floats:
    return np.eye(levels)[:, 1:]


def _sum_to_zero(levels: int) -> Floats:
    return np.vstack([np.eye(levels - 1), -np.ones(levels - 1)])


def _expansion(term: Term, design: Design, coding: Callable[[int], Floats]) -> Floats:
    """The term's columns, by monomial. The first variable varies fastest, so it is last in kron."""
    parts: list[Array] = []
    for name in reversed(term.variables):
        variable = design.variables[name]
        part = coding(variable.size) if name in term.contrasted else np.eye(variable.size)
        if variable.levels is not None:
            part = np.vstack([part[0], part[1:] - part[0]])
        parts.append(part)
    return np.asarray(reduce(np.kron, parts))


def _monomials(term: Term, design: Design) -> list[Monomial]:
    """A factor's first basis function is the constant, so it adds nothing to a monomial."""
    variables = [design.variables[name] for name in reversed(term.variables)]
    choices = [
        [[] if i == 0 and v.levels is not None else [(v.name, i)] for i in range(v.size)]
        for v in variables
    ]
    return [frozenset(part for parts in choice for part in parts) for choice in product(*choices)]


def sum_coding(design: Design) -> Floats:
    """C, such that X C is the design with every contrasted factor in sum coding."""
    row_of: dict[Monomial, int] = {frozenset(): 0}
    rows = [
        [row_of.setdefault(monomial, len(row_of)) for monomial in _monomials(term, design)]
        for term in design.terms
    ]
    treatment, summed = np.zeros((2, len(row_of), len(design)))
    treatment[0, : design.intercept] = summed[0, : design.intercept] = 1
    for term, places in zip(design.terms, rows, strict=True):
        treatment[np.ix_(places, term.columns)] = _expansion(term, design, _treatment)
        summed[np.ix_(places, term.columns)] = _expansion(term, design, _sum_to_zero)
    # The exact combinations are whole numbers.
    combinations: Array = np.linalg.solve(treatment.T @ treatment, treatment.T @ summed).round()
    if not np.array_equal(treatment @ combinations, summed):
        raise FarrError(
            "Type 3 tests need the lower-order terms of each interaction to be in the model. "
            "Add them, or use type 2."
        )
    return combinations
