"""Predicting each row from a fit that has not seen it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats
from farr.display.progress import steps
from farr.formula.frame import Frame
from farr.models.base.scores import RowScores
from farr.models.fit import Fit
from farr.prediction.resamples import quick_refits
from farr.prediction.sampling_units import cause_of
from farr.prediction.stateful_transforms import learns
from farr.prediction.validation.predictions import PredictionTarget, predict_at, predict_with

# A leverage this near 1 is 1: the row alone decides a coefficient.
LEVERAGE_TOLERANCE = 1e-10


@dataclass
class FoldFailures:
    failures: Counter[str] = field(default_factory=Counter)  # folds, by their error
    rows_failed: int = 0
    separated: int = 0  # folds


class Squares(NamedTuple):
    """Weighted sums over the rows that have a held-out error. Those of blocks add up."""

    rows: float
    weight: float
    outcome: float  # about some centre, as are its squares
    outcome_squares: float
    held_out: float
    in_sample: float

    @classmethod
    def of(
        cls, centred: Floats, weights: Floats | None, held: Floats, residuals: Floats
    ) -> "Squares":
        """`held` has the errors of the held-out predictions, and `residuals` those of the fit."""
        kept = np.isfinite(held) if weights is None else np.isfinite(held) & (weights > 0)
        if not kept.all():
            centred, held, residuals = centred[kept], held[kept], residuals[kept]
            weights = None if weights is None else weights[kept]
        with np.errstate(over="ignore"):
            squares = [
                float(v @ (v if weights is None else weights * v))
                for v in (centred, held, residuals)
            ]
        if weights is None:
            return cls(len(held), len(held), centred.sum(), *squares)
        return cls(len(held), weights.sum(), float(weights @ centred), *squares)


def from_leverages(fit: Fit) -> Squares:
    """Leave-one-out for least squares, where a row's residual grows by 1 / (1 - leverage)."""
    row_scores, pilot_outcomes = RowScores(fit.model), fit.blocks.pilot.outcomes[0]
    centre = pilot_outcomes.mean(dtype=np.float64) if len(pilot_outcomes) else np.float64(0)

    def summarise(frame: Frame) -> Squares:
        scores, outcome = row_scores(frame), frame.outcomes[0]
        residuals, rest = outcome - scores.linear, 1 - scores.leverage()
        rest[rest < LEVERAGE_TOLERANCE] = np.nan
        return Squares.of(outcome - centre, frame.weights, residuals / rest, residuals)

    return Squares(*fit.blocks.total(summarise))


def from_refits(
    fit: Fit, target: PredictionTarget, used: Array, folds: Array
) -> tuple[Floats, FoldFailures]:
    """`folds` numbers each used row's fold from 0. What other folds cannot predict is nan."""
    positions = fit.row_index[used]
    predictions, failed = np.full(len(folds), np.nan), FoldFailures()
    factors = {name: _codes(fit, name)[used] for name in fit.design.sizes if not learns(name)}
    count = int(folds.max()) + 1
    samples = (positions[folds != fold] for fold in range(count))
    # A Cox model's risks need its baseline hazard too, which only an ordinary refit gives.
    quick = quick_refits(fit, samples) if fit.has_mean else repeat(None)
    for fold in steps(count, "Cross-validation"):
        training = folds != fold
        if (coefficients := next(quick)) is not None:
            predictions[~training] = predict_with(fit, target, coefficients)[used][~training]
            continue
        held, constant = np.flatnonzero(~training), set()
        for name, codes in factors.items():
            seen = np.bincount(codes[training], minlength=fit.design.sizes[name]) > 0
            held = held[seen[codes[held]]]
            constant |= {name} if seen.sum() == 1 else set()
        if not len(held):
            continue
        try:
            trained = fit.refit(
                _without(fit, constant), resample=positions[training], **fit.for_estimates_only
            )
            predictions[held] = predict_at(trained, target, fit.table, positions[held])
        except FarrError as error:
            failed.failures[cause_of(error)] += 1
            failed.rows_failed += len(held)
        else:
            failed.separated += trained.equation.infinite is not None
    return predictions, failed


def _codes(fit: Fit, factor: str) -> Array:
    return fit.blocks.collect(lambda frame: frame.values[factor])


def _without(fit: Fit, constant: set[str]) -> str:
    """The formula without the factors that have one level left, which a fit would refuse."""
    terms = [
        term._replace(variables=tuple(name for name in term.variables if name not in constant))
        for term in fit.design.terms
    ]
    return fit.formula_with([term if term.variables else "1" for term in terms])
