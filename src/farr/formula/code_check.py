"""Stop when a code for a missing value, such as 999, would enter a result as a measurement."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from farr.data.codes import detection
from farr.data.codes.detection import FoundCodes, ValueSummary
from farr.data.columns import Column, is_missing
from farr.data.files.missing_words import MissingWords
from farr.data.identifiers import has_id_name
from farr.data.origin import origin_of
from farr.data.sources import Source, Wrapper
from farr.data.table import PILOT_ROWS, Table
from farr.formula.expressions import Apply, Columns, Fold, Lookup
from farr.formula.syntax import EQUALITIES, Node
from farr.formula.variables import Variable

# Pairs of a column and a customary code that is its minimum or maximum in some block of rows.
Extremes = frozenset[tuple[str, float]]

_TAKING_CATEGORIES = ("factor", "as.factor", "relevel", "is.na", "recode")
# Up to this many rows, the check is made at once. Beyond, it shares the first pass over them.
_AT_ONCE_ROWS = 2**16


@dataclass(eq=False)
class CodeCheck:
    """Whether a code is far is judged in the whole column, and then whether a result uses it."""

    uses: dict[str, list[Variable]]  # by column, the variables that take it as a measurement
    subset: Variable | None
    required: Sequence[Variable]  # a row that lacks any of these is dropped
    real: MissingWords
    is_done: bool = False

    def extremes(
        self, columns: Columns, ranges: Mapping[str, tuple[float, float]] | None = None
    ) -> Extremes:
        """`ranges` that are already known save reading their columns again."""
        known = ranges or {}
        return frozenset(
            (name, code)
            for name in self.uses
            for code in detection.codes_among(
                known.get(name) or detection.value_range(np.asarray(columns[name]))
            )
        )

    def run(self, table: Table) -> None:
        """With a pass of its own."""
        if not self.is_done:
            pieces = table.map(lambda piece: [self.extremes(piece)], self.uses)
            self.finish(table, frozenset().union(*pieces))

    def finish(self, table: Table, extremes: Extremes) -> None:
        if extremes:
            pilot = table.pilot(PILOT_ROWS).columns
            suspect = {
                name
                for name, code in extremes
                if detection.could_be_far(code, np.asarray(pilot[name]))
            }
            found = {
                n: codes for n in self.uses if n in suspect and (codes := self._codes(table, n))
            }
            if found:
                raise detection.codes_error(found)
        self.is_done = True

    def _codes(self, table: Table, name: str) -> FoundCodes | None:
        if has_id_name(name):
            return None
        pieces = table.map(lambda piece: [ValueSummary.of(np.asarray(piece[name]))], [name])
        summary = reduce(ValueSummary.merge, pieces)
        far = detection.far_codes(summary)
        if not (codes := [code for code in far if code not in self.real.numbers(name)]):
            return None
        variables = [*self.uses[name], *self.required, *filter(None, [self.subset])]
        needed = {column for variable in variables for column in variable.columns}
        if not reduce(add, table.map(partial(self._used, name, codes), needed)):
            return None
        others = summary.with_ordinary([code for code in summary.codes if code not in far])
        counts = {code: summary.codes[code] for code in codes}
        return FoundCodes(counts, float(others.lowest[0]), others.high)

    def _used(self, name: str, codes: Collection[float], piece: Table) -> list[Counter[float]]:
        """The codes in rows that are kept, unless the expression itself tests for them."""
        values, kept = np.asarray(piece[name]), np.ones(piece.height, bool)
        if self.subset is not None:
            kept &= self.subset.coded(self.subset.evaluate(piece)) == 1
        for variable in self.required:
            kept &= ~is_missing(variable.evaluate(piece))
        used = np.zeros(piece.height, bool)
        for variable in self.uses[name]:
            tested = _tested_numbers(_syntax(variable))
            is_code = detection.is_among(values, [c for c in codes if c not in tested])
            used |= is_code & ~is_missing(variable.evaluate(piece))
        return [detection.code_counts(values[used & kept])]


def check_codes(
    source: Source,
    table: Table,
    variables: Sequence[Variable],
    subset: Variable | None,
    required: Sequence[Variable] = (),
) -> CodeCheck | None:
    """Check a small table now. For a large one, give the check that is still to be made."""
    if isinstance(source, Wrapper) and source.is_resample:
        return None
    is_small = not table.is_streamed and table.height <= _AT_ONCE_ROWS
    doubtful = {name for name in table.names if not is_small or _could_hold_code(table[name])}
    if not doubtful:
        return None
    no_rows = table.no_rows
    uses: dict[str, list[Variable]] = {}
    for variable in [*variables, *filter(None, [subset])]:
        for name in _measured_columns(variable, is_subset=variable is subset):
            is_number = isinstance(no_rows[name], np.ndarray) and name not in table.dates
            if is_number and name in doubtful:
                uses.setdefault(name, []).append(variable)
    if not uses:
        return None
    check = CodeCheck(uses, subset, required, MissingWords.from_option(origin_of(source).real))
    if not is_small:
        return check
    check.run(table)
    return None


def _could_hold_code(column: Column) -> bool:
    return isinstance(column, np.ndarray) and detection.could_hold_code(column)


def _syntax(variable: Variable) -> Node | None:
    match variable.expression:
        case Apply(node):
            return node
        case Fold(_, steps):
            return steps[-1][0]
    return None


def _measured_columns(variable: Variable, is_subset: bool) -> Sequence[str]:
    if isinstance(variable.expression, Lookup):
        return variable.columns
    node = _syntax(variable)
    if node is None or node.kind == "name":  # a column that was made into groups
        return ()
    measured = {name.casefold() for name in _measured_names(node, is_subset)}
    return [name for name in variable.columns if name.casefold() in measured]


def _measured_names(node: Node, is_subset: bool) -> Iterator[str]:
    """In a subset, `site != 1` picks categories. In a variable, it would count 99 as true."""
    picks_categories = node.is_call(*_TAKING_CATEGORIES) or (is_subset and _is_equality(node))
    if node.kind == "name":
        yield node.value
    for child in node.children:
        if not (picks_categories and child.kind == "name"):
            yield from _measured_names(child, is_subset)


def _is_equality(node: Node) -> bool:
    return bool(node.operators) and EQUALITIES.issuperset(node.operators)


def _tested_numbers(node: Node | None) -> set[float]:
    """The numbers in tests such as `age == 999`, whose writer knows of the code."""
    tests = filter(_is_equality, node.walk() if node else ())
    return {number for test in tests for number in _numbers(test)}


def _numbers(node: Node) -> Iterator[float]:
    if node.kind == "number":
        yield float(node.value)
    sign = -1 if node.kind == "unary" and node.value == "-" else 1
    for child in node.children:
        yield from (sign * number for number in _numbers(child))
