"""The measures of a 2 x 2 diagnostic table, with their intervals, and how they print."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.frames import figures_frame
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.formula.frame import RowCounts
from farr.inference.score_intervals import koopman_interval, wilson_interval
from farr.inference.wald import critical_value

# Cells are in this order throughout: the textbook's table, row by row.
TRUE_POSITIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_NEGATIVE = range(4)
# Each proportion's cell, and the other cell of its denominator.
PROPORTIONS = {
    "sensitivity": (TRUE_POSITIVE, FALSE_NEGATIVE),
    "specificity": (TRUE_NEGATIVE, FALSE_POSITIVE),
    "positive_predictive_value": (TRUE_POSITIVE, FALSE_POSITIVE),
    "negative_predictive_value": (TRUE_NEGATIVE, FALSE_NEGATIVE),
}
RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio")


class Bounded(NamedTuple):
    estimate: float
    conf_low: float
    conf_high: float


class _Proportion(NamedTuple):
    share: float
    size: float  # of a simple sample that would be as precise
    residuals: Floats | None = None  # by cluster; their sum of squares is the share's variance

    @classmethod
    def of(cls, cells: Floats, own: int, other: int) -> "_Proportion":
        """With clusters, the size is cut by the design effect (Rao and Scott 1992)."""
        events, totals = cells[own], cells[own] + cells[other]
        if not (total := float(totals.sum())):
            return cls(math.nan, math.nan)
        share = float(events.sum()) / total
        if cells.ndim == 1:
            return cls(share, total)
        residuals = (events - share * totals) / total * math.sqrt(len(totals) / (len(totals) - 1))
        if share in (0, 1):  # nothing shows how alike a cluster's rows are, so assume the worst
            return cls(share, total**2 / float(totals @ totals), residuals)
        most, variance = max(total, int(np.count_nonzero(totals))), float(residuals @ residuals)
        return cls(share, min(most, share * (1 - share) / (variance or 1e-300)), residuals)

    def bounded(self, level: float) -> Bounded:
        low, high = wilson_interval(np.array(self.share), np.array(self.size), level)
        return Bounded(self.share, float(low), float(high))


def _likelihood_ratio(ill: _Proportion, well: _Proportion, level: float) -> Bounded:
    """By Simel, Samsa and Matchar's (1991) log method, or by Koopman's where that fails."""
    shares, sizes = np.array([ill.share, well.share]), np.array([ill.size, well.size])
    ratio = ill.share / well.share if well.share else math.inf if ill.share else math.nan
    if not (shares * (1 - shares)).all():
        return Bounded(ratio, *koopman_interval(shares, sizes, level))
    errors = np.sqrt((1 - shares) / shares / sizes)
    correlation = 0.0
    if ill.residuals is not None and well.residuals is not None:
        lengths = np.linalg.norm(ill.residuals) * np.linalg.norm(well.residuals)
        correlation = float(ill.residuals @ well.residuals / (lengths or math.inf))
    error = math.sqrt(max(0, errors @ errors - 2 * correlation * errors.prod()))
    factor = math.exp(critical_value(level, np.inf) * error)
    return Bounded(ratio, ratio / factor, ratio * factor)


def after_result(ratio: Bounded, prevalence: float | Floats) -> Floats:
    """The chance of the condition and its bounds, by Bayes's rule (Mercaldo, Lau and Zhou 2007)."""
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (1 + 1 / np.multiply.outer(ratio, prevalence / (1 - prevalence))))


def measures_of(cells: Floats, level: float, prevalence: float | None = None) -> dict[str, Bounded]:
    """From the four cells or, with clusters, a row for each cell and a column for each cluster."""
    found = {name: _Proportion.of(cells, *at).bounded(level) for name, at in PROPORTIONS.items()}
    ill, well = (TRUE_POSITIVE, FALSE_NEGATIVE), (FALSE_POSITIVE, TRUE_NEGATIVE)
    for name, step in zip(RATIOS, (1, -1), strict=True):
        shares = (_Proportion.of(cells, *group[::step]) for group in (ill, well))
        found[name] = _likelihood_ratio(next(shares), next(shares), level)
    if prevalence is not None:
        positive, negative = (after_result(found[name], prevalence).tolist() for name in RATIOS)
        found["positive_predictive_value"] = Bounded(*positive)
        found["negative_predictive_value"] = Bounded(*(1 - negative[i] for i in (0, 2, 1)))
    return found


