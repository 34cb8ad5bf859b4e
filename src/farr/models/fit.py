"""A fitted model: what was asked, the model at its estimates, and their uncertainty."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self, cast

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, check_level, quietly
from farr.core.messages import Method
from farr.data.columns import Array, Floats
from farr.data.reading import open_source
from farr.data.sources import Data, Source
from farr.data.study_design import SavedImputations, StudyDesign, design_of, imputations_of
from farr.data.table import Table
from farr.data.vocabulary import Vocabulary
from farr.display.frames import figures_frame
from farr.display.page import Lines, Page, Printable, note_lines
from farr.engine.rows import Rows
from farr.formula.binding import PerRow
from farr.formula.design import Design, Term
from farr.formula.frame import Frame, RowCounts
from farr.formula.recipe import Recipe
from farr.formula.syntax import Node
from farr.formula.variables import Variable
from farr.inference.coefficient_index import CoefficientIndex
from farr.inference.coefficients import Coefficients
from farr.inference.inference import Inference, Intervals
from farr.models.base.info import ModelInfo, Outcome
from farr.models.base.mean_model import MeanModel
from farr.models.base.model import LikelihoodTests, Model
from farr.models.base.prediction import PredictionRequest, Scale
from farr.models.frames.new_data import as_fitted
from farr.models.frames.weights import WeightType
from farr.models.pooled_predictions import PooledPredictions
from farr.models.predict import PredictionTable, prediction_table
from farr.models.refit import FittedData, fitted_rows, formula_with, refit
from farr.models.registry import model_function
from farr.models.sandwich import design_inference, inference_for
from farr.models.spec import Spec
from farr.models.summaries.augment import augmented
from farr.models.summaries.named_array import NamedArray, with_values
from farr.models.summaries.r_layout import r_layout
from farr.models.summaries.stata_layout import stata_layout
from farr.models.summaries.summary import Pooling, Summary, TableOptions


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """A fitted model. It prints as R's summary does, and never changes.

    >>> fit = farr.lm("plasma_volume ~ weight", "example:plasma")
    >>> round(fit.coef["weight"], 4), round(fit.se["weight"], 4)
    (0.0436, 0.0153)
    """

    spec: Spec
    model: Model
    inference: Inference
    notes: tuple[str, ...]
    vocabulary: Vocabulary
    # The imputed data of a pooled fit. Its `model` is then that of the first set.
    imputed: Source | None = None
    pooling: Pooling | None = None
    imputed_set: int | None = None  # its number, if this is the fit to one imputed set

    def __getstate__(self) -> dict[str, Any]:
        """A pickled fit holds the columns that it used, and not the data that was imputed."""
        return (
            self.__dict__
            if self.imputed is None
            else self.__dict__ | {"imputed": SavedImputations()}
        )

    @classmethod
    def of(cls, spec: Spec, model: Model, notes: Sequence[Note], vcov: str | None = None) -> Self:
        """The last step of every model function. `vcov` is what `read_vcov` gives."""
        model_frame = model.model_frame
        inference, of_errors = design_inference(spec, model) or inference_for(model, vcov)
        texts = announce([*model_frame.notes(), *notes, *of_errors])
        return cls(spec, model, inference, texts, Vocabulary.of_source(model_frame.source))

    # What the model is.

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    @property
    def title(self) -> str:
        return self.info.title

    @property
    def measure(self) -> str:
        """What a coefficient is, or is the log of."""
        return self.info.measure.name

    @property
    def is_ratio(self) -> bool:
        return self.info.measure.is_ratio

    @property
    def event(self) -> str | None:
        """The level of a binary outcome or a status that is modelled."""
        return self.info.event

    @property
    def is_timed(self) -> bool:
        return self.info.outcome is Outcome.TIME_TO_EVENT

    @property
    def has_mean(self) -> bool:
        """Whether each row has one mean, as it has not in an ordinal, multinomial or Cox model."""
        return isinstance(self.model, MeanModel)

    @property
    def mean(self) -> MeanModel:
        assert isinstance(self.model, MeanModel)
        return self.model

    @property
    def robust(self) -> str | None:
        """How the standard errors were made, in words, if not from the model."""
        return None if self.inference.variance is None else str(self.inference.variance)

    @property
    def likelihood_tests(self) -> LikelihoodTests | None:
        """None if terms and submodels must be tested by Wald's method."""
        return self._summary().likelihood_tests

    # The formula and the rows.

    @property
    def formula(self) -> str:
        return self.spec.formula

    @property
    def outcome(self) -> Node:
        """The left side of the formula."""
        left = self.model.model_frame.formula.left
        assert left is not None
        return left

    @property
    def design(self) -> Design:
        return self.model.model_frame.design

    @property
    def blocks(self) -> Rows:
        """The rows used, a block at a time."""
        return self.model.model_frame.rows

    @property
    def recipe(self) -> Recipe:
        """The variables in each role: outcomes, predictors, weights, offsets, cluster, strata."""
        return self.blocks.recipe

    @property
    def table(self) -> Table:
        """The columns that were read, with the rows that were left out too."""
        return self.blocks.table

    @property
    def rows(self) -> RowCounts:
        """How many rows were `given` and `used`, and why the others were not."""
        return self.blocks.row_counts

    @property
    def weight_type(self) -> WeightType:
        return self.model.weight_type

    @property
    def row_index(self) -> Array:
        """Where in the data, counting from 0, each fitted value and residual belongs."""
        return self.model.model_frame.positions.copy()

    @property
    def references(self) -> dict[str, str]:
        """Each factor's reference level."""
        return self.design.references

    @property
    def ranges(self) -> Mapping[str, tuple[float, float]]:
        """The span of each data column that enters the model as a number."""
        return self.model.model_frame.ranges

    @property
    def systematic_sample(self) -> Frame:
        return self.model.model_frame.systematic_sample

    @property
    def study_design(self) -> StudyDesign | None:
        return design_of(self.model.model_frame.source)

    @property
    def data(self) -> FittedData:
        """The data as it was fitted, to be given to another function."""
        if self.imputed is not None:  # it keeps only columns that were given with the call
            given = {
                n: self.table.loaded(n) for n in self.table.names if n not in self.imputed.names
            }
            return FittedData(
                Table(given, self.table.height), self.imputed, vocabulary=self.vocabulary
            )
        return FittedData(self.table, self.model.model_frame.source, vocabulary=self.vocabulary)

    def as_subset(self) -> Array | None:
        """The complete rows, as a `subset` of `data`; None for every row."""
        return fitted_rows(self.model.model_frame)

    def new_table(self, columns: Mapping[str, Any], names: Sequence[str] | None = None) -> Table:
        """New values of some columns, with the fitted columns' types."""
        return as_fitted(self.model.model_frame, open_source(columns), names or list(columns))

    def formula_with(
        self, terms: Sequence[Term | str], strata: Sequence[Variable] | None = None
    ) -> str:
        """These terms, with this fit's outcome, intercept, offsets and, by default, strata.

        Matched sets always stay: without them it would be another kind of model.
        """
        strata = None if self.info.is_conditional else strata
        return formula_with(self.model.model_frame, terms, strata)

    @property
    def for_estimates_only(self) -> dict[str, Any]:
        """The changes that spare a `refit` its robust errors, unless its groups need them."""
        return {} if self.model.grouping else {"vcov": "model", "cluster": None}

    def refit(
        self,
        formula: str | None = None,
        *,
        within: Array | None = None,
        resample: Array | FittedData | None = None,
        **changes: Any,
    ) -> "Fit":
        """The same kind of model, with the same options unless changed, and with no warnings.

        It is fitted to this fit's rows, or to those of them `within`, with knots and centres from
        all the data as before; or to the rows `resample` alone, learning everything from them.
        Both are positions in the data, as `row_index` is. A formula may name any of its columns.
        """
        data = resample if isinstance(resample, FittedData) else replace(self.data, rows=resample)
        fit: Fit = refit(self.spec, self.model.model_frame, data, formula, within, changes)
        return fit

    # Imputed sets.

    @property
    def first_set(self) -> "Fit":
        """The fit to the first imputed set, or this fit if it is not pooled."""
        if self.pooling is None:
            return self
        return replace(
            self, inference=self.pooling.first, imputed=None, pooling=None, imputed_set=1
        )

    def sets(self, columns: Iterable[str] | None = None) -> Iterator["Fit"]:
        """The fit to each imputed set in turn, or just this fit if it is not pooled.

        If only some `columns` matter and they are the same in every set, it gives just the first.
        """
        yield self.first_set
        if self.pooling is None or (
            columns is not None and self.pooling.varying.isdisjoint(columns)
        ):
            return
        imputations = imputations_of(self.imputed)
        assert imputations is not None
        for number, data in enumerate(islice(imputations.sets_of(self.data), 1, None), 2):
            yield replace(self.fitted_to(data), imputed_set=number)

    def fitted_to(self, data: Source) -> "Fit":
        """The same call on another version of its `data`, with no warnings."""
        spec = self.spec
        with quietly():
            fit = model_function(spec.model)(spec.formula, data, **spec.options, **spec.row_options)
        return replace(cast(Fit, fit), vocabulary=self.vocabulary)

    def require_one_set(self, what: str) -> None:
        if self.pooling:
            raise FarrError(
                f"This fit is pooled over imputed sets. {what} would differ from set to set, and "
                "cannot be pooled. Use the complete cases or, in Python, each fit that ",
                Method("sets"),
                " gives.",
            )

    # The estimates.

    @property
    def coef_index(self) -> CoefficientIndex:
        return self.inference.coef_index

    @property
    def coefficients(self) -> Coefficients:
        return self.inference.coefficients

    @cached_property
    def equations(self) -> list[Coefficients]:
        return self.coef_index.by_equation(self.coefficients)

    @property
    def equation(self) -> Coefficients:
        """The first or only equation's coefficients, in the order of the design's columns."""
        return self.equations[0]

    @property
    def aliased(self) -> tuple[str, ...]:
        """The coefficients that cannot be estimated, because they repeat earlier columns."""
        return tuple(self.coef_index.names[i] for i in np.flatnonzero(~self.coefficients.kept))

    @cached_property
    def coef(self) -> NamedArray[float]:
        """The estimates, by R's names. An aliased one is nan, and a separating one infinite."""
        return NamedArray(self.coef_index.names, self.coefficients.estimates)

    @cached_property
    def se(self) -> NamedArray[float]:
        """The standard errors, by name."""
        return NamedArray(self.coef_index.names, self.coefficients.std_errors)

    def vcov(self) -> NamedArray[NamedArray[float]]:
        """The covariance of the estimates: `vcov()["a", "b"]`, or `np.asarray(vcov())`."""
        root, known = self.coefficients.root, self.coefficients.has_error
        covariance = np.where(np.outer(known, known), root @ root.T, np.nan)
        return NamedArray(self.coef_index.names, covariance)

    def _summary(self, options: TableOptions | None = None) -> Summary:
        return Summary(self.model, self.inference, options or TableOptions(), self.pooling)

    def coefficient_table(self, options: TableOptions) -> dict[str, Floats]:
        return self._summary(options).coefficient_table()

    def tidy(
        self, level: float = 0.95, exponentiate: bool = False, ci: Intervals | None = None
    ) -> pl.DataFrame:
        """One row for each coefficient, with its test and interval.

        `exponentiate` turns estimates and bounds into ratios; `std_error` stays that of the log.
        Intervals are Wald's, to match the p-values; `ci="profile"` gives those of R's `confint`.
        A pooled fit adds `fmi`, the fraction of missing information.
        """
        summary = self._summary(TableOptions(level, exponentiate, ci))
        figures = summary.coefficient_table() | summary.missing_information
        return figures_frame(self.coef_index.labels, figures)

    def confint(
        self, level: float = 0.95, exponentiate: bool = False, ci: Intervals | None = None
    ) -> pl.DataFrame:
        """Each coefficient's confidence interval, as `tidy` gives it.

        >>> farr.lm("BP ~ Age", "example:bp_age").confint().columns
        ['term', 'conf_low', 'conf_high']
        """
        figures = self.coefficient_table(TableOptions(level, exponentiate, ci))
        bounds = {name: figures[name] for name in ("conf_low", "conf_high")}
        return figures_frame(self.coef_index.labels, bounds)

    def glance(self) -> dict[str, float]:
        """The figures that describe the whole model."""
        return dict(self._summary().statistics)

    def log_likelihood(self, coefficients: Any = None) -> float:
        """The log-likelihood at other coefficients: all of them in order, or some by name."""
        self.require_one_set("The log-likelihood")
        if coefficients is None:
            return self.model.log_likelihood(self.coefficients)
        return self.model.log_likelihood(with_values(self.coefficients, self.coef, coefficients))

    # Each row.

    def fitted(self, scale: Scale = "response") -> Floats:
        """The fitted value of each complete row; `row_index` says which rows those are.

        A model of categories gives a column for each, and a Cox model each row's relative hazard.
        """
        check_choice("scale", scale, ("response", "link"))
        self.require_one_set("Fitted values")
        return self.model.fitted(scale)

    def residuals(self, kind: str | None = None) -> Floats:
        """The residual of each complete row, of R's default kind for the model unless named."""
        chosen = self.model.residual_kinds[0] if kind is None else kind
        check_choice("kind", chosen, self.model.residual_kinds)
        self.require_one_set("Residuals")
        return self.model.residuals(chosen)

    def augment(self, columns: str | Sequence[str] = (), all_rows: bool = False) -> pl.DataFrame:
        """Each complete `row`, counted from 1: `observed`, `fitted`, and `residual` between them.

        `columns` of the data, such as an identifier, are put first. `all_rows` gives nulls for
        the rows that were left out, so that the table lines up with the data.

        A model of categories has a line for each row and `outcome`. For a time to an event,
        `fitted` is the number of events expected in the row's follow-up.

        >>> farr.lm("BP ~ Age", "example:bp_age").augment("Age").columns
        ['Age', 'row', 'observed', 'fitted', 'residual']
        """
        check_choice("all_rows", all_rows, (True, False))
        self.require_one_set("Fitted values")
        return augmented(self.model, self.data, columns, all_rows)

    def predictions(self, request: PredictionRequest) -> PredictionTable:
        first = prediction_table(self.model, self.first_set.inference, request)
        if self.pooling is None:
            return first

        def later() -> Iterator[PredictionTable]:
            return (one.predictions(request) for one in islice(self.sets(), 1, None))

        return PooledPredictions(
            first.model_frame,
            first.prediction,
            request.new,
            later,
            self.model,
            self.pooling.first.df,
            self.inference.df.value,
            request,
        )

    def predict(
        self,
        new: Data = None,
        interval: Literal["confidence", "prediction"] = "confidence",
        scale: Scale = "response",
        level: float = 0.95,
        weights: PerRow = None,
        times: Sequence[float] | float | None = None,
        random_effects: bool = True,
    ) -> pl.DataFrame:
        """Predict for each row of `new`, or of the fitted data: R's `predict(se.fit = TRUE)`.

        A confidence interval is for the mean of such people, and a prediction interval for one
        of them, whose `weights` matter if the fit was weighted. `std_error` is the mean's.
        A row that lacks a predictor gets nulls. A model of categories gives each row's chance of
        each `outcome`. A Cox model gives survival at `times`, or else the relative hazard.

        A mixed model adds the effects of each row's group, or for a new group widens the interval.
        Without the groups' column, or with `random_effects=False`, it gives the fixed part.
        """
        return self.predictions(
            PredictionRequest(new, interval, scale, level, weights, times, random_effects)
        ).whole()

    def save_predictions(
        self,
        path: str | os.PathLike[str],
        new: Data = None,
        interval: Literal["confidence", "prediction"] = "confidence",
        scale: Scale = "response",
        level: float = 0.95,
        weights: PerRow = None,
        times: Sequence[float] | float | None = None,
        random_effects: bool = True,
    ) -> None:
        """Write what `predict` gives to a .csv or .parquet file, a piece at a time.

        Each line starts with the columns of `new`, or else with the fitted row's number. The rows
        need not fit in memory, and the file is written whole or not at all.

        >>> import tempfile
        >>> fit = farr.lm("BP ~ Age", "example:bp_age")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save_predictions(f"{folder}/bp.csv", {"Age": [40, 50]})
        ...     farr.read(f"{folder}/bp.csv").columns
        ['Age', 'estimate', 'std_error', 'conf_low', 'conf_high']
        """
        self.predictions(
            PredictionRequest(new, interval, scale, level, weights, times, random_effects)
        ).save(path)

    def summary(
        self,
        style: Literal["r", "stata"] = "r",
        level: float = 0.95,
        exponentiate: bool = False,
        ci: Intervals | None = None,
    ) -> Page:
        """The fit in the layout of R or of Stata, then the rows, reference levels and notes.

        With `exponentiate`, Stata's layout is that of `logistic` and not `logit`.
        """
        check_choice("style", style, ("r", "stata"))
        check_level(level)
        summary = self._summary(TableOptions(level, exponentiate, ci))
        parts = r_layout(summary) if style == "r" else stata_layout(summary)
        lines = [
            *summary.data_lines(references=True),
            *summary.variance_lines(),
            summary.method_line,
        ]
        return Page.of([*parts, Lines(lines), note_lines(self.notes)])

    def data_lines(self) -> list[str]:
        """The rows and options, as results that follow from a fit state them."""
        return self._summary().data_lines()

    def variance_lines(self) -> list[str]:
        return self._summary().variance_lines()
