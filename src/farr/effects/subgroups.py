"""An exposure's effect in each stratum, and whether the strata differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, check_level, listing
from farr.core.messages import Message
from farr.data.columns import Array, Floats
from farr.display import numbers
from farr.effects.anova.tables import anova
from farr.effects.estimates import Estimates
from farr.effects.exposure import Exposure, picked_figures, shared_facts
from farr.effects.group_counts import Count, group_counts
from farr.effects.predictors import Predictor
from farr.effects.subgroup_rows import SubgroupRows
from farr.formula.design import Term
from farr.inference.inference import DegreesOfFreedom
from farr.models.fit import Fit
from farr.models.sandwich import FEW_CLUSTERS


class GroupEffects(NamedTuple):
    """A row for each of the exposure's coefficients, group by group."""

    figures: pl.DataFrame
    test: str
    p_value: float
    model: tuple[Fit, Floats] | None = None  # if there is just one, and the rows that pick them


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Subgroups(Estimates):
    models: Mapping[str, tuple[Fit, Floats]]  # by grouping, as in `GroupEffects`

    def counts(self, by: str) -> dict[tuple[str, ...], Count]:
        """By group and level of the exposure. Empty for a slope, or for separate fits."""
        if by not in self.models:
            return {}
        model = self.models[by][0]
        variables = model.design.variables
        pair = (next(iter(variables.values())), variables[self.variable])
        return group_counts(model, [Predictor(model, (variable,)) for variable in pair])


def subgroups(
    fit: Fit,
    exposure: str,
    by: str | Sequence[str],
    *,
    separate: bool = False,
    level: float = 0.95,
) -> Subgroups:
    """The exposure's effect in each group of `by`, and a test of whether the groups differ.

    `by` is a column or an expression such as "age >= 65", in the model or not; each of a list
    gets its own model. Agrees with `update(fit, . ~ . - exposure + by + by:exposure)` and its
    `anova` against the model with one effect, or `lmtest::waldtest` if the errors are robust.
    With `separate`, each group has its own fit, and so its own effects of the covariates too.

    >>> fit = farr.lm("sbp ~ treatment + age", "example:cohort")
    >>> farr.subgroups(fit, "treatment", by="sex")
    sbp and treatment by subgroup, from one model for each grouping
    by   group   term           n     Difference  Std. Error    2.5%   97.5%   p-value
    sex  female  treatmentdrug  1033      -6.362      0.7764  -7.885  -4.840  4.44e-16
    sex  male    treatmentdrug  967       -2.617      0.7976  -4.181  -1.053   0.00105
    ...

    :section: Ask a model (8)
    :purpose: An exposure's effect in each stratum.
    :command: farr subgroups "died ~ treatment + age + smoking" example:cohort
        --family binomial treatment --by sex
    :param separate: Fit each stratum by itself.
    """
    chosen = Exposure(fit, exposure, "subgroups")
    check_choice("separate", separate, (True, False))
    check_level(level)
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise FarrError('by is a column, an expression such as "age >= 65", or a list of those.')
    tables, tests, notes, models = [], [], [], dict[str, tuple[Fit, Floats]]()
    for name in dict.fromkeys(map(str, names)):
        grouping = SubgroupRows(fit, name)
        if chosen.name in _absorbed(grouping):
            raise FarrError(
                f"{chosen.name} does not vary within any group of {name}, so it has no effect "
                "to estimate there. Divide the rows by something else."
            )
        chosen.require_no_interaction(except_with=_absorbed(grouping))
        notes += [*grouping.notes, *_imputation_notes(chosen, grouping)]
        effects = (_separately if separate else _together)(chosen, grouping, level, notes)
        models |= {name: effects.model} if effects.model else {}
        tables.append(_table(chosen, grouping, effects))
        notes += _notes_of_missing_figures(tables[-1], name)
        p_value = numbers.p_values([effects.p_value])[0]
        tests.append(f"Interaction with {name} ({effects.test}): p-value {p_value}")
    source = "a separate fit in each group" if separate else "one model for each grouping"
    advice = (
        "Judge whether groups differ by the test of interaction, not by their own p-values. "
        "Among many groupings, some will differ by chance."
    )
    return Subgroups(
        models=models,
        fit=fit,
        variable=chosen.name,
        title=f"{fit.outcome.text} and {chosen.name} by subgroup, from {source}",
        table=pl.concat(tables, how="vertical_relaxed"),
        effect_measure=fit.info.measure,
        is_log=fit.is_ratio,
        level=level,
        facts=[*tests, *chosen.reference_lines(), *shared_facts(fit)],
        notes=announce([*notes, Note(advice, warns=False)]),
    )


