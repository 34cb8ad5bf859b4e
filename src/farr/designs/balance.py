"""How alike the treated and the controls are, before and after weighting or matching."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, listing
from farr.core.messages import Function
from farr.data.columns import Array, Factor, Floats, is_missing
from farr.data.reading import open_source
from farr.data.sources import Data, Source, root_and_wrappers
from farr.data.study_design import ANY_DESIGN, DesignKind, WithoutDesign, design_of
from farr.data.table import Table
from farr.data.vocabulary import Vocabulary
from farr.designs.derive import DerivedSource
from farr.designs.match import named_columns
from farr.designs.propensity import TreatmentDesign
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.engine.rows import add
from farr.formula.binding import load
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node, column_node
from farr.formula.variables import Variable, bind_variable

THRESHOLD = 0.1  # the customary limit of a standardised difference
POOR_OVERLAP = 0.5  # of the area under each group's distribution of scores
BINS = 200
MAX_LEVELS = 200
DENOMINATORS = {
    "ATE": "the pooled standard deviation",
    "ATT": "the standard deviation among the treated",
    "overlap": "the standard deviation of the whole weighted sample",
}


class Covariate(NamedTuple):
    """A measurement, or one level of a factor. Means are by stage (before, after) and group."""

    variable: str
    level: str | None
    means: Floats
    before: float
    after: float

    def name(self, words: Vocabulary) -> str:
        name = words.name(self.variable)
        return name if self.level is None else f"{name}: {words.level(self.variable, self.level)}"


@dataclass(frozen=True, eq=False, repr=False)
class Balance(Printable):
    """Its arrays are by stage (before, after), and then by group (controls, treated)."""

    design: TreatmentDesign
    covariates: Sequence[Covariate]
    rows: Array
    effective_sizes: Floats  # Kish's
    histograms: Floats  # the weight in equal bins of the score
    overlap: float  # the area that the groups' distributions of the score share, before
    notes: tuple[str, ...]
    vocabulary: Vocabulary

    @property
    def method(self) -> str:
        return "matching" if self.design.kind is DesignKind.MATCHED else "weighting"

    def tidy(self) -> pl.DataFrame:
        """For each variable and level, both groups' means and their standardised difference."""
        rows = [
            (c.variable, c.level, *c.means[0, ::-1], c.before, *c.means[1, ::-1], c.after)
            for c in self.covariates
        ]
        figures = [f"{x}_{s}" for s in ("before", "after") for x in ("treated", "control", "smd")]
        schema = {"variable": pl.String, "level": pl.String} | dict.fromkeys(figures, pl.Float64)
        return pl.DataFrame(rows, schema, orient="row")

    def sizes(self) -> pl.DataFrame:
        """Each group's rows before and after, and its effective sample size after."""
        before, after = self.rows[:, ::-1]
        return pl.DataFrame(
            {"group": ["treated", "control"], "before": before, "after": after}
            | {"effective": self.effective_sizes[1, ::-1]}
        )

    def summary(self) -> Page:
        table, sizes = self.tidy(), self.sizes()

        def cells(values: pl.Series, form: str) -> list[str]:
            return ["NA" if np.isnan(value) else format(value, form) for value in values]

        differences = [
            ("", [c.name(self.vocabulary) for c in self.covariates]),
            ("Treated", cells(table["treated_after"], "z.5g")),
            ("Control", cells(table["control_after"], "z.5g")),
            ("SMD before", cells(table["smd_before"], "z.3f")),
            ("SMD after", cells(table["smd_after"], "z.3f")),
        ]
        counts = [
            ("", ["Treated", "Control"]),
            ("Rows before", cells(sizes["before"], "d")),
            ("Rows after", cells(sizes["after"], "d")),
            ("Effective size", cells(sizes["effective"], ".1f")),
        ]
        lines = [
            *self.design.lines(),
            f"Treated and Control are means or shares after {self.method}. SMD is their "
            f"difference over {DENOMINATORS[self.design.estimand]}.",
        ]
        tables = TextTable(differences, title="Balance", gap=2), TextTable(counts, gap=2)
        return Page.of([*tables, Lines(lines), note_lines(self.notes)])


