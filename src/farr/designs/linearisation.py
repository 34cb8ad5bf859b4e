"""The variance of a total under stratified sampling of units with replacement (Binder, 1983).

In a stratum of n units with totals t and sampling fraction f, it is (1 - f) n / (n - 1) times
(sum of t t' - T T' / n), where T sums the t. A unit with no row in a subgroup has t = 0, so a
subgroup needs only n and f from the rest of the sample.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.data.sources import Source, Wrapper
from farr.designs.keep import KeptSource
from farr.engine.groups import add_entries, grouped_total
from farr.engine.rows import Rows
from farr.formula.binding import load
from farr.formula.frame import Frame, counted
from farr.formula.recipe import Recipe
from farr.formula.syntax import column_node
from farr.formula.variables import bind_variable
from farr.models.frames.clusters import Groups, Scores
from farr.stats.sorted_values import distinct

LONELY_RULES = ("certainty", "adjust", "average")


class DesignError(FarrError):
    """The design itself allows no variance, whatever is estimated."""


class Stratum(NamedTuple):
    units: int
    fraction: float  # of the population's units that were sampled


class Strata(NamedTuple):
    column: str | None
    psu: str | None
    by_label: Mapping[str, Stratum]


class Sampling(NamedTuple):
    """The strata and units of some rows."""

    strata: Groups
    units: Groups | None  # None if each row is one
    factors: Floats  # by stratum: what multiplies the squares of its units' totals
    centring: Floats  # and the square of its own total, which is subtracted


class Linearised(NamedTuple):
    variance: Floats
    strata: int  # and units: those that have a row
    units: int


def _without_keep(source: Source) -> Source:
    if isinstance(source, KeptSource):
        return _without_keep(source.source)
    if isinstance(source, Wrapper) and source.keeps_rows:
        inner = _without_keep(source.source)
        return source if inner is source.source else source.on(inner)
    return source


def _groups(rows: Rows, strata: str | None, psu: str | None) -> tuple[Groups, Groups | None]:
    """The strata, of which there may be one, and the units, unless each row is one."""
    variables = {variable.columns[0]: variable for variable in rows.recipe.design}
    of_strata = [variables[strata]] if strata else []
    return Groups(rows, of_strata), Groups(rows, [*of_strata, variables[psu]]) if psu else None


def whole_strata(
    source: Source, column: str | None, psu: str | None, population: str | None
) -> Strata:
    """Rows of weight 0 count, as do those that were not kept, if they have a stratum and unit."""
    whole, names = _without_keep(source), dict.fromkeys(filter(None, (column, psu, population)))
    nodes = [column_node(name) for name in names or whole.names[:1]]
    binder, table, _ = load(whole, nodes, {})
    if not names:
        return Strata(None, None, {"": Stratum(table.height, 0)})
    bound = (bind_variable(node, binder) for node in nodes)
    variables = [v.typed(v.evaluate(table.no_rows)) for v in bound]
    rows = Rows(table, Recipe([], design=variables), len(names)).cached()
    strata, units = _groups(rows, column, psu)
    if units is None:
        sizes = grouped_total(rows, lambda f: [(0, strata.codes(f), 1.0)], 1, len(strata))[0]
    else:
        sizes = (
            np.bincount(units.first_codes(), minlength=len(strata))
            if column
            else np.array([len(units)])
        )
    fractions = np.zeros(len(strata))
    if population:
        if variables[-1].levels is not None:
            raise DesignError(
                f"{population} must hold numbers: the units in each stratum's population."
            )
        fractions = _fractions(rows, strata, variables[-1].name, sizes)
    found = map(Stratum, sizes.astype(int).tolist(), fractions.tolist())
    return Strata(column, psu, dict(zip(strata.labels, found, strict=True)))


def _fractions(rows: Rows, strata: Groups, name: str, sizes: Array) -> Floats:
    def ends(frame: Frame) -> Floats:
        least = np.full((2, len(strata)), np.inf)
        for line, sign in zip(least, (1.0, -1.0), strict=True):
            np.minimum.at(line, strata.codes(frame), sign * frame.values[name])
        return least

    low, high = rows.total(ends, lambda a, b: np.minimum(a, b)) * [[1], [-1]]
    fractions = low if high.max() <= 1 and low.min() < 1 else sizes / np.maximum(low, 1e-300)
    if (wrong := (low < high) | (fractions > 1) | (fractions <= 0)).any():
        at = int(wrong.argmax())
        where = f" in stratum {strata.labels[at]}" if strata.variables else ""
        raise DesignError(
            f"{name} runs from {low[at]:g} to {high[at]:g}{where}, where {sizes[at]:.0f} units "
            "were sampled. It must be one number for each stratum: its units in the "
            "population, or the fraction of them sampled."
        )
    return np.asarray(fractions)


def sampling(rows: Rows, design: Strata, lonely: str | None) -> Sampling:
    strata, units = _groups(rows, design.column, design.psu)
    try:
        sizes, fractions = np.array([design.by_label[label] for label in strata.labels]).T
    except KeyError:
        raise DesignError(
            f"{design.column} is derived from the rows that were kept, so the whole sample's "
            "strata are not known. Derive it from each row's own values."
        ) from None
    is_lonely = (sizes == 1) & (fractions < 1)
    if is_lonely.any() and (lonely is None or is_lonely.all()):
        raise _lonely_error(strata, is_lonely)
    factors = (1 - fractions) * np.where(
        sizes > 1, sizes / np.maximum(sizes - 1, 1), lonely == "adjust"
    )
    if lonely == "average":
        factors *= len(sizes) / np.count_nonzero(~is_lonely)
    # "adjust" measures a lonely unit from the mean of all units, which is 0, and not from itself.
    return Sampling(strata, units, factors, np.where(sizes > 1, factors / sizes, 0))


def degrees_by_group(
    rows: Rows, design: Strata, group_of: Callable[[Frame], Array], groups: int
) -> Floats:
    """The units that have a row of each group, less the strata that have."""
    strata, units = _groups(rows, design.column, design.psu)

    def present(among: Groups | None) -> Array:
        if among is None:
            return rows.total(lambda f: np.bincount(group_of(counted(f)), minlength=groups))

        def pairs(frame: Frame) -> Array:
            return distinct(among.codes(frame := counted(frame)) * groups + group_of(frame))

        return np.bincount(distinct(rows.collect(pairs)) % groups, minlength=groups)

    return np.asarray(present(units) - present(strata))


def linearised(
    rows: Rows,
    scores: Callable[[Frame], Scores],
    root: Floats,
    design: Strata,
    lonely: str | None,
) -> Linearised:
    """Of the total of the rows' weighted `scores`, times `root`. They must add up to 0."""
    strata, units, factors, centring = sampling(rows, design, lonely)
    if units is None:
        padded = np.vstack([root, np.zeros(root.shape[1])])

        def summarise(frame: Frame) -> tuple[Floats, Array]:
            places, codes = np.arange(len(frame)), strata.codes(frame)
            entries = ((columns, places, values) for columns, values in scores(frame))
            own = padded.T @ add_entries(np.zeros((len(padded), len(frame))), entries)
            totals = np.array([np.bincount(codes, line, len(strata)) for line in own])
            return own * factors[codes] @ own.T, totals.T

        squares, totals = rows.total(summarise)
    else:
        stratum_of = units.first_codes() if design.column else np.zeros(len(units), np.intp)
        width, done = root.shape[1], 0
        squares, totals = np.zeros((width, width)), np.zeros((len(strata), width))
        for part in units.sums(scores, root):
            codes, done = stratum_of[done : done + len(part)], done + len(part)
            squares = squares + part.T * factors[codes] @ part
            np.add.at(totals, codes, part)
    count = rows.row_counts.used if units is None else len(units)
    return Linearised(squares - totals.T * centring @ totals, len(strata), count)


def _lonely_error(strata: Groups, is_lonely: Array) -> FarrError:
    if not strata.variables or is_lonely.all():
        return DesignError(
            "No stratum has more than one sampling unit, so there is no variance. Check that ",
            Option("strata"),
            " and ",
            Option("psu"),
            " are not exchanged.",
        )
    labels = [label for label, alone in zip(strata.labels, is_lonely, strict=True) if alone]
    return DesignError(
        f"There is one sampling unit where {strata.name} is {listing(labels)}, so that variance "
        "cannot be estimated. If rows were removed before the design was stated, put them back and "
        "use keep or subset. Otherwise merge strata, or choose ",
        Option("lonely", "adjust"),
        " (measured from the overall mean; conservative), ",
        Option("lonely", "average"),
        " (as the other strata) or ",
        Option("lonely", "certainty"),
        " (it was certain to be sampled).",
    )
