"""Products with the design, one block at a time, without building the model matrix.

Numeric columns are copied into a small dense buffer for BLAS. Factors stay integer codes: sums are
taken by cell, and the coding is applied to the table of sums once all blocks are merged.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import prod
from typing import Any, NamedTuple

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Array, Floats, code_type
from farr.engine import doubled
from farr.formula.design import Design, Subterm
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame, Numerics, cell_index

Target = Callable[[Frame], Array]
Sums = tuple[Floats, ...]

MAX_PAIRED_CELLS = 128
# Up to this many columns, writing out indicators is quicker than summing by cell.
FEW_COLUMNS = 4
# In a sorted file each addition to a cell waits for the last, unless rows take turns in lanes.
LANES = 4
CENTRE_ROWS = 64
LONG_ROW = 2048
MAX_INDICATOR_CELLS = 2**16


class Group(NamedTuple):
    """Subterms that share their numbers, and so one table of sums by cell."""

    numerics: Numerics
    factors: tuple[str, ...]
    columns: Array  # subterms by cells: the design column


class Indicator(NamedTuple):
    """A combination of X's columns that is exactly an indicator of some cells, times numbers.

    The intercept less every level of a factor is one: the indicator of the reference level.
    """

    combination: Floats
    subterm: Subterm

    @classmethod
    def near(cls, design: Design, column: int, combination: Floats) -> "Indicator | None":
        """The indicator that `combination` rounds to, if there is one, to stand in `column`."""
        whole = np.append(np.rint(combination), 0)
        subterms = [subterm for subterm in design.subterms if whole[subterm.columns].any()]
        factors = tuple({name: None for subterm in subterms for name in subterm.factors})
        if np.count_nonzero(whole) < 2 or len({subterm.numerics for subterm in subterms}) > 1:
            return None
        if not factors or cell_count(factors, design.sizes) > MAX_INDICATOR_CELLS:
            return None
        values = sum(
            whole[_columns_by_cell(subterm, factors, design.sizes)] for subterm in subterms
        )
        for sign in (1, -1):
            if np.isin(sign * values, (0, 1)).all():
                columns = np.where(values, column, len(design))
                return cls(sign * whole[:-1], Subterm(subterms[0].numerics, factors, columns))
        return None


class Layout:
    """How a block holds Z = X T, the design in a basis that keeps sums accurate.

    T is upper triangular. It shifts each dense column by a rough centre, and turns each column in
    `replaced` into the given combination of X's columns, computed in doubled precision. Those in
    `indicators` are combinations too, but stay codes. A `target`, such as the outcome, is one more
    dense column.
    """

    def __init__(
        self,
        design: Design,
        height: int,
        replaced: Mapping[int, Floats] | None = None,
        target: Target | None = None,
        indicators: Mapping[int, Indicator] | None = None,
    ) -> None:
        self.design, self.replaced, self.target = design, dict(replaced or {}), target
        self.sizes, self.indicators = design.sizes, dict(indicators or {})
        # The columns of T that are more than a shift.
        self.combinations = self.replaced | {j: i.combination for j, i in self.indicators.items()}
        width = len(design)
        subterms: Sequence[Subterm] = design.subterms
        if self.combinations:
            column_of = np.arange(width + 1)
            column_of[list(self.combinations)] = width
            subterms = [s._replace(columns=column_of[s.columns]) for s in subterms]
        dense, by_cell = _divide(subterms, width, height)
        # Each subterm with the cells that have columns, as a column.
        self.dense: list[tuple[Subterm, Array]] = []
        columns: list[int] = []
        for subterm in dense:
            of_cells = subterm.columns.tolist()
            if cells := [cell for cell, column in enumerate(of_cells) if column < width]:
                self.dense.append((subterm, np.array(cells, code_type(len(of_cells)))[:, None]))
                columns += [of_cells[cell] for cell in cells]
        by_cell += [indicator.subterm for indicator in self.indicators.values()]
        self.groups = _grouped(by_cell, self.sizes) if by_cell else []
        # Column `width` swallows what the coding leaves out, so the target comes after it.
        self.dense_columns = np.array([*columns, *self.replaced, *[width + 1] * bool(target)], int)
        self.centres = np.zeros(len(self.dense_columns))
        # If so, the dense rows are all of Z, in order.
        self.is_plain = not by_cell and columns == list(range(width))

    def centred_on(self, pilot: Frame) -> "Layout":
        """Shift by a median, which is one of the values: whole numbers and constants stay exact."""
        if self.design.intercept and len(pilot):
            some = pilot.some(np.arange(0, len(pilot), 1 + len(pilot) // CENTRE_ROWS))
            (values := self.written_out(some)).sort()
            self.centres = values[:, values.shape[1] // 2].copy()
            self.centres[self.dense_columns == 0] = 0
            if self.replaced:
                self.centres[np.isin(self.dense_columns, list(self.replaced))] = 0
        return self

    def written_out(self, frame: Frame) -> Floats:
        """The dense columns of Z, each as a row."""
        dense, row = np.empty((len(self.dense_columns), len(frame))), 0
        for subterm, cells in self.dense:
            values, rows = frame.product(subterm.numerics), slice(row, row := row + len(cells))
            if subterm.factors:
                chosen = frame.cells(subterm.factors) == cells
                values = chosen if values is None else np.multiply(chosen, values, dtype=np.float64)
            if values is None:
                dense[rows] = 1.0  # the intercept, which is never shifted
            else:
                np.subtract(values, self.centres[rows, None], out=dense[rows])
        for combination in self.replaced.values():
            dense[row] = doubled.combine(self.design, frame, combination).high
            row += 1
        if self.target:
            np.subtract(self.target(frame), self.centres[row], out=dense[row])
        return dense

    @property
    def target_centre(self) -> float:
        return float(self.centres[-1]) if self.target else 0.0

    @cached_property
    def shifts(self) -> Floats:
        """What is taken from each column of X, once the centres are chosen."""
        shifts = np.zeros(len(self.design) + 2)
        shifts[self.dense_columns] = self.centres
        return shifts[:-2]

    @cached_property
    def transform(self) -> Floats:
        """T, which turns coefficients of Z into coefficients of X."""
        matrix = np.eye(len(self.design))
        matrix[:1] -= self.shifts
        for column, combination in self.combinations.items():
            matrix[:, column] = combination
        return matrix

    def in_x(self, coefficients: Floats, overwrite: bool = False) -> Floats:
        """T times coefficients of Z. With `overwrite`, the result may take their place."""
        if self.combinations or len(self.design) < tuning.wide_columns:
            return np.asarray(self.transform @ coefficients)
        shifted = coefficients if overwrite else np.array(coefficients)
        shifted[0] -= self.shifts @ coefficients  # a shift changes only the intercept
        return shifted

    def gram(self, sums: Sums) -> Floats:
        """Z'WZ from the merged `Block.cross` sums, with the target as the last column."""
        if self.is_plain:
            return sums[0]
        width = len(self.design)
        whole = np.zeros((width + 2, width + 2))
        whole[self.dense_columns[:, None], self.dense_columns] = sums[0]
        for rows, columns, values in self._by_cell(sums):
            np.add.at(whole, (rows, columns), values)
            np.add.at(whole, (columns, rows), values)
        whole[width] = whole[width + 1]
        whole[:, width] = whole[:, width + 1]
        size = width + bool(self.target)
        return whole[:size, :size]

    def sparse_gram(self, sums: Sums) -> Any:
        """As `gram`, with no target, for a design that is mostly the levels of one factor."""
        from scipy.sparse import coo_array

        width = len(self.design)
        among_dense = self.dense_columns[:, None], self.dense_columns, sums[0] / 2
        parts = (np.broadcast_arrays(*part) for part in (among_dense, *self._by_cell(sums)))
        rows, columns, values = (
            np.concatenate(each, axis=None) for each in zip(*parts, strict=True)
        )
        half = coo_array((values, (rows, columns)), (width + 1, width + 1)).tocsr()[:width, :width]
        return half + half.T

    def _by_cell(self, sums: Sums) -> Iterator[tuple[Array, Array, Array]]:
        """The places and values that tables of cells add to one half of Z'WZ."""
        tables = iter(sums[1:])
        for group in self.groups:
            table = next(tables)
            for columns in group.columns:
                yield self.dense_columns[:, None], columns, table
        for (first, second, factors), table in zip(self.pairs(), tables, strict=True):
            filled = np.flatnonzero(table)
            codes = codes_of(filled, factors, self.sizes)
            rows, columns = (
                group.columns[:, cell_index(group.factors, codes, self.sizes)]
                for group in (first, second)
            )
            share = np.broadcast_to(table[filled] / (2 if first is second else 1), columns.shape)
            for row in rows:
                yield row, columns, share

    def pairs(self) -> Iterator[tuple[Group, Group, tuple[str, ...]]]:
        for first, second in combinations_with_replacement(self.groups, 2):
            yield first, second, _union(first.factors, second.factors)


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))


