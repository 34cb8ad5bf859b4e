"""Covariate patterns: values of the data's columns, turned into rows of the design."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing, suggestion, warn
from farr.core.messages import Function
from farr.data.columns import Array, Column, Factor, Floats
from farr.data.sources import find_column
from farr.data.table import PILOT_ROWS, OnDemand, Table
from farr.display.numbers import label, number
from farr.effects.column_statistics import ColumnStatistics, column_values
from farr.engine.products import Block, Layout
from farr.formula.frame import Frame
from farr.formula.parser import parse_expression, unquoted
from farr.formula.values import vector
from farr.formula.variables import Variable
from farr.models.base.info import no_absolute_risk
from farr.models.fit import Fit

MAX_GRID = 50_000_000  # rows times columns


def require_fit(fit: object, function: str, pooled: bool = False) -> Fit:
    """A fit to imputed data stops, unless the caller allows for its being `pooled`."""
    if not isinstance(fit, Fit):
        raise FarrError(f"{function} takes a fitted model, such as farr.lm(formula, data).")
    if not pooled:
        fit.require_one_set(f"The result of {function}")
    return fit


def require_mean(fit: object, function: str) -> Fit:
    fit = require_fit(fit, function)
    if fit.info.is_conditional:
        raise no_absolute_risk(function)
    if not fit.has_mean:
        raise FarrError(
            f"{function} is for a model with one mean or risk for each row, from lm or glm. "
            "For this one, see the summary, ",
            Function("predict"),
            " and ",
            Function("check"),
            ".",
        )
    return fit


def require_room(numbers: int) -> None:
    if numbers > MAX_GRID:
        raise FarrError("There are too many combinations of values. Ask for fewer at a time.")


def across_strata(name: str) -> FarrError:
    return FarrError(
        f"These values of {name} lie in different strata. Each stratum has its own baseline "
        f"hazard or odds, so there is no ratio between them. For one, fit {name} without strata()."
    )


def value_list(argument: Any, option: str) -> list[Any]:
    """One value or several, as a list of plain values that are all different and all known."""
    several = isinstance(argument, Collection | pl.Series) and not isinstance(argument, str | bytes)
    if (
        several
        and getattr(argument, "shape", None) != ()
        and not isinstance(argument, Mapping | Set)
    ):
        require_room(100 * len(argument))
        values = list(argument)
    else:
        values = [argument]
    values = [v.item() if isinstance(v, np.generic) else v for v in values]
    texts = all(isinstance(v, str) for v in values)
    if not values or not (
        texts or all(isinstance(v, int | float) and abs(v) < 1e150 for v in values)
    ):
        raise FarrError(f"{option} takes finite numbers or names of levels, not {argument!r:.60}.")
    if len(set(values)) < len(values):
        raise FarrError(f"{option} repeats a value. Give each one once.")
    return values if len({type(v) for v in values}) == 1 else [float(v) for v in values]


def pattern_words(pattern: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {as_text(value)}" for name, value in pattern.items())


def as_text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    return label(float(value)) if isinstance(value, float | np.floating) else str(value)


def level_values(factor: Factor, labels: Sequence[str | None]) -> list[Any]:
    """Levels as a user gives them: True and False for a logical column, and otherwise text."""
    return [label == "TRUE" for label in labels] if factor.kind == "logical" else list(labels)


def _calls_factor(variable: Variable) -> bool:
    nodes = parse_expression(variable.name).walk()
    return any(node.is_call("factor", "as.factor") for node in nodes)


class Patterns:
    """What a fit's predictors are in terms of the data's columns."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.table = fit, fit.table
        self.recipe = fit.recipe.for_prediction()
        variables = self.recipe.variables.values()
        self.columns = list(dict.fromkeys(name for v in variables for name in v.columns))
        self._levels: dict[str, list[Any] | None] = {}
        self._means: dict[str, float] = {}

    def column(self, name: object) -> str:
        """The data column that the user means: `race`, or `factor(race)` if that uses just one."""
        variable = self.fit.design.variables.get(str(name))
        if variable and len(variable.columns) == 1:
            return variable.columns[0]
        column = find_column(unquoted(name), self.columns) if isinstance(name, str) else None
        if column is None:
            hint = suggestion(str(name), self.columns, "predictors")
            hint = hint if self.columns else "Add it to the formula."
            raise FarrError(f"The model has no predictor {name}. {hint}")
        return column

    def pattern(self, argument: object) -> dict[str, Any]:
        """One value for each of some columns, as the user gave them."""
        if isinstance(argument, Mapping):
            lists = {self.column(name): value_list(v, str(name)) for name, v in argument.items()}
            if all(len(values) == 1 for values in lists.values()):
                return {name: values[0] for name, values in lists.items()}
        raise FarrError(
            'A pattern has one value for each predictor, as in {"age": 70, "sex": "F"}.'
        )

    def places(self, column: str) -> list[int]:
        """The columns of the design that depend on a column of the data."""
        terms = zip(self.fit.design.terms, self._term_columns, strict=True)
        return [place for term, used in terms if column in used for place in term.columns]

    def variables_of(self, column: str) -> list[Variable]:
        return [v for v in self.fit.design.variables.values() if column in v.columns]

    def example(self, column: str) -> Column:
        """A column with no rows, which shows its type and levels."""
        return self.table.no_rows[column]

    def _statistics(self, column: str) -> ColumnStatistics:
        """Of a column's values in the fit's complete rows."""
        return ColumnStatistics(self.fit.blocks, partial(column_values, column))

    def _distinct(self, column: str, most: float) -> Array:
        """Its values or codes, or more than `most` of them. The pilot usually saves a pass."""
        rows, example = self.fit.blocks, self.example(column)
        seen = np.unique(column_values(column, rows.pilot))
        if len(seen) > most or rows.pilot_is_all:
            return seen
        known = example.levels if isinstance(example, Factor) else None
        possible = known or self.table.known_values(column, PILOT_ROWS)
        is_all = possible is not None and len(possible) == len(seen)
        return seen if is_all else self._statistics(column).distinct

    def levels(self, column: str) -> list[Any] | None:
        """The values of a column of groups, the reference first; None for a measurement.

        As in emmeans, numbers are groups if factor() takes them or if there are only two.
        """
        if column not in self._levels:
            self._levels[column] = self._find_levels(column)
        return self._levels[column]

    def _find_levels(self, column: str) -> list[Any] | None:
        values = self.example(column)
        factors = [v for v in self.variables_of(column) if v.levels and v.columns == (column,)]
        most = max([2, *(v.size for v in factors)])
        levels: list[Any]
        if isinstance(values, Factor):
            present = Factor(self._distinct(column, np.inf), values.levels).present()
            levels = level_values(values, present)
        elif len(distinct := self._distinct(column, most)) > most:
            return None
        else:
            levels = distinct.tolist()
            if len(levels) > 2 and not any(
                v.size == len(levels) or _calls_factor(v) for v in factors
            ):
                return None
        if not factors:
            return levels
        table = self.fit.new_table({column: levels})
        order = factors[0].coded(factors[0].evaluate(table)).argsort(kind="stable")
        return [levels[i] for i in order.tolist()]

    def typical(self, column: str) -> list[Any]:
        """What a column that is not specified stands at: all its levels, or its mean."""
        if not self.levels(column) and column not in self._means:
            imputed = self.fit.pooling.varying if self.fit.pooling else frozenset()
            names = [column]
            if column in imputed:  # as in emmeans, the mean over all sets; one round serves all
                names = [n for n in self.columns if n in imputed and not self.levels(n)]
            each = [
                [Patterns(one)._statistics(name).mean() for name in names]
                for one in self.fit.sets(names)
            ]
            self._means |= zip(names, np.mean(each, axis=0).tolist(), strict=True)
        return self.levels(column) or [self._means[column]]

    def _unrelated(self, columns: Sequence[str]) -> dict[str, list[Any]]:
        """Values for the columns that cancel when these are compared: those of one fitted row.

        A mean would cost a pass, and may be a value at which a term is undefined.
        """
        offsets = [v.columns for v in self.recipe.offsets if not set(v.columns).isdisjoint(columns)]
        related = {*columns, *self.interacting(columns)}.union(*offsets)
        pilot, held = self.fit.blocks.pilot, {}
        for name in (name for name in self.columns if name not in related):
            value = pilot.data(name)[:1]
            if isinstance(value, Factor):
                held[name] = level_values(value, value.present())
            else:
                held[name] = value[~np.isnan(value)].tolist()
        return {name: values for name, values in held.items() if values}

    def describe_others(self, others: Sequence[str]) -> list[str]:
        """Lines that say where unspecified columns were held."""
        groups = [name for name in others if self.levels(name)]
        held = [f"{n} = {number(self.typical(n)[0], 5)}" for n in others if n not in groups]
        lines = [f"At the mean: {'; '.join(held)}"] if held else []
        if groups:
            lines.append(f"Averaged equally over the levels of {listing(groups)}")
        return lines

    def interacting(self, columns: Sequence[str]) -> list[str]:
        """The other columns that share a term with any of these."""
        shared = (used for used in self._term_columns if not used.isdisjoint(columns))
        partners = set().union(*shared) - set(columns)
        return [name for name in self.columns if name in partners]

    @cached_property
    def _term_columns(self) -> list[set[str]]:
        variables = self.fit.design.variables
        return [
            {c for name in t.variables for c in variables[name].columns}
            for t in self.fit.design.terms
        ]

    def rows(self, patterns: Mapping[str, Sequence[Any]]) -> tuple[Floats, Floats]:
        """The design's row and the offset for each pattern. The lists are all of one length.

        Each term is averaged over just its own unspecified groups, so no full grid is ever made.
        """
        return self._rows(patterns, {})

    def differences(self, patterns: Mapping[str, Sequence[Any]]) -> tuple[Floats, Floats]:
        """Each pattern's row and offset, minus those of the first pattern."""
        self.require_one_stratum(patterns)
        rows, offset = self._rows(patterns, self._unrelated(list(patterns)))
        return rows - rows[0], offset - offset[0]

    def require_one_stratum(self, patterns: Mapping[str, Sequence[Any]]) -> None:
        varying = [name for name in patterns if len(set(patterns[name])) > 1]
        for stratum in self.fit.recipe.strata_of(varying):
            if patterns.keys() >= set(stratum.columns):
                values = stratum.evaluate(self.fit.new_table(patterns, stratum.columns))
                if len(np.unique(stratum.coded(values))) == 1:
                    continue
            raise across_strata(next(name for name in varying if name in stratum.columns))

    def _rows(
        self, patterns: Mapping[str, Sequence[Any]], held: Mapping[str, list[Any]]
    ) -> tuple[Floats, Floats]:
        design, count = self.fit.design, len(next(iter(patterns.values())))
        require_room(count * len(design))
        typical = {n: held.get(n) or self.typical(n) for n in self.columns if n not in patterns}
        self._read(patterns)
        varying = [
            tuple(n for n in typical if n in used and typical[n][1:]) for used in self._term_columns
        ]
        result, offset = np.ones((count, len(design))), np.zeros(count)
        for names in dict.fromkeys([(), *varying]):
            size = prod(len(typical[name]) for name in names)
            require_room(size * count * len(design))
            grid = {name: [values[0]] * size for name, values in typical.items()}
            grid |= zip(
                names,
                map(list, zip(*product(*(typical[n] for n in names)), strict=True)),
                strict=True,
            )
            columns = {name: values * count for name, values in grid.items()}
            columns |= {
                name: [v for v in values for _ in range(size)] for name, values in patterns.items()
            }
            frame = self._complete(self.fit.new_table(columns, self.columns))
            matrix = Block(Layout(design, 0), frame).times(np.eye(len(design)))
            means = matrix.reshape(count, size, -1).mean(axis=1)
            for term in (t for t, used in zip(design.terms, varying, strict=True) if used == names):
                result[:, term.columns] = means[:, term.columns]
            if not names and frame.offset is not None:
                offset = frame.offset
        return result, offset

    def _complete(self, table: Table) -> Frame:
        frame = self.recipe.frame(table.batch(range(table.height)))
        if frame.row_counts.incomplete:
            raise FarrError(
                f"{listing(frame.row_counts.missing)} has no value there. "
                "Choose values like those in the data."
            )
        return frame

    def setting(self, column: str, value: Any) -> "Setting":
        return Setting(self, column, self._read({column: [value]})[column])

    def _read(self, patterns: Mapping[str, Sequence[Any]]) -> Table:
        """The values with the fitted columns' types, and a warning for any beyond their range."""
        table = self.fit.new_table(patterns, list(patterns))
        for name in patterns:
            is_number = any(v.levels is None for v in self.variables_of(name))
            if not is_number or isinstance(self.example(name), Factor):
                continue
            values = vector(table[name])
            # A few of the rows usually span the values, which saves looking at them all.
            if not len(_outside(values, vector(self.fit.blocks.pilot.data(name)))):
                continue
            ends = self.fit.ranges[name]
            if len(outside := _outside(values, np.array(ends))):
                low, high = (number(end, 7) for end in ends)
                warn(
                    f"{name} is outside the fitted range, {low} to {high}, at "
                    f"{listing(map(as_text, np.unique(outside)), 3)}. "
                    "Estimates there are extrapolations."
                )
        return table


