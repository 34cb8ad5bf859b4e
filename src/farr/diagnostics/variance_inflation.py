"""Generalised variance inflation factors (Fox and Monette, 1992)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, listing
from farr.data.columns import Array, Floats
from farr.diagnostics.influence import model_lines
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Printable, note_lines
from farr.effects.covariate_patterns import require_fit
from farr.formula.design import Term
from farr.models.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Inflation(Printable):
    """A generalised variance inflation factor for each term."""

    table: pl.DataFrame
    facts: Sequence[str]
    notes: tuple[str, ...]
    fit: Fit

    def tidy(self) -> pl.DataFrame:
        """term, gvif, df, and adjusted, which is gvif to the power 1 / (2 df)."""
        return self.table.clone()

    def summary(self) -> Page:
        reading = (
            "adjusted is gvif^(1/(2 df)): how many times as wide the term's intervals are as they "
            "would be if it were unrelated to the other terms."
        )
        table = frame_table(self.table, "Generalised variance inflation factors")
        return Page.of([table, Lines([reading, *self.facts]), note_lines(self.notes)])


def vif(fit: Fit) -> Inflation:
    """How much each term's variance is inflated by the other terms. Agrees with `car::vif`.

    It describes the predictors, so it uses the model's own covariance and never a robust one.

    >>> farr.vif(farr.lm("sbp ~ age + bmi + smoking", "example:cohort"))
    Generalised variance inflation factors
    term       gvif  df  adjusted
    age      1.0359   1    1.0178
    bmi      1.0465   1    1.0230
    smoking  1.0298   2    1.0074
    ...

    :section: Check a model (3)
    :title: Variance inflation factors
    :purpose: Variance inflation, by term.
    :command: farr vif "died ~ treatment + age + smoking" example:cohort --family binomial
    :without: plot
    """
    fit = require_fit(fit, "vif", pooled=True).first_set
    terms = fit.design.terms
    if len(terms) < 2:
        raise FarrError("vif compares terms with each other, so the model needs at least two.")
    if fit.aliased:
        raise FarrError(
            f"The inflation is infinite, because other columns determine {listing(fit.aliased)}. "
            "Remove the redundant term, or merge levels, and fit again."
        )
    factors, df = inflation(fit, [[term] for term in terms])
    notes = []
    if not fit.design.intercept:
        notes.append(Note("With no intercept, the inflation also counts distance from zero."))
    if fit.equation.infinite:
        notes.append(Note("Coefficients that separation leaves with no finite value are left out."))
    if any(term.variables[1:] for term in terms):
        text = "An interaction overlaps with its own main effects, which does no harm."
        notes.append(Note(text, warns=False))
    table = {
        "term": [term.name for term in terms],
        "gvif": factors,
        "df": df,
        "adjusted": factors ** (0.5 / np.maximum(df, 1)),
    }
    return Inflation(pl.DataFrame(table), model_lines(fit), announce(notes), fit)


def inflation(fit: Fit, groups: Sequence[Sequence[Term]]) -> tuple[Floats, Array]:
    """Fox and Monette's factor for each group of terms, and its number of finite coefficients.

    It is the determinant of the group's block of the covariance times that of its block of the
    inverse. Both come from square roots, which keeps the digits of nearly collinear terms.
    """
    slopes = fit.coef_index.of_columns(range(fit.design.intercept, len(fit.design)))
    finite = fit.coefficients.finite & np.isin(np.arange(len(fit.coef_index)), slopes)
    place = np.cumsum(finite) - 1
    group_columns = map(fit.coef_index.of_terms, groups)
    blocks = [[place[c] for c in columns if finite[c]] for columns in group_columns]
    root = fit.model.unscaled_root[finite]
    triangle = np.asarray(np.linalg.qr(root.T / np.abs(root).max(axis=1, initial=0), mode="r"))
    inverse = np.linalg.inv(triangle).T

    def log_volume(columns: Array) -> float:
        return float(np.log(np.abs(np.diagonal(np.linalg.qr(columns, mode="r")))).sum())

    logs = [log_volume(triangle[:, b]) + log_volume(inverse[:, b]) if b else np.nan for b in blocks]
    with np.errstate(over="ignore"):
        return np.exp(2 * np.array(logs)), np.array([len(block) for block in blocks])