def _imputation_notes(exposure: Exposure, grouping: SubgroupRows) -> list[Note]:
    """What the imputation says of a model with this interaction, which it may have ignored."""
    fit, groups = grouping.fit, grouping.variable
    if fit.pooling is None:
        return []
    product = exposure.term._replace(variables=(groups, exposure.name))
    pooling = fit.refit(fit.formula_with([groups, product])).pooling
    assert pooling is not None
    if not pooling.varying.isdisjoint(grouping.columns):
        raise FarrError(
            f"{grouping.name} was imputed, so its subgroups hold different people in each set. "
            "Fit the interaction in the formula, or keep only the rows where it is known before "
            "imputing."
        )
    return [note for note in pooling.notes if note not in fit.pooling.notes]


def _absorbed(grouping: SubgroupRows) -> set[str]:
    """The variables that the groups stand in for, as factor(race) does for race."""
    return set.intersection(*map(set, grouping.constants))


def _usable(exposure: Exposure, grouping: SubgroupRows, notes: list[Note]) -> Array:
    """Robust errors are undefined in a group of one cluster, or whose rows are fitted exactly."""
    usable = np.ones(len(grouping.levels), bool)
    is_robust = grouping.fit.first_set.inference.variance
    if is_robust:
        usable = grouping.sizes > len(exposure.coefficients) + 1
    if grouping.clusters and is_robust:
        usable &= grouping.clusters[0] > 1
        if (fewest := grouping.clusters[0][usable].min(initial=FEW_CLUSTERS)) < FEW_CLUSTERS:
            text = f"A group of {grouping.name} has only {fewest} clusters"
            notes.append(Note(f"{text}, so its errors tend to be too small."))
    if not usable.all():
        thin = listing(grouping.levels[i] for i in np.flatnonzero(~usable))
        text = f"{grouping.name} has too few rows or clusters for robust errors in {thin}"
        if usable.sum() < 2:
            raise FarrError(f"{text}. Use larger groups.")
        notes.append(Note(f"{text}; those rows were left out."))
    return usable


def _together(
    exposure: Exposure, grouping: SubgroupRows, level: float, notes: list[Note]
) -> GroupEffects:
    fit, groups, absorbed = grouping.fit, grouping.variable, _absorbed(grouping)
    within = grouping.within(_usable(exposure, grouping, notes))
    others = [term for term in exposure.others if not absorbed.issuperset(term.variables)]

    def model(*terms: Term) -> Fit:
        return fit.refit(fit.formula_with([groups, *others, *terms]), within=within)

    # Without the exposure's main effect, each group's effect is a coefficient of its own.
    product = exposure.term._replace(variables=(groups, exposure.name))
    full = model(product)
    rows = np.vstack([exposure.rows(full, f"{groups}{group}:") for group in grouping.levels])
    figures = pl.DataFrame(picked_figures(full, rows, level))
    if fit.likelihood_tests is None:
        p_value = _heterogeneity(
            figures, rows @ full.coefficients.root, grouping, full.inference.df
        )
        test = "Wald test" if fit.inference.is_model_based else "robust Wald test"
        test = "pooled Wald test" if fit.pooling else test
        return GroupEffects(figures, test, p_value, (full, rows))
    unknown = np.isnan(figures["estimate"].to_numpy()).reshape(len(grouping.levels), -1).all(axis=1)
    if np.count_nonzero(~unknown) < 2:
        return GroupEffects(figures, "no test", np.nan, (full, rows))
    is_penalised = fit.info.is_penalised  # then the smaller must be nested by name
    larger = model(exposure.term, product) if is_penalised else full
    comparison = anova(model(exposure.term), larger)
    p_value = comparison.table["p_value"][1]
    ratio = "penalised likelihood ratio" if is_penalised else "likelihood ratio"
    test = "F test" if comparison.test == "F" else ratio
    return GroupEffects(figures, test, np.nan if p_value is None else p_value, (full, rows))


