"""How the outcome varies along one measurement, against a reference value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, announce, check_level, quietly
from farr.core.messages import Function, Message, Method, Option
from farr.data.columns import Factor, Floats
from farr.display.numbers import number, p_equals
from farr.display.page import Lines, Part
from farr.effects.column_statistics import ColumnStatistics, column_statistics
from farr.effects.covariate_patterns import Patterns, pattern_words, require_fit, value_list
from farr.effects.estimates import (
    Estimates,
    Sides,
    combinations,
    comparison,
    differences,
    facts_of,
    labelled_table,
    measure_with,
)
from farr.inference.wald import chi_square_tail
from farr.models.fit import Fit

GRID_POINTS = 101
PRINTED_ROWS = 7
TESTED_POINTS = 200  # enough distinct values to show every shape that the terms can take
ROUNDING = 1e-11  # a singular value of the scaled design below this is rounding error


class CurveTest(NamedTuple):
    statistic: float  # F, or chi-square if the fit's tests are z tests
    df: int
    p_value: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DoseResponse(Estimates):
    """A curve with its pointwise band. `.tidy()` has every point, and a few of them print."""

    reference: float
    overall: CurveTest
    nonlinear: CurveTest

    @property
    def p_overall(self) -> float:
        return self.overall.p_value

    @property
    def p_nonlinear(self) -> float:
        return self.nonlinear.p_value

    def body(self) -> list[Part]:
        curves = len(self.fit.equations)
        total = len(self.table) // curves
        shown = total if total <= 2 * PRINTED_ROWS else PRINTED_ROWS
        points = np.linspace(0, total - 1, shown).round().astype(int)
        few = self.table[np.add.outer(np.arange(curves) * total, points).ravel()].drop("p_value")
        lines: list[str] = (
            [Message(f"These are {shown} of {total} points; ", Method("tidy"), " has them all.")]
            if shown < total
            else []
        )
        method = "Penalised likelihood-ratio" if self.fit.info.is_penalised else "Wald"
        for name, test in (("any association", self.overall), ("non-linearity", self.nonlinear)):
            if not np.isnan(test.p_value):
                lines.append(
                    f"{method} test of {name}: p {p_equals(test.p_value)}, on {test.df} df"
                )
        return [*Estimates.body(replace(self, table=few)), Lines(lines)]


def dose_response(
    fit: Fit,
    variable: str,
    *,
    reference: float | None = None,
    values: Sequence[float] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> DoseResponse:
    """The curve at `values` against `reference`, with tests that it is flat or straight.

    The defaults are the median, and a grid from the 1st to the 99th percentile. Each point is a
    `contrast`, as in `contrast(emmeans(fit, variable, at =), "trt.vs.ctrl", adjust = "none")`.
    The tests are those of `car::linearHypothesis`, over the data's whole range and on the scale
    of the coefficients. To let the curve bend, fit a term such as `ns(age, 3)`.

    >>> fit = farr.lm("sbp ~ ns(age, 3) + sex", "example:cohort")
    >>> curve = farr.dose_response(fit, "age", reference=50)
    >>> curve.overall.df, curve.nonlinear.df
    (3, 2)

    :section: Ask a model (6)
    :title: Dose-response curve
    :purpose: A predictor's curve against a reference value.
    :command: farr dose-response "sbp ~ treatment * sex + ns(age, 3) + smoking" example:cohort age
        --reference 50
    :param reference: The value to compare with. Default: the median.
    """
    patterns = Patterns(require_fit(fit, "dose_response", pooled=True))
    check_level(level)
    column, shared = patterns.column(variable), patterns.pattern({} if at is None else at)
    if column in shared:
        raise FarrError(
            f"at is for the other predictors. Give {column} in ",
            Option("values"),
            " or ",
            Option("reference"),
            ".",
        )
    observed = _observed(patterns, column)
    centre, doses = _doses(observed, patterns.levels(column), reference, values)

    def against_first(points: list[float]) -> tuple[Floats, Floats]:
        held = {name: [value] * len(points) for name, value in shared.items()}
        return patterns.differences({column: points} | held)

    rows, offset = against_first([centre, *doses])
    figures, notes = differences(fit, rows[1:], offset[1:], level)

    distinct = observed.distinct
    count = min(len(distinct), TESTED_POINTS + 4 * len(patterns.places(column)))
    tested = distinct[np.linspace(0, len(distinct) - 1, count).round().astype(int)].astype(float)
    with quietly():
        rows, offset = against_first(tested.tolist())
    overall, nonlinear, remarks = _tests(fit, column, tested - tested[0], rows)
    if offset.any():
        notes.append(Note("The curve includes the offset, and its tests do not.", warns=False))
    others = [name for name in patterns.interacting([column]) if name not in shared]
    compared = comparison(f"each {column}", f"{column} = {number(centre, 7)}", fit.is_ratio)
    return DoseResponse(
        title=f"Dose-response in {fit.outcome.text}: {compared}"
        + (f", at {pattern_words(shared)}" if shared else ""),
        table=labelled_table(fit.coef_index.labelled([(column, doses)]), figures),
        effect_measure=measure_with(fit, offset),
        is_log=fit.is_ratio,
        level=level,
        facts=[*patterns.describe_others(others), "The band is pointwise", *facts_of(fit)],
        notes=announce([*notes, *remarks]),
        fit=fit,
        sides=[Sides({column: dose}, {column: centre}, shared) for dose in doses],
        variable=column,
        reference=centre,
        overall=overall,
        nonlinear=nonlinear,
    )


def _observed(patterns: Patterns, column: str) -> ColumnStatistics:
    """The measurement in the rows that count."""
    if isinstance(patterns.example(column), Factor):
        raise FarrError(
            f"{column} holds groups, not numbers. Compare them with ", Function("means"), "."
        )
    if not patterns.places(column):
        raise FarrError(f"{column} is only in the offset, so it has no fitted curve. Add a term.")
    observed = column_statistics(patterns.fit.blocks, column)
    if len(observed.distinct) < 2:
        raise FarrError(f"{column} does not vary in the rows used. Choose another predictor.")
    return observed


def _doses(
    observed: ColumnStatistics, levels: list[Any] | None, reference: object, values: object
) -> tuple[float, list[float]]:
    """The reference and the points. Numbers fitted as groups have no curve between them."""
    low, median, high = observed.quantiles([0.01, 0.5, 0.99], lower=bool(levels))
    references = [median] if reference is None else value_list(reference, "reference")
    if len(references) > 1 or isinstance(references[0], str):
        raise FarrError(f"reference must be one number, not {reference!r:.60}.")
    centre = float(references[0])
    if values is not None:
        doses = value_list(values, "values")
        if isinstance(doses[0], str):
            raise FarrError("values must be numbers, as in [40, 50, 60].")
    elif levels:
        doses = sorted(levels)
    else:
        if low == high:
            low, high = observed.quantiles([0, 1])
        doses = np.linspace(low, high, GRID_POINTS).tolist()
    return centre, [float(dose) for dose in doses]


def _tests(
    fit: Fit, column: str, line: Floats, rows: Floats
) -> tuple[CurveTest, CurveTest, list[Note]]:
    """`rows` are the design along the curve, and `line` the variable, less their first values."""
    # Rounding is relative to a column's values, which can be far larger than their differences.
    sizes = np.maximum(fit.equation.typical, np.abs(rows).max(axis=0))
    scaled = rows / np.where(sizes > 0, sizes, 1)
    line = line / np.linalg.norm(line)
    shapes, bends = _span(scaled), _span(scaled - np.outer(line, line @ scaled))
    overall, notes = _test(fit, shapes.T @ rows), []
    if 0 < bends.shape[1] < shapes.shape[1]:
        nonlinear = _test(fit, bends.T @ rows)
    else:
        nonlinear = CurveTest(np.nan, 0, np.nan)
        cause = (
            "as one column" if shapes.shape[1] < 2 else "by terms that cannot be a straight line"
        )
        text = (
            f"There is no test of non-linearity, as {column} is fitted {cause}. "
            f"For one, fit ns({column}, 3)."
        )
        notes.append(Note(text, warns=False))
    if np.isnan(overall.p_value):
        text = "The whole curve has no Wald test: part of it has no estimate, or clusters are few."
        notes.append(Note(text))
    return overall, nonlinear, notes


def _span(columns: Floats) -> Floats:
    axes, lengths, _ = np.linalg.svd(columns[:, columns.any(axis=0)], full_matrices=False)
    return np.asarray(axes[:, lengths > ROUNDING])


def _test(fit: Fit, rows: Floats) -> CurveTest:
    rows = fit.coef_index.expand(rows)
    estimate, root, _ = combinations(fit, rows)
    if len(rows) and np.isfinite(root).all():
        if fit.info.is_penalised and (tests := fit.likelihood_tests):
            # The coefficients that leave the curve flat, and then the rest.
            axes = np.linalg.svd(root).Vh @ fit.coefficients.root.T
            (fall,) = tests.deviance_reductions([axes[len(rows) :].T, axes[: len(rows)].T])
            return CurveTest(fall, len(rows), chi_square_tail(fall, len(rows)))
        test = fit.inference.df.joint_test(estimate, root)
        if test.df == len(rows):
            return CurveTest(test.statistic, test.df, test.p_value)
    return CurveTest(np.nan, len(rows), np.nan)
