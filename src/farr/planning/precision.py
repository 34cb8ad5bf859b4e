"""The size that gives a confidence interval a chosen width, or the width that a size gives."""

from typing import Literal

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Option
from farr.planning.inputs import between, leave_one_out, share
from farr.planning.plan import StudyPlan
from farr.planning.questions import MeanInterval, ProportionInterval
from farr.planning.recruitment import Recruitment
from farr.planning.solver import solve


def precision_mean(
    sd: float | None = None,
    *,
    half_width: float | None = None,
    n: int | None = None,
    level: float = 0.95,
    dropout: float = 0,
    cluster_size: int | None = None,
    clusters: int | None = None,
    icc: float | None = None,
    unit: str = "",
) -> StudyPlan:
    """Plan to estimate a mean to within `half_width`. Leave out that or `n`.

    The width is that of the t interval when the sample's SD is `sd`.

    >>> farr.precision_mean(sd=12, half_width=2).n
    141

    :section: Plan a study (5)
    :title: Sample size for a precise mean
    :purpose: Sample size to estimate a mean.
    :command: farr precision-mean --sd 12 --half-width 2
    :param sd: The SD of the measurement.
    :param half_width: Half the width of the confidence interval.
    :param n: People enrolled.
    :param dropout: The share who will give no outcome, such as 0.1.
    :param cluster_size: People enrolled in each cluster.
    :param clusters: The number of clusters.
    :param icc: The intracluster correlation.
    :param unit: The outcome's unit, for the sentence: mmHg.
    """
    level = between("level", share("level", level), 0.1, 1)
    recruitment, n = Recruitment.checked(n, dropout, None, icc, cluster_size, clusters)
    leave_one_out({"half_width": half_width, "n": n})
    half_width = None if half_width is None else between("half_width", half_width, 0)
    return solve(MeanInterval(level, str(unit)), recruitment, between("sd", sd, 0), n, half_width)


def precision_proportion(
    p: float | None = None,
    *,
    half_width: float | None = None,
    n: int | None = None,
    level: float = 0.95,
    method: Literal["wilson", "wald"] = "wilson",
    measure: Literal["proportion", "sensitivity", "specificity"] = "proportion",
    prevalence: float | None = None,
    dropout: float = 0,
    cluster_size: int | None = None,
    clusters: int | None = None,
    icc: float | None = None,
) -> StudyPlan:
    """Plan to estimate a proportion to within `half_width`. Leave out that or `n`.

    A sensitivity rests only on those with the disease, and a specificity on those without it, so
    each needs the `prevalence` among the people who are tested.

    >>> farr.precision_proportion(0.9, half_width=0.05, measure="sensitivity", prevalence=0.2).n
    705

    :section: Plan a study (6)
    :title: Sample size for a precise proportion
    :purpose: Sample size to estimate a proportion or sensitivity.
    :command: farr precision-proportion --p 0.2 --half-width 0.05
    :param p: The expected proportion. If it is unknown, 0.5 is the safest.
    :param half_width: Half the width of the confidence interval; 0.05 is 5 points.
    :param n: People enrolled.
    :param method: The interval. Wald's gives the textbook formula.
    :param measure: What the proportion is.
    :param prevalence: For sensitivity or specificity: the share with the disease.
    :param dropout: The share who will give no outcome, such as 0.1.
    :param cluster_size: People enrolled in each cluster.
    :param clusters: The number of clusters.
    :param icc: The intracluster correlation.
    """
    level = between("level", share("level", level), 0.1, 1)
    check_choice("method", method, ("wilson", "wald"))
    check_choice("measure", measure, ("proportion", "sensitivity", "specificity"))
    recruitment, n = Recruitment.checked(n, dropout, None, icc, cluster_size, clusters)
    leave_one_out({"half_width": half_width, "n": n})
    if measure != "proportion":
        prevalence = share("prevalence", prevalence)
    elif prevalence is not None:
        raise FarrError(
            Option("prevalence"),
            " goes with ",
            Option("measure", "sensitivity"),
            " or ",
            Option("measure", "specificity"),
            ". A prevalence to estimate is ",
            Option("p"),
            ".",
        )
    if half_width is not None:
        half_width = between("half_width", share("half_width", half_width), 0, 0.5)
    interval = ProportionInterval(level, method == "wald", measure, prevalence)
    return solve(interval, recruitment, share("p", p), n, half_width)