def _separately(
    exposure: Exposure, grouping: SubgroupRows, level: float, notes: list[Note]
) -> GroupEffects:
    fit, size = grouping.fit, len(exposure.coefficients)
    no_root = np.full((size, fit.coefficients.root.shape[1]), np.nan)
    unknown = pl.DataFrame(fit.inference.figures(np.full(size, np.nan), no_root, level))
    parts = [unknown] * len(grouping.levels)
    root = np.zeros((size * len(parts),) * 2)
    for group in np.flatnonzero(_usable(exposure, grouping, notes)).tolist():
        constants = grouping.constants[group]
        if exposure.name in constants:
            continue
        terms = [
            term._replace(variables=varying)
            for term in exposure.others
            if (varying := tuple(name for name in term.variables if name not in constants))
            and not any(constants.get(name) for name in term.variables)
        ]
        formula = fit.formula_with([exposure.term, *terms])
        try:
            group_fit = fit.refit(formula, within=grouping.within(np.arange(len(parts)) == group))
        except FarrError as error:
            notes.append(
                Note(
                    Message(
                        f"There is no fit for {grouping.name} = {grouping.levels[group]}. ",
                        error.message,
                    )
                )
            )
            continue
        rows, place = exposure.rows(group_fit), slice(group * size, (group + 1) * size)
        parts[group] = pl.DataFrame(picked_figures(group_fit, rows, level))
        triangle = np.linalg.qr(np.nan_to_num(rows @ group_fit.coefficients.root).T).R
        root[place, place][:, : len(triangle)] = triangle.T
    figures = pl.concat(parts)
    if grouping.clusters and grouping.clusters[1]:
        text = (
            f"Some clusters have rows in several groups of {grouping.name}, so the separate "
            "fits are not independent. For a test of interaction, leave out separate."
        )
        notes.append(Note(text))
        return GroupEffects(figures, "no test", np.nan)
    return GroupEffects(
        figures, "Wald chi-square", _heterogeneity(figures, root, grouping, DegreesOfFreedom())
    )


def _heterogeneity(
    figures: pl.DataFrame, root: Floats, grouping: SubgroupRows, df: DegreesOfFreedom
) -> float:
    """Wald's p-value that each coefficient is the same in all the groups that estimate it."""
    estimate, known = figures["estimate"].to_numpy(), np.isfinite(figures["std_error"].to_numpy())
    by_coefficient = np.arange(len(figures)).reshape(len(grouping.levels), -1).T
    places = [groups[known[groups]] for groups in by_coefficient]
    pairs = [(place, groups[0]) for groups in places for place in groups[1:]]
    if not pairs:
        return np.nan
    one, other = np.transpose(pairs)
    test = df.joint_test(estimate[one] - estimate[other], root[one] - root[other])
    return test.p_value if test.df == len(pairs) else np.nan


def _table(exposure: Exposure, grouping: SubgroupRows, effects: GroupEffects) -> pl.DataFrame:
    groups = pl.DataFrame({"by": grouping.name, "group": grouping.levels, "n": grouping.sizes})
    if (events := grouping.events()) is not None:
        is_whole = not (events % 1).any() and events.max() < 2**53
        groups = groups.with_columns(events=pl.Series(events.astype(int) if is_whole else events))
    terms = pl.DataFrame({"term": exposure.coefficients})
    labels = groups.join(terms, how="cross", maintain_order="left_right")
    labels = labels.select("by", "group", "term", *groups.columns[2:])
    return labels.hstack(effects.figures).with_columns(p_interaction=pl.lit(effects.p_value))


def _notes_of_missing_figures(table: pl.DataFrame, by: str) -> list[Note]:
    estimate = pl.col("estimate")
    reasons = {
        "cannot be estimated, because of collinearity or too little variation": estimate.is_nan(),
        "is infinite, because of separation": estimate.is_infinite(),
        "has no standard error": estimate.is_finite() & pl.col("std_error").is_nan(),
    }
    return [
        Note(f"Where {by} is {listing(groups, last='or')}, an effect {reason}.")
        for reason, applies in reasons.items()
        if len(groups := table.filter(applies)["group"].unique(maintain_order=True))
    ]
