"""How a model's coefficients are named, and where the design's columns are among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from farr.core.errors import FarrError, listing
from farr.data.columns import Array, Floats
from farr.formula.design import Design, Term
from farr.inference.coefficients import Coefficients

NOWHERE = -1


@dataclass(frozen=True, eq=False)
class CoefficientIndex:
    """A model has one equation, or one for each outcome that it compares with a reference."""

    terms: tuple[str, ...]
    places: Array  # equations by columns of the design; NOWHERE for an intercept that is not fitted
    outcomes: tuple[str, ...] = ()

    @classmethod
    def plain(cls, design: Design) -> "CoefficientIndex":
        return cls(design.names, np.arange(len(design))[None])

    @classmethod
    def without_intercept(cls, design: Design, then: Sequence[str] = ()) -> "CoefficientIndex":
        return cls((*design.names[1:], *then), np.arange(NOWHERE, len(design) - 1)[None])

    @classmethod
    def by_outcome(cls, design: Design, outcomes: Sequence[str]) -> "CoefficientIndex":
        places = np.arange(len(outcomes) * len(design)).reshape(len(outcomes), -1)
        return cls(design.names * len(outcomes), places, tuple(outcomes))

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(":".join, zip(*self.labels.values(), strict=True)))

    @property
    def labels(self) -> dict[str, Sequence[str]]:
        """The columns that say which coefficient is which."""
        outcomes = [outcome for outcome in self.outcomes for _ in range(self.places.shape[1])]
        return {**({"outcome": outcomes} if outcomes else {}), "term": self.terms}

    def in_each(self, terms: Sequence[str]) -> list[str]:
        """The names that these terms have, one equation after another."""
        prefixes = [f"{outcome}:" for outcome in self.outcomes] or [""]
        return [prefix + term for prefix in prefixes for term in terms]

    def labelled(self, labels: Sequence[tuple[str, Sequence[Any]]]) -> list[tuple[str, list[Any]]]:
        """Labels of some design rows, as those of the rows that `expand` makes of them."""
        outcomes = [outcome for outcome in self.outcomes for _ in labels[0][1]]
        repeated = [(name, list(values) * len(self.places)) for name, values in labels]
        return [("outcome", outcomes), *repeated] if self.outcomes else repeated

    def of_columns(self, columns: Sequence[int]) -> list[int]:
        """The coefficients of some of the design's columns."""
        places = self.places[:, list(columns)]
        return list(places[places != NOWHERE].tolist())

    def of_terms(self, terms: Sequence[Term]) -> list[int]:
        return self.of_columns([column for term in terms for column in term.columns])

    @cached_property
    def thresholds(self) -> list[int]:
        """The coefficients that belong to no column."""
        return list(range(int(self.places.max(initial=NOWHERE)) + 1, len(self)))

    def by_equation(self, coefficients: Coefficients) -> list[Coefficients]:
        """Each equation's coefficients, in the order of the design's columns."""
        if self.places.shape == (1, len(self)) and NOWHERE not in self.places[:, :1]:
            return [coefficients]
        return [coefficients.picked(places) for places in self.places]

    def picks(self, smaller: Sequence[str]) -> Floats:
        """The named coefficients of a smaller model, as columns that pick them from these."""
        if absent := [name for name in smaller if name not in self.names]:
            raise FarrError(f"Write the larger model so that it has {listing(absent)} by name.")
        return np.eye(len(self))[:, [self.names.index(name) for name in smaller]]

    def expand(self, rows: Floats) -> Floats:
        """Rows of the design as combinations of the coefficients, one equation after another."""
        expanded = np.zeros((len(self.places), len(rows), len(self) + 1))
        for equation, places in zip(expanded, self.places, strict=True):
            equation[:, places] = rows
        return expanded.reshape(-1, len(self) + 1)[:, :-1]

    def steps(self, mixes: Sequence[Floats]) -> list[Floats]:
        """Combinations of columns as those of coefficients. The first step gains the thresholds."""
        expanded = [self.expand(mix.T).T for mix in mixes]
        expanded[0] = np.hstack([expanded[0], np.eye(len(self))[:, self.thresholds]])
        return [step[:, step.any(axis=0)] for step in expanded]
