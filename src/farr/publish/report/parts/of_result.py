"""The write-up of any result: its sentences, what it prints, and its plot."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from farr.core.errors import FarrError, listing
from farr.core.messages import Message
from farr.diagnostics.check import Check, check
from farr.display.frames import frame_table
from farr.display.page import Lines, Paragraph, Part, TextTable
from farr.models.fit import Fit
from farr.publish.plots.figure import Plot
from farr.publish.plots.plotting import plot
from farr.publish.report.document import Block, Code, Picture, Prose
from farr.publish.report.parts.write_up import WriteUp
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.tables.regression import regression_table
from farr.publish.text.explain import explain

MOST_ROWS = 200  # of a frame, in a document
_HEADINGS = {
    "conf_low": "lower limit",
    "conf_high": "upper limit",
    "mean_rank": "mean rank",
    "n_event": "events",
    "n_risk": "at risk",
    "p_value": "p",
    "std_error": "standard error",
}


@dataclass(eq=False)
class ResultWriteUp(WriteUp):
    """`without` is as an operation's: "explain", "plot" or "table"."""

    title: str
    result: Any
    without: Sequence[str] = ()
    level: float = 0.95  # of a fit; other results keep their own
    tables: Sequence[pl.DataFrame] = ()  # that were asked of the result

    def __post_init__(self) -> None:
        self.parts = ("supplement",) if isinstance(self.result, Fit) else ()

    def opening(self) -> Sequence[Block]:
        if "explain" in self.without or isinstance(self.result, JournalTable | Plot | pl.DataFrame):
            return []
        words = explain(self.result, level=self.level)
        printed = () if isinstance(self.result, Fit) else getattr(self.result, "notes", ())
        cautions = [text for text in words.cautions if text not in printed]
        if isinstance(self.result, Fit) and self._check and self._check.concerns:
            cautions.append(
                f"Checks of the model raise a concern about {listing(self._check.concerns)}."
            )
        texts = {"answer": words.findings, "aside": cautions}
        return [Prose(Message.joining(" ", text), style) for style, text in texts.items() if text]

    def results(self) -> Sequence[Block]:
        result = self.result
        match result:
            case JournalTable():
                return [result]
            case Plot():
                return [Picture.of(result)]
            case pl.DataFrame():
                return list(_printed([frame_table(result, limit=MOST_ROWS)]))
            case Fit():
                blocks: list[Block] = []
                with suppress(FarrError):  # with no predictors, the summary says all
                    blocks.append(regression_table(result, level=self.level))
            case _:
                blocks = [] if "table" in self.without else [*_printed(result.summary().parts)]
        blocks += _printed(frame_table(table, limit=MOST_ROWS) for table in self.tables)
        if "plot" not in self.without:
            with suppress(FarrError):  # some have nothing to draw, as a test from summary figures
                blocks.append(Picture.of(plot(result, level=self.level)))
        return blocks

    def supplement(self) -> Sequence[Block]:
        """A fit's coefficients, as R prints them."""
        is_fit = isinstance(self.result, Fit)
        return list(_printed(self.result.summary(level=self.level).parts)) if is_fit else []

    def check(self) -> Check | None:
        return self._check

    @cached_property
    def _check(self) -> Check | None:
        if isinstance(self.result, Fit):
            with suppress(FarrError):  # it has no residuals
                return check(self.result)
        return self.result if isinstance(self.result, Check) else None


def _printed(parts: Iterable[Part]) -> Iterator[Block]:
    for part in parts:
        match part:
            case TextTable(columns=columns, title=title, footer=footer):
                rows = [Row(cells) for cells in zip(*(cells for _, cells in columns), strict=True)]
                headings = [_HEADINGS.get(heading, heading) for heading, _ in columns]
                yield JournalTable(title, headings, rows, footnotes=[footer] if footer else [])
            case Lines(lines):
                yield Prose(Message.joining("\n", lines))
            case Paragraph(words):
                yield Prose(words)
            case _:
                yield Code("", part.text())
