"""The first look at a table, and measurements cut into groups."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from farr.classical.description import Description, Summary
from farr.classical.given import is_column, own_name
from farr.classical.summarising import Groups, looks_coded, summarise
from farr.data.columns import MISSING, Array, Column, Factor, code_type, is_missing
from farr.data.memory import load_values
from farr.data.sources import Data, Source, find_column, open_source
from farr.data.table import Loaded, as_series, to_column
from farr.data.vocabulary import Vocabulary
from farr.display.numbers import label
from farr.errors import FarrError, Note, announce, check_choice, count, listing, warn
from farr.formula import categories
from farr.formula.binding import PerRow, check_option, load
from farr.formula.frame import Tally
from farr.formula.parser import parse_expression
from farr.formula.syntax import quoted
from farr.formula.values import as_factor, vector
from farr.formula.variables import bind_variable
from farr.models.sample import rows_line, why_fewer
from farr.threads import in_order

Names = str | Sequence[str] | None
Summariser = Callable[[str, Loaded, Groups], tuple[Summary, list[Note]]]
MAX_GROUPS = 2000
_THREADED_ROWS = 50_000


def describe(
    data: Data | Sequence[Any] | Array | pl.Series,
    columns: Names = None,
    by: Names = None,
    *,
    subset: PerRow = None,
) -> Description:
    """Summarise each column. Agrees with R's `summary`, `sd` and `table`, and `tapply` of them.

    `columns` and `by` are names or formula expressions, such as "factor(stage)". Each column
    uses all the values that it has. Of more than 15 categories, the 5 commonest are given, and
    `crosstab` gives them all. A column that looks faulty gets a note, never an error.
    `data` can also be one column: a Series, an array or a list.

    >>> found = farr.describe("example:cohort", ["age", "smoking"], by="sex").tidy()
    >>> found.select("variable", "group", "level").row(0)
    ('age', 'female', None)
    """
    table: Any = {own_name(data, "x"): data} if is_column(data) else data
    return described(open_source(table), columns, by, subset, summarise)


def described(
    source: Source, columns: Names, by: Names, subset: PerRow, summariser: Summariser
) -> Description:
    notes: list[Note] = []
    grouping = _fetch(source, name_list("by", by), notes)
    if columns is None:
        wanted = _readable(source, [n for n in source.names if n not in grouping], notes)
    else:
        wanted = _fetch(source, name_list("columns", columns), notes)
    if not wanted:
        raise FarrError(" ".join(["There are no columns to describe.", *(n.text for n in notes)]))
    height = len(next(iter(wanted.values())))
    if not height:
        raise FarrError("The data has no rows.")
    factors = {name: _as_groups(name, loaded) for name, loaded in grouping.items()}
    condition = _condition(source, subset, notes)
    groups, tally = _grouped(factors, condition, height)

    def one(name: str) -> tuple[Summary, list[Note]]:
        return summariser(name, wanted[name], groups)

    found = list((in_order if height > _THREADED_ROWS else map)(one, list(wanted)))
    variables = [summary for summary, _ in found]
    notes += [note for _, own in found for note in own]
    if empty := [variable.name for variable in variables if not variable.counts.any()]:
        notes.append(Note(f"Every value is missing in {listing(empty)}.", warns=False))
    hints = columns is None and summariser is summarise
    if coded := [v.name for v in variables if hints and looks_coded(v, wanted[v.name])]:
        text = f"Only a few whole numbers occur in {listing(coded, limit=5)}. If they are codes"
        notes.append(Note(f"{text}, describe factor({quoted(coded[0])}) for counts.", warns=False))
    facts = [rows_line(tally), *(f"Subset: {name}" for name in condition)]
    names, words = ", ".join(factors), Vocabulary.of_source(source)
    return Description(
        variables, names, groups.labels, groups.sizes, tally, facts, announce(notes), words
    )


def name_list(option: str, given: Names) -> list[str]:
    texts = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise FarrError(f'{option} must be a name or a list of names, such as ["age", "log(crp)"].')
    return list(texts)


def _fetch(source: Source, texts: Sequence[str], notes: list[Note]) -> dict[str, Loaded]:
    """Columns as they are stored, so that dates stay dates, and the values of expressions."""
    column_of = {text: find_column(text, source.names) for text in texts}
    names = list(dict.fromkeys(name for name in column_of.values() if name is not None))
    found = dict(zip(names, source.load(names), strict=True)) if names else {}
    if nodes := {text: parse_expression(text) for text, name in column_of.items() if name is None}:
        binder, table, _ = load(source, list(nodes.values()), {})
        for text, node in nodes.items():
            value = bind_variable(node, binder).evaluate(table)
            found[text] = value if isinstance(value, Factor) else vector(value)
        notes += binder.notes
    order = (text if name is None else name for text, name in column_of.items())
    return {name: found[name] for name in order}


def _readable(source: Source, names: Sequence[str], notes: list[Note]) -> dict[str, Loaded]:
    """One column that cannot be read must not hide the others."""
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        notes.append(Note(f"Columns that share a name are left out: {listing(repeated)}."))
        names = [name for name in names if name not in repeated]
    try:
        return dict(zip(names, source.load(names), strict=True))
    except (FarrError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        if names[1:]:
            return {n: c for name in names for n, c in _readable(source, [name], notes).items()}
        cause = str(error).strip().partition("\n")[0]
        notes.append(Note(f"{listing(names)} is left out, because it cannot be read: {cause}"))
        return {}


def _as_groups(name: str, loaded: Loaded) -> Factor:
    if isinstance(loaded, pl.Series) and loaded.dtype in (pl.Date, pl.Datetime, pl.Time):
        loaded = loaded.cast(pl.String)
    return as_factor(to_column(name, loaded))


def _condition(source: Source, subset: PerRow, notes: list[Note]) -> dict[str, Array]:
    """The subset under its name, if there is one: 1, 0 or nan for each row."""
    if subset is None:
        return {}
    binder, table, nodes = load(source, [], {"subset": subset})
    variable = bind_variable(nodes["subset"], binder)
    check_option("subset", variable, table)
    notes += binder.notes
    return {variable.name: vector(variable.evaluate(table))}


def _grouped(
    factors: Mapping[str, Factor], condition: Mapping[str, Array], height: int
) -> tuple[Groups, Tally]:
    if not factors and not condition:
        return Groups([""], np.array([height]), None), Tally(height, 0, 0, Counter())
    inside = next((truth != 0 for truth in condition.values()), np.ones(height, bool))
    needed: list[tuple[str, Column]] = [*factors.items(), *condition.items()]
    gaps = {name: is_missing(column) & inside for name, column in needed}
    incomplete = np.logical_or.reduce(list(gaps.values()))
    missing = +Counter({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})
    tally = Tally(height, height - int(inside.sum()), int(incomplete.sum()), missing)
    if not tally.used:
        raise FarrError(f"No rows are left to describe. {why_fewer(tally)}")
    rows = np.flatnonzero(inside & ~incomplete)
    codes, labels, sizes = np.zeros(len(rows), np.int8), [""], np.array([len(rows)])
    for position, factor in enumerate(factors.values()):
        width = len(factor.levels)
        cells = codes.astype(np.int64) * width + factor.codes[rows]
        present, sizes = np.unique_counts(cells)
        if len(present) > MAX_GROUPS:
            raise FarrError(
                f"{listing(factors)} would make more than {MAX_GROUPS:,} groups. "
                "Leave out identifiers, and cut() measurements into groups."
            )
        codes = np.searchsorted(present, cells).astype(code_type(len(present)))
        labels = [
            labels[cell // width] + ", " * bool(position) + factor.levels[cell % width]
            for cell in present.tolist()
        ]
    return Groups(labels, sizes, rows[np.argsort(codes, kind="stable")]), tally


def cut(
    x: Any,
    breaks: Any,
    labels: Sequence[str] | None = None,
    right: bool = True,
    include_lowest: bool = False,
    dig_lab: int = 3,
) -> pl.Series:
    """Put measurements into intervals, as a Polars Enum. Agrees with R's `cut`.

    `breaks` are the edges, or a number of equal intervals. A value outside them becomes null,
    with a warning.

    >>> farr.cut([17, 25, 31], [0, 18.5, 25, 100], right=False).to_list()
    ['[0,18.5)', '[25,100)', '[25,100)']
    """
    check_choice("right", right, [True, False])
    check_choice("include_lowest", include_lowest, [True, False])
    check_choice("dig_lab", dig_lab, range(1, 16))
    if isinstance(labels, bool):
        raise FarrError("labels must be a name for each interval. For codes, use .to_physical().")
    name = own_name(x, "")
    values = _numbers(name or "x", x)
    names = None if labels is None else to_column("labels", load_values("labels", labels))
    edges = _numbers("breaks", breaks)
    if not len(edges) or np.isnan(edges).any():
        raise FarrError("breaks must be numbers, with none missing.")
    with np.errstate(all="ignore"):  # a range that overflows is refused
        rule = categories.cut(values, edges, names, bool(include_lowest), bool(right), dig_lab)
    result = as_factor(rule(values))
    if len(outside := values[(result.codes == MISSING) & ~np.isnan(values)]):
        ends = " to ".join(map(label, np.unique([outside.min(), outside.max()]).tolist()))
        at_edge = bool(np.isin(outside, edges).any())
        warn(
            f"The breaks leave out {count(len(outside), 'value')} of {name or 'x'} ({ends}), "
            f"now missing. Widen the breaks{', or set include_lowest=True' * at_edge}."
        )
    return as_series(name, result)


def _numbers(name: str, given: Any) -> Array:
    return vector(to_column(name, load_values(name, given, copy=False)))
