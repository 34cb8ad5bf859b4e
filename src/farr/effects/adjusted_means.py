"""Adjusted means by group, and their pairwise comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from math import prod
from typing import Any, get_args

import numpy as np

from farr.core.errors import FarrError, Note, announce, check_choice, check_level, count, listing
from farr.core.messages import Function, Message, Option, Placeholder
from farr.data.columns import Array, Factor, Floats
from farr.effects.covariate_patterns import Patterns, as_text, require_fit, require_room, value_list
from farr.effects.estimates import (
    Estimates,
    Sides,
    combinations,
    comparison,
    differences,
    facts_of,
    labelled_table,
    mean_measure,
    response_figures,
)
from farr.formula.frame import Frame, counted
from farr.inference.multiplicity import Adjustment, adjusted
from farr.models.base.info import no_absolute_risk
from farr.models.base.links import Identity
from farr.models.base.mixed_model import MixedModel
from farr.models.fit import Fit

_ADJUSTED = {
    "tukey": "P-values and intervals: Tukey's adjustment",
    "holm": "P-values: Holm's adjustment; intervals: Bonferroni's",
    "bonferroni": "P-values and intervals: Bonferroni's adjustment",
    "none": "P-values and intervals: no adjustment",
}


class PairwiseComparisons(Estimates):
    """Each adjusted mean against each later one. The first of the `facts` names the adjustment."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Means(Estimates):
    """Adjusted means, with the groups varying fastest within each stratum of `by`."""

    groups: Sequence[Any]
    strata: Mapping[str, Sequence[Any]]
    rows: Floats  # strata by groups by columns of the design
    offsets: Floats  # strata by groups
    held: Sequence[str]

    def pairs(self, adjust: Adjustment = "tukey", reverse: bool = False) -> PairwiseComparisons:
        """Each group against each later one, within each stratum: R's `pairs(emmeans(...))`.

        `.tidy()` is on the scale of the coefficients; a ratio prints as one, and is
        `.tidy(exponentiate=True)`. Holm's method has no intervals, so it takes Bonferroni's.
        With `reverse`, each later group is set against each earlier one, as drug against placebo.

        >>> fit = farr.lm("sbp ~ age + sex", "example:cohort")
        >>> farr.means(fit, "sex").pairs()
        Comparisons of sbp between values of sex
        contrast           Difference  Std. Error    2.5%   97.5%  p-value
        female minus male      -4.975      0.5354  -6.025  -3.925   <2e-16
        ...
        """
        check_choice("adjust", adjust, get_args(Adjustment))
        fit, size = self.fit, len(self.groups)
        if size < 2:
            raise FarrError(f"There is only one mean to compare. Give {self.variable} more values.")
        require_room(self.rows.size * (size - 1) // 2)
        check_choice("reverse", reverse, (True, False))
        first, second = np.tril_indices(size, -1) if reverse else np.triu_indices(size, 1)
        rows = (self.rows[:, first] - self.rows[:, second]).reshape(-1, len(fit.design))
        offsets = (self.offsets[:, first] - self.offsets[:, second]).ravel()
        estimate, root, notes = combinations(fit, fit.coef_index.expand(rows))
        estimate += np.tile(offsets, len(fit.equations))
        figures = fit.inference.figures(estimate, root, self.level)
        sizes = set()
        # A family is the comparisons within one stratum and, if there are several, one equation.
        for family in np.arange(len(estimate)).reshape(-1, len(first)):
            sizes.add(comparisons := int(np.count_nonzero(~np.isnan(estimate[family]))))
            df = fit.inference.df.of(root[family])
            figures["p_value"][family], critical = adjusted(
                figures["statistic"][family], comparisons, df, self.level, adjust
            )
            margin = critical * figures["std_error"][family]
            figures["conf_low"][family] = estimate[family] - margin
            figures["conf_high"][family] = estimate[family] + margin
        names = [as_text(group) for group in self.groups]
        words = [
            comparison(names[i], names[j], fit.is_ratio) for i, j in zip(first, second, strict=True)
        ]
        labels = [
            (name, [v for v in values for _ in words]) for name, values in self.strata.items()
        ]
        method = f"{_ADJUSTED[adjust]}, for {'up to ' if len(sizes) > 1 else ''}"
        method += count(max(sizes), "comparison")
        if self.strata:
            method += f" within each {listing(self.strata)}"
        return PairwiseComparisons(
            fit=fit,
            sides=[
                Sides(self.sides[at + i].first, self.sides[at + j].first, self.sides[at].where)
                for at in range(0, len(self.sides), size)
                for i, j in zip(first.tolist(), second.tolist(), strict=True)
            ],
            adjustment=adjust if len(first) > 1 else "",
            variable=self.variable,
            title=f"Comparisons of {fit.outcome.text} between values of {self.variable}",
            table=labelled_table(
                fit.coef_index.labelled([("contrast", words * len(self.rows)), *labels]), figures
            ),
            effect_measure=fit.info.measure,
            is_log=fit.is_ratio,
            level=self.level,
            facts=[method, *self.held, *facts_of(fit)],
            notes=announce(notes),
        )


def means(
    fit: Fit,
    variable: str,
    *,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> Means:
    """Each group's mean or risk, with measurements at their means, averaged over other groups.

    Agrees with `emmeans(fit, variable, by =, at =, type = "response")`, except that a transformed
    outcome such as `log(y)` stays transformed. `at` gives a value, or a list of them, for any
    column, including one in an offset: `at={"years": 1}` turns counts into yearly rates.
    An ordinal, multinomial or Cox model gives each group's ratio to the first. Nested factors are
    averaged only over the combinations that exist.

    >>> fit = farr.lm("sbp ~ age + sex", "example:cohort")
    >>> farr.means(fit, "sex").tidy().columns
    ['sex', 'estimate', 'std_error', 'conf_low', 'conf_high']

    :section: Ask a model (4)
    :title: Adjusted means
    :purpose: Adjusted means or risks by group.
    :command: farr means "sbp ~ treatment * sex + ns(age, 3) + smoking" example:cohort smoking
        --pairs tukey
    :param by: Within each level of this predictor.
    """
    patterns = Patterns(require_fit(fit, "means", pooled=True))
    if fit.info.is_conditional:
        raise no_absolute_risk("means")
    check_level(level)
    column = patterns.column(variable)
    named = [] if by is None else by if isinstance(by, list | tuple) else [by]
    strata = [patterns.column(name) for name in named]
    if len({column, *strata}) <= len(strata):
        raise FarrError("by repeats a predictor. Name each one once, apart from the one compared.")
    if not isinstance(at, Mapping | None):
        raise FarrError(
            "at gives values for predictors, as in ",
            Option("at", {"age": [50, 70], "sex": "F"}, example=True),
            ".",
        )
    fixed = {
        patterns.column(name): value_list(v, f"at[{name!r}]") for name, v in (at or {}).items()
    }
    shown = {name: fixed.pop(name, []) or _groups(patterns, name) for name in [*strata, column]}

    axes, groups = shown | fixed, shown[column]
    patterns.require_one_stratum({column: groups})
    require_room(prod(map(len, axes.values())) * (len(fit.design) + 50))
    grid = dict(zip(axes, map(list, zip(*product(*axes.values()), strict=True)), strict=True))
    nests = _nests(patterns)
    rows, offsets = _nested_rows(patterns, grid, nests) if nests else patterns.rows(grid)
    averaged = prod(map(len, fixed.values()))
    rows = rows.reshape(-1, averaged, len(fit.design)).mean(axis=1)
    offsets = offsets.reshape(-1, averaged).mean(axis=1)
    rows, offsets = rows.reshape(-1, len(groups), len(fit.design)), offsets.reshape(-1, len(groups))
    labels = fit.coef_index.labelled([(name, grid[name][::averaged]) for name in [column, *strata]])
    figures, notes, scale = (_response_means if fit.has_mean else _ratios_to_first)(
        fit, rows, offsets, level
    )
    measure = mean_measure(fit) if fit.has_mean else fit.info.measure

    nested = {name for pair in nests if column in pair for name in pair}
    if mixed := [n for n in patterns.interacting([column]) if n not in {*axes, *nested}]:
        text = Message(
            f"{column} interacts with {listing(mixed)}, so see also ",
            Option("by"),
            " or ",
            Option("at"),
            " for that.",
        )
        notes.append(Note(text, warns=False))
    settled = {*axes, *(outer for inner, outer in nests if inner in axes)}
    held = _held(patterns, fixed, [name for name in patterns.columns if name not in settled])
    held += [f"Each level of {inner} is within one level of {outer}" for inner, outer in nests]
    return Means(
        title=f"Adjusted {measure} of {fit.outcome.text}, by {listing([column, *strata])}",
        table=labelled_table(labels, figures),
        effect_measure=measure,
        is_log=not fit.has_mean,
        level=level,
        facts=[*held, *_offset_lines(fit), *scale, *facts_of(fit)],
        notes=announce(notes),
        fit=fit,
        sides=[
            Sides(
                {column: grid[column][i]},
                {column: groups[0]},
                {name: grid[name][i] for name in axes if name in strata or not axes[name][1:]},
            )
            for i in range(0, len(grid[column]), averaged)
        ],
        variable=column,
        groups=groups,
        strata={name: grid[name][:: averaged * len(groups)] for name in strata},
        rows=rows,
        offsets=offsets,
        held=held,
    )


# For a factor and one that it is nested in, the outer level that holds each inner level.
Nests = dict[tuple[str, str], dict[Any, Any]]


def _nests(patterns: Patterns) -> Nests:
    """As in emmeans, a factor is nested if each of its levels occurs with one level of another."""
    if patterns.fit.coefficients.kept.all():  # nesting always leaves aliased coefficients
        return {}
    factors = {
        n: levels for n in patterns.columns if patterns.places(n) and (levels := patterns.levels(n))
    }
    pairs = [(a, b) for a, b in permutations(factors, 2) if len(factors[a]) > len(factors[b])]

    def positions(frame: Frame, name: str) -> Array:
        """Of each row's value among the levels, or -1."""
        values = frame.data(name)
        place = {as_text(level): i for i, level in enumerate(factors[name])}
        if isinstance(values, Factor):
            return np.array([*(place.get(level, -1) for level in values.levels), -1])[values.codes]
        distinct, codes = np.unique(values, return_inverse=True)
        return np.array([place.get(as_text(value), -1) for value in distinct.tolist()], int)[codes]

    def occurring(inner: str, outer: str, frame: Frame) -> Array:
        seen = np.zeros((len(factors[inner]) + 1, len(factors[outer]) + 1), int)
        frame = counted(frame)
        seen[positions(frame, inner), positions(frame, outer)] = 1
        return seen[:-1, :-1]

    nests, rows = {}, patterns.fit.blocks
    for inner, outer in pairs:
        if occurring(inner, outer, rows.pilot).sum(axis=1).max() > 1:
            continue
        seen = rows.total(partial(occurring, inner, outer)) > 0
        if (seen.sum(axis=1) == 1).all():
            holders = [factors[outer][i] for i in seen.argmax(axis=1)]
            nests[inner, outer] = dict(zip(factors[inner], holders, strict=True))
    return nests


def _nested_rows(
    patterns: Patterns, grid: Mapping[str, Sequence[Any]], nests: Nests
) -> tuple[Floats, Floats]:
    """As `Patterns.rows`, averaging equally over inner levels and then over outer ones."""
    levels = {name: patterns.typical(name) for pair in nests for name in pair}
    names = sorted(levels, key=lambda name: len(levels[name]))  # outermost first
    results = []
    for values in zip(*grid.values(), strict=True):
        pattern = dict(zip(grid, values, strict=True))
        cells = [(pattern, 1.0)]
        for name in (name for name in names if name not in pattern):
            divided = []
            for cell, weight in cells:
                choices = [cell | {name: level} for level in levels[name]]
                # A combination that does not exist is kept alone, and is not estimable.
                choices = [c for c in choices if _exists(c, nests)] or choices[:1]
                divided += [(choice, weight / len(choices)) for choice in choices]
            cells = divided
            require_room(len(cells) * len(patterns.fit.design))
        rows, offsets = patterns.rows({n: [cell[n] for cell, _ in cells] for n in cells[0][0]})
        weights = np.array([weight for _, weight in cells])
        results.append(np.append(weights @ rows, weights @ offsets))
    averages = np.array(results)
    return averages[:, :-1], averages[:, -1]


def _exists(cell: Mapping[str, Any], nests: Nests) -> bool:
    return all(
        as_text(holders.get(cell[inner], cell[outer])) == as_text(cell[outer])
        for (inner, outer), holders in nests.items()
        if inner in cell and outer in cell
    )


FiguresNotesFacts = tuple[dict[str, Floats], list[Note], list[str]]


def _response_means(fit: Fit, rows: Floats, offsets: Floats, level: float) -> FiguresNotesFacts:
    linear, root, notes = combinations(fit, rows.reshape(-1, len(fit.design)))
    figures, impossible = response_figures(fit, linear + offsets.ravel(), root, level)
    link = fit.mean.link
    scale = (
        [f"Averages and intervals were made on the {link.name} scale"]
        if link is not Identity
        else []
    )
    if link is not Identity and isinstance(fit.model, MixedModel):
        text = Message(
            "These are for a typical group, with random effects of 0. For the population's "
            "average, use ",
            Function("marginal"),
            ".",
        )
        notes.append(Note(text, warns=False))
    return figures, [*notes, *impossible], scale


def _ratios_to_first(fit: Fit, rows: Floats, offsets: Floats, level: float) -> FiguresNotesFacts:
    steps = (rows - rows[:, :1]).reshape(-1, len(fit.design))
    figures, notes = differences(fit, steps, (offsets - offsets[:, :1]).ravel(), level)
    del figures["statistic"], figures["p_value"]
    return figures, notes, ["This model has no one mean, so each group is set against the first"]


def _groups(patterns: Patterns, column: str) -> list[Any]:
    if levels := patterns.levels(column):
        return levels
    raise FarrError(
        f"{column} is a measurement, so say which values to use, as in ",
        Option("at", {column: [Placeholder("low"), Placeholder("high")]}, example=True),
        f". If it holds codes for groups, fit factor({column}).",
    )


def _held(patterns: Patterns, fixed: Mapping[str, list[Any]], others: list[str]) -> list[str]:
    lines = [
        f"{'Averaged equally over' if values[1:] else 'At'} {name} = "
        + listing(map(as_text, values))
        for name, values in fixed.items()
    ]
    return lines + patterns.describe_others(others)


def _offset_lines(fit: Fit) -> list[str]:
    columns = [name for offset in fit.recipe.offsets for name in offset.columns]
    line = f"The offset is included, at the values of {listing(columns)} above. Change it with "
    return [Message(line, Option("at"))] if columns else []