def balance(data: Data, *, columns: str | Sequence[str] | None = None) -> Balance:
    """Compare the treated with the controls, before and after `propensity` or `match`.

    It gives the standardised mean difference of each covariate, and of any other `columns`, and
    the effective sample sizes. `plot` draws the differences, or the "overlap" of the scores.

    >>> data = farr.propensity("treatment ~ age + sbp_before", "example:cohort", event="drug")
    >>> farr.balance(data).tidy()["smd_after"].abs().max() < 0.1
    True

    :section: Describe
    :title: Balance of covariates
    :purpose: Compare treated and controls, before and after weighting or matching.
    :command: farr balance example:cohort --match "treatment ~ age + sbp_before; event=drug"
    :param columns: More columns to compare.
    """
    source = open_source(data, honours=ANY_DESIGN)
    if not isinstance(design := design_of(source), TreatmentDesign):
        raise FarrError(
            "Balance is for data that has been through ",
            Function("propensity"),
            " or ",
            Function("match"),
            ". For groups as they are, use ",
            Function("table_one"),
            ".",
        )
    table, variables = _covariates(design, source, columns)
    sums, histograms, shared, *moments = _totals(design, table, variables)
    covariates = [
        covariate
        for variable, found in zip(variables, moments, strict=True)
        for covariate in _compared(variable, found, table, design.estimand)
    ]
    of_design, words = design.notes(), Vocabulary.of_source(source)
    rows, total, squares = sums
    overlap = float((shared / rows[0]).sum())
    notes = announce([*_notes(covariates, overlap, words), *of_design])
    return Balance(
        design, covariates, rows.astype(int), total**2 / squares, histograms, overlap, notes, words
    )


def _covariates(
    design: TreatmentDesign, source: Source, columns: str | Sequence[str] | None
) -> tuple[Table, list[Variable]]:
    """The rows before the design, and the variables to compare. A spline stands for its column."""
    before: Source = WithoutDesign(design.source)
    wrappers = root_and_wrappers(source)[1]
    for wrapper in wrappers[wrappers.index(design) :]:
        if isinstance(wrapper, DerivedSource) and wrapper.uses <= set(before.names):
            before = wrapper.on(before)
    nodes: list[Node] = []
    for v in design.fit.design.variables.values():
        nodes += map(column_node, v.columns) if v.width > 1 else [parse_expression(v.name)]
    more = [
        *(getattr(design.step, "exact", None) or ()),
        *named_columns("columns", columns, before),
    ]
    by_text = {node.text: node for node in (*nodes, *map(column_node, more))}
    needed = [*by_text.values(), *map(column_node, design.fit.recipe.columns)]
    binder, table, _ = load(before, needed, {})
    bound = (bind_variable(node, binder) for node in by_text.values())
    variables = [v.typed(v.evaluate(table.no_rows)) for v in bound]
    if many := [v.name for v in variables if v.size > MAX_LEVELS and v.name in more]:
        raise FarrError(f"{many[0]} has more than {MAX_LEVELS} levels, too many to compare.")
    return table, variables


def _centre(variable: Variable, table: Table) -> float:
    """A typical value, taken from each row so that sums of squares keep their digits."""
    if variable.levels:
        return 0.0
    values = variable.coded(variable.evaluate(table.pilot(100).columns))
    return float(np.median(finite).round()) if len(finite := values[np.isfinite(values)]) else 0.0


