"""Whether rows are people, and whether a person's event can recur."""

import re

import numpy as np

from farr.data.columns import Array
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted
from farr.formula.parser import unquoted
from farr.models.frames.timeline import Timeline

_PERSON = re.compile(
    r"id|pid|eid|mrn|randid|u?subj(ect)?(id)?|"
    r"(pat|patient|pt|person|participant|subject|individual|child)[ _.]?(id|no|nr|num|number)?",
    re.IGNORECASE,
)


def _collected(rows: Rows, names: list[str]) -> list[Array]:
    def values(frame: Frame) -> list[Array]:
        frame = counted(frame)
        return [frame.values[name] for name in names]

    return [np.concatenate(parts) for parts in zip(*rows.map(values), strict=True)]


def clusters_are_people(rows: Rows, clocks: list[str]) -> bool:
    """They are if so named, or if no cluster has two start-stop rows at risk at once."""
    if (cluster := rows.recipe.cluster) is None:
        return False
    name = unquoted(cluster.name.removeprefix("factor(").removesuffix(")"))
    if _PERSON.fullmatch(name):
        return True
    if len(clocks) < 2:
        return False
    clusters, start, stop = _collected(rows, [cluster.name, *clocks])
    order = np.lexsort((start, clusters))
    before, after = order[:-1], order[1:]
    return not ((clusters[before] == clusters[after]) & (start[after] < stop[before])).any()


def events_recur(rows: Rows, line: Timeline) -> bool:
    """Whether a person has several events or, with no column for people, goes on after one."""
    cluster, clocks = rows.recipe.cluster, list(line.clocks)
    if cluster:

        def with_event(frame: Frame) -> Array:
            return np.asarray(frame.values[cluster.name][line.status.happened(frame)])

        clusters = rows.collect(with_event)
        if len(np.unique(clusters)) == len(clusters):
            return False
        if clusters_are_people(rows, clocks):
            return True
    return line.has_start_times and _continues_after_events(rows, line)


def _continues_after_events(rows: Rows, line: Timeline) -> bool:
    """Rows that start when no censored row stops either follow an event or are late entries.

    Late entries coincide with events only by chance, so nearly all must coincide.
    """

    def tally(frame: Frame) -> list[Array]:
        frame = counted(frame)
        start, stop = line.ranks(frame)
        event = line.status.happened(frame)
        return [start, stop[event], stop[~event]]

    starts, events, censored = (
        np.bincount(np.concatenate(parts), minlength=line.span)
        for parts in zip(*rows.map(tally), strict=True)
    )
    starts[np.argmax(starts > 0)] = 0  # the origin
    unexplained = np.maximum(starts - censored, 0)
    return bool(np.minimum(unexplained, events).sum() > 0.95 * unexplained.sum())
