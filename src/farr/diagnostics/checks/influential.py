"""Rows that move the estimates. Every row is looked at."""

from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import WithoutRows
from farr.data.columns import Array, Floats
from farr.diagnostics.checks.finding import (
    EVIDENCE,
    Finding,
    judged,
    refit_call,
    rough,
    term_label,
    unjudged,
)
from farr.diagnostics.influence import (
    LEVERAGE_TOLERANCE,
    Deletion,
    df_residual,
    joined,
    score_measures,
)
from farr.diagnostics.sampling_weights import SamplingWeights, estimates_dispersion
from farr.formula.frame import Frame, counted, weights_of
from farr.inference.wald import two_sided_p
from farr.models.base.scores import RowScores
from farr.models.fit import Fit

# In standard errors. A large shift is a concern in an outlier, and a huge one in any row.
LARGE_SHIFT, HUGE_SHIFT = 1.0, 4.0
HUGE_SHIFT_AMONG_FEW = 8.0  # of a few rows or events, one often moves the estimates far by chance
# From this shift or leverage, one Newton step may be far from a refit.
INEXACT_SHIFT, INEXACT_LEVERAGE = 0.5, 0.5
MOST_REFITS = 3
MOST_NAMED = 5


class InfluentialRows(NamedTuple):
    row: Array
    hat: Floats  # 0 where the model has no leverages
    displacement: Floats  # (b - b_i)' X'WX (b - b_i), after one Newton step
    variance: Floats  # turns a displacement into squared standard errors
    residual: Floats  # in SDs
    p_value: Floats
    share: Floats  # of the significance level, since every row is tested


def influential_rows(fit: Fit, weights: SamplingWeights | None, are_few: bool) -> list[Finding]:
    huge = HUGE_SHIFT_AMONG_FEW if are_few else HUGE_SHIFT
    if df_residual(fit) <= 1:
        return [unjudged("influence", "too few rows have residuals")]
    if not fit.has_mean:
        return [_largest_shift(fit, _from_scores(fit, weights), huge)]
    candidates, row_weights, directions = _candidates(fit)
    rows = _with_leverage(fit, candidates, row_weights, weights)
    alone = candidates.hat == 1
    others = InfluentialRows(*(column[~alone] for column in rows))
    return [
        *_rows_of_leverage_one(fit, rows.row[alone], directions),
        _largest_shift(fit, others, huge),
    ]


def _candidates(fit: Fit) -> tuple[Deletion, Floats, Floats]:
    """The rows with a large shift or leverage and the largest of each block, and their weights.

    Last, for each row of leverage 1, its estimate's correlation with each coefficient.
    """
    row_scores, root = RowScores(fit.model), fit.model.unscaled_root
    counts = fit.rows
    scale = fit.model.dispersion
    if not estimates_dispersion(fit):
        scale = min(1, counts.weight / counts.used)
    unit_root = root / np.linalg.norm(root, axis=1, keepdims=True)

    def pick(frame: Frame) -> tuple[Deletion, Floats, Floats]:
        scores = row_scores(frame := counted(frame))
        hat = scores.leverage()
        alone = hat >= 1 - LEVERAGE_TOLERANCE
        displacement: Floats = np.square(scores.score / (1 - hat)) * hat / scores.working
        displacement[alone | (scores.working <= 0)] = -1
        least = np.clip(displacement.max(initial=0), 0, INEXACT_SHIFT**2 * scale)
        some = frame.some(np.flatnonzero((displacement >= least) | (hat >= INEXACT_LEVERAGE)))
        directions = np.zeros((0, len(root)))
        if alone.any():
            axes = fit.model.block(frame.some(np.flatnonzero(alone))).times(root)
            directions = axes / np.linalg.norm(axes, axis=1, keepdims=True) @ unit_root.T
        return Deletion.of(row_scores, some), weights_of(some), directions

    rows, weights, directions = zip(*fit.blocks.map(pick), strict=True)
    return joined(rows), np.concatenate(weights), np.concatenate(directions)


def _with_leverage(
    fit: Fit, rows: Deletion, row_weights: Floats, weights: SamplingWeights | None
) -> InfluentialRows:
    df, (mean, design_effect) = df_residual(fit), weights or (1, 1)
    # Where the family fixes the dispersion, overdispersion must not make outliers of every row.
    estimated = estimates_dispersion(fit)
    squares = fit.model.dispersion * df if estimated else fit.mean.sum_of_squares("pearson")
    others = np.maximum((squares - rows.pearson**2) / (df - 1), 0 if estimated else mean)
    variance = np.where(estimated, fit.model.dispersion, others) * design_effect
    residual = rows.likelihood_residual / np.sqrt(others * (row_weights / mean if weights else 1))
    p_values = two_sided_p(residual, df - 1 if estimated else np.inf)
    # Bonferroni's allowance is shared half equally and half by leverage, since that does the harm.
    share = (1 / fit.rows.used + rows.hat / fit.coefficients.rank) / 2
    return InfluentialRows(
        rows.row, rows.hat, rows.displacement, variance, residual, p_values, share
    )