def _totals(
    design: TreatmentDesign, table: Table, variables: Sequence[Variable]
) -> Sequence[Floats]:
    """One pass for the weights' sums, the scores' distribution, and each variable's moments."""
    scorer, row_weights, fit = design.score_model, design.row_weights(), design.fit
    share = fit.blocks.total(lambda frame: frame.outcomes[0].sum(dtype=float)) / fit.rows.used
    centres = [_centre(variable, table) for variable in variables]

    def summarise(piece: Table, span: range) -> tuple[Floats, ...]:
        frame, score = scorer.scored(batch := piece.batch(span))
        treated = frame.outcomes[0] == 1
        groups = np.array([~treated, treated], np.float64)
        weights = np.array([groups, groups * row_weights(frame, score)])
        sums = np.array([(weights > 0).sum(axis=2), weights.sum(axis=2), (weights**2).sum(axis=2)])
        bins = np.minimum(score.mean * BINS, BINS - 1).astype(int)
        # The groups' densities of the score cross where it equals the share who are treated.
        shared = (groups * [score.mean >= share, score.mean < share]).sum(axis=1)
        moments = []
        for variable, centre in zip(variables, centres, strict=True):
            value = variable.evaluate(batch.columns)
            value = value if frame.kept is None else value[frame.kept]
            known = ~is_missing(value)
            x, w = variable.coded(value[known]), weights[..., known]
            if variable.levels:
                first = second = _by_code(x, w, variable.size)
                others = 0
            else:
                first, second = (w @ (x[:, None] - centre) ** power for power in (1.0, 2.0))
                others = int(np.count_nonzero((x != 0) & (x != 1)))
            total, squares = (np.sum(w**power, axis=2, keepdims=True) for power in (1, 2))
            moments.append(np.array(np.broadcast_arrays(total, squares, first, second, others)))
        return sums, _by_code(bins, weights, BINS), shared, *moments

    def of_piece(piece: Table) -> list[tuple[Floats, ...]]:
        starts = range(0, piece.height, 2**16)
        return [summarise(piece, piece.positions[start : start + 2**16]) for start in starts]

    totals: Sequence[Floats] = reduce(add, table.map(of_piece, table.names))
    return totals


def _by_code(codes: Array, weights: Floats, size: int) -> Floats:
    return np.array([[np.bincount(codes, w, size) for w in stage] for stage in weights])


def _compared(
    variable: Variable, moments: Floats, table: Table, estimand: str
) -> Iterator[Covariate]:
    """Both stages share a denominator. A share p has the variance p(1 - p), as in MatchIt."""
    is_binary = not moments[4].any()

    def variance(total: Floats, squares: Floats, first: Floats, second: Floats) -> Floats:
        divisor = total if is_binary else total - squares / total
        return np.asarray(np.maximum(second - first**2 / total, 0) / divisor)

    with np.errstate(all="ignore"):
        means, by_group = moments[2] / moments[0], variance(*moments[:4, 0])
        pooled = by_group.mean(axis=0)
        weighted = variance(*moments[:4, 1].sum(axis=1))
        chosen = {"ATE": pooled, "ATT": by_group[1], "overlap": weighted}[estimand]
        gaps = means[:, 1] - means[:, 0]
        spread = np.sqrt(np.where(chosen > 1e-12 * pooled, chosen, pooled))
        differences = np.where(gaps == 0, 0, gaps / spread)
    means += _centre(variable, table)
    example = variable.evaluate(table.no_rows)
    is_logical = isinstance(example, Factor) and example.kind == "logical"
    name = variable.columns[0] if parse_expression(variable.name).kind == "name" else variable.name
    for i, level in list(enumerate(variable.levels or [None]))[-1 if is_logical else 0 :]:
        if level is None or moments[2, 0, :, i].any():
            shown = None if is_logical else level
            yield Covariate(name, shown, means[..., i], *differences[:, i].tolist())


def _notes(covariates: Sequence[Covariate], overlap: float, words: Vocabulary) -> Iterator[Note]:
    ranked = sorted(covariates, key=lambda covariate: -np.nan_to_num(abs(covariate.after)))
    if left := dict.fromkeys(words.name(c.variable) for c in ranked if abs(c.after) > THRESHOLD):
        yield Note(
            f"A standardised difference above {THRESHOLD} remains in {listing(left)}, so the "
            "comparison may still be confounded. Add terms to the model of the treatment, or "
            "adjust for these in the model of the outcome."
        )
    if overlap < POOR_OVERLAP:
        yield Note(
            f"The groups overlap poorly: their distributions of the propensity score share only "
            f"{overlap:.0%} of their area, so many people have few like them in the other group."
        )
