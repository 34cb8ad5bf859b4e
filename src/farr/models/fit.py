"""The record of a fitted model, which everything downstream reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import polars as pl

from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.display.page import Lines, Page, Part, Printable, note_lines
from farr.engine.products import Block, Layout
from farr.errors import check_choice, listing
from farr.formula.binding import PerRow
from farr.formula.design import Design
from farr.formula.frame import Frame, Tally
from farr.models.inference import critical_value, two_sided_p
from farr.models.labelled import Labelled
from farr.models.prediction import Predictor, predict
from farr.models.sample import Sample, reasons

Style = Literal["r", "stata"]


class Model(Protocol):
    """The mathematics that differs between kinds of model."""

    @property
    def residual_kinds(self) -> Sequence[str]:
        """The first is the default."""

    def statistics(self) -> dict[str, float]: ...

    def mean(self, linear: Floats) -> Floats:
        """The expected outcome at a linear predictor."""

    def residuals(self, frame: Frame, linear: Floats, kind: str) -> Floats: ...

    def gains(self, steps: Sequence[Floats]) -> list[float]:
        """How far the deviance falls as each step's combinations of columns join the last's."""

    def layout(self, fit: "Fit", style: Style, level: float) -> list[Part]:
        """The summary, without the facts and notes that every model ends with."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """A fitted model. It prints as R's summary does, and never changes.

    >>> fit = farr.lm("plasma_volume ~ weight", "example:plasma")
    >>> round(fit.coef["weight"], 4), round(fit.se["weight"], 4)
    (0.0436, 0.0153)
    """

    title: str
    measure: str  # what a coefficient is: a difference, or the log of some ratio
    sample: Sample
    model: Model
    predictor: Predictor
    df_inference: float  # of the t distribution; infinite for z
    notes: tuple[str, ...]

    @property
    def formula(self) -> str:
        return self.sample.formula.text

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def rows(self) -> Tally:
        """How many rows were `given` and `used`, and why the others were not."""
        return self.sample.rows.tally

    @property
    def row_index(self) -> Array:
        """Where in the data, counting from 0, each fitted value and residual belongs."""
        return self.sample.positions.copy()

    @property
    def references(self) -> dict[str, str]:
        """Each factor's reference level."""
        return self.design.references

    @property
    def aliased(self) -> tuple[str, ...]:
        """The coefficients that cannot be estimated, because they repeat earlier columns."""
        return tuple(self.design.names[i] for i in np.flatnonzero(~self.predictor.kept))

    @cached_property
    def coef(self) -> Labelled[float]:
        """The estimates, by R's names. An aliased one is nan."""
        estimates = np.where(self.predictor.kept, self.predictor.coefficients, np.nan)
        return Labelled(self.design.names, estimates)

    @cached_property
    def se(self) -> Labelled[float]:
        """The standard errors, by name."""
        errors = np.sqrt(np.square(self.predictor.root).sum(axis=1))
        return Labelled(self.design.names, np.where(self.predictor.kept, errors, np.nan))

    def vcov(self) -> Labelled[Labelled[float]]:
        """The covariance of the estimates: `vcov()["a", "b"]`, or `np.asarray(vcov())`."""
        root, kept = self.predictor.root, self.predictor.kept
        return Labelled(self.design.names, np.where(np.outer(kept, kept), root @ root.T, np.nan))

    def coefficient_table(self, level: float) -> dict[str, Floats]:
        estimate, error = np.asarray(self.coef), np.asarray(self.se)
        margin = critical_value(level, self.df_inference) * error
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = estimate / error
        return {
            "estimate": estimate,
            "std_error": error,
            "statistic": statistic,
            "p_value": two_sided_p(statistic, self.df_inference),
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
        }

    def tidy(self, level: float = 0.95) -> pl.DataFrame:
        """One row for each coefficient, with its test and interval."""
        terms = pl.Series(self.design.names, dtype=pl.String)
        return pl.DataFrame({"term": terms, **self.coefficient_table(level)})

    def glance(self) -> dict[str, float]:
        """The figures that describe the whole model."""
        return self.model.statistics()

    def fitted(self, scale: Literal["response", "link"] = "response") -> Floats:
        """The fitted value of each complete row; `row_index` says which rows those are."""
        check_choice("scale", scale, ("response", "link"))
        to_scale = self.model.mean if scale == "response" else np.asarray
        return self.sample.rows.collect(lambda frame: to_scale(self.linear_predictor(frame)))

    def residuals(self, kind: str | None = None) -> Floats:
        """The residual of each complete row, of R's default kind for the model unless named."""
        chosen = self.model.residual_kinds[0] if kind is None else kind
        check_choice("kind", chosen, self.model.residual_kinds)
        return self.sample.rows.collect(
            lambda frame: self.model.residuals(frame, self.linear_predictor(frame), chosen)
        )

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.design, self.sample.rows.table.height)

    def linear_predictor(self, frame: Frame) -> Floats:
        return self.predictor.linear(Block(self._layout, frame))

    def predict(
        self,
        new: Data = None,
        interval: Literal["confidence", "prediction"] = "confidence",
        scale: Literal["response", "link"] = "response",
        level: float = 0.95,
        weights: PerRow = None,
    ) -> pl.DataFrame:
        """Predict for each row of `new`, or of the fitted data: R's `predict(se.fit = TRUE)`.

        A confidence interval is for the mean of such people, and a prediction interval for one
        of them, whose `weights` matter if the fit was weighted. `std_error` is the mean's.
        A row that lacks a predictor gets nulls.
        """
        check_choice("interval", interval, ("confidence", "prediction"))
        check_choice("scale", scale, ("response", "link"))
        variance = self.glance()["sigma"] ** 2 if interval == "prediction" else None
        critical = critical_value(level, self.df_inference)
        return predict(self.sample, self.predictor, new, critical, variance, weights)

    def summary(self, style: Style = "r", level: float = 0.95) -> Page:
        """The fit in the layout of R or of Stata, then the rows, reference levels and notes."""
        check_choice("style", style, ("r", "stata"))
        parts = self.model.layout(self, style, level)
        return Page.of([*parts, Lines(self.facts()), note_lines(self.notes)])

    def facts(self) -> list[str]:
        rows, recipe = self.rows, self.sample.rows.recipe
        lines = [f"Rows: {'; '.join([f'{rows.used} used of {rows.given}', *reasons(rows)])}"]
        for role, variable in (("Subset", recipe.subset), ("Weights", recipe.weights)):
            if variable:
                lines.append(f"{role}: {variable.name}")
        if recipe.offsets:
            lines.append(f"Offset: {listing(variable.name for variable in recipe.offsets)}")
        if self.references:
            levels = "; ".join(f"{name} = {level}" for name, level in self.references.items())
            lines.append(f"Reference levels: {levels}")
        lines.append(f"Tests and intervals: t on {self.df_inference:.0f} degrees of freedom")
        return lines
