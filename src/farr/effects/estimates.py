"""Estimates that follow from a fit, with their intervals: the base class of most results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note
from farr.core.messages import Function, Message, Method, Option
from farr.data.columns import Floats
from farr.display import numbers
from farr.display.case import capitalised
from farr.display.frames import free_name
from farr.display.page import Lines, Page, Part, Printable, TextTable, note_lines
from farr.effects.covariate_patterns import as_text
from farr.inference.measures import COUNT_RATIO, MEAN, RATE_RATIO, RISK, Measure
from farr.inference.wald import two_sided_p
from farr.models.base.links import Link, Logit
from farr.models.fit import Fit

SEPARATION_ADVICE = Message(
    "Merge rare levels or, for logistic regression, set ", Option("firth", True), "."
)


def combinations(fit: Fit, rows: Floats) -> tuple[Floats, Floats, list[Note]]:
    """`rows` times the coefficients, and a root of their covariance, robust if the fit's is.

    `fit.coef_index.expand` makes such rows from those of the design.
    What rests on an aliased coefficient is nan, and on a separating one infinite; a note says so.
    """
    estimate, root, notes = fit.coefficients.combine(rows)
    if fit.info.is_penalised:
        text = Message(
            "These intervals are Wald's. With few events they can differ much from the profile "
            "intervals of Firth's method, which ",
            Function("contrast"),
            " gives.",
        )
        notes.insert(0, Note(text))
    return estimate, root, notes


def differences(
    fit: Fit, rows: Floats, offsets: Floats, level: float, profile: bool = False
) -> tuple[dict[str, Floats], list[Note]]:
    """The figures of differences between rows of the design, one equation after another.

    With `profile`, a fit whose coefficients have profile intervals gives these such intervals too.
    """
    rows, profile = fit.coef_index.expand(rows), profile and fit.inference.intervals == "profile"
    estimate, root, notes = fit.coefficients.combine(rows) if profile else combinations(fit, rows)
    estimate += np.tile(offsets, len(fit.equations))
    figures = fit.inference.figures(estimate, root, level)
    for i in np.flatnonzero(figures["std_error"] > 0) if profile else ():
        *bounds, distance = fit.model.profile_contrast(rows[i], -offsets[i], level)
        figures["conf_low"][i], figures["conf_high"][i] = np.add(bounds, offsets[i])
        figures["statistic"][i] = np.copysign(distance, estimate[i])
        figures["p_value"][i] = two_sided_p(distance, np.inf)
    return figures, notes


def scale_of(fit: Fit) -> tuple[type[Link], tuple[float, float]]:
    """The link and the range of a fit's means, or of its probabilities of each category."""
    return (fit.mean.link, fit.mean.mean_range) if fit.has_mean else (Logit, (0, 1))


def response_figures(
    fit: Fit, linear: Floats, root: Floats, level: float
) -> tuple[dict[str, Floats], list[Note]]:
    """Means, with intervals made on the link scale. One that the outcome cannot have is nan."""
    link, (low, high) = scale_of(fit)
    with np.errstate(all="ignore"):
        at, error = link(linear), np.sqrt(np.square(root).sum(axis=1))
        ends = link.interval(linear, fit.inference.margins(root, level))
        figures = np.array([at.mean, error * np.abs(at.slope), *np.clip(ends, low, high)])
    impossible = (figures[0] < low - 1e-6) | (figures[0] > high + 1e-6)
    figures[:, impossible] = np.nan
    text = f"Some estimates are NA: this link gives a mean outside {low:g} to {high:g} there."
    names = ("estimate", "std_error", "conf_low", "conf_high")
    named = fit.inference.with_df(dict(zip(names, figures, strict=True)), root)
    return named, ([Note(text)] if impossible.any() else [])


def labelled_table(
    labels: Sequence[tuple[str, Sequence[Any]]], figures: Mapping[str, Floats]
) -> pl.DataFrame:
    """Labels, then figures. A label whose name is taken gains an underscore."""
    columns: dict[str, Any] = {}
    for name, values in labels:
        columns[free_name(name, {*columns, *figures, "p_value"})] = pl.Series(values, strict=False)
    return pl.DataFrame(columns | dict(figures))


def comparison(first: str, second: str, is_ratio: bool) -> str:
    return f"{first} {'divided by' if is_ratio else 'minus'} {second}"


def measure_with(fit: Fit, offsets: Floats) -> Measure:
    """Between different times at risk, a ratio is no longer one of rates."""
    return COUNT_RATIO if fit.info.measure is RATE_RATIO and offsets.any() else fit.info.measure


def mean_measure(fit: Fit) -> Measure:
    return RISK if scale_of(fit)[1] == (0, 1) else MEAN


def not_a_log_ratio(measure: Measure) -> FarrError:
    return FarrError(f"Each estimate is a {measure}, not a log ratio. Leave out exponentiate.")


class Sides(NamedTuple):
    """The values that a row is for, those that it is set against, and those that both share."""

    first: Mapping[str, Any]
    second: Mapping[str, Any]
    where: Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimates(Printable):
    """A table whose first columns say what each row is, followed by those of `wald_figures`.

    If `is_log`, it is on the scale of the coefficients and prints as the ratio `measure`.
    """

    title: str
    fit: Fit
    variable: str = ""  # the predictor that it is about
    sides: Sequence[Sides] = ()  # of the rows for one outcome
    adjustment: str = ""  # for multiple comparisons
    table: pl.DataFrame
    effect_measure: Measure
    is_log: bool = False
    level: float = 0.95
    facts: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    @property
    def measure(self) -> str:
        return self.effect_measure.name

    def tidy(self, exponentiate: bool = False) -> pl.DataFrame:
        if not exponentiate:
            return self.table.clone()
        if not self.is_log:
            raise not_a_log_ratio(self.effect_measure)
        return self.table.with_columns(pl.col("estimate", "conf_low", "conf_high").exp())

    def _only(self, name: str, exponentiate: bool = False) -> float:
        if len(self.table) != 1:
            raise FarrError(
                f"This result has {len(self.table)} estimates. Take them from ", Method("tidy"), "."
            )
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
        parts = [Lines([self.title]), *self.body(), Lines(self.facts), note_lines(self.notes)]
        return Page.of(parts)

    def body(self) -> list[Part]:
        table, (low, high) = self.tidy(self.is_log), numbers.bound_headings(self.level)
        labels = table.columns[: table.columns.index("estimate")]
        headings: Mapping[str, str] = {
            "estimate": capitalised(self.measure),
            **({} if self.is_log else {"std_error": "Std. Error"}),
            **({"df": "df"} if "df" in table.columns[len(labels) :] else {}),
            "conf_low": low,
            "conf_high": high,
        }
        columns = [(name, [_label(value) for value in table[name]]) for name in labels]
        for name, heading in headings.items():
            values = table[name].to_numpy().tolist()
            columns.append((heading, [numbers.significant(value, 4) for value in values]))
        if "p_value" in table.columns:
            columns.append(("p-value", numbers.p_values(table["p_value"].to_numpy().tolist())))
        return [TextTable(columns, left=range(len(labels)), gap=2)]


def _label(value: Any) -> str:
    return numbers.number(value, 5) if isinstance(value, float) else as_text(value)


def model_facts(fit: Fit) -> list[str]:
    """The lines that say which model and rows a result rests on."""
    return [f"Model: {fit.formula}", *fit.data_lines()]


def facts_of(fit: Fit) -> list[str]:
    """`model_facts`, then how the errors and intervals were made."""
    method = f"Tests and intervals: {fit.inference.df}"
    return [*model_facts(fit), *fit.variance_lines(), method]
