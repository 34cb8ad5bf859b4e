"""The limits of agreement of Bland and Altman (1986, 1999)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice, listing
from farr.core.messages import Function, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.display import numbers
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Printable, note_lines
from farr.formula.binding import PerRow
from farr.formula.frame import RowCounts
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.repeated import repeated
from farr.hypothesis.result import Topic, read_level
from farr.inference.wald import critical_value, two_sided_p
from farr.stats.moments import ROUNDING, too_large_to_square

TERMS = ("bias", "lower limit", "upper limit")


class SlopeOnMean(NamedTuple):
    """The least-squares slope on the pairs' means."""

    slope: float
    conf_low: float
    conf_high: float
    p_value: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlandAltman(Printable):
    """With `is_ratio`, the bias and limits are ratios; `sd` and the trends are of the logs."""

    subject: str
    figures: Floats  # a row for each of TERMS: the estimate and its bounds
    sd: float
    proportional_bias: SlopeOnMean  # of the differences
    spread: SlopeOnMean  # of their distances from that line
    is_ratio: bool
    coverage: float
    level: float
    means: Floats
    differences: Floats
    rows: RowCounts
    facts: Sequence[str]
    notes: tuple[str, ...]
    topic: Topic

    @property
    def estimate(self) -> float:
        """The bias: the mean difference, or the geometric mean ratio."""
        return float(self.figures[0, 0])

    bias = estimate

    @property
    def conf_int(self) -> tuple[float, float]:
        return float(self.figures[0, 1]), float(self.figures[0, 2])

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.figures[1, 0]), float(self.figures[2, 0])

    @property
    def comparison(self) -> str:
        return self.comparing(self.topic.groups)

    def comparing(self, sides: Sequence[str]) -> str:
        return (" divided by " if self.is_ratio else " minus ").join(sides)

    def tidy(self) -> pl.DataFrame:
        """A row for the bias, and for each limit of agreement."""
        columns = dict(zip(("estimate", "conf_low", "conf_high"), self.figures.T, strict=True))
        return pl.DataFrame({"term": TERMS, **columns, "comparison": self.comparison})

    def summary(self) -> Page:
        what = "log ratios" if self.is_ratio else "differences"
        lines = [
            f"The limits hold {numbers.percent(self.coverage)} of pairs; the intervals are "
            f"{numbers.percent(self.level)} confidence intervals",
            f"SD of the {what}: {numbers.number(self.sd, 5)}",
        ]
        for name, trend in (("Proportional bias", self.proportional_bias), ("Spread", self.spread)):
            if not math.isnan(trend.p_value):
                slope, low, high = (numbers.number(figure, 3) for figure in trend[:3])
                lines.append(
                    f"{name}: slope {slope} ({low} to {high}) on the mean, "
                    f"p-value {numbers.p_equals(trend.p_value, 4)}"
                )
        title = Lines([f"Bland-Altman limits of agreement: {self.comparison}"])
        table = frame_table(self.tidy().drop("comparison"))
        return Page.of([title, table, Lines(lines), Lines(self.facts), note_lines(self.notes)])


def bland_altman(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    ratio: bool = False,
    coverage: float = 0.95,
    id: str | None = None,
    level: float | None = None,
    conf_level: float | None = None,
    subset: PerRow = None,
) -> BlandAltman:
    """How far apart two methods' measurements are: the bias and the limits of agreement.

    Give ("~ a + b", data), ("value ~ method | subject", data) or two arrays, with one pair for each
    subject. The difference is the first minus the second. The limits are the bias plus and minus
    1.96 standard deviations, with the intervals of Bland and Altman (1999).

    >>> result = farr.bland_altman("~ sbp + sbp_before", "example:cohort")
    >>> result
    Bland-Altman limits of agreement: sbp minus sbp_before
    term         estimate  conf_low  conf_high
    bias           -2.702   -3.1033    -2.3007
    lower limit   -20.638  -21.3239   -19.9520
    upper limit    15.234   14.5480    15.9199
    ...

    :section: Diagnosis, prediction and agreement (22)
    :title: Bland-Altman limits of agreement
    :purpose: Limits of agreement between two methods of measurement.
    :command: farr bland-altman "~ sbp + sbp_before" example:cohort
    :sides: ~ Two methods
    :param ratio: Compare by ratios, for differences that grow with the values.
    :param coverage: The share of pairs that the limits should hold.
    :param id: For "value ~ method", with a row for each measurement: the column of subjects.
    """
    x, y = inputs(x, y, formula, data)
    check_choice("ratio", ratio, (True, False))
    if not isinstance(coverage, float) or not 0 < coverage < 1:
        raise FarrError(f"coverage is a share between 0 and 1, such as 0.95, not {coverage!r}.")
    level, pairs = read_level(level, conf_level), repeated([x, y], id, subset)
    k, n = pairs.values.shape
    if k > 2:
        raise FarrError(
            f"This compares two methods, but there are {k}: {listing(pairs.labels)}. Choose two, "
            "or use ",
            Function("icc"),
            ".",
        )
    if ratio and pairs.values.min() <= 0:
        raise FarrError("Ratios need values above 0. Leave out ", Option("ratio"), ".")
    first, second = np.log(pairs.values) if ratio else pairs.values
    with np.errstate(over="ignore", invalid="ignore"):
        differences, means = first - second, (first + second) / 2
        bias, centre = differences.mean(), means.mean()
        errors, along = differences - bias, means - centre
        sd, width = (math.sqrt(v @ v / (n - 1)) for v in (errors, along))
    if not math.isfinite(sd + width):
        raise too_large_to_square()
    noise = ROUNDING * (abs(centre) + width + abs(bias))
    sd, z = sd * (sd > noise), critical_value(coverage, np.inf)
    centres = bias + z * sd * np.array([0, -1, 1])
    variances = 1 / n + z**2 / (2 * (n - 1)) * np.array([0, 1, 1])
    margins = critical_value(level, n - 1.0) * sd * np.sqrt(variances)
    figures = centres[:, None] + np.outer(margins, [0, -1, 1])
    trend = spread = SlopeOnMean(*[math.nan] * 4)
    if n > 2 and sd and width > noise:
        trend, residuals = _slope_on_mean(errors, along, level)
        if (distances := np.abs(residuals, out=residuals)).mean() > noise:
            spread, _ = _slope_on_mean(distances - distances.mean(), along, level)
    return BlandAltman(
        figures=np.exp(figures) if ratio else figures,
        sd=sd,
        proportional_bias=trend,
        spread=spread,
        is_ratio=ratio,
        coverage=coverage,
        level=level,
        means=means,
        differences=differences,
        **pairs.about(),
    )


def _slope_on_mean(y: Floats, x: Floats, level: float) -> tuple[SlopeOnMean, Floats]:
    """Of centred values, with the residuals."""
    squares, df = float(x @ x), len(x) - 2.0
    slope = float(x @ y) / squares
    residuals = y - slope * x
    error = math.sqrt(residuals @ residuals / df / squares)
    margin = critical_value(level, df) * error
    p_value = float(two_sided_p(slope / error, df)) if error else float(not slope)
    return SlopeOnMean(slope, slope - margin, slope + margin, p_value), residuals
