"""Whether rows that share a person or a site have residuals that are alike.

Columns are chosen by name, so that no others are read from a wide file.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array, Floats
from farr.data.identifiers import MOST_STREAMED_ROWS, has_id_name, names_a_person
from farr.data.table import as_series, nan_as_null
from farr.diagnostics.checks.finding import EVIDENCE, Finding, judged, refit_call, rough
from farr.diagnostics.grouped import random_effects_of
from farr.formula.frame import Frame, counted
from farr.formula.syntax import quoted
from farr.inference.inference import Pooled, SurveyVariance
from farr.inference.wald import chi_square_tail, two_sided_p
from farr.models.fit import Fit
from farr.models.sandwich import FEW_CLUSTERS

LARGE_DESIGN_EFFECT = 1.1
EVIDENCE_FOR_PEOPLE = 0.05  # one person's rows are seldom independent, so less is asked
FEWEST_SITES = 10  # with fewer, clustered errors would be worse than none
MOST_COLUMNS = 6
NAMES_A_SITE = re.compile(
    r"(?i)(.*[\W_])?(site|clinic|hospital|cent(re|er)|inst(itution)?|practice|ward|school|village|"
    r"cluster|fam(ily)?|household|hh|herd|litter|doctor|physician|surgeon|pair)"
    r"[\W_]?(id|no|nr|num|number|code|name)?"
)


class Grouping(NamedTuple):
    """A column whose values repeat in the rows used, and how alike their residuals are."""

    column: str
    is_people: bool
    groups: int  # how many people or sites
    rows: int
    correlation: float  # between two residuals of one group
    design_effect: float  # the variance of a total of residuals, over that for independent rows
    p_value: float

    @property
    def matters(self) -> bool:
        return self.design_effect >= LARGE_DESIGN_EFFECT

    @property
    def evidence(self) -> float:
        return EVIDENCE_FOR_PEOPLE if self.is_people else EVIDENCE


def repeated_people(fit: Fit) -> Grouping | None:
    """The column that identifies people, if they have several rows with residuals that are alike.

    None if the fit already allows for that, by its clusters, its groups or a term for each person.
    """
    found = groupings(fit, [name for name in grouping_columns(fit) if names_a_person(name)])
    return next((g for g in found if g.matters and g.p_value < g.evidence), None)


def independence(fit: Fit) -> list[Finding]:
    found = list(groupings(fit, grouping_columns(fit)))
    sites = sum(not grouping.is_people for grouping in found)
    return [_finding(fit, grouping, 1 if grouping.is_people else sites) for grouping in found]


def _finding(fit: Fit, grouping: Grouping, tests: int) -> Finding:
    name, unit = fit.vocabulary.name(grouping.column), "person" if grouping.is_people else "group"
    groups = f"people ({name})" if grouping.is_people else f"groups of {name}"
    advice = "The standard errors treat those rows as independent, so they may be wrong."
    if grouping.groups < FEW_CLUSTERS:
        advice += f" With fewer than {FEW_CLUSTERS} clusters, clustered errors are only a guide."
    why_harmless = ""
    if not grouping.is_people and grouping.groups < FEWEST_SITES:
        why_harmless = (
            f"That is too few groups for clustered errors. Consider adjusting for {name}, and "
            "distrust the interval of any predictor that varies only between those groups."
        )
    term = f"(1 | {quoted(grouping.column)})"
    if fit.info.is_least_squares or (fit.info.has_fixed_dispersion and not fit.info.is_penalised):
        advice += f" A mixed model, with {term} added to the formula, also allows for that."
    # Firth's method has no clustered errors.
    options: dict[str, object] = {"firth": False} if fit.info.is_penalised else {}
    if str(fit.spec.options.get("vcov")).upper() in ("HC2", "HC3", "MODEL"):  # not for clusters
        options["vcov"] = "HC1" if fit.info.is_least_squares else "HC0"
    remedy = refit_call(None, cluster=grouping.column, **options)
    if random_effects_of(fit):
        remedy = refit_call(f"{fit.formula_with(fit.design.terms)} + {term}")
    return judged(
        "independence",
        grouping.column,
        size=grouping.design_effect,
        unit="design effect",
        matters=grouping.matters,
        p_value=grouping.p_value,
        multiplier=tests,
        evidence=grouping.evidence,
        text=f"the {grouping.rows:,} rows come from {grouping.groups:,} {groups}, and the "
        f"residuals of one {unit} have a correlation of {rough(grouping.correlation)}",
        remedy=remedy,
        advice=advice,
        why_harmless=why_harmless,
    )


def has_sampling_units(fit: Fit) -> bool:
    """Whether a survey's errors come from units of several rows, and so allow for any within."""
    variance = fit.inference.variance
    variance = variance.within if isinstance(variance, Pooled) else variance
    used = fit.rows.used
    return isinstance(variance, SurveyVariance) and variance.units < used - fit.rows.weightless


