"""Each row's influence on a fit: leverage, Cook's distance and deletion residuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, count, listing
from farr.core.messages import Function, Message, Method
from farr.data.columns import Array, Floats
from farr.diagnostics.sampling_weights import variance_ratio
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Printable, note_lines
from farr.effects.covariate_patterns import require_fit
from farr.formula.frame import Frame, counted
from farr.models.base.mean_model import MeanModel
from farr.models.base.scores import RowScores
from farr.models.fit import Fit
from farr.models.frames.dropped_rows import rows_line
from farr.models.frames.weights import WeightType

LEVERAGE_TOLERANCE = 1e-10  # a leverage this near to 1 is 1, but for rounding
ROWS_SHOWN = 5


class Deletion(NamedTuple):
    """What leaving out each row would change, with no dispersion. It is nan at a leverage of 1."""

    row: Array  # counting from 1
    hat: Floats
    deviance: Floats  # the residuals of each kind, over the root of 1 - hat
    pearson: Floats

    @classmethod
    def of(cls, row_scores: RowScores, frame: Frame) -> "Deletion":
        frame = counted(frame)
        scores = row_scores(frame)
        hat = scores.leverage()
        root = np.sqrt(np.where(hat < 1 - LEVERAGE_TOLERANCE, 1 - hat, np.nan))
        model = row_scores.model
        assert isinstance(model, MeanModel)
        deviance, pearson = (
            model.row_residuals(frame, scores.linear, kind) / root
            for kind in ("deviance", "pearson")
        )
        return cls(frame.positions + 1, np.where(np.isnan(root), 1, hat), deviance, pearson)

    @property
    def displacement(self) -> Floats:
        """(b - b_i)' X'WX (b - b_i), which is Cook's distance times the rank and the dispersion."""
        return np.asarray(self.pearson**2 * self.hat / (1 - self.hat))

    def cooks_distance(self, fit: Fit) -> Floats:
        return self.displacement / (fit.model.dispersion * max(fit.coefficients.rank, 1))

    @property
    def likelihood_residual(self) -> Floats:
        """The signed root of the fall in deviance, by Williams's (1987) approximation."""
        fall = (1 - self.hat) * self.deviance**2 + self.hat * self.pearson**2
        return np.asarray(np.copysign(np.sqrt(fall), self.deviance))


def joined(parts: Sequence[Deletion]) -> Deletion:
    return Deletion(*map(np.concatenate, zip(*parts, strict=True)))


def df_residual(fit: Fit) -> int:
    return fit.rows.used - fit.coefficients.rank


def model_lines(fit: Fit) -> list[str]:
    one_set = (
        [f"These figures are from imputed set {fit.imputed_set} alone"] if fit.imputed_set else []
    )
    return [f"Model: {fit.formula}", rows_line(fit.rows), *one_set]


def require_residuals(fit: object, function: str) -> Fit:
    """Of a pooled fit, it gives the fit to the first set."""
    fit = require_fit(fit, function, pooled=True).first_set
    if fit.model.is_exact_fit or df_residual(fit) <= 0:
        raise FarrError(
            f"The model fits every row exactly, so {function} has no residuals to judge. Use fewer "
            "terms or more data, and see whether the outcome was computed from the predictors."
        )
    if not fit.model.unscaled_root.size and not fit.equation.infinite:
        raise FarrError(f"The model has no coefficients for {function} to judge. Add a term.")
    return fit


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Printable):
    """Measures for every row used. It prints the rows with the largest Cook's distance."""

    table: pl.DataFrame
    rows_given: int
    facts: Sequence[str]
    notes: tuple[str, ...]
    fit: Fit

    def tidy(self) -> pl.DataFrame:
        """row (counting from 1 in the data), hat, cooks_d, std_resid and student_resid."""
        return self.table.clone()

    def without(self, *rows: int) -> Array:
        """A `subset` for fitting again: the rows used, less these, which count from 1."""
        for row in rows:
            if not isinstance(row, Integral) or not 1 <= row <= self.rows_given:
                raise FarrError(f"Give row numbers from 1 to {self.rows_given}, not {row!r}.")
        chosen = np.zeros(self.rows_given + 1, bool)
        chosen[self.table["row"].to_numpy()] = True
        chosen[np.array(rows, int)] = False
        return chosen[1:]

    def summary(self) -> Page:
        distance = pl.col("cooks_d").fill_nan(-1)
        top = self.table.top_k(ROWS_SHOWN, by=distance).sort(-distance, "row")
        title = f"The {len(top)} most influential of {len(self.table)} rows, by Cook's distance"
        reading = Message("Rows count from 1 in the data. ", Method("tidy"), " gives them all.")
        return Page.of(
            [frame_table(top, title), Lines([reading, *self.facts]), note_lines(self.notes)]
        )


