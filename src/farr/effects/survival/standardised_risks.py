"""The risk by each time, averaged over the fitted rows with one predictor set to each value.

A row's risk is 1 - exp(-H exp(eta)), where H is its stratum's cumulative baseline hazard. That is
smooth in eta whatever H is, so each row is shared among four points of a grid in eta by cubic
interpolation. After that one pass, a time costs only as much as the grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Function, Option
from farr.data.columns import Array, Floats
from farr.display.numbers import number
from farr.effects.covariate_patterns import Patterns, Setting, as_text, require_room
from farr.formula.frame import Frame, counted, weights_of
from farr.models.base.hazard_model import Baseline, HazardModel
from farr.models.fit import Fit
from farr.models.frames.status import curve_caution
from farr.models.frames.timeline import TIED
from farr.models.frames.weights import WeightType

STEP = 2.0**-8  # of the grid; the error in a risk is under STEP**4 / 30, or 1e-11
LARGEST_ETA = 250  # a risk is 0 or 1 long before this
POINTS = 2**18  # more than lie between -LARGEST_ETA and LARGEST_ETA; 0 is in the middle
CURVE_TIMES = 400


class HazardGrid(NamedTuple):
    """The rows at one value of the predictor. Each array has an entry for each point in use."""

    strata: Array
    relative_hazards: Floats
    shares: Floats  # of the rows' weight
    roots: Floats  # the sum of shares times the covariance root of eta


@dataclass(frozen=True, eq=False)
class RiskCurves:
    baseline: Baseline
    grids: Sequence[HazardGrid]

    @property
    def end(self) -> float:
        """The last time at which every stratum is still followed."""
        return float(min(self.baseline.ends[grid.strata].min() for grid in self.grids))

    def at(self, times: Floats) -> tuple[Floats, Floats]:
        """The risks by time and value, and a root of their covariance at each time.

        The root has a column for each coefficient, and one for each stratum's baseline hazard.
        """
        baseline, line = self.baseline, self.baseline.line
        if times.max() > self.end * (1 + TIED):
            raise FarrError(
                f"Follow-up ends at {number(self.end, 7)}{' in a stratum' if line.strata else ''}, "
                f"so there is no risk by {number(times.max(), 7)}. Choose earlier ",
                Option("times"),
                ".",
            )
        strata, width = len(line.openings), baseline.slopes.shape[1]
        require_room(len(times) * len(self.grids) * (width + strata))
        risks = np.empty((len(times), len(self.grids)))
        roots = np.empty((*risks.shape, width + strata))
        for i, rank in enumerate(line.times.at_most(times * (1 + TIED))):
            time_points = line.time_point_of(line.keys[line.openings] + rank)
            for j, grid in enumerate(self.grids):
                hazards = grid.relative_hazards * baseline.hazard[time_points][grid.strata]
                survival = np.exp(-hazards)
                risks[i, j] = grid.shares @ -np.expm1(-hazards)
                slopes = grid.shares * grid.relative_hazards * survival
                by_baseline = np.bincount(grid.strata, slopes, strata)
                roots[i, j, :width] = (hazards * survival) @ grid.roots
                roots[i, j, :width] -= by_baseline @ baseline.slopes[time_points]
                roots[i, j, width:] = by_baseline * np.sqrt(baseline.variance[time_points])
        return risks.clip(0, 1), roots


def curve_times(fit: Fit) -> list[float]:
    """0, the times of events (thinned to `CURVE_TIMES`), and the end of the shortest stratum."""
    assert isinstance(fit.model, HazardModel)
    ends, times = fit.model.baseline(fit.inference).ends, np.unique(fit.model.event_times)
    end = ends[ends >= 0].min()
    times = times[times <= end]
    if len(times) > CURVE_TIMES:
        wanted = np.linspace(times[0], times[-1], CURVE_TIMES)
        times = times[times.searchsorted(wanted, "right") - 1]
    return sorted({0.0, *times.tolist(), float(end)})


def with_strata(fit: Fit) -> Patterns:
    """A variable of the strata can be set too, since each of its values has a baseline hazard."""
    patterns = Patterns(fit)
    patterns.recipe = replace(patterns.recipe, strata=fit.recipe.strata)
    of_strata = (name for variable in fit.recipe.strata for name in variable.columns)
    patterns.columns = list(dict.fromkeys([*patterns.columns, *of_strata]))
    return patterns


def risk_curves(patterns: Patterns, column: str, values: Sequence[Any]) -> RiskCurves:
    fit, model = patterns.fit, patterns.fit.model
    assert isinstance(model, HazardModel)
    baseline = model.baseline(fit.inference)

    def on_grid(value: Any, setting: Setting) -> HazardGrid:
        def summarise(frame: Frame) -> tuple[Array, Floats, bool]:
            frame = setting(counted(frame))
            strata, eta, roots = baseline.of_rows(frame)
            weights = weights_of(frame)
            below, u = np.divmod(eta.clip(-LARGEST_ETA, LARGEST_ETA) / STEP, 1)
            # Lagrange's weights for the points at -1, 0, 1 and 2.
            inner, outer = u * (u - 1) / 6, (u + 1) * (u - 2) / 2
            shares = np.column_stack(
                [inner * (2 - u), outer * (u - 1), -outer * u, inner * (u + 1)]
            )
            keys = strata * POINTS + POINTS // 2 + below.astype(np.int64)
            columns = np.column_stack([np.ones(len(frame)), roots])
            is_known = not fit.aliased or bool(fit.equation.estimable(model.block(frame)).all())
            return *_sums_by_key(keys - 1, shares * weights[:, None], columns), is_known

        keys, sums, known = zip(*fit.blocks.map(summarise), strict=True)
        if not all(known):
            raise FarrError(
                f"The data cannot show what some rows would have at {column} = {as_text(value)}. "
                "Leave out the terms whose coefficients are NA."
            )
        every = np.concatenate(keys)
        points, totals = _sums_by_key(every, np.ones((len(every), 1)), np.concatenate(sums))
        totals /= totals[:, 0].sum()
        strata, places = np.divmod(points, POINTS)
        return HazardGrid(
            strata, np.exp((places - POINTS // 2) * STEP), totals[:, 0], totals[:, 1:]
        )

    return RiskCurves(baseline, [on_grid(v, patterns.setting(column, v)) for v in values])


def _sums_by_key(keys: Array, shares: Floats, columns: Floats) -> tuple[Array, Floats]:
    """Each row of `columns` is added to its key and the next ones, in its row of `shares`."""
    from scipy import sparse

    steps = np.arange(shares.shape[1])
    firsts, codes = np.unique(keys, return_inverse=True)
    points = np.unique(firsts[:, None] + steps)
    places = points.searchsorted(firsts)[codes, None] + steps
    starts = np.arange(len(keys) + 1) * len(steps)
    spread = sparse.csc_array((shares.ravel(), places.ravel(), starts), (len(points), len(keys)))
    return points, np.asarray(spread @ columns)


def require_risks(fit: Fit, times: object) -> None:
    """Stops unless one minus survival is a risk, and the baseline hazard's variance holds."""
    info = fit.info
    if info.has_competing_causes and not info.models_incidence:
        raise FarrError(
            "There are competing causes, so a model of one cause's hazard does not give its risk. "
            "Fit the model with ",
            Function("fine_gray"),
            ".",
        )
    if info.has_recurrent_events:
        raise FarrError(curve_caution(False, True))
    if len(fit.recipe.outcomes) > 2:
        raise FarrError(
            "Standardised risks need one row for each person, followed from time 0, and these rows "
            "have start times. For survival at chosen values, use ",
            Function("predict", options=(Option("times"),)),
            ".",
        )
    is_sampled = fit.recipe.cluster or fit.weight_type is WeightType.FRACTIONAL
    if is_sampled or fit.study_design or fit.pooling:
        raise FarrError(
            "The intervals of standardised risks by a time cannot allow for a study design, "
            "sampling weights, clusters or imputation. For a hazard ratio that does, use ",
            Function("contrast"),
            ".",
        )
    if fit.coefficients.infinite:
        raise FarrError("Standardised risks need finite hazard ratios. Merge rare levels.")
    if times is None:
        raise FarrError(
            "Under a Cox model a risk depends on the time. Say by when, as in ",
            Option("times", 5, example=True),
            ", or use ",
            Function("contrast"),
            " for a hazard ratio.",
        )
