"""A mixed model's standard deviations and correlations, with intervals by the delta method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_level, listing
from farr.data.columns import Floats
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.effects.covariate_patterns import require_fit
from farr.effects.estimates import model_facts
from farr.formula.design import INTERCEPT
from farr.inference.pooling import pool_each
from farr.inference.wald import critical_values
from farr.models.base.links import expit
from farr.models.base.mixed_model import Covariance, MixedModel
from farr.models.fit import Fit

# The variance of the latent variable whose threshold each link stands for.
LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}
AT_ZERO = 1e-8  # a variance that is this share of its SD's squared standard error is 0
PERFECT = 1 - 1e-8  # a correlation
_INTERVAL = dict.fromkeys(("estimate", "conf_low", "conf_high"), pl.Float64)
Interval = tuple[float, float, float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VarianceComponents(Printable):
    """`icc` has, for each grouping factor, the correlation of two rows in one of its groups."""

    title: str
    fit: Fit
    table: pl.DataFrame
    correlations: pl.DataFrame
    icc: pl.DataFrame
    level: float
    facts: Sequence[str]
    notes: tuple[str, ...]

    def tidy(self) -> pl.DataFrame:
        """A row for each standard deviation, with the residual's last."""
        return self.table.clone()

    def summary(self) -> Page:
        ends = numbers.bound_headings(self.level)

        def shown(table: pl.DataFrame, labels: list[str], figures: list[str]) -> TextTable:
            cells = [
                [numbers.significant(v, 4) for v in c] if c.dtype.is_float() else c.to_list()
                for c in table
            ]
            columns = list(zip([*labels, *figures], cells, strict=False))
            return TextTable(columns, left=range(len(labels)), gap=2)

        tables = [shown(self.table, ["Group", "Term"], ["Std. Dev.", *ends, "Variance"])]
        if len(self.correlations):
            tables.append(
                shown(self.correlations, ["Group", "Term", "With"], ["Correlation", *ends])
            )
        if len(self.icc):
            tables.append(shown(self.icc, ["Group"], ["Intraclass correlation", *ends]))
        return Page.of([Lines([self.title]), *tables, Lines(self.facts), note_lines(self.notes)])


def mixed_model(fit: object, function: str) -> MixedModel:
    if not isinstance(model := require_fit(fit, function, pooled=True).model, MixedModel):
        raise FarrError(f"{function} takes a mixed model. Add a random term, such as (1 | id).")
    return model


def variance_components(fit: Fit, *, level: float = 0.95) -> VarianceComponents:
    """How much groups differ: the standard deviations of lme4's `VarCorr`, or a MMRM's by visit.

    Their `.correlations` are apart, and `.icc` is the intraclass correlation, which for a yes/no
    outcome is on the latent scale. Intervals are Wald's for the log of a standard deviation, as in
    `nlme::intervals`, for Fisher's z of a correlation, and for the logit of an intraclass one.

    >>> fit = farr.lm("sbp ~ arm * week + (1 | id)", "example:visits")
    >>> farr.variance_components(fit)
    Variance components of sbp
    Group     Term         Std. Dev.   2.5%  97.5%  Variance
    id        (Intercept)      10.40  9.350  11.56     108.1
    Residual                   4.678  4.404  4.970     21.89
    ...

    :section: Ask a model (11)
    :purpose: A mixed model's variances and intraclass correlation.
    :command: farr variance-components "sbp ~ arm * week + (week | id)" example:visits
    :models: lm, glm
    :without: plot
    """
    model = mixed_model(fit, "variance_components")
    delta, rows, correlations, notes = DeltaMethod(fit, level), [], [], list[Note]()
    for k, (group, terms, matrix, estimated) in enumerate(delta.covariances):
        for i, term in enumerate(terms):
            sds = delta.interval(partial(_log_sd, k, i), np.exp)
            sds = (0.0, 0.0, np.nan) if delta.is_zero(k, i) else sds
            rows.append((group, term, *sds, *np.square(sds)))
        for i, j in np.argwhere(np.triu(estimated, 1)).tolist():
            found = (np.nan,) * 3
            if not (delta.is_zero(k, i) or delta.is_zero(k, j)):
                r = matrix[i, j] / np.sqrt(matrix[i, i] * matrix[j, j])
                found = delta.interval(partial(_fisher_z, k, i, j), np.tanh)
                found = found if abs(r) < PERFECT else (np.sign(r), np.nan, np.nan)
            correlations.append((group, terms[i], terms[j], *found))
        if zero := [term for i, term in enumerate(terms) if delta.is_zero(k, i)]:
            text = (
                f"The variance of {listing(zero)} between the groups of {group} is estimated at 0: "
                "they differ no more than chance would make them. The true variance may be above "
                "0, and this method gives it no upper limit."
            )
            notes.append(Note(text, warns=False))
    facts = ["Intervals: Wald's, from the model, on the log, Fisher's z and logit scales"]
    if delta.is_zero_in_some_sets:
        text = "A variance is 0 in some imputed sets only, so these are means, with no intervals."
        notes.append(Note(text))
    icc = list(_intraclass(model, delta, facts))
    figures = [f"{name}{end}" for name in ("sd", "variance") for end in ("", "_low", "_high")]
    labels = dict.fromkeys(("group", "term", "other"), pl.String)
    return VarianceComponents(
        title=f"Variance components of {fit.outcome.text}",
        fit=fit,
        table=pl.DataFrame(rows, ["group", "term", *figures], orient="row"),
        correlations=pl.DataFrame(correlations, {**labels, **_INTERVAL}, orient="row"),
        icc=pl.DataFrame(icc, {"group": pl.String, **_INTERVAL}, orient="row"),
        level=level,
        facts=[*model_facts(fit), *facts, *(["Pooled on those scales"] if fit.pooling else [])],
        notes=announce(notes),
    )


