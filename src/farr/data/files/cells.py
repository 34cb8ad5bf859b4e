"""A column of text cells becomes numbers, logicals, dates or clean text, judged on every row."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.errors import FarrError, listing

ALWAYS_MISSING = ("", "NA")
# Among words, these could be answers.
MISSING_AMONG_NUMBERS = (".", "N/A", "n/a", "NaN", "nan", "na")
_SAMPLE = 200


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^[-+]?(?:{digits}(?:[eE][-+]?[0-9]+)?|[Ii]nf(?:inity)?)$"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_IS_NUMBER = {mark: re.compile(pattern).match for mark, pattern in _NUMBERS.items()}
_MONTH = r"[A-Za-z]{3,9}"
_DATE = re.compile(
    r"(?:\d{4}[-/.] ?\d\d?[-/.] ?\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d{{4}}|{_MONTH} \d\d?,? \d{{4}})(?:$|[ T:.])"
)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
_TIME = r"[ T:](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)Z?$"


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and so not a heading or a note."""
    cell = cell.replace("\u2212", "-")
    return bool(_IS_NUMBER["."](cell) or _IS_NUMBER[","](cell) or _DATE.match(cell))


class Conventions(NamedTuple):
    """How a file writes what could be read two ways. None is unknown."""

    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()

    def learned_from(self, cells: Iterable[str]) -> "Conventions":
        """1,5 in one column settles 1,234 in another, as 25/01/2020 settles 01/02/2020."""
        marks, orders = set(), set()
        for cell in set(cells):
            readings = [mark for mark, matches in _IS_NUMBER.items() if matches(cell)]
            if len(readings) == 1:
                marks.add(readings[0])
            elif date := _DAY_OR_MONTH_FIRST.match(cell):
                orders |= {order for order, day in (("dmy", 1), ("mdy", 2)) if int(date[day]) > 12}
        # With both marks in one file, neither settles anything.
        decimal = self.decimal or (marks.pop() if len(marks) == 1 else "both" if marks else None)
        return self._replace(
            decimal=decimal, dates=self.dates or (orders.pop() if len(orders) == 1 else None)
        )


NO_CONVENTIONS = Conventions()


def typed(text: pl.Series, conventions: Conventions = NO_CONVENTIONS) -> pl.Series:
    # Polars reads names such as * as patterns, so the name stays out of its way.
    return _typed(text.alias(""), text.name, conventions).alias(text.name)


