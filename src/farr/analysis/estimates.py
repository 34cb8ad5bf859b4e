"""Estimates that follow from a fit, with their intervals: one result for most questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from farr.data.columns import Floats
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, Table, note_lines
from farr.errors import FarrError, Note
from farr.models.fit import Fit
from farr.models.inference import critical_value, two_sided_p
from farr.models.prediction import ESTIMABLE, STILL


def combinations(fit: Fit, rows: Floats) -> tuple[Floats, Floats, list[Note]]:
    """`rows` times the coefficients, and a root of their covariance, robust if the fit's is.

    What rests on an aliased coefficient is nan, and on a separating one infinite; a note says so.
    """
    predictor, notes = fit.predictor, []
    estimate, root = rows @ predictor.coefficients, rows @ predictor.root
    if predictor.drift:
        direction, limits = predictor.drift
        moved = rows @ direction
        runs = np.abs(moved) > STILL * predictor.typical @ np.abs(direction)
        unknown = rows[:, np.isnan(limits)].any(axis=1)
        estimate = np.where(runs, np.where(unknown, np.nan, np.copysign(np.inf, moved)), estimate)
        root[runs] = np.nan
        notes += [Note("Because of separation, some estimates are not finite.")] * bool(runs.any())
    allowed = ESTIMABLE * predictor.typical @ np.abs(predictor.null_space)
    if (aliased := (np.abs(rows @ predictor.null_space) > allowed).any(axis=1)).any():
        estimate[aliased], root[aliased] = np.nan, np.nan
        notes.append(Note("Some estimates are NA: the data has no such combination of values."))
    return estimate, root, notes


def wald_figures(estimate: Floats, root: Floats, df: float, level: float) -> dict[str, Floats]:
    """The columns that every table of estimates has."""
    error = np.sqrt(np.square(root).sum(axis=1))
    margin = critical_value(level, df) * error
    with np.errstate(all="ignore"):
        statistic = estimate / error
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": two_sided_p(statistic, df),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimates(Printable):
    """A table whose first columns say what each row is, followed by those of `wald_figures`.

    If `is_log`, it is on the scale of the coefficients and prints as the ratio `measure`.
    """

    title: str
    table: pl.DataFrame
    measure: str
    is_log: bool = False
    level: float = 0.95
    facts: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    def tidy(self, exponentiate: bool = False) -> pl.DataFrame:
        if not exponentiate:
            return self.table.clone()
        if not self.is_log:
            raise FarrError(
                f"Each estimate is a {self.measure}, not a log ratio. Leave out exponentiate."
            )
        return self.table.with_columns(pl.col("estimate", "conf_low", "conf_high").exp())

    def _only(self, name: str, exponentiate: bool = False) -> float:
        if len(self.table) != 1:
            raise FarrError(f"This result has {len(self.table)} estimates. Take them from .tidy().")
        return float(self.tidy(exponentiate)[name][0])

    @property
    def estimate(self) -> float:
        return self._only("estimate")

    @property
    def std_error(self) -> float:
        return self._only("std_error")

    @property
    def p_value(self) -> float:
        return self._only("p_value")

    @property
    def conf_int(self) -> tuple[float, float]:
        return self._only("conf_low"), self._only("conf_high")

    @property
    def ratio(self) -> float:
        return self._only("estimate", exponentiate=True)

    @property
    def ratio_conf_int(self) -> tuple[float, float]:
        return self._only("conf_low", True), self._only("conf_high", True)

    def summary(self) -> Page:
        table, tail = self.tidy(self.is_log), (1 - self.level) / 2
        labels = table.columns[: table.columns.index("estimate")]
        headings: Mapping[str, str] = {
            "estimate": self.measure[:1].upper() + self.measure[1:],
            **({} if self.is_log else {"std_error": "Std. Error"}),
            "conf_low": numbers.percent(tail),
            "conf_high": numbers.percent(1 - tail),
        }
        columns = [(name, [_label(value) for value in table[name]]) for name in labels]
        for name, heading in headings.items():
            values = table[name].to_numpy().tolist()
            columns.append((heading, [numbers.significant(value, 4) for value in values]))
        if "p_value" in table.columns:
            columns.append(("p-value", numbers.p_values(table["p_value"].to_numpy().tolist())))
        shown = Table(columns, left=range(len(labels)), gap=2)
        return Page.of([Lines([self.title]), shown, Lines(self.facts), note_lines(self.notes)])


def _label(value: Any) -> str:
    return numbers.number(value, 5) if isinstance(value, float) else str(value)


def facts_of(fit: Fit) -> list[str]:
    """The lines that say which model, rows and intervals a result rests on."""
    lines = [line for line in fit.facts("wald") if not line.startswith("Reference levels")]
    return [f"Model: {fit.formula}", *lines]
