"""A model's grouping factors, each with the effects that vary between its groups."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.data.columns import Array, Floats
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.engine.stacks import cholesky, times
from farr.engine.triangles import sparse_rows
from farr.formula.design import INTERCEPT
from farr.formula.frame import Frame, weighted
from farr.formula.random_terms import FEW_GROUPS
from farr.models.base.mixed_model import Covariance
from farr.models.frames.clusters import Groups
from farr.models.frames.model_frame import ModelFrame, RandomDesign
from farr.models.frames.visits import repeated_visit_notes
from farr.models.mixed.structures import Unstructured

AT_ZERO = 1e-10  # a scaled variance this small is 0; the optimum is found to about 1e-20


class GroupingFactor:
    """All the random terms that share their groups.

    The effects are scaled to a mean square of 1 and, where they may be correlated, made orthogonal.
    That changes no model, and frees the fit from the origin and the unit of time.
    """

    def __init__(self, rows: Rows, terms: Sequence[RandomDesign]) -> None:
        self.groups, self._layouts = (
            Groups(rows, terms[0].groups),
            [Layout(t.design, 0) for t in terms],
        )
        self.terms = [name for term in terms for name in term.design.names]
        if len(set(self.terms)) < len(self.terms):
            twice = listing({name for name in self.terms if self.terms.count(name) > 1})
            raise FarrError(
                f"{twice} varies by {self.name} in more than one term. Write (x | g) alone, or "
                "(1 | g) + (0 + x | g) for effects that are not correlated."
            )
        blocks = [
            t if term.is_correlated else len(terms) + len(self.terms) * t + j
            for t, term in enumerate(terms)
            for j in range(len(term.design))
        ]
        self.free: Array = np.equal.outer(blocks, blocks)
        self.structure = Unstructured(self.free)
        if self.terms == [INTERCEPT]:
            squares = np.array([[rows.row_counts.weight]])
        else:
            squares = rows.total(lambda f: weighted(z := self.columns(f), f) @ z.T)
        lower = cholesky((squares * self.free / rows.row_counts.used)[..., None])[..., 0]
        if not (lower.diagonal() > 0).all():
            raise FarrError(
                f"{self.terms[int(lower.diagonal().argmin())]} is constant or repeats other "
                f"effects, so it cannot vary by {self.name}. Leave it out of the random term."
            )
        self.scaling = np.linalg.inv(lower)  # times the columns

    @property
    def name(self) -> str:
        return self.groups.name

    @property
    def size(self) -> int:
        """The number of random effects."""
        return len(self.groups) * len(self.terms)

    def columns(self, frame: Frame) -> Floats:
        """The effects' columns as they were written, with the rows last."""
        blocks = (
            Block(layout, frame).times(np.eye(len(layout.design))) for layout in self._layouts
        )
        return np.vstack([block.T for block in blocks])

    def scaled_columns(self, frame: Frame) -> Floats:
        if self.terms == [INTERCEPT]:
            return np.broadcast_to(self.scaling, (1, len(frame)))
        return np.asarray(self.scaling @ self.columns(frame))

    def covariance(self, scaled: Floats) -> Covariance:
        return Covariance(self.name, self.terms, self.unscaled(scaled), self.free)

    def unscaled(self, covariance: Floats) -> Floats:
        """A covariance of the scaled effects, or a stack of them, as that of the written ones."""
        return times(self.scaling.T, covariance, self.scaling)


def grouping_factors(model_frame: ModelFrame, has_residual: bool) -> list[GroupingFactor]:
    """The one with the most effects is first. A linear model `has_residual` for each row too."""
    by_groups: dict[frozenset[str], list[RandomDesign]] = {}
    for term in model_frame.random:
        by_groups.setdefault(frozenset(v.name for v in term.groups), []).append(term)
    rows = model_frame.rows
    factors = [GroupingFactor(rows, terms) for terms in by_groups.values()]
    factors.sort(key=lambda factor: -factor.size)
    used = rows.row_counts.used
    for factor in factors:
        if len(factor.groups) < 2:
            raise FarrError(
                f"{factor.name} has only one group in the rows used. Leave its term out."
            )
        if has_residual and len(factor.groups) == used:
            raise FarrError(
                f"Each group of {factor.name} has one row, so its variance cannot be told from "
                "the residual's. Rows that do not repeat need no random term."
            )
        if has_residual and factor.size >= used:
            raise FarrError(
                f"{factor.name} has {factor.size} random effects for {used} rows, so they cannot "
                f"be told from the residuals. Use fewer, as in (1 | {factor.name}), or for fixed "
                f"visits us(visit | {factor.name})."
            )
        _require_own_variance(model_frame, factor, factors)
    return factors


