"""An estimate for each independent group, and each group compared with the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.frames import beside
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.inference.wald import wald_figures
from farr.models.frames.status import Status

BOUNDED = ("estimate", "conf_low", "conf_high")
GROUPS_SHOWN = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupEstimates(Printable):
    """The base of results about follow-up that have one figure for each group."""

    heading: ClassVar[str]  # of the column of estimates
    title: str
    time: str  # the variable of the outcome
    status: Status
    labels: Mapping[str, pl.Series]  # each group's level of each variable
    figures: Mapping[str, Array]  # any counts, then estimate, std_error, conf_low and conf_high
    level: float
    vocabulary: Vocabulary
    facts: Sequence[str]
    notes: tuple[str, ...]

    def tidy(self) -> pl.DataFrame:
        """A row for each group."""
        return _table(self.labels, self.figures)

    def difference(self) -> pl.DataFrame:
        """Each later group minus the first, with Wald's interval."""
        return self._compared(self._wald(self.figures["estimate"], self.figures["std_error"]))

    def ratio(self) -> pl.DataFrame:
        """Each later group divided by the first. `std_error` is that of the ratio's log."""
        return self._compared(self._ratios())

    def _ratios(self) -> dict[str, Floats]:
        estimate = self.figures["estimate"]
        with np.errstate(all="ignore"):
            figures = self._wald(np.log(estimate), self.figures["std_error"] / estimate)
            return figures | {name: np.exp(figures[name]) for name in BOUNDED}

    def _wald(self, estimate: Floats, error: Floats) -> dict[str, Floats]:
        root = np.hypot(error[1:], error[0])[:, None]
        root[root == 0] = np.nan  # with no events, nothing measures the uncertainty
        figures = wald_figures(estimate[1:] - estimate[0], root, np.inf, self.level)
        del figures["statistic"]
        return figures | {"p_value": figures.pop("p_value")}

    @property
    def has_groups(self) -> bool:
        return len(self.figures["estimate"]) > 1

    def _compared(self, figures: Mapping[str, Floats]) -> pl.DataFrame:
        if not self.has_groups:
            raise FarrError('There is one group. Name others, as in "Surv(time, status) ~ arm".')
        return _table({name: levels[1:] for name, levels in self.labels.items()}, figures)

    def _text(self, table: pl.DataFrame, heading: str, title: str) -> TextTable:
        shown = table.head(GROUPS_SHOWN).fill_null(np.nan)
        labels, figures = shown.columns[: len(self.labels)], shown.columns[len(self.labels) :]
        names = (heading, *numbers.bound_headings(self.level))
        headings = dict(zip(BOUNDED, names, strict=True))
        columns = [(name, shown[name].to_list()) for name in labels]
        for name in figures:
            values = shown[name].to_list()
            if name == "p_value":
                columns.append(("p-value", numbers.p_values(values)))
            elif name in headings:
                columns.append((headings[name], [numbers.significant(v, 4) for v in values]))
            elif name != "std_error":
                columns.append((name, [numbers.number(v, 7) for v in values]))
        footer = "Not all groups are shown." if len(table) > len(shown) else ""
        return TextTable(columns, left=range(len(labels)), title=title, footer=footer, gap=2)

    def summary(self) -> Page:
        tables = [self._text(self.tidy(), self.heading, self.title)]
        if self.has_groups:
            first = ", ".join(f"{name} = {levels[0]}" for name, levels in self.labels.items())
            tables.append(self._text(self.difference(), "difference", f"Minus {first}"))
            tables.append(self._text(self.ratio(), "ratio", f"Divided by {first}"))
        return Page.of([*tables, Lines(self.facts), note_lines(self.notes)])


def _table(labels: Mapping[str, pl.Series], figures: Mapping[str, Array]) -> pl.DataFrame:
    return pl.DataFrame(beside(dict(labels), dict(figures)), nan_to_null=True)