def grouping_columns(fit: Fit) -> list[str]:
    """Those that are named as people, sites or other identifiers are, with people first."""
    if has_sampling_units(fit) or (fit.table.is_streamed and fit.table.height > MOST_STREAMED_ROWS):
        return []
    cluster = fit.recipe.cluster.columns if fit.recipe.cluster else ()
    modelled = (c for g in fit.model.grouping for v in g.variables for c in v.columns)
    used = {*cluster, *modelled, *(name.value for name in fit.outcome.names)}
    names = [n for n in fit.data.names if has_id_name(n) or NAMES_A_SITE.fullmatch(n)]
    names.sort(key=lambda name: not names_a_person(name))
    return [name for name in names if name not in used][:MOST_COLUMNS]


def groupings(fit: Fit, names: list[str]) -> Iterator[Grouping]:
    """Of a model's several equations, the one with the most evidence counts."""
    residuals = None
    for name, loaded in zip(names, fit.data.load(names), strict=True):
        labels = nan_as_null(as_series("group", loaded))
        fewest = 3 if names_a_person(name) else 2  # a yes-or-no `patient` names nobody
        if not fewest <= labels.drop_nulls().n_unique() < labels.count():
            continue
        residuals = _score_residuals(fit) if residuals is None else residuals
        rows = residuals.with_columns(labels.gather(residuals["row"])).drop_nulls("group")
        if (groups := rows["group"].n_unique()) == len(rows):
            continue
        units = rows.group_by("group", "cluster").sum() if fit.recipe.cluster else rows
        # A model's own groups are the units, if they are no larger than this column's.
        sizes = {len(g): i for i, g in enumerate(fit.model.grouping) if len(g) >= groups}
        if sizes and not fit.recipe.cluster:
            units = rows.group_by("group", f"modelled {sizes[min(sizes)]}").sum()
        codes = units["group"].rank("dense").to_numpy()
        tests = [
            _correlation_test(codes, units[str(i)].to_numpy()) for i in range(len(fit.equations))
        ]
        p_value, correlation, design_effect = min(tests)
        # Residuals add up to 0 in groups that the model has as a factor or as strata.
        if np.isfinite(correlation) and design_effect > 1e-6:
            p_value = min(1, p_value * len(tests))
            yield Grouping(
                name, names_a_person(name), groups, len(rows), correlation, design_effect, p_value
            )


def _score_residuals(fit: Fit) -> pl.DataFrame:
    """Each row's position, its cluster, and its score in each equation's linear predictor."""
    model, cluster, equations = fit.model, fit.recipe.cluster, range(len(fit.equations))

    def columns(frame: Frame) -> pl.DataFrame:
        frame = counted(frame)
        with np.errstate(all="ignore"):
            scores = {str(i): np.nan_to_num(model.working(frame, i)[1]) for i in equations}
        clusters = {"cluster": frame.values[cluster.name]} if cluster else {}
        clusters |= {f"modelled {i}": g.codes(frame) for i, g in enumerate(model.grouping)}
        return pl.DataFrame({"row": frame.positions, **clusters, **scores})

    model.prepare()
    return pl.concat(fit.blocks.map(columns), how="vertical_relaxed")


def _correlation_test(codes: Array, residuals: Floats) -> tuple[float, float, float]:
    """The p-value, correlation and design effect, from products of two residuals of one group.

    The products' total is referred to a chi-square that has the three moments which it would have
    if each residual's sign were random. That assumes neither normality nor equal variances.
    """
    with np.errstate(all="ignore"):
        residuals = residuals / residuals.std()
        squares = residuals * residuals
        fourths = squares * squares
        s1, s2, s4, s6 = (
            np.bincount(codes, power) for power in (residuals, squares, fourths, fourths * squares)
        )
        products, variance = (s1 * s1 - s2).sum(), 2 * (s2 * s2 - s4).sum()
        third = 8 * (s2**3 - 3 * s2 * s4 + 2 * s6).sum()
        z, df = products / np.sqrt(variance), 8 * variance**3 / third**2
        if not z > 0:
            p_value = 1.0
        elif df < 1e6:
            p_value = chi_square_tail(df + z * np.sqrt(2 * df), df)
        else:  # pairs give no skewness
            p_value = float(two_sided_p(z, np.inf)) / 2
        largest = (np.bincount(codes) - 1) @ s2
        correlation = products / largest if largest else np.nan
        return p_value, float(correlation), float(1 + products / s2.sum())
