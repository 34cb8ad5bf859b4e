"""Two-group tests against a chosen reference, and the z of a test of proportions."""

from functools import partial

import farr
from reference.cases import Case, table

ALSO_IN_BLOCKS = True
R_SETUP = """
male_first <- transform(study, sex = relevel(factor(sex), "Male"))
figures <- function(r) list(statistic = r$statistic, p = r$p.value, conf_int = c(r$conf.int))
counts <- with(male_first, table(sex, -disease))
"""


def figures(test, formula, **options):
    result = test(formula, table("study"), reference="Female", **options)
    return {"statistic": result.statistic, "p": result.p_value, "conf_int": result.conf_int}


def pooled_z():
    return farr.prop_test([15, 25], [50, 60], correct=False).z


def shifted_ranks():
    options = {"reference": "Female", "mu": 0.5, "alternative": "less"}
    result = farr.wilcoxon_test("visits ~ sex", table("study"), **options)
    return [result.statistic, result.p_value]


CASES = [
    Case(
        "t",
        "figures(t.test(sbp ~ sex, male_first, mu = 2, alternative = 'greater'))",
        partial(figures, farr.t_test, "sbp ~ sex", mu=2, alternative="greater"),
    ),
    Case(
        "ranks",
        "with(wilcox.test(visits ~ sex, male_first, mu = 0.5, alternative = 'less'), "
        "c(statistic, p.value))",
        shifted_ranks,
    ),
    Case(
        "proportions",
        "figures(prop.test(counts, alternative = 'less'))",
        partial(figures, farr.prop_test, "disease ~ sex", alternative="less"),
    ),
    Case(
        "z of two proportions",
        "(15 / 50 - 25 / 60) / sqrt(40 / 110 * 70 / 110 * (1 / 50 + 1 / 60))",
        pooled_z,
    ),
    Case(
        "z with the correction",
        "qnorm(prop.test(59, 189, p = 0.25, alternative = 'less')$p.value)",
        lambda: farr.prop_test(59, 189, p=0.25).z,
    ),
]
