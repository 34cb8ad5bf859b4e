"""What adjustment does to an exposure's estimate, and each covariate's part in that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_level
from farr.core.messages import Function, Message
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.effects.estimates import not_a_log_ratio
from farr.effects.exposure import Exposure, picked_estimates, picked_figures, shared_facts
from farr.formula.design import Term
from farr.formula.variables import Variable
from farr.inference.measures import ODDS_RATIO, Measure
from farr.models.fit import Fit

_ESTIMATES = ("crude", "adjusted")
_PARTS = {"": "estimate", "_low": "conf_low", "_high": "conf_high"}
_COVARIATES = pl.Schema({"covariate": str, "term": str, "added": float, "removed": float})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Confounding(Printable):
    """Crude and adjusted estimates, on the scale of the coefficients.

    `covariates` has the estimate with only each covariate `added` to the crude model, and with
    only it `removed` from the adjusted one.
    """

    title: str
    fit: Fit
    crude_fit: Fit
    variable: str
    table: pl.DataFrame
    covariates: pl.DataFrame
    effect_measure: Measure
    is_log: bool
    level: float
    facts: Sequence[str]
    notes: tuple[str, ...]

    @property
    def measure(self) -> str:
        return self.effect_measure.name

    def tidy(self, exponentiate: bool = False) -> pl.DataFrame:
        """`change` is adjusted minus crude or, with `exponentiate`, adjusted divided by crude.

        `change_percent` is always that of the coefficient, which for a ratio is its log. That of
        the ratio itself would depend on the exposure's unit.
        """
        if exponentiate and not self.is_log:
            raise not_a_log_ratio(self.effect_measure)
        table = self.table.with_columns(
            change=pl.col("adjusted") - pl.col("crude"),
            change_percent=_percent("adjusted", "crude"),
        )
        logs = pl.exclude("term", "change_percent")
        return table.with_columns(logs.exp()) if exponentiate else table

    def summary(self) -> Page:
        table = self.tidy(self.is_log)
        parts = self.covariates.join(self.table, on="term", maintain_order="left")
        main = [("term", table["term"].to_list())]
        for name in _ESTIMATES:
            bounds = zip(_cells(table[f"{name}_low"]), _cells(table[f"{name}_high"]), strict=True)
            main.append((name.capitalize(), _cells(table[name])))
            main.append((f"{numbers.percent(self.level)} CI", [f"{a} to {b}" for a, b in bounds]))
        main.append(("Change", _percent_cells(table["change_percent"])))
        each = [(name, parts[name].to_list()) for name in ("covariate", "term")]
        for name, base in (("added", "crude"), ("removed", "adjusted")):
            each.append(
                (f"Only it {name}", _cells(parts[name].exp() if self.is_log else parts[name]))
            )
            changes = parts.select(_percent(name, base)).to_series()
            each.append((f"From {base}", _percent_cells(changes)))
        return Page.of(
            [
                Lines([self.title]),
                TextTable(main, gap=2),
                TextTable(each, left=(0, 1), title="Each covariate's part", gap=2),
                Lines(self.facts),
                note_lines(self.notes),
            ]
        )


def _percent(new: str, old: str) -> pl.Expr:
    above_rounding = pl.col(old).abs() > 1e-10 * pl.col(new).abs()
    finite = pl.col(new).is_finite() & pl.col(old).is_finite() & above_rounding
    return pl.when(finite).then(100 * (pl.col(new) / pl.col(old) - 1)).otherwise(np.nan)


def _cells(values: pl.Series) -> list[str]:
    return [numbers.significant(value, 4) for value in values]


def _percent_cells(values: pl.Series) -> list[str]:
    return ["NA" if np.isnan(value) else f"{value:+.1f}%" for value in values]


def confounding(fit: Fit, exposure: str, *, level: float = 0.95) -> Confounding:
    """The exposure's crude and adjusted estimates, on the same rows, and the change between them.

    Agrees with `update(fit, . ~ exposure, data = model.frame(fit))`; weights, offsets and robust
    errors are kept. A covariate is added or removed with all its terms, such as age and I(age^2).

    >>> fit = farr.lm("sbp ~ bmi + age + sex", "example:cohort")
    >>> farr.confounding(fit, "bmi")
    Crude and adjusted difference in sbp, for bmi
    term   Crude           95% CI  Adjusted            95% CI  Change
    bmi   0.9797  0.8463 to 1.113    0.7969  0.6732 to 0.9205  -18.7%
    ...

    :section: Ask a model (7)
    :purpose: Crude beside adjusted estimates, on the same rows.
    :command: farr confounding "died ~ treatment + age + smoking" example:cohort
        --family binomial treatment
    """
    chosen = Exposure(fit, exposure, "confounding")
    chosen.require_no_interaction()
    check_level(level)
    exposure_strata = fit.recipe.strata_of(chosen.variable.columns)
    if fit.info.is_conditional:  # the matched sets are the design, and stay in every model
        exposure_strata = list(fit.recipe.strata)
    if not chosen.others and len(exposure_strata) == len(fit.recipe.strata):
        raise FarrError(
            f"The model has only {chosen.name}, so nothing is adjusted for. Add the covariates."
        )
    try:
        crude = fit.refit(fit.formula_with([chosen.term], exposure_strata))
    except FarrError as error:
        raise FarrError("The crude model cannot be fitted. ", error.message) from None
    table, notes = pl.DataFrame({"term": chosen.coefficients}), []
    for name, model in zip(_ESTIMATES, (crude, fit), strict=True):
        figures = picked_figures(model, chosen.rows(model), level)
        table = table.with_columns(
            pl.Series(name + end, figures[part]) for end, part in _PARTS.items()
        )
        if not np.isfinite(figures["conf_low"]).all():
            text = (
                f"In the {name} model, {chosen.name} lacks a finite estimate or an interval, "
                "because of separation, collinearity or an optimum on the boundary."
            )
            notes.append(Note(text))
    covariates = _covariates(fit, chosen, exposure_strata, notes)
    if text := collapsing_note(fit):
        notes.append(Note(text, warns=False))
    text = "A change does not show that a covariate is a confounder: a mediator gives one too."
    scale = f"Percentages are changes in the log {fit.measure}, which hold in any unit."
    facts = [*([scale] if fit.is_ratio else []), "Every estimate uses the same rows."]
    return Confounding(
        fit=fit,
        crude_fit=crude,
        variable=chosen.name,
        title=f"Crude and adjusted {fit.measure} in {fit.outcome.text}, for {chosen.name}",
        table=table,
        covariates=covariates,
        effect_measure=fit.info.measure,
        is_log=fit.is_ratio,
        level=level,
        facts=[*facts, *chosen.reference_lines(), *shared_facts(fit)],
        notes=announce([*notes, Note(text, warns=False)]),
    )


def collapsing_note(fit: Fit) -> str:
    if fit.info.measure.is_collapsible:
        return ""
    text = (
        "Odds ratios and hazard ratios change with adjustment even without confounding, as "
        "they are not collapsible."
    )
    if fit.info.measure is not ODDS_RATIO or fit.info.is_conditional:
        return text
    return Message(text, " ", Function("marginal"), " gives a risk difference or ratio, which is.")


def _covariates(
    fit: Fit, exposure: Exposure, exposure_strata: Sequence[Variable], notes: list[Note]
) -> pl.DataFrame:
    """Every model keeps the strata that are made from the exposure."""

    def estimates(terms: Sequence[Term], strata: Sequence[Variable]) -> list[float]:
        formula = fit.formula_with([exposure.term, *terms], strata)
        try:
            model = fit.refit(formula, **fit.for_estimates_only)
        except FarrError as error:
            notes.append(Note(Message(f"{formula} cannot be fitted. ", error.message)))
            return [np.nan] * len(exposure.coefficients)
        return list(picked_estimates(model, exposure.rows(model)))

    made_from: dict[tuple[str, ...], list[str]] = {}
    for name, variable in fit.design.variables.items():
        if name != exposure.name:
            made_from.setdefault(variable.columns, []).append(name)
    strata, parts = fit.recipe.strata, {}
    for columns, names in made_from.items():
        alone = [exposure.term._replace(variables=(name,)) for name in names]
        rest = [term for term in exposure.others if set(names).isdisjoint(term.variables)]
        label = columns[0] if len(columns) == 1 else " + ".join(names)
        parts[label] = estimates(alone, exposure_strata), estimates(rest, strata)
    for stratum in (stratum for stratum in strata if stratum not in exposure_strata):
        removed = estimates(exposure.others, [other for other in strata if other is not stratum])
        parts[f"strata({stratum.name})"] = estimates([], [*exposure_strata, stratum]), removed
    rows = [
        (label, *row)
        for label, added_and_removed in parts.items()
        for row in zip(exposure.coefficients, *added_and_removed, strict=True)
    ]
    return pl.DataFrame(rows, schema=_COVARIATES, orient="row")