def _typed(text: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    text = _cleaned(text, conventions.missing)
    filled = text.drop_nulls()
    sample = filled.gather(np.arange(0, len(filled), 1 + len(filled) // _SAMPLE)).to_list()
    answers = [cell for cell in sample if cell not in MISSING_AMONG_NUMBERS]
    if answers and not any(
        is_value(c) or c.isdigit() or c.lower() in ("true", "false") for c in answers
    ):
        return text
    values = _without(text, MISSING_AMONG_NUMBERS)
    if any(cell.lower() in ("true", "false") for cell in answers):
        words = values.str.to_lowercase()
        return words == "true" if words.is_in(["true", "false"]).all() else text
    if 2 * sum(bool(_DATE.match(cell)) for cell in answers) > len(answers):
        return _dates(values, name, conventions)
    return _numbers(text, values, name, conventions)


def _without(text: pl.Series, words: Sequence[str]) -> pl.Series:
    among = text.is_in(list(words))
    return text.set(among.fill_null(False), None) if among.any() else text


def _cleaned(text: pl.Series, missing: Sequence[str]) -> pl.Series:
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    return _without(text, [*ALWAYS_MISSING, *missing])


def _numbers(text: pl.Series, values: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() > values.null_count() or conventions.decimal in (",", "both"):
        plain = values.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
        plain = _respelt(plain, name, conventions.decimal)
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.null_count() > values.null_count():
            # If stray text spoils a measurement, the rest is spelt so that as.numeric can read it.
            return (
                plain.zip_with(numbers.is_not_null(), values)
                if 2 * numbers.count() > values.count()
                else text
            )
        values = plain
    whole = values.cast(pl.Int64, strict=False)
    is_whole = whole.count() == values.count() > 0
    if (
        values.str.contains(r"^0[0-9]+$|^[0-9]{19,}$").any()
        and not values.str.contains(".", literal=True).any()
    ):
        return values  # identifiers, which a number would change
    return without_codes(whole if is_whole else numbers, conventions.missing)


def without_codes(column: pl.Series, missing: Sequence[str]) -> pl.Series:
    """With NaN, and the user's words or numbers for a missing value, as null. 99 covers 99.0."""
    if column.dtype.is_float() and column.is_nan().any():
        column = column.fill_nan(None)
    if not missing:
        return column
    if column.dtype == pl.String:
        return _without(column, missing)
    if isinstance(column.dtype, pl.Enum | pl.Categorical):
        return _without(column.cast(pl.String), missing).cast(column.dtype)
    if not column.dtype.is_numeric():
        return column
    codes = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return column.set(column.cast(pl.Float64).is_in(codes).fill_null(False), None)


def _respelt(values: pl.Series, name: str, decimal: str | None) -> pl.Series:
    """Numbers with a decimal point and no thousands separator. Other cells stay as they are."""
    fits = {mark: values.str.contains(pattern) for mark, pattern in _NUMBERS.items()}
    by_point, by_comma = (fit.sum() for fit in fits.values())
    mark = "." if by_point > by_comma else "," if by_comma > by_point else decimal
    if mark not in fits:
        unclear = values.filter(fits["."] & fits[","] & values.str.contains("[.,]"))
        # With no sign of decimal commas anywhere, 1.234 is what it is in R.
        if len(unclear := unclear.filter(unclear.str.contains(",") | (decimal == "both"))):
            raise FarrError(
                f"In the column {name}, {unclear[0]} could have a decimal mark or a "
                'thousands separator. Name the mark with decimal="." or decimal="," (--decimal).'
            )
        mark = "."
    plain = values.str.replace_all("[, ']" if mark == "." else "[. ']", "")
    return plain.str.replace(",", ".", literal=True).zip_with(fits[mark].fill_null(False), values)


def _dates(values: pl.Series, name: str, conventions: Conventions) -> pl.Series:
    distinct = values.unique().drop_nulls()
    days = (
        distinct.str.replace(_TIME, "").str.replace_all(r"[-/.,\s]+", "-").str.strip_chars_end("-")
    )
    days = days.str.replace(r"^(\d\d?)([A-Za-z]+)(\d{4})$", "${1}-${2}-${3}")

    def parsed(pattern: str, *formats: str) -> pl.Series:
        fitting = days.set(~days.str.contains(pattern), None)
        return _first_of([fitting.str.to_date(form, strict=False) for form in formats])

    orders = {
        order: parsed(r"^\d+-\d+-\d{4}$", form)
        for order, form in (("dmy", "%d-%m-%Y"), ("mdy", "%m-%d-%Y"))
    }
    spelt = parsed(r"^\d{4}-\d+-\d+$|[A-Za-z].*\d{4}$", "%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y")
    dates = _first_of([spelt, orders[_day_order(name, distinct, orders, conventions)]])
    clock = (
        distinct.str.extract(_TIME)
        .str.to_uppercase()
        .str.replace(r" ?([AP]M)", " ${1}")
        .fill_null("0:00")
    )
    forms = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
    times = _first_of([clock.str.to_time(form, strict=False) for form in forms])
    if (times.to_physical() != 0).any() or times.has_nulls():
        dates = dates.cast(pl.Datetime("us")) + times.cast(pl.Duration("us"))
    result = values.replace_strict(distinct, dates)
    if len(rows := (result.is_null() & values.is_not_null()).arg_true()):
        shown = listing((f"{values[row]!r} in row {row + 1}" for row in rows[:6]), limit=5)
        raise FarrError(
            f"The column {name} holds dates, but also {shown}. Correct those values, or "
            "name them as missing with na= (--na)."
        )
    return result


def _first_of(options: Sequence[pl.Series]) -> pl.Series:
    return pl.select(pl.coalesce(options)).to_series()


def _day_order(
    name: str, distinct: pl.Series, orders: dict[str, pl.Series], conventions: Conventions
) -> str:
    day_first, month_first = orders.values()
    if day_first.count() != month_first.count():
        return "dmy" if day_first.count() > month_first.count() else "mdy"
    differ = distinct.filter(day_first.ne_missing(month_first)).sort()
    if conventions.dates or not len(differ):
        return conventions.dates or "dmy"
    raise FarrError(
        f"In the column {name}, the date {differ[0]} could have the day or the month "
        'first. Say which with dates="dmy" or dates="mdy" (--dates).'
    )
