"""What is missing: by variable, in which patterns, and how those with gaps differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from farr.core.errors import listing, quietly
from farr.data.columns import Array, Factor, is_missing
from farr.data.reading import open_source
from farr.data.sources import Data, Source, Wrapper, load_named
from farr.data.study_design import ANY_DESIGN, WithoutDesign
from farr.data.table import Loaded
from farr.data.vocabulary import Vocabulary
from farr.descriptive import baseline_characteristics as characteristics
from farr.descriptive.describe import Names, described, name_list
from farr.descriptive.description import VariableSummary
from farr.descriptive.inputs import gather
from farr.designs.imputation.columns import in_memory
from farr.display.page import Lines, Page, Part, Printable, TextTable

PATTERNS_SHOWN = 10
_GAPS = "\0gaps"  # the name of the groups, which no column has


@dataclass(frozen=True, eq=False, repr=False)
class Missingness(Printable):
    """What `missingness` found."""

    names: Sequence[str]
    gaps: Array  # patterns, from the commonest, by variables: whether it is missing
    sizes: Array  # the rows with each pattern
    compared: Sequence[VariableSummary]  # by group: the complete rows, and the others
    vocabulary: Vocabulary

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def incomplete(self) -> int:
        """The rows that lack any value."""
        return int(self.sizes @ self.gaps.any(axis=1))

    @property
    def lacking(self) -> list[tuple[str, int]]:
        """The variables that have gaps, from the most, and how many."""
        pairs = zip(self.names, (self.sizes @ self.gaps).tolist(), strict=True)
        return sorted((pair for pair in pairs if pair[1]), key=lambda pair: -pair[1])

    def tidy(self) -> pl.DataFrame:
        """For each variable, the values that it has and lacks, and the percentage missing."""
        missing = self.sizes @ self.gaps
        return pl.DataFrame(
            {"variable": self.names, "n": self.rows - missing, "missing": missing}
            | {"percent": 100 * missing / self.rows}
        )

    def patterns(self) -> pl.DataFrame:
        """Each set of variables that is missing together, from the commonest."""
        lists = [list(compress(self.names, pattern)) for pattern in self.gaps]
        return pl.DataFrame(
            {"missing": pl.Series(lists, dtype=pl.List(pl.String)), "rows": self.sizes}
            | {"percent": 100 * self.sizes / self.rows}
        )

    def comparison(self) -> pl.DataFrame:
        """Means or percentages of the complete rows and the others, from the values that are
        known, and each variable's absolute standardised difference."""
        rows = []
        for v in self.compared:
            figures = v.percents.T if v.figures is None else v.figures.T[:1]
            smd = characteristics.standardised_difference(v)
            levels: Sequence[str | None] = v.levels
            for level, pair in zip(levels or [None], figures.tolist(), strict=True):
                rows.append((v.name, level, *pair, smd))
        schema = {"variable": pl.String, "level": pl.String}
        numbers = dict.fromkeys(("complete", "incomplete", "smd"), pl.Float64)
        return pl.DataFrame(rows, schema | numbers, orient="row").fill_nan(None)

    def summary(self) -> Page:
        if not self.incomplete:
            return Page.of([Lines([f"Nothing is missing in these {self.rows} rows."])])

        def counted(title: str, what: str, pairs: Sequence[tuple[str, int]]) -> TextTable:
            names, counts = zip(*pairs, strict=True)
            shares = [f"{100 * n / self.rows:.1f}" for n in counts]
            columns = [("", names), (what, [str(n) for n in counts]), ("%", shares)]
            return TextTable(columns, title=title, gap=2)

        patterns = [
            (listing(compress(self.names, gaps), 5) or "(nothing)", size)
            for gaps, size in zip(self.gaps[:PATTERNS_SHOWN], self.sizes, strict=False)
        ]
        if others := self.sizes[PATTERNS_SHOWN:].tolist():
            patterns.append((f"(other patterns: {len(others)})", sum(others)))
        share = 100 * self.incomplete / self.rows
        parts: list[Part] = [
            Lines([f"{self.incomplete} of {self.rows} rows ({share:.1f}%) lack a value."]),
            counted("By variable", "Missing", self.lacking),
            counted("Missing together", "Rows", patterns),
        ]
        return Page.of([*parts, *([self._comparison_table()] if self.compared else [])])

    def _comparison_table(self) -> TextTable:
        rows, last = [], None
        for name, level, *figures, smd in self.comparison().iter_rows():
            label = name if level is None else f"{name}: {self.vocabulary.level(name, level)}"
            cells = [f"{x:.5g}" if level is None else f"{x:.1f}%" for x in figures]
            rows.append([label, *cells, "" if name == last or smd is None else f"{smd:.2f}"])
            last = name
        headings = ["", "Complete", "With gaps", "SMD"]
        columns = list(zip(headings, zip(*rows, strict=True), strict=True))
        return TextTable(columns, title="Means and percentages, where known", gap=2)


class _InMemory(Wrapper):
    def __init__(self, source: Source) -> None:
        self.source = source

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return in_memory(self.source, names)


class _WithGaps(Wrapper):
    """`coded` are the columns of text that have already been made factors."""

    def __init__(self, source: Source, has_gaps: Array, coded: Mapping[str, Factor]) -> None:
        self.source = source
        self.known = {**coded, _GAPS: Factor(has_gaps.astype(np.int8), ("no", "yes"))}

    @property
    def names(self) -> Sequence[str]:
        return [*self.source.names, _GAPS]

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        found = load_named(self.source, [name for name in names if name not in self.known])
        return [self.known[name] if name in self.known else found[name] for name in names]


def missingness(data: Data, columns: Names = None) -> Missingness:
    """Count what is missing, and compare the rows that have gaps with those that have none.

    `.tidy()` gives each variable's share, `.patterns()` what is missing together, and
    `.comparison()` the two groups. Name the `columns` of an analysis to see what it would lose.
    Counts are of the sample, and never weighted. The columns must fit in memory.

    >>> farr.missingness("example:cohort", ["age", "bmi"])
    56 of 2000 rows (2.8%) lack a value.
    By variable
         Missing    %
    bmi       56  2.8
    ...

    :section: Describe
    :title: Missing values
    :purpose: Count missing values, their patterns, and how people with gaps differ.
    :command: farr missingness example:cohort --columns age,sex,bmi,cholesterol
    """
    source = _InMemory(WithoutDesign(open_source(data, honours=ANY_DESIGN)))
    rows, wanted = gather(source, name_list("columns", columns) or None, [], None, [])
    names = [column.variable.name for column in wanted]
    values = [column.variable.evaluate(rows.table) for column in wanted]
    gaps = np.array([is_missing(column) for column in values]).T
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    _, firsts, sizes = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_counts=True
    )
    order, has_gaps = np.argsort(-sizes, kind="stable"), np.asarray(gaps.any(axis=1))
    words, compared = Vocabulary.of_source(source), []
    if has_gaps.any() and not has_gaps.all():
        summariser = partial(characteristics.characterise, numbers=(), codes=words.levels)
        pairs = zip(names, values, strict=True)
        coded = {n: v for n, v in pairs if isinstance(v, Factor) and v.kind == "text"}
        with quietly():
            found = described(_WithGaps(source, has_gaps, coded), names, _GAPS, None, summariser)
        compared = [
            v
            for v in found.variables
            if v.counts.any(axis=1).all()
            and v.kind not in ("date", "time")
            and not characteristics.is_identifier(v.overall or v)
        ]
    return Missingness(names, gaps[firsts[order]], sizes[order], compared, words)
