"""Identifiers that start again at each site, and so give several people one value."""

from collections.abc import Sequence

import polars as pl

from farr.core.errors import FarrError
from farr.core.messages import Function, Message, Offers, Option
from farr.data.sources import Source
from farr.diagnostics.checks.independence import NAMES_A_SITE
from farr.formula.syntax import quoted
from farr.models.frames.copies import column_of


def require_distinct_people(
    source: Source, rows: pl.Series, id: str, visit: str | None, arm: Sequence[str]
) -> None:
    """In these `rows`, nobody has a visit twice, or a different arm at different sites.

    `arm` has the columns of a trial's arm. Two arms alone prove nothing: a crossover has them.
    """

    def load(name: str) -> pl.Series:
        return column_of(source, name).gather(rows)

    rows = rows.filter(load(id).is_not_null())
    people = load(id)
    others = [name for name in source.names if name not in (id, visit)]
    sites = list(filter(NAMES_A_SITE.fullmatch, others))
    if visit and _most_alike(people, visits := load(visit)) > 1:
        cause = f"The same {id} has several rows at one {visit}"
        for name in dict.fromkeys([*sites, *others]):
            if _separates(people, visits, column := load(name)):
                raise FarrError(
                    f"{cause}, which differ in {name}. ",
                    _joining(source, id, name, _count(people, column), people),
                )
        raise FarrError(
            cause,
            ", and no column tells them apart. Remove the repeated rows, or give each person their "
            f"own {id}. If people were measured several times at a visit, leave out ",
            Option("visit"),
            ".",
            Offers(Option("visit", None)),
        )
    if (arms := list(map(load, arm))) and _count(people, *arms) > _count(people):
        for name in (name for name in sites if name not in arm):
            if (size := _count(people, site := load(name))) == _count(people, site, *arms):
                cause = f"The same {id} is in more than one arm, but never within one {name}. "
                raise FarrError(cause, _joining(source, id, name, size, people))


def _frame(*columns: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({str(i): column for i, column in enumerate(columns)})


def _count(*columns: pl.Series) -> int:
    return _frame(*columns).n_unique()


def _most_alike(*columns: pl.Series) -> int:
    """The most rows that agree in all of these."""
    frame = _frame(*columns)
    return int(frame.group_by(frame.columns).len()["len"].to_numpy().max())


def _separates(people: pl.Series, visits: pl.Series, column: pl.Series) -> bool:
    """Whether it leaves one row at each visit, and splits nobody further than that needs."""
    if column.null_count() or _most_alike(people, visits, column) > 1:
        return False
    frame = _frame(people, visits, column).with_columns(alike=pl.len().over("0", "1"))
    fits = frame.group_by("0").agg(fits=pl.col("2").n_unique() == pl.col("alike").max())
    return fits["fits"].all()


def _joining(source: Source, id: str, site: str, size: int, people: pl.Series) -> Message:
    """The remedy replaces the identifier, which would otherwise still be taken for people."""

    def numbered(name: str) -> tuple[str, int]:
        values = column_of(source, name).drop_nulls()
        if values.dtype.is_numeric() and ((values % 1 == 0) & values.is_between(0, 1e7)).all():
            return quoted(name), int(values.sort()[-1])
        if values.dtype.is_numeric():
            return f"as.numeric(factor(as.numeric({quoted(name)})))", len(values)
        return f"as.numeric(factor({quoted(name)}))", len(values)

    (first, _), (second, largest) = numbered(site), numbered(id)
    return Message(
        f"If {id} starts again in each {site}, {size:,} people would be taken for "
        f"{people.n_unique():,}. Make an identifier from both, with ",
        Function("derive"),
        f": {id} = {first} * {10 ** len(str(largest))} + {second}",
    )
