"""A column of text cells becomes numbers, logicals, dates or clean text, judged on every row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from math import isnan
from typing import NamedTuple

import polars as pl

from farr.core.errors import FarrError, listing
from farr.core.messages import Option
from farr.data.columns import Array
from farr.data.files.amounts import are_amounts, durations, is_clock, without_unit
from farr.data.files.dates import DATE, DAY_OR_MONTH_FIRST, parse_dates
from farr.data.files.missing_words import NO_MISSING_WORDS, MissingWords

ALWAYS_MISSING = ("", "NA", "NULL", "#N/A", "\\N")
# Among words, these could be answers.
MISSING_AMONG_NUMBERS = (".", "N/A", "n/a", "NaN", "nan", "na", "null", "Null")
ANY_MISSING = frozenset(ALWAYS_MISSING + MISSING_AMONG_NUMBERS)
# A spreadsheet's errors in any language, such as #REF!, #¡VALOR! and the translations of #N/A.
_SHEET_ERROR = r"^#(?:[¡¿]?\p{Lu}[\p{Lu}/.0_]+[!?]|NV|N/[DB]|Н/Д)$"  # noqa: RUF001
_LIKE_A_CODE = re.compile(r"^0[0-9]|^[0-9]{19,}$|^[+][0-9]{9,}$")
_SAMPLE = 200
_SHORT = 1000  # rows, which Python looks through in the time that a Polars query takes to start
_FEW_AMOUNTS = 5  # such as the strengths of a drug, which beside words are categories


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^[-+]?(?:{digits}(?:[eE][-+]?[0-9]+)?|[Ii]nf(?:inity)?)$"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_IS_NUMBER = {mark: re.compile(pattern).match for mark, pattern in _NUMBERS.items()}
_is_plain_number = re.compile(r"-?[0-9]+(?:\.[0-9]+)?").fullmatch


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time, and so not a heading or a note."""
    if cell.isalpha():
        return cell in ("inf", "Inf", "infinity", "Infinity")
    cell = cell.replace("\u2212", "-")
    is_number = _IS_NUMBER["."](cell) or _IS_NUMBER[","](cell)
    return bool(is_number or DATE.match(cell) or is_clock(cell))


class Conventions(NamedTuple):
    """How a file writes what could be read two ways: as the user said, and as its head shows."""

    decimal: str | None = None
    dates: str | None = None
    missing: MissingWords = NO_MISSING_WORDS
    sep: str = ","
    usual_decimal: str | None = None
    usual_dates: str | None = None
    # If the cells are only part of their columns, what is not plainly numbers or logicals stays
    # text until all are seen, as do these columns.
    verbatim: Collection[str] | None = None
    rows: Array | None = None  # where each cell is, if the cells are a column's distinct values
    quoted: Collection[str] = ()  # columns in quotes, in a file that has other fields without

    def inferred_from(self, columns: Iterable[Iterable[str]]) -> "Conventions":
        """A column of 1,5 and the like settles 1,234 in another, as 25/01/2020 does 01/02/2020."""
        marks, orders = set(), set()
        for column in columns:
            cells = set(column) - ANY_MISSING
            marks.add(proven_mark(cells))
            for date in filter(None, map(DAY_OR_MONTH_FIRST.match, cells)):
                orders |= {order for order, day in (("dmy", 1), ("mdy", 2)) if int(date[day]) > 12}
        # Where commas separate the fields, "1,2" may be a list of answers, so it settles nothing.
        marks -= {None, "," if self.sep == "," else None}
        return self._replace(
            usual_decimal=marks.pop() if len(marks) == 1 else None,
            usual_dates=orders.pop() if len(orders) == 1 else None,
        )

    @property
    def mark(self) -> str | None:
        return self.decimal or self.usual_decimal

    @property
    def point_is_ambiguous(self) -> bool:
        """Whether 1.234 might be a thousand or so, as it is in a file with semicolons."""
        return self.mark == "," or (self.mark is None and self.sep == ";")


def proven_mark(cells: Collection[str]) -> str | None:
    """The decimal mark, if the cells are all numbers under one mark only."""
    marks = [mark for mark, matches in _IS_NUMBER.items() if all(map(matches, cells))]
    return marks[0] if len(marks) == 1 else None


NO_CONVENTIONS = Conventions()


def typed(text: pl.Series, conventions: Conventions = NO_CONVENTIONS) -> pl.Series:
    # Polars reads names such as * as patterns, so the name stays out of its way.
    cells, name = _cleaned(text.alias(""), conventions.missing.of(text.name)), text.name
    if conventions.verbatim is None:
        return _typed(cells, name, conventions).alias(name)
    with suppress(FarrError):
        column = cells if name in conventions.verbatim else _typed(cells, name, conventions)
        # Whether 038.9 is a diagnosis or a padded measurement depends on all the other cells.
        is_padded = column.dtype.is_float() and cells.str.contains("^0[0-9]").any()
        # So does whether "250.10" is a code, and whether the unit of $5 is the column's.
        needs_all_rows = column.dtype.is_numeric() and (
            is_padded
            or (name in conventions.quoted and column.dtype.is_float())
            or are_amounts(cells).any()
        )
        if (column.dtype.is_numeric() and not needs_all_rows) or column.dtype == pl.Boolean:
            return column.alias(name)
    return cells.alias(name)