def _outside(values: Array, seen: Array) -> Array:
    low, high = np.fmin.reduce(seen, initial=np.inf), np.fmax.reduce(seen, initial=-np.inf)
    return np.extract(~((values >= low) & (values <= high)), values)


class Setting:
    """Turns a frame of the fitted rows into the same people with one column set to one value."""

    def __init__(self, patterns: Patterns, column: str, value: Column) -> None:
        self.recipe = replace(patterns.recipe, effects=patterns.fit.recipe.effects)
        self.column, self.value = column, value

    def __call__(self, frame: Frame) -> Frame:
        columns = OnDemand({self.column: self.value}, frame.data)
        changed: dict[str, Array] = {}
        for name, variable in self.recipe.variables.items():
            if self.column in variable.columns:
                values = variable.coded(variable.evaluate(columns))
                if (values < 0).any() if variable.levels else not np.isfinite(values).all():
                    raise FarrError(
                        f"{name} has no value there. Choose values like those in the data."
                    )
                changed[name] = np.repeat(values, len(frame), 0) if len(values) == 1 else values
        values_of = OnDemand(changed, frame.values.__getitem__)
        offsets = [values_of[v.name].astype(np.float64) for v in self.recipe.offsets]
        return replace(
            frame, values=values_of, offset=sum(offsets[1:], offsets[0]) if offsets else None
        )