def cell_count(factors: Sequence[str], sizes: Mapping[str, int]) -> int:
    return prod(sizes[name] for name in factors)


def codes_of(cells: Array, factors: Sequence[str], sizes: Mapping[str, int]) -> dict[str, Array]:
    codes = np.unravel_index(cells, [sizes[name] for name in factors], order="F")
    return dict(zip(factors, codes, strict=True))


def _divide(
    subterms: Sequence[Subterm], width: int, height: int
) -> tuple[list[Subterm], list[Subterm]]:
    """The subterms to write out densely, and those to sum by cell."""
    if height * width**2 <= tuning.dense_work:
        return list(subterms), []
    counts = [int(np.count_nonzero(subterm.columns < width)) for subterm in subterms]
    indicators = sum(n for subterm, n in zip(subterms, counts, strict=True) if not subterm.numerics)
    dense: list[Subterm] = []
    by_cell: list[Subterm] = []
    for subterm, count in zip(subterms, counts, strict=True):
        few = count <= FEW_COLUMNS if subterm.numerics else indicators <= 2 * FEW_COLUMNS
        (dense if few else by_cell).append(subterm)
    return dense, by_cell


def _grouped(subterms: Sequence[Subterm], sizes: Mapping[str, int]) -> list[Group]:
    plans: list[tuple[tuple[str, ...], list[Subterm]]] = []
    all_cells = cell_count(
        list({name: None for subterm in subterms for name in subterm.factors}), sizes
    )
    most = tuning.max_shared_cells if all_cells <= tuning.max_shared_cells else MAX_PAIRED_CELLS
    for subterm in sorted(subterms, key=lambda subterm: -len(subterm.columns)):
        for i, (factors, members) in enumerate(plans):
            joint = _union(factors, subterm.factors)
            fits = joint == factors or cell_count(joint, sizes) <= most
            if fits and members[0].numerics == subterm.numerics:
                plans[i] = joint, [*members, subterm]
                break
        else:
            plans.append((subterm.factors, [subterm]))
    groups = []
    for factors, members in plans:
        columns = [_columns_by_cell(subterm, factors, sizes) for subterm in members]
        groups.append(Group(members[0].numerics, factors, np.array(columns)))
    return groups


