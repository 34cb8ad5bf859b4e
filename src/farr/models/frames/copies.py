"""A person's outcome or whole follow-up, copied onto the row of each of their visits."""

import polars as pl

from farr.core.errors import FarrError, Note
from farr.core.messages import Option
from farr.data.identifiers import MOST_STREAMED_ROWS, names_a_person
from farr.data.memory import as_label
from farr.data.sources import Source, root_and_wrappers
from farr.data.table import as_series, nan_as_null
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted
from farr.formula.syntax import quoted
from farr.models.frames.outcomes import as_written
from farr.models.frames.status import Status
from farr.models.frames.visits import NAMES_A_TIME
from farr.stats.sorted_values import is_increasing

# Two eyes are often censored together, but seldom fail together. So only people with an event
# count, and nearly all of them must have rows that agree.
SHARE_COPIED = 0.95
FEWEST_COPIED = 3


def column_of(source: Source, name: str) -> pl.Series:
    return nan_as_null(as_series(name, source.load([name])[0]))


def check_copies(rows: Rows, status: Status, source: Source, id: str | None = None) -> list[Note]:
    """Stop if each person's rows have one time and one status, with no start times.

    `id` is known to be people. A column that is only named so may repeat on purpose, as in a
    resample, so that gives a warning unless it is the cluster or another column shows visits.
    """
    recipe, table = rows.recipe, rows.table
    if recipe.outcomes[2:] or (table.is_streamed and table.height > MOST_STREAMED_ROWS):
        return []
    if any(wrapper.is_resample for wrapper in root_and_wrappers(source)[1]):
        return []
    for name in [id] if id else filter(names_a_person, source.names):
        people = column_of(source, name)
        if not (found := _copies(rows, status, people)):
            continue
        events, counted_as = found
        cause = (
            f"Each person ({name}) has the same {recipe.outcomes[0].name} and {status.name} in all "
            f"their rows, so these are copies of one follow-up, and {events:,} events would be "
            f"counted as {counted_as:,}. Keep one row for each person"
        )
        subset = _one_row_each(rows, source, people)
        if subset:
            raise FarrError(cause, ", with ", Option("subset", subset), ".")
        is_cluster = recipe.cluster and name in recipe.cluster.columns
        if id or is_cluster or _has_visits(source, people):
            raise FarrError(cause, ", or give each row its own Surv(start, stop, status).")
        return [Note(f"{cause}.")]
    return []


def varies_within_people(outcomes: pl.DataFrame) -> bool:
    """Whether the outcome `y` differs between the rows of anyone (`id`)."""
    return bool(outcomes.select((pl.col("y") != pl.col("y").first().over("id")).any()).item())


def refuse_copied_outcome(rows: Rows, source: Source, id: str, outcomes: pl.DataFrame) -> None:
    """Stop if the outcome `y` differs between people (`id`), but never between one person's rows.

    Clustered errors would not mend that: people who die have fewer visits, and would count less.
    """
    if varies_within_people(outcomes):
        return
    each = outcomes.group_by("id").agg(pl.col("y").first(), rows=pl.len())
    # How many people's two rows would differ by chance: too few, and agreement shows nothing.
    shares = each["y"].unique_counts().to_numpy() / len(each)
    expected = (each["rows"] > 1).sum() * (1 - shares @ shares)
    if expected < FEWEST_COPIED:
        return
    cause = (
        f"Each person ({id}) has one value of {rows.recipe.outcomes[0].name} in all their rows, "
        f"so these are copies of one outcome, and {len(each):,} people would be counted as "
        f"{len(outcomes):,}. Keep one row for each person"
    )
    if subset := _one_row_each(rows, source, column_of(source, id)):
        raise FarrError(cause, ", with ", Option("subset", subset), ".")
    raise FarrError(cause, ". If every row should count, set ", Option("cluster", id), ".")


def _copies(rows: Rows, status: Status, people: pl.Series) -> tuple[int, int] | None:
    """The number of events without the copies and with them, if there are copies."""
    if people.dtype == pl.Int64 and not people.has_nulls() and is_increasing(people.to_numpy()):
        return None
    if not FEWEST_COPIED <= people.n_unique() < len(people):
        return None
    strata = [variable.name for variable in rows.recipe.strata]  # each may hold everyone once

    def columns(frame: Frame) -> pl.DataFrame:
        frame = counted(frame)
        return pl.DataFrame(
            {
                "person": people.gather(frame.positions),
                "time": frame.values[rows.recipe.outcomes[0].name],
                "event": status.happened(frame),
                **{f"stratum {i}": frame.values[name] for i, name in enumerate(strata)},
            }
        )

    used = pl.concat(rows.map(columns), how="vertical_relaxed").drop_nulls("person")
    agree = (pl.col("time").n_unique() == 1) & pl.col("event").all()
    each = used.group_by(pl.exclude("time", "event")).agg(
        rows=pl.len(), events=pl.col("event").sum(), agree=agree
    )
    each = each.filter(pl.col("events") > 0)
    repeated = each.filter(pl.col("rows") > 1)
    if repeated["agree"].sum() < max(FEWEST_COPIED, SHARE_COPIED * len(repeated)):
        return None
    return len(each), int(each["events"].sum())


def _has_visits(source: Source, people: pl.Series) -> bool:
    """Whether a column that is named as a visit or a time differs between a person's rows."""
    times = (column_of(source, name) for name in filter(NAMES_A_TIME.fullmatch, source.names))
    return any(pl.DataFrame({"id": people, "at": t}).n_unique() > people.n_unique() for t in times)


def _one_row_each(rows: Rows, source: Source, people: pl.Series) -> str | None:
    """A condition such as `visit == 1` that everybody meets once, within any present subset."""
    size, found = people.drop_nulls().n_unique(), []
    used = rows.collect(lambda frame: frame.positions)
    for name in (name for name in source.names if name != people.name):
        values = column_of(source, name)
        if values.dtype.is_temporal() or values.dtype.is_nested():
            continue
        pairs = pl.DataFrame({"person": people, "value": values}).drop_nulls()
        sizes = pairs.group_by("value").agg(rows=pl.len(), people=pl.col("person").n_unique())
        once = sizes.filter(rows=size, people=size)["value"].sort()
        if len(once := once.filter(once.is_in(values.gather(used).implode()))):
            level = as_written(as_label(once[0]) or "")
            found.append((values.n_unique(), f"{quoted(name)} == {level}"))
    if not found:
        return None
    condition, present = min(found)[1], rows.recipe.subset
    if present is None:
        return condition
    # A subset that was given as values cannot be written down.
    return f"({present.name}) & {condition}" if {*present.columns} <= {*source.names} else None
