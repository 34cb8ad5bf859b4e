"""The points of residual, normal quantile and Schoenfeld plots."""

from collections.abc import Sequence

import numpy as np

from farr.data.columns import Array, Floats
from farr.diagnostics.grouped import ConditionalResiduals
from farr.diagnostics.influence import Deletion
from farr.diagnostics.plot_data.thinning import EXTREMES, Thinned, even_sample, thinned
from farr.effects.column_statistics import Reader
from farr.effects.survival.baseline_hazard import hazard_model
from farr.formula.frame import Frame
from farr.models.base.scores import RowScores
from farr.models.fit import Fit


def residual_rows(fit: Fit, predictors: Sequence[Reader]) -> Thinned:
    """Residual, leverage, Cook's distance, linear predictor, row number, then the predictors.

    Residuals are Pearson's, standardised. With no one mean they are deviance or, for Cox,
    martingale residuals, and there is no leverage. Nor is there with groups.
    """
    fit.model.prepare()
    row_scores, rank = RowScores(fit.model) if fit.has_mean else None, max(fit.coefficients.rank, 1)

    conditional = ConditionalResiduals(fit) if fit.model.grouping else None

    def measures(frame: Frame) -> list[Array]:
        if conditional:
            # Shrinkage makes residuals rise with the random effects, so those are not on the axis.
            (_, score, working, hat), linear = conditional(frame), fit.model.linear_predictor(frame)
            variance = working * (1 - hat) * fit.model.dispersion
            diagnostics = [score / np.sqrt(variance), *np.full((2, len(frame)), np.nan)]
        elif row_scores:
            rows, dispersion = Deletion.of(row_scores, frame), fit.model.dispersion
            diagnostics = [rows.pearson / np.sqrt(dispersion), rows.hat, rows.cooks_distance(fit)]
            linear = fit.model.linear_predictor(frame)
        else:
            scores = fit.model.scores(frame)
            linear, residuals, _ = fit.model.working(frame, 0)
            residuals = residuals if frame.weights is None else residuals / frame.weights
            diagnostics = [residuals, np.full(len(frame), np.nan), np.vecdot(scores, scores) / rank]
            linear = fit.model.linear_predictor(frame) if fit.info.categories else linear
        return [*diagnostics, linear, frame.positions + 1, *(read(frame) for read in predictors)]

    return thinned(fit.blocks, measures, 3)


def normal_scores(rows: Thinned) -> tuple[Floats, Floats]:
    """The first measure in order, after its normal quantiles. Extremes have their true ranks."""
    from scipy.special import ndtri

    def shares(n: int, ranks: Array) -> Array:
        """The plotting positions of R's `ppoints`."""
        shift = 3 / 8 if n <= 10 else 0.5
        return np.asarray((ranks + 1 - shift) / (n + 1 - 2 * shift))

    values, known = rows.columns[0], np.isfinite(rows.columns[0])
    y = np.sort(values[known & rows.even])
    at = shares(len(y), np.arange(len(y)))
    if not rows.is_all and len(y) > 4 * EXTREMES:
        ordered, tail = np.sort(values[known]), shares(rows.total, np.arange(EXTREMES))
        inner = (y > ordered[EXTREMES - 1]) & (y < ordered[-EXTREMES])
        y = np.concatenate([ordered[:EXTREMES], y[inner], ordered[-EXTREMES:]])
        at = np.concatenate([tail, at[inner], 1 - tail[::-1]])
    return ndtri(at), y


def least_proportional(fit: Fit, places: Sequence[int], most: int) -> list[int]:
    """In their order, the `most` coefficients whose residuals correlate most with time's rank."""
    if len(places) <= most:
        return list(places)
    times, residuals = hazard_model(fit, "This plot").scaled_schoenfeld(places)
    ranks = times.argsort(kind="stable").argsort() - (len(times) - 1) / 2
    spread = residuals.std(axis=0)
    trends = np.abs(ranks @ residuals) / np.where(spread > 0, spread, np.inf)
    return sorted(places[i] for i in np.argsort(-trends, kind="stable")[:most])


def schoenfeld_rows(fit: Fit, places: Sequence[int]) -> Thinned:
    """Some coefficients' scaled Schoenfeld residuals, as `cox.zph` has them, then the time."""
    times, residuals = hazard_model(fit, "This plot").scaled_schoenfeld(places)
    return Thinned.of(
        [*residuals.T, times], even_sample(np.arange(len(times)), len(times)), len(places)
    )