class DeltaMethod:
    """Intervals for functions of a model's covariances, by central differences.

    A pooled fit's are found in each set, and pooled on the function's scale.
    """

    def __init__(self, fit: Fit, level: float) -> None:
        check_level(level)
        models = (cast(MixedModel, one.model) for one in fit.sets())
        self.sets = [(model.covariances, list(model.varied_covariances())) for model in models]
        self.level, self.covariances = level, self.sets[0][0]
        self.is_zero_in_some_sets = any(
            len(set(self._zeros(k, i))) > 1
            for k, covariance in enumerate(self.covariances)
            for i in range(len(covariance.matrix))
        )

    def interval(
        self, function: Callable[[Sequence[Covariance]], float], back: Callable[[Floats], Floats]
    ) -> Interval:
        with np.errstate(all="ignore"):
            each = [
                (
                    np.array([function(covariances)]),
                    np.linalg.norm(
                        [[(function(up) - function(down)) / (2 * h) for up, down, h in varied]],
                        axis=1,
                    ),
                )
                for covariances, varied in self.sets
            ]
            if self.is_zero_in_some_sets:
                return float(np.mean([back(value) for value, _ in each])), np.nan, np.nan
            value, error, df = pool_each(each, np.inf) if each[1:] else (*each[0], np.inf)
            margin = critical_values(self.level, df) * error
            estimate, low, high = back(value + np.array([0, *-margin, *margin]))
        return estimate, low, high

    def is_zero(self, k: int, i: int) -> bool:
        return all(self._zeros(k, i))

    def _zeros(self, k: int, i: int) -> Iterator[bool]:
        """At 0, a variance's curvature is the squared standard error of its root."""
        for covariances, varied in self.sets:
            variance = covariances[k].matrix[i, i]
            curvature = sum(
                (up[k].matrix[i, i] + down[k].matrix[i, i] - 2 * variance) / (2 * h**2)
                for up, down, h in varied
            )
            yield bool(variance <= AT_ZERO * max(curvature, 0))


def _log_sd(k: int, i: int, covariances: Sequence[Covariance]) -> float:
    return float(np.log(covariances[k].matrix[i, i]) / 2)


def _fisher_z(k: int, i: int, j: int, covariances: Sequence[Covariance]) -> float:
    matrix = covariances[k].matrix
    return float(np.arctanh(matrix[i, j] / np.sqrt(matrix[i, i] * matrix[j, j])))


def _intraclass(
    model: MixedModel, delta: DeltaMethod, facts: list[str]
) -> Iterator[tuple[str, float, float, float]]:
    """Rows in one group share its variance, and that of any groups that hold it."""
    groups = [effects.groups for effects in model.random_effects]
    if any(list(effects.terms) != [INTERCEPT] for effects in model.random_effects):
        facts.append("With random slopes, there is no one intraclass correlation")
        return
    latent = 0.0
    if len(delta.covariances) == len(groups):  # there is no residual variance
        if model.link.name not in LATENT_VARIANCES:
            facts.append("The intraclass correlation depends on the mean, so none is given")
            return
        latent = LATENT_VARIANCES[model.link.name]
        facts.append(f"The intraclass correlation is on the latent ({model.link.name}) scale")

    def log_odds(shared: list[int], covariances: Sequence[Covariance]) -> float:
        variances = np.array([covariance.matrix[0, 0] for covariance in covariances])
        return float(
            np.log(variances[shared].sum() / (np.delete(variances, shared).sum() + latent))
        )

    for own in groups:
        shared = [k for k, other in enumerate(groups) if other is own or other.contains(own)]
        if all(delta.is_zero(k, 0) for k in shared):
            yield own.name, 0.0, 0.0, np.nan
        else:
            yield own.name, *delta.interval(partial(log_odds, shared), expit)
