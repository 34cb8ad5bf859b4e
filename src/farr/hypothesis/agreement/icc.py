"""The intraclass correlations of Shrout and Fleiss (1979), and McGraw and Wong (1996)."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import FarrError, Note, check_choice
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.repeated import repeated
from farr.hypothesis.result import Test, read_level
from farr.inference.measures import Measure
from farr.stats.moments import ROUNDING, too_large_to_square

ICC = Measure("intraclass correlation", "intraclass correlations", "reliability")


class _Form(NamedTuple):
    words: str
    shrout_fleiss: str
    mcgraw_wong: str


_FORMS = {
    "agreement": _Form("two-way, absolute agreement", "2,", "A,"),
    "consistency": _Form("two-way, consistency", "3,", "C,"),
    "one_way": _Form("one-way", "1,", ""),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IntraclassCorrelation(Test):
    form: Literal["agreement", "consistency", "one_way"]
    average: bool
    form_in_words: str
    ratings: Floats  # a row for each rater


def icc(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    form: Literal["agreement", "consistency", "one_way"] = "agreement",
    average: bool = False,
    id: str | None = None,
    level: float | None = None,
    conf_level: float | None = None,
    subset: PerRow = None,
) -> IntraclassCorrelation:
    """The intraclass correlation: how much of the variation in ratings is between subjects.

    Give ("~ a + b + c", data), ("score ~ rater | subject", data) or an array for each rater. By
    default it is two-way, for the absolute agreement of single ratings: ICC(2,1), or irr's
    `icc(d, "twoway", "agreement")`. "consistency" forgives a rater who is always higher, and
    "one_way" is for subjects who each have other raters.

    >>> farr.icc("~ sbp_before + sbp", "example:cohort")
    Intraclass correlation (two-way, absolute agreement, single rating): sbp_before and sbp
    ...
    F = 7.5794, df = 1999 and 1999, p-value < 2.2e-16
    ...
    Intraclass correlation: 0.7516937
    95% confidence interval: 0.7003099 to 0.7920048
    ...

    :section: Diagnosis, prediction and agreement (21)
    :title: Intraclass correlation
    :purpose: The reliability of measurements by several raters.
    :command: farr icc "~ sbp_before + sbp" example:cohort
    :sides: ~ Raters
    :param form: Consistency forgives a rater's constant shift; one_way is for differing raters.
    :param average: The reliability of the raters' mean, not of one rating.
    :param id: For "score ~ rater", with a row for each rating: the column of subjects.
    """
    x, y = inputs(x, y, formula, data)
    check_choice("form", form, _FORMS)
    check_choice("average", average, (True, False))
    level, ratings = read_level(level, conf_level), repeated([x, y, *more], id, subset)
    k, n = ratings.values.shape
    squares, means, sds = _mean_squares(ratings.values)
    between, df = squares.subjects, (n - 1.0) * (k - 1)
    error = squares.residual
    if form == "one_way":
        error, df = (squares.raters + (n - 1) * error) / n, n * (k - 1.0)
    if not between + error:
        raise FarrError(
            f"Each rater gave every subject the same value, so {ratings.about()['subject']} have "
            "no reliability to estimate. Check the columns."
        )
    shift = (squares.raters - error) / n if form == "agreement" else 0.0

    def correlation(between: float, is_mean: bool = average) -> float:
        total = between + (shift if is_mean else (k - 1) * error + k * shift)
        return (between - error) / total if total > 0 else -math.inf

    # Each bound is the estimate with the subjects' mean square scaled by a quantile of F.
    bound_df = df
    if form == "agreement" and squares.raters + error:
        bound_df = _satterthwaite(squares, correlation(between, False), n, k)
    low, high = special.fdtri(n - 1, bound_df, [(1 + level) / 2, (1 - level) / 2]).tolist()
    statistic, estimate = between / error if error else math.inf, correlation(between)
    names, size = _FORMS[form], "k" if average else "1"
    words = f"{names.words}, {f'mean of {k} ratings' if average else 'single rating'}"
    fact = (
        f"Form: ICC({names.shrout_fleiss}{size}) of Shrout and Fleiss, "
        f"ICC({names.mcgraw_wong}{size}) of McGraw and Wong"
    )
    negative = "The estimate is below 0: a subject's ratings differ more than subjects do."
    return IntraclassCorrelation(
        method=f"Intraclass correlation ({words})",
        estimate=estimate,
        effect_measure=ICC,
        conf_int=(correlation(between / low), correlation(between / high))
        if between
        else (math.nan, math.nan),
        conf_level=level,
        statistic=statistic,
        statistic_name="F",
        df=(n - 1.0, df),
        p_value=float(special.fdtrc(n - 1, df, statistic)),
        null_value=0.0,
        alternative="greater",  # the test's; the interval is two-sided
        groups=pl.DataFrame({"rater": ratings.labels, "mean": means, "sd": sds}),
        form=form,
        average=average,
        form_in_words=words,
        ratings=ratings.values,
        **ratings.about([fact], [Note(negative)] if estimate < 0 else []),
    )


class _MeanSquares(NamedTuple):
    subjects: float
    raters: float
    residual: float


@np.errstate(over="ignore", invalid="ignore")
def _mean_squares(values: Floats) -> tuple[_MeanSquares, Floats, Floats]:
    """Of the two-way analysis of variance, with each rater's mean and standard deviation."""
    k, n = values.shape
    rest = values - (origin := values[0, 0])
    raters = rest.mean(axis=1)
    rest -= raters[:, None]
    sds = np.sqrt(np.einsum("ij,ij->i", rest, rest) / (n - 1))
    rest -= (subjects := rest.mean(axis=0))
    residual = np.vdot(rest, rest) / (k - 1)
    squares = np.array([k * subjects @ subjects, n * (n - 1) * raters.var(ddof=1), residual])
    if not np.isfinite(squares).all():
        raise too_large_to_square()
    squares /= n - 1
    squares[np.sqrt(squares) <= ROUNDING * (np.abs(raters + origin) + sds).max()] = 0
    return _MeanSquares(*squares.tolist()), raters + origin, sds


def _satterthwaite(squares: _MeanSquares, single: float, n: int, k: int) -> float:
    """The degrees of freedom of the sum of mean squares that bounds ICC(2,1)."""
    raters = k * single * squares.raters
    residual = (n * (1 - single) + k * single * (n - 1)) * squares.residual
    if not (size := math.hypot(raters, residual / math.sqrt(n - 1))):
        return k - 1.0
    return (k - 1) * ((raters + residual) / size) ** 2
