"""The columns that terms turn into, with R's coding, names and order. No matrix is built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.data.columns import Array
from farr.formula.frame import Numerics
from farr.formula.terms import MAX_COLUMNS
from farr.formula.variables import Variable

INTERCEPT = "(Intercept)"


class Term(NamedTuple):
    name: str
    variables: tuple[str, ...]
    contrasted: frozenset[str]  # the factors that lose their first level here
    columns: range


class Subterm(NamedTuple):
    """One entry in every row of the design: a product of numbers, in a column that factors pick.

    `columns` has the column for each cell of the factors. A cell that the coding leaves out
    points one past the last column, so that it needs no special case.
    """

    numerics: Numerics
    factors: tuple[str, ...]
    columns: Array


@dataclass(frozen=True, eq=False)
class Design:
    variables: Mapping[str, Variable]
    terms: tuple[Term, ...]
    intercept: bool
    names: tuple[str, ...]
    subterms: tuple[Subterm, ...]
    notes: tuple[Note, ...]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(v.levels) for name, v in self.variables.items() if v.levels is not None}

    @property
    def references(self) -> dict[str, str]:
        """The level that each factor's coefficients are compared with."""
        contrasted = {name for term in self.terms for name in term.contrasted}
        return {
            name: variable.levels[0]
            for name, variable in self.variables.items()
            if variable.levels and name in contrasted
        }


class VariableLayout(NamedTuple):
    """All that a design's columns depend on in a variable."""

    name: str
    suffixes: tuple[str, ...]
    is_factor: bool
    is_stratum: bool  # then baseline hazards stand for its main effect

    @property
    def size(self) -> int:
        return len(self.suffixes)


def _layout(variable: Variable) -> VariableLayout:
    prefix = variable.stratum_prefix
    suffixes = tuple(prefix + s for s in variable.suffixes) if prefix else variable.suffixes
    return VariableLayout(variable.name, suffixes, variable.levels is not None, prefix is not None)


def build_design(
    terms: Sequence[tuple[str, ...]], intercept: bool, variables: Mapping[str, Variable]
) -> Design:
    shapes = tuple(map(_layout, variables.values()))
    built, names, subterms, notes = _columns(tuple(terms), intercept, shapes)
    return Design(variables, built, intercept, names, subterms, notes)


@lru_cache(maxsize=16)  # a simulation or bootstrap fits one design many times
def _columns(
    terms: tuple[tuple[str, ...], ...], intercept: bool, shapes: tuple[VariableLayout, ...]
) -> tuple[tuple[Term, ...], tuple[str, ...], tuple[Subterm, ...], tuple[Note, ...]]:
    variables = {shape.name: shape for shape in shapes}
    factors = {name for name, variable in variables.items() if variable.is_factor}
    strata = frozenset(shape.name for shape in shapes if shape.is_stratum)
    codings, notes = _codings(terms, intercept, factors, strata)
    built: list[Term] = []
    width = int(intercept)
    for term, contrasted in zip(terms, codings, strict=True):
        count = prod(variables[name].size - (name in contrasted) for name in term)
        built.append(
            Term(":".join(term), term, contrasted, range(width, width + min(count, 2**40)))
        )
        width = built[-1].columns.stop
    _check_width(built, width)
    names = [INTERCEPT] * intercept
    subterms = [Subterm((), (), np.zeros(1, np.intp))] * intercept
    for coded in built:
        names += _column_names(coded, variables)
        subterms += _subterms(coded, variables, width)
    return tuple(built), _unique(names), tuple(subterms), tuple(notes)


def _codings(
    terms: Sequence[tuple[str, ...]], intercept: bool, factors: set[str], strata: frozenset[str]
) -> tuple[list[frozenset[str]], list[Note]]:
    """A factor loses its first level when an earlier term covers the rest of its term."""
    codings, notes = [], []
    earlier: dict[frozenset[str], None] = {frozenset(): None, strata: None}
    owes_intercept = not intercept
    for term in terms:
        contrasted = set()
        for name in (name for name in term if name in factors):
            rest = frozenset(term) - {name}
            covers = [rest] if rest in earlier else [other for other in earlier if rest <= other]
            if owes_intercept:
                owes_intercept = False
            elif covers:
                contrasted.add(name)
                if not any(other - rest <= factors for other in covers):
                    lacking = ":".join(other for other in term if other != name)
                    text = (
                        f"As in R, {':'.join(term)} has no column for the first level of {name}, "
                        f"which fixes that level's effect at 0. Add {lacking} to estimate it."
                    )
                    notes.append(Note(text))
        codings.append(frozenset(contrasted))
        earlier[frozenset(term)] = None
    return codings, notes


def _check_width(terms: Sequence[Term], width: int) -> None:
    if width > MAX_COLUMNS:
        widest = max(terms, key=lambda term: len(term.columns))
        raise FarrError(
            f"The formula expands to {width} columns, and the limit is {MAX_COLUMNS}. "
            f"The widest term is {widest.name}, with {len(widest.columns)}. Leave out any "
            "identifier, group rare levels, or use fewer interactions."
        )


def _column_names(term: Term, variables: Mapping[str, VariableLayout]) -> list[str]:
    parts = [
        [name + suffix for suffix in variables[name].suffixes[name in term.contrasted :]]
        for name in reversed(term.variables)
    ]
    return [":".join(reversed(combination)) for combination in product(*parts)]


def _unique(names: Sequence[str]) -> tuple[str, ...]:
    """Level 1 of `x` beside a column `x1` would make a lookup by name ambiguous."""
    if len(set(names)) < len(names):
        twice = listing(sorted({name for name in names if names.count(name) > 1}))
        raise FarrError(
            f"Two coefficients would both be called {twice}. "
            "Rename one of the columns, or write factor() or I() round it."
        )
    return tuple(names)


def _subterms(term: Term, variables: Mapping[str, VariableLayout], width: int) -> list[Subterm]:
    cells, factors = [term.columns.start], []
    products: list[tuple[Numerics, int]] = [((), 0)]
    stride = 1
    for name in term.variables:
        size, dropped = variables[name].size, name in term.contrasted
        if not variables[name].is_factor:
            products = [
                ((*numerics, (name, position)), shift + position * stride)
                for position in range(size)
                for numerics, shift in products
            ]
        else:
            steps = [width] * dropped + list(range(0, (size - dropped) * stride, stride))
            cells = [cell + step for step in steps for cell in cells]
            factors.append(name)
        stride *= size - dropped
    return [
        Subterm(numerics, tuple(factors), np.array([min(cell + shift, width) for cell in cells]))
        for numerics, shift in products
    ]