def check_prevalence(prevalence: object) -> None:
    if prevalence is not None and not (isinstance(prevalence, float) and 0 < prevalence < 1):
        raise FarrError(
            Option("prevalence"),
            f" must lie between 0 and 1, not {prevalence!r:.40}. For 5% write 0.05.",
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiagnosticAccuracy(Printable):
    """A test against the reference standard. Names are empty for a table without labels."""

    cells: Floats  # true positives, false positives, false negatives and true negatives
    measures: Mapping[str, Bounded]
    level: float
    stated_prevalence: float | None = None
    is_clustered: bool = False
    outcome: str = ""
    event: str = ""
    test: str = ""
    positive: str = ""  # the test's level, or a marker's threshold after its `relation`
    relation: str = "="
    threshold: float = math.nan
    rows: RowCounts | None = None
    vocabulary: Vocabulary = Vocabulary()  # noqa: RUF009 (it is frozen)
    facts: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    @property
    def sensitivity(self) -> float:
        return self.measures["sensitivity"].estimate

    @property
    def specificity(self) -> float:
        return self.measures["specificity"].estimate

    @property
    def prevalence(self) -> float:
        """The one at which the predictive values hold: as stated, or else the sample's."""
        ill = self.cells[TRUE_POSITIVE] + self.cells[FALSE_NEGATIVE]
        return self.stated_prevalence or float(ill / self.cells.sum())

    @property
    def rule(self) -> str:
        """What counts as positive, such as "crp >= 3"."""
        return f"{self.test} {self.relation} {self.positive}" if self.test else ""

    def counts(self, term: str) -> tuple[float, float] | None:
        """The numerator and denominator of a measure that is a proportion of the sample."""
        if term in RATIOS or (self.stated_prevalence and term.endswith("predictive_value")):
            return None
        own, other = self.cells[list(PROPORTIONS[term])].tolist()
        return own, own + other

    def tidy(self) -> pl.DataFrame:
        """A row for each measure: term, estimate, conf_low and conf_high."""
        columns = np.array(list(self.measures.values())).T
        figures = dict(zip(Bounded._fields, columns, strict=True))
        return figures_frame({"term": list(self.measures)}, figures)

    def summary(self) -> Page:
        counts = [numbers.number(cell, 12) for cell in self.cells.tolist()]
        title = f"Accuracy of {self.test} for {self.outcome}" if self.test else "Accuracy of a test"
        table = TextTable(
            [
                ("Result", ["Test positive", "Test negative"]),
                ("Condition present", counts[::2]),
                ("Condition absent", counts[1::2]),
            ],
            title=title,
            gap=2,
        )
        measures = [("Measure", measure_names()), ("estimate", self.formatted(0))]
        bounds = enumerate(numbers.bound_headings(self.level), 1)
        measures += [(heading, self.formatted(place)) for place, heading in bounds]
        lines = [*self.facts, self.prevalence_line(), self.interval_line()]
        return Page.of([table, TextTable(measures, gap=2), Lines(lines), note_lines(self.notes)])

    def formatted(self, place: int) -> list[str]:
        """Each measure's estimate (0), lower bound (1) or upper bound (2)."""
        return [
            numbers.significant(value, 3)
            if term in RATIOS or math.isnan(value)
            else as_percentage(value)
            for term, figures in self.measures.items()
            for value in [figures[place]]
        ]

    def prevalence_line(self) -> str:
        whose = "as stated" if self.stated_prevalence else "this sample's"
        return f"Predictive values: at a prevalence of {100 * self.prevalence:.3g}%, {whose}"

    def interval_line(self) -> str:
        ratios = "on the log scale" if self.cells.all() else "Koopman's score, as a cell is 0,"
        line = f"Intervals: Wilson score for proportions, and {ratios} for likelihood ratios"
        if self.stated_prevalence:
            line += ", which give those of the predictive values"
        return line + ("; all allow for the clusters" if self.is_clustered else "")


def as_percentage(share: float) -> str:
    """With as many decimals as keep it from rounding to 0% or 100%."""
    distance = 100 * min(share, 1 - share)
    decimals = min(8, -math.floor(math.log10(distance))) if 0 < distance < 0.05 else 1
    return f"{share:.{decimals}%}"


def measure_names() -> list[str]:
    return [term.replace("_", " ").capitalize() for term in (*PROPORTIONS, *RATIOS)]


PREVALENCE_NOTE = Note(
    "Predictive values change with prevalence. If people were chosen by their condition, or the "
    "test is for another setting, state the prevalence there.",
    warns=False,
)