def _typed(text: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    """A sample shows which kind of value to try. All the cells must then be of that kind."""
    answers = Counter(_sample(text))
    for word in MISSING_AMONG_NUMBERS:
        answers.pop(word, None)
    if all(map(_is_plain_number, answers)):
        return _numbers(text, _without(text, MISSING_AMONG_NUMBERS), name, conventions)

    def are_most(matches: Callable[[str], object]) -> bool:
        return 2 * sum(n for cell, n in answers.items() if matches(cell)) > answers.total()

    if are_most(is_clock):
        return _durations(text, name, conventions)
    words = [cell for cell in answers if not is_value(cell)]
    if not all(map(str.isalpha, words)):
        amounts = are_amounts(pl.Series(words)).sum()
        if amounts and 2 * (len(words) - amounts) <= len(answers):
            return _amounts(text, name, conventions)
    has_logicals = any(word.lower() in ("true", "false") for word in words)
    if len(words) == len(answers) and not (has_logicals or any(map(str.isdigit, words))):
        return _without_errors(text, name, conventions)
    values = _without(text, MISSING_AMONG_NUMBERS)
    if has_logicals:
        lower = values.str.to_lowercase()
        return lower == "true" if lower.is_in(["true", "false"]).all() else text
    if are_most(DATE.match):
        dates = parse_dates(values, name, conventions.dates, conventions.usual_dates)
        return _require_all_parsed(dates, values, "dates", name, conventions)
    return _numbers(text, values, name, conventions)


def _sample(text: pl.Series) -> list[str]:
    """Evenly spaced cells that are not empty."""
    step = 1 + text.count() // _SAMPLE
    if len(text) <= _SHORT:
        return [cell for cell in text.to_list() if cell is not None][::step]
    return (text.drop_nulls() if text.has_nulls() else text).gather_every(step).to_list()


def _without(text: pl.Series, words: Sequence[str]) -> pl.Series:
    if len(text) <= _SHORT and set(words).isdisjoint(text.to_list()):
        return text
    among = text.is_in(list(words))
    return text.set(among.fill_null(False), None) if among.any() else text


def _cleaned(text: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Without outer spaces, with accents composed, and with null for a missing value."""
    missing, cells = [*ALWAYS_MISSING, *missing], _distinct_if_few(text)
    if cells is not None and all(c == unicodedata.normalize("NFC", c.strip()) for c in cells):
        return text if cells.isdisjoint(missing) else _without(text, missing)
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    return _without(text, missing)


def _distinct_if_few(text: pl.Series) -> set[str] | None:
    if len(text) > _SHORT:
        if text.head(_SHORT).n_unique() > _SHORT // 4:
            return None
        if len(text := text.unique()) > 2 * _SHORT:
            return None
    return set(text.to_list()) - {None}


def _numbers(text: pl.Series, values: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    numbers = values.cast(pl.Float64, strict=False)
    is_ambiguous = conventions.point_is_ambiguous and values.str.contains(".", literal=True).any()
    if numbers.count() < values.count() or is_ambiguous:
        plain = _plain_numbers(values, name, conventions)
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.count() < values.count():
            _refuse_accounting(values, numbers, name)
            # If stray text spoils a measurement, the rest is spelt so that as.numeric can read it.
            return plain.fill_null(values) if 2 * numbers.count() > values.count() else text
        values = plain
    elif name in conventions.quoted and values.n_unique() > numbers.n_unique():
        return values  # "250.1" and "250.10" are different codes
    if _are_codes(values):
        return values
    whole = values.cast(pl.Int64, strict=False)
    numbers = whole if whole.count() == values.count() > 0 else numbers
    return without_codes(numbers.alias(name), conventions.missing)


def _refuse_accounting(values: pl.Series, numbers: pl.Series, name: str) -> None:
    """Where most are like (2.6) or 2.6-, the column would pass for categories."""
    odd = values.filter(values.str.contains(r"^(?:\(\d[\d.,]*\)|\d[\d.,]*-)$"))
    if 0 < numbers.count() <= len(odd) and odd.n_unique() > _FEW_AMOUNTS:
        raise FarrError(
            f"The column {name} holds numbers, but also {odd[0]} and the like. If those are "
            "negative, write them with the minus sign first."
        )


def _amounts(text: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    values = _without(text, MISSING_AMONG_NUMBERS)
    plain = without_unit(values, name)
    column = _numbers(plain, plain, name, conventions)
    is_measured = values.filter(are_amounts(values)).n_unique() > _FEW_AMOUNTS
    # CHF 1, CHF 2 and CHF 3 are grades of a disease.
    are_grades = column.dtype.is_integer() and values.str.contains(r"^[A-Za-z]+ \d$").all()
    return column if (column.dtype.is_numeric() or is_measured) and not are_grades else text


def _without_errors(text: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    """Among words, a spreadsheet's error would pass for a category."""
    if not text.str.starts_with("#").any():
        return text
    words = text.set(text.str.contains(_SHEET_ERROR).fill_null(False), None)
    return _require_all_parsed(words, text, "words", name, conventions)


def _durations(text: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    values = _without(text, MISSING_AMONG_NUMBERS)
    return _require_all_parsed(durations(values), values, "times", name, conventions)


def _are_codes(values: pl.Series) -> bool:
    """Identifiers, telephone numbers and diagnoses such as 038.9, which a number would change."""
    if len(values) <= _SHORT:
        has_code = any(map(_LIKE_A_CODE.match, filter(None, set(values.to_list()))))
    else:
        has_code = values.str.contains(_LIKE_A_CODE.pattern).any()
    if not has_code:
        return False
    # A measurement that is padded to a fixed width has the same decimals throughout.
    decimals = values.drop_nulls().str.extract(r"[.]([0-9]+)$").str.len_bytes()
    return decimals.has_nulls() or decimals.n_unique() > 1


def without_codes(column: pl.Series, words: MissingWords) -> pl.Series:
    """With NaN, and the user's words or numbers for a missing value, as null. 99 covers 99.0."""
    if column.dtype.is_float() and isnan(column.sum()):
        column = column.fill_nan(None)
    if not (missing := words.of(column.name)):
        return column
    return _without_words(column.alias(""), missing).alias(column.name)


def _without_words(column: pl.Series, missing: Sequence[str]) -> pl.Series:
    if column.dtype == pl.String:
        return _without(column, missing)
    if isinstance(column.dtype, pl.Enum | pl.Categorical):
        return _without(column.cast(pl.String), missing).cast(column.dtype)
    if not column.dtype.is_numeric():
        return column
    # In single precision, 999.9 equals only the single that is nearest to it.
    kind = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
    codes = pl.Series(missing).cast(kind, strict=False).drop_nulls().cast(pl.Float64).to_list()
    return column.set(column.cast(pl.Float64).is_in(codes).fill_null(False), None)


def _plain_numbers(values: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    """Numbers with a decimal point and no thousands separator; null for any other cell."""
    values = values.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    fits = {
        mark: values.str.contains(pattern).fill_null(False) for mark, pattern in _NUMBERS.items()
    }
    mark = conventions.decimal or _decimal_mark(values, fits, name, conventions)
    if conventions.decimal and len(wrong := values.filter((fits["."] | fits[","]) & ~fits[mark])):
        raise FarrError(
            f"The column {name} has {wrong[0]}, although the decimal mark was given as {mark!r}. "
            "Write every number in one way."
        )
    plain = values.str.replace_all("[, ']" if mark == "." else "[. ']", "")
    return plain.str.replace(",", ".", literal=True).set(~fits[mark], None)


def _decimal_mark(
    values: pl.Series, fits: dict[str, pl.Series], name: str, conventions: Conventions
) -> str:
    """A wrong guess is a factor of 1,000, so a point groups thousands only if a cell proves it."""
    if (fits["."] & ~fits[","]).any():
        return "."
    by_comma, either = values.filter(fits[","] & ~fits["."]), values.filter(fits[","] & fits["."])
    pointed, with_commas = (either.filter(either.str.contains(mark, literal=True)) for mark in ".,")
    usual = conventions.usual_decimal
    if by_comma.str.contains(".", literal=True).any():
        return ","
    if len(by_comma) and usual == "." and conventions.sep == ",":
        return "."  # these are lists of answers
    if len(pointed) and (len(by_comma) or conventions.point_is_ambiguous):
        unclear = pointed[0]
    elif len(by_comma) or usual or not len(with_commas):
        return "," if len(by_comma) else usual or "."
    else:
        unclear = with_commas[0]
    raise FarrError(
        f"In the column {name}, {unclear} could have a decimal mark or a thousands separator. "
        "Name the decimal mark with ",
        Option("decimal", "."),
        " or ",
        Option("decimal", ","),
        ".",
    )


def _require_all_parsed(
    result: pl.Series, values: pl.Series, kind: str, name: str, conventions: Conventions
) -> pl.Series:
    if len(rows := (result.is_null() & values.is_not_null()).arg_true()):
        place = range(len(values)) if conventions.rows is None else conventions.rows
        shown = listing((f"{values[row]!r} in row {place[row] + 1}" for row in rows[:6]), limit=5)
        raise FarrError(
            f"The column {name} holds {kind}, but also {shown}. Correct those values, or "
            "name them as missing with ",
            Option(
                "na", choices=[{name: values.gather(rows).unique().sort().to_list()}], adds=True
            ),
            ".",
        )
    return result