def _require_own_variance(
    model_frame: ModelFrame, factor: GroupingFactor, factors: Sequence[GroupingFactor]
) -> None:
    """The likelihood is flat in a variance that fixed terms or another factor can stand in for."""
    for other in factors[factors.index(factor) + 1 :]:
        is_alike = len(other.groups) == len(factor.groups) and {*other.terms} & {*factor.terms}
        if is_alike and other.groups.contains(factor.groups):
            raise FarrError(
                f"{factor.name} and {other.name} make the same groups, so their variances cannot "
                "be told apart. Keep one of them."
            )
    columns, design = {c for v in factor.groups.variables for c in v.columns}, model_frame.design
    for term in design.terms if INTERCEPT in factor.terms else ():
        variables = [design.variables[name] for name in term.variables]
        cells = math.prod(len(variable.levels or ()) for variable in variables)
        if cells >= len(factor.groups) and columns == {c for v in variables for c in v.columns}:
            raise FarrError(
                f"{factor.name} is both a fixed term and a random intercept, and the first leaves "
                "nothing for the second. Keep one of them."
            )


def factor_notes(factors: Sequence[GroupingFactor], matrices: Sequence[Floats]) -> list[Note]:
    """`matrices` are the scaled effects' covariances, relative to any residual variance."""
    notes = []
    for factor, matrix in zip(factors, matrices, strict=True):
        notes += repeated_visit_notes(factor.groups)
        if len(factor.groups) < FEW_GROUPS:
            text = (
                f"{factor.name} has only {len(factor.groups)} groups, too few to estimate their "
                f"variance well. Consider adjusting for them with factor({factor.name})."
            )
            notes.append(Note(text))
        written = factor.unscaled(matrix).diagonal()
        if zero := [
            t
            for t, v, s in zip(factor.terms, written, factor.scaling.T, strict=True)
            if v <= AT_ZERO * s @ s
        ]:
            text = (
                f"The variance of {listing(zero)} between the groups of {factor.name} is estimated "
                "at 0: they differ no more than chance would make them. The fit is that limit."
            )
            notes.append(Note(text))
        elif np.linalg.eigvalsh(matrix)[0] <= AT_ZERO * matrix.trace():
            text = (
                f"The random effects of {factor.name} are estimated to be perfectly correlated. "
                "The fit is that limit. Fewer effects, or || in place of |, may serve as well."
            )
            notes.append(Note(text))
    return notes


def sparse_effects(rows: Rows, factor: GroupingFactor, multipliers: Floats | float = 1.0) -> Any:
    """Z, as a sparse matrix in which each group's effects are side by side."""
    q, codes = len(factor.terms), rows.collect(factor.groups.codes)
    values = rows.collect(lambda frame: factor.scaled_columns(frame).T) * np.reshape(
        multipliers, (-1, 1)
    )
    return sparse_rows(values, q * codes[:, None] + np.arange(q), factor.size)


def random_terms_in_words(factors: Sequence[GroupingFactor]) -> str:
    """For a paper's methods: "a random intercept for each id"."""

    def of_factor(factor: GroupingFactor) -> str:
        slopes = [term for term in factor.terms if term != INTERCEPT]
        effects = ["a random intercept"] if len(slopes) < len(factor.terms) else []
        if slopes:
            effects.append(f"random effects of {listing(slopes)}")
        return f"{' and '.join(effects)} for each {factor.name}"

    return listing(map(of_factor, factors))