def influence(fit: Fit) -> Influence:
    """Each row's leverage, Cook's distance, and standardised and studentised residuals.

    Agrees with R's `hatvalues`, `cooks.distance`, `rstandard` and `rstudent`. They rest on the
    model's own variance, even if the fit has robust errors. Rows of weight 0 are left out, and
    sampling weights do not count as people unless the fit has `vcov="model"`.
    An ordinal, multinomial or Cox model has Cook's distance from each row's score, and its
    deviance residual, but no leverage.

    >>> rows = farr.influence(farr.lm("BP ~ Age", "example:bp_age")).tidy()
    >>> rows.sort("cooks_d")["row"][-1]
    3

    :section: Check a model (2)
    :title: Influential rows
    :purpose: Each row's leverage and influence.
    :command: farr influence "sbp ~ treatment * sex + ns(age, 3) + smoking" example:cohort
    :without: plot
    """
    fit = require_residuals(fit, "influence")
    if fit.model.grouping:
        raise FarrError(
            "These measures are for independent rows, and this model has groups. Use ",
            Function("check"),
            ", which finds the most influential group.",
        )
    table = _by_deletion(fit) if fit.has_mean else _by_scores(fit)
    notes = []
    if (ratio := variance_ratio(fit)) != 1:
        table = _per_person(fit, table, ratio)
        notes.append(Note("Each row counts as one person, whatever its weight.", warns=False))
    elif fit.weight_type is WeightType.FREQUENCY:
        text = "Each row is left out with all the people that its weight counts, as in R."
        notes.append(Note(text, warns=False))
    if len(alone := table["row"][table["hat"] == 1]):
        text = (
            f"The leverage is 1 in {count(len(alone), 'row')} ({listing(alone)}). Such a row alone "
            "decides a coefficient, so its other measures are not defined."
        )
        notes.append(Note(text))
    if fit.equation.infinite:
        notes.append(Note("Rows that separation predicts perfectly are given 0 for each measure."))
    return Influence(pl.DataFrame(table), fit.rows.given, model_lines(fit), announce(notes), fit)


def _per_person(fit: Fit, table: dict[str, Array], ratio: float) -> dict[str, Array]:
    """The measures without the scale of the sampling weights."""
    scaled = {"cooks_d": table["cooks_d"] / ratio}
    if not fit.is_timed:  # a Cox model's residuals are unweighted already
        weights = fit.blocks.collect(lambda f: np.asarray(counted(f).weights))
        scaled["std_resid"] = table["std_resid"] / np.sqrt(weights)
        scaled["student_resid"] = table["student_resid"] / np.sqrt(weights)
        if fit.has_mean and not fit.info.has_fixed_dispersion:
            scaled["student_resid"] *= np.sqrt(weights.mean())
    return table | scaled


def _by_deletion(fit: Fit) -> dict[str, Array]:
    model, row_scores, df = fit.model, RowScores(fit.model), df_residual(fit)
    rows = joined(list(fit.blocks.map(lambda frame: Deletion.of(row_scores, frame))))
    with np.errstate(all="ignore"):
        student = rows.likelihood_residual
        if not fit.info.has_fixed_dispersion:
            squares = fit.mean.sum_of_squares("deviance")
            student = student / np.sqrt(
                np.maximum(squares - rows.deviance**2, 0) / (df - 1 or np.nan)
            )
        return {
            "row": rows.row,
            "hat": rows.hat,
            "cooks_d": rows.cooks_distance(fit),
            "std_resid": rows.deviance / np.sqrt(model.dispersion),
            "student_resid": student,
        }


def score_measures(fit: Fit, frame: Frame) -> tuple[Array, Floats, Floats]:
    """The number, Cook's distance and deviance residual of each row that counts."""
    frame = counted(frame)
    scores = fit.model.scores(frame)
    residuals = fit.model.deviance_residuals(frame)
    return frame.positions + 1, np.vecdot(scores, scores) / fit.coefficients.rank, residuals


def _by_scores(fit: Fit) -> dict[str, Array]:
    fit.model.prepare()
    blocks = fit.blocks.map(lambda frame: score_measures(fit, frame))
    row, cooks_d, residuals = map(np.concatenate, zip(*blocks, strict=True))
    none = np.full(len(row), np.nan)
    return {
        "row": row,
        "hat": none,
        "cooks_d": cooks_d,
        "std_resid": residuals,
        "student_resid": none,
    }
