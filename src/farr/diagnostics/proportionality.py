"""Score tests that one ratio holds throughout: at all times, or at every cut of the outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.diagnostics.influence import model_lines
from farr.diagnostics.sampling_weights import variance_ratio
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable
from farr.effects.survival.baseline_hazard import hazard_model
from farr.engine.newton import inverse_root
from farr.inference.wald import chi_square_tail
from farr.models.base.model import Departures
from farr.models.fit import Fit

Transform = Literal["km", "rank", "identity", "log"]
_TRANSFORMS = {
    "km": "the Kaplan-Meier curve",
    "rank": "its rank",
    "identity": "itself",
    "log": "its log",
}


@dataclass(frozen=True, eq=False, repr=False)
class Proportionality(Printable):
    """A test for each term, and one for all together.

    A departure's `size` is how far it typically moves a row's log odds or log hazard.
    """

    title: str
    table: pl.DataFrame
    facts: Sequence[str]
    fit: Fit

    def tidy(self) -> pl.DataFrame:
        """term, statistic (chi-square), df, p_value and size."""
        return self.table.clone()

    def summary(self) -> Page:
        table = self.table
        columns = [
            ("", table["term"].to_list()),
            ("Chisq", numbers.statistics(table["statistic"])),
            ("Df", [str(df) for df in table["df"]]),
            ("p-value", numbers.p_values(table["p_value"].to_list())),
        ]
        reading = "A small p-value is evidence against one ratio. A large one does not prove it."
        return Page.of(
            [Lines([self.title]), TextTable(columns, gap=2), Lines([reading, *self.facts])]
        )


def ph_test(fit: Fit, *, transform: Transform = "km") -> Proportionality:
    """Test whether each hazard ratio changes with time. Agrees with R's `survival::cox.zph`.

    The change that is looked for is a straight line in time after its `transform`.

    >>> fit = farr.cox("Surv(years, died) ~ treatment + age", "example:cohort")
    >>> farr.ph_test(fit)
    Test of proportional hazards, with time as the Kaplan-Meier curve
               Chisq  Df  p-value
    treatment  1.112   1    0.292
    age        0.342   1    0.559
    GLOBAL     2.375   2    0.305
    ...

    :section: Check a model (4)
    :title: Test of proportional hazards
    :sides: Surv ~ Predictors
    :purpose: Test whether hazard ratios change with time.
    :command: farr ph-test "Surv(years, died) ~ treatment + age" example:cohort
    :models: cox
    :without: plot
    :param transform: The scale of time.
    """
    model = hazard_model(fit, "ph_test")
    check_choice("transform", transform, _TRANSFORMS)
    _require_estimates(fit := fit.first_set, "ph_test")
    title = f"Test of proportional hazards, with time as {_TRANSFORMS[transform]}"
    return Proportionality(title, _tests(fit, model.departures(transform)), _facts(fit), fit)


def po_test(fit: Fit) -> Proportionality:
    """Test whether each odds ratio differs between the cuts of an ordered outcome.

    It is the score test, with expected information, of the model that `ordinal::nominal_test`
    tests by the likelihood ratio. In sparse categories it finds departures too readily.

    >>> fit = farr.ordinal("response ~ treatment + age", "example:cohort")
    >>> farr.po_test(fit)
    Score test of proportional odds
               Chisq  Df  p-value
    treatment  0.560   1    0.454
    age        1.192   1    0.275
    GLOBAL     3.225   2    0.199
    ...

    :section: Check a model (5)
    :title: Test of proportional odds
    :purpose: Test whether odds ratios differ between the cuts of an ordered outcome.
    :command: farr po-test "response ~ treatment + age" example:cohort
    :models: ordinal
    :without: plot
    """
    if not isinstance(fit, Fit) or fit.info.proportional != "odds":
        raise FarrError("po_test takes an ordinal model: farr.ordinal(formula, data).")
    _require_estimates(fit := fit.first_set, "po_test")
    title = f"Score test of {'proportional odds' if fit.is_ratio else 'equal slopes'}"
    return Proportionality(title, _tests(fit, fit.model.departures()), _facts(fit), fit)


def _require_estimates(fit: Fit, function: str) -> None:
    if fit.coefficients.infinite or not fit.model.slopes:
        raise FarrError(
            f"{function} needs a model with terms, all with finite estimates. "
            "Merge rare levels, or add a term."
        )


def _facts(fit: Fit) -> list[str]:
    caveat = "The tests use the model's own variance, not the robust one."
    if variance_ratio(fit) != 1:
        caveat = "The tests count each row as one person, with Kish's correction for the weights."
    return [*model_lines(fit), *([caveat] if fit.inference.variance else [])]


def _tests(fit: Fit, departures: Departures) -> pl.DataFrame:
    """U' I^- U for each term's departures, where U is their score and I their information."""
    kept = np.flatnonzero(fit.equation.kept[1:])
    of_column = np.linalg.inv(departures.to_slopes[kept])
    ways, ratio = len(departures.score) // len(kept), variance_ratio(fit)

    def rows() -> Iterator[tuple[str, float, int, float, float]]:
        terms = [(term.name, term.columns) for term in fit.design.terms]
        for name, columns in [*terms, ("GLOBAL", range(len(fit.design)))]:
            if (in_term := np.isin(kept + 1, columns)).any():
                mix = np.kron(np.eye(ways), np.linalg.qr(of_column[:, in_term]).Q)
                mix = mix @ inverse_root(mix.T @ departures.unadjusted @ mix)
                shares, axes = np.linalg.eigh(mix.T @ departures.information @ mix)
                known = shares > 1e-10
                statistic = float(
                    ((departures.score @ mix @ axes)[known] ** 2 / shares[known]).sum()
                )
                size, df = np.sqrt(statistic / departures.weight), int(known.sum())
                statistic /= ratio
                p_value = chi_square_tail(statistic, df) if df else np.nan
                yield name, statistic, df, p_value, size

    return pl.DataFrame(list(rows()), ["term", "statistic", "df", "p_value", "size"], orient="row")