def _columns_by_cell(subterm: Subterm, factors: tuple[str, ...], sizes: Mapping[str, int]) -> Array:
    """The subterm's column in each cell of `factors`, which include the subterm's own."""
    cells = np.arange(cell_count(factors, sizes))
    if not subterm.factors:
        return np.asarray(subterm.columns[0 * cells])
    return np.asarray(
        subterm.columns[cell_index(subterm.factors, codes_of(cells, factors, sizes), sizes)]
    )


@lru_cache(maxsize=32)
def _lane_starts(rows: int, lanes: int, cells: int) -> Array:
    return (np.arange(rows) % lanes * cells).astype(code_type(lanes * cells))


def _times(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        either = second if first is None else first
        return None if either is None else either.astype(np.float64, copy=False)
    return np.asarray(np.multiply(first, second, dtype=np.float64))


class Block:
    """The rows of one frame in a layout."""

    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.layout, self.frame = layout, frame
        self._summers: dict[tuple[str, ...], Callable[[Array | None], Floats]] = {}
        if frame.written is None:
            self.dense = layout.written_out(frame)
        elif layout in frame.written:
            self.dense = frame.written[layout]
        else:
            self.dense = layout.written_out(frame)
            frame.written = {layout: self.dense}
        if frame.ranges == {} and len(frame):
            frame.ranges = self._ranges()

    def _ranges(self) -> dict[str, tuple[float, float]]:
        """Of the data columns that are dense rows as they stand, while those are in the cache."""
        layout, names, row = self.layout, {}, 0
        for subterm, cells in layout.dense:
            if len(subterm.numerics) == len(cells) == 1 and not subterm.factors:
                variable = layout.design.variables[subterm.numerics[0][0]]
                if isinstance(variable.expression, Lookup):
                    names[row] = variable.columns[0]
            row += len(cells)
        if not names:
            return {}
        rows = slice(min(names), max(names) + 1)
        ends = np.array([self.dense[rows].min(axis=1), self.dense[rows].max(axis=1)])
        low, high = (ends + layout.centres[rows]).tolist()
        return {name: (low[i - rows.start], high[i - rows.start]) for i, name in names.items()}

    def times(self, coefficients: Floats) -> Floats:
        """Z times a vector, or times each column of a matrix."""
        if self.layout.is_plain and not self.layout.target:
            return np.asarray(np.dot(self.dense.T, coefficients))
        padded = np.concatenate([coefficients, np.zeros((2, *coefficients.shape[1:]))])
        result: Floats = np.dot(self.dense.T, padded[self.layout.dense_columns])
        for group in self.layout.groups:
            by_cell = padded[group.columns].sum(axis=0)
            part = by_cell.take(self.frame.cells(group.factors), axis=0, mode="clip")
            if (values := self.frame.product(group.numerics)) is not None:
                np.multiply(part.T, values, out=part.T)
            result += part
        return result

    def transposed_times(self, vector: Floats) -> Floats:
        """Z' vector."""
        if self.layout.is_plain and not self.layout.target:
            return np.asarray(np.dot(self.dense, vector))
        result = np.zeros(len(self.layout.design) + 2)
        result[self.layout.dense_columns] = np.dot(self.dense, vector)
        for group in self.layout.groups:
            sums = self._by_cell(group.factors, _times(self.frame.product(group.numerics), vector))
            for columns in group.columns:
                np.add.at(result, columns, sums)
        return result[:-2]

    def entries(self, weights: Floats) -> Iterator[tuple[int | Array, Array]]:
        """Each row of Z times its weight, as (columns, values). Column `len(design)` is a bin."""
        for column, values in zip(self.layout.dense_columns.tolist(), self.dense, strict=True):
            yield column, values * weights
        for group in self.layout.groups:
            numbers = self.frame.product(group.numerics)
            values = weights if numbers is None else numbers * weights
            for columns in group.columns:
                yield columns.take(self.frame.cells(group.factors)), values

    def cross(self, weights: Floats | None, last: bool = True, single: bool = False) -> Sums:
        """The sums that make up Z'WZ. If this is its `last` use, the block is rescaled in place.

        `single` precision is twice as fast, for a matrix that only guides a search.
        """
        dense, root = self.dense, None if weights is None else np.sqrt(weights)
        if root is not None and single:
            dense = dense.astype(np.float32)
            dense *= root.astype(np.float32)
        elif root is not None:
            is_spare = last and self.frame.written is None
            dense = np.multiply(dense, root, out=dense if is_spare else None)
        sums = [_cross_rows(dense).astype(np.float64, copy=False)]
        if not self.layout.groups:
            return tuple(sums)
        values: dict[Numerics, Array | None] = {}
        cell_weights: dict[tuple[str, ...], Floats] = {}  # which the intercept's row gives
        for group in self.layout.groups:
            numbers = _times(self.frame.product(group.numerics), root)
            values[group.numerics] = numbers
            by_row = [self._by_cell(group.factors, _times(row, numbers)) for row in dense]
            if (
                self.layout.dense_columns[:1].tolist() == [0]
                and self.layout.design.intercept
                and not group.numerics
            ):
                cell_weights[group.factors] = by_row[0]
            sums.append(np.reshape(by_row, (len(self.dense), group.columns.shape[1])))
        for first, second, factors in self.layout.pairs():
            if not (first.numerics or second.numerics) and factors in cell_weights:
                sums.append(cell_weights[factors])
                continue
            products = _times(values[first.numerics], values[second.numerics])
            sums.append(self._by_cell(factors, products))
        return tuple(sums)

    def _by_cell(self, factors: tuple[str, ...], values: Array | None) -> Floats:
        if factors not in self._summers:
            count = cell_count(factors, self.layout.sizes)
            self._summers[factors] = sums_by_code(self.frame.cells(factors), count)
        return self._summers[factors](values)


def sums_by_code(codes: Array, count: int) -> Callable[[Array | None], Floats]:
    """A function that sums any values by these codes, or counts the rows if given None."""
    lanes = LANES if count <= tuning.max_shared_cells else 1
    starts = _lane_starts(1 << len(codes).bit_length(), lanes, count)[: len(codes)]
    places = np.add(codes, starts).astype(np.intp)

    def total(values: Array | None) -> Floats:
        sums = np.zeros(lanes * count)
        np.add.at(sums, places, 1.0 if values is None else values)
        return np.asarray(sums.reshape(lanes, count).sum(axis=0))

    return total


def _cross_rows(dense: Floats) -> Floats:
    """dense dense'. np.dot lets other threads run, which @ does not when the result is small."""
    # BLAS is slow on the rows left over after whole groups of four, so those go one at a time.
    grouped = len(dense) - len(dense) % 4 * (dense.shape[1] > LONG_ROW)
    if grouped == len(dense):
        return np.asarray(np.dot(dense, dense.T))
    result = np.empty((len(dense), len(dense)))
    result[:grouped, :grouped] = np.dot(dense[:grouped], dense[:grouped].T)
    for i in range(grouped, len(dense)):
        result[i, : i + 1] = result[: i + 1, i] = np.dot(dense[: i + 1], dense[i])
    return result