def _from_scores(fit: Fit, weights: SamplingWeights | None) -> InfluentialRows:
    """For a model with no leverages. A weighted row has the residual of one person."""
    variance = weights.variance_ratio if weights else 1.0

    def pick(frame: Frame) -> tuple[Array, Floats, Floats, Floats]:
        row, cooks_d, residual = score_measures(fit, frame := counted(frame))
        if frame.weights is not None and not fit.is_timed:
            residual = residual / np.sqrt(frame.weights)
        moves = cooks_d * fit.coefficients.rank
        large = ~(moves < min(moves.max(initial=0), INEXACT_SHIFT**2 * variance))
        return row[large], moves[large], residual[large], moves.sum(keepdims=True)

    fit.model.prepare()
    row, moves, residual, sums = map(np.concatenate, zip(*fit.blocks.map(pick), strict=True))
    share = np.minimum((1 / fit.rows.used + moves / sums.sum()) / 2, 10 / fit.rows.used)
    p_values, variances = two_sided_p(residual, np.inf), np.full(len(row), variance)
    return InfluentialRows(row, np.zeros(len(row)), moves, variances, residual, p_values, share)


def _shifts(fit: Fit, rows: InfluentialRows) -> Floats:
    """The most that leaving out each row moves any combination of estimates, in standard errors.

    One Newton step is exact for least squares. Otherwise the likeliest rows are refitted.
    """
    shift: Floats = np.sqrt(rows.displacement / rows.variance)
    if fit.info.is_least_squares or fit.coefficients.infinite:
        return shift
    inexactness = np.maximum(
        shift / INEXACT_SHIFT, rows.hat / (1 - rows.hat) / INEXACT_LEVERAGE / 2
    )
    for i in np.argsort(-inexactness)[: min(MOST_REFITS, (inexactness >= 1).sum())]:
        positions = fit.row_index
        others = positions[positions != rows.row[i] - 1]
        if (moved := refitted_shift(fit, others, fit.model.unscaled_root)) is not None:
            shift[i] = moved / np.sqrt(rows.variance[i])
    return shift


def refitted_shift(fit: Fit, rows: Array, root: Floats) -> float | None:
    """The Mahalanobis distance, for the covariance root root', to the estimates from these rows.

    None if that fit fails, or does not have the same coefficients, all finite.
    """
    try:
        refitted = fit.refit(within=rows).coefficients
    except FarrError:
        return None
    kept = fit.coefficients.kept
    root = root[kept]
    if refitted.infinite or not np.array_equal(refitted.kept, kept) or not np.isfinite(root).all():
        return None
    lengths = np.linalg.norm(root, axis=1)
    change = (refitted.values - fit.coefficients.values)[kept] / lengths
    return float(np.linalg.norm(np.linalg.lstsq(root / lengths[:, None], change)[0]))


def _largest_shift(fit: Fit, rows: InfluentialRows, huge: float) -> Finding:
    if not len(rows.row):
        return unjudged("influence", "too few rows have residuals")
    shift = _shifts(fit, rows)
    is_outlier = rows.p_value / rows.share < EVIDENCE
    flagged = shift >= np.where(is_outlier, LARGE_SHIFT, huge)
    order = np.lexsort((-shift, ~flagged))
    worst, named = order[0], rows.row[order[: min(MOST_NAMED, flagged.sum())]].tolist()
    advice = "See whether it was recorded correctly; if so, report results with and without it."
    if named[1:]:
        more = [f"{flagged.sum() - len(named)} more"] if flagged.sum() > len(named) else []
        advice += f" The same goes for {listing([*(f'row {row}' for row in named[1:]), *more])}."
    text = (
        f"leaving out row {rows.row[worst]} moves the estimates by up to "
        f"{rough(shift[worst])} standard errors"
    )
    is_tested = is_outlier[worst] or not flagged[worst]
    if is_tested:
        text += f", and its outcome is {rough(abs(rows.residual[worst]))} SDs from that expected"
    return judged(
        "influence",
        f"row {rows.row[worst]}",
        size=shift[worst],
        unit="standard errors",
        matters=shift[worst] >= LARGE_SHIFT,
        p_value=rows.p_value[worst] if is_tested else None,
        multiplier=1 / rows.share[worst],
        among=f"{fit.rows.used:,} rows",
        text=text,
        remedy=refit_call(subset=WithoutRows(tuple(named))),
        advice=advice,
    )


def _rows_of_leverage_one(fit: Fit, rows: Array, correlations: Floats) -> list[Finding]:
    """Rows of leverage 1. The only row in a level of a confounder does no harm."""
    design, decided = fit.design, np.abs(correlations) > 1e-6
    measured = {name for name, variable in design.variables.items() if variable.levels is None}
    terms = [t for t in design.terms if t is design.terms[0] or measured & {*t.variables}]
    terms = [term for term in terms if decided[:, term.columns].any()]
    if not terms:
        return []
    rows = rows[np.any([decided[:, term.columns].any(axis=1) for term in terms], axis=0)]
    subject = listing(f"row {row}" for row in rows)
    finding = judged(
        "influence",
        subject,
        size=np.inf,
        unit="standard errors",
        matters=True,
        p_value=None,
        text=f"{subject} {'each' if len(rows) > 1 else 'alone'} "
        f"{'decide' if len(rows) > 1 else 'decides'} an estimate for "
        f"{listing(term_label(fit, term) for term in terms)} (leverage 1)",
        remedy=None,
        advice="No other row can confirm it. See whether the values were recorded correctly, and "
        "draw no conclusion from that estimate without more data.",
    )
    return [finding]
