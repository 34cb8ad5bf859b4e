"""An exposure's coefficients, followed from a fit into other fits of the same data."""

from collections.abc import Collection, Sequence

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Function, Option
from farr.data.columns import Floats
from farr.effects.covariate_patterns import Patterns, require_fit
from farr.effects.estimates import combinations, model_facts
from farr.formula.design import Term
from farr.models.fit import Fit
from farr.models.summaries.summary import TableOptions


class Exposure:
    """One variable of a model, whose effect is a slope or a set of differences from a reference."""

    def __init__(self, fit: Fit, name: str, function: str) -> None:
        design = require_fit(fit, function, pooled=True).design
        if not isinstance(name, str):
            raise FarrError(
                "Name one exposure, as in ", Option("exposure", "smoking", example=True), "."
            )
        if not design.intercept:
            raise FarrError(
                f"{function} needs a model with an intercept. Remove 0 or -1 from the formula."
            )
        named = design.variables.get(name)
        if named and len(named.columns) > 1:
            variables = [named]
        else:
            patterns = Patterns(fit)
            variables = patterns.variables_of(patterns.column(name))
        if len(variables) != 1 or variables[0].width > 1:
            raise FarrError(
                f"{name} is not a single slope or set of groups in this model (a spline, say), so "
                "no one coefficient is its effect. Compare two of its values with ",
                Function("contrast"),
                " or ",
                Function("marginal"),
                ", or draw the curve with ",
                Function("dose_response"),
                ".",
            )
        self.variable = variables[0]
        self.name = self.variable.name
        self.term = Term(self.name, (self.name,), frozenset(), range(0))
        self.terms_with_it = [term for term in design.terms if self.name in term.variables]
        self.others = [term for term in design.terms if self.name not in term.variables]
        suffixes = self.variable.suffixes[1:] if self.variable.levels else self.variable.suffixes
        self.terms = [self.name + suffix for suffix in suffixes]
        self.coef_index = fit.coef_index
        self.coefficients = fit.coef_index.in_each(self.terms)

    def require_no_interaction(self, except_with: Collection[str] = ()) -> None:
        for term in self.terms_with_it:
            if partners := [n for n in term.variables if n != self.name and n not in except_with]:
                raise FarrError(
                    f"{self.name} is in the interaction {term.name}, so its effect depends on "
                    f"{partners[0]}. Use ",
                    Function("subgroups"),
                    f" by {partners[0]} for the effect in each group, ",
                    Function("contrast"),
                    " for chosen values, or ",
                    Function("marginal"),
                    " for the average.",
                )

    def rows(self, fit: Fit, prefix: str = "") -> Floats:
        """Unit rows that pick its coefficients in a fit, where their names may have a `prefix`.

        A row is all zeros if that fit's rows lack the level, or the reference.
        """
        rows = np.zeros((len(self.coefficients), len(fit.coef_index)))
        if fit.design.variables[self.name].suffixes[0] == self.variable.suffixes[0]:
            names = self.coef_index.in_each([prefix + term for term in self.terms])
            for row, name in zip(rows, names, strict=True):
                if name in fit.coef:
                    row[fit.coef.place(name)] = 1
        return rows

    def reference_lines(self) -> list[str]:
        levels = self.variable.levels
        return [f"Reference level: {self.name} = {levels[0]}"] if levels else []


def picked_estimates(fit: Fit, rows: Floats) -> Floats:
    """The coefficients that `rows` pick; nan for one that other columns could stand in for."""
    known = rows.any(axis=1) & ~np.isnan(combinations(fit, rows)[0])
    return np.where(known, np.asarray(fit.coef)[rows.argmax(axis=1)], np.nan)


def picked_figures(fit: Fit, rows: Floats, level: float) -> dict[str, Floats]:
    """Those coefficients with their tests and intervals, by the fit's own method."""
    unknown = np.isnan(picked_estimates(fit, rows))
    return {
        name: np.where(unknown, np.nan, values[rows.argmax(axis=1)])
        for name, values in fit.coefficient_table(TableOptions(level)).items()
    }


def shared_facts(fit: Fit) -> Sequence[str]:
    """What holds for the fit and its refits alike, which their degrees of freedom do not."""
    wald = "Wald z" if not fit.inference.df.is_finite else "t, on each model's degrees of freedom"
    method = wald if not fit.info.is_penalised else "profile penalised likelihood"
    return [*model_facts(fit), *fit.variance_lines(), f"Tests and intervals: {method}"]
