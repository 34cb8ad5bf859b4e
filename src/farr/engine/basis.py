"""A well-conditioned basis for the design, and which of its columns are redundant.

One pass gives the cross-products, and Cholesky's method orthogonalises each column against those
before it. That loses digits in proportion to a column's amplification, which is large when the
column is nearly a combination of earlier ones. Such a column is replaced by what is left of it,
computed row by row in doubled precision, and the pass is repeated. The outcome is as accurate as
a QR factorisation, while factors stay integer codes.

A rare reference level is the usual cause: the other levels then nearly add up to the intercept.
What is left is the reference's own indicator, which is exact and costs no more than any level.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.data.table import DOUBLE_PRECISION
from farr.engine.products import Block, Indicator, Layout, Sums, Target
from farr.engine.rows import Rows
from farr.engine.triangles import inverse_factor
from farr.formula.design import Design

# At most five of sixteen digits may be lost.
MAX_AMPLIFICATION = 1e5
# A bound on the relative error of a cross-product.
SUM_ERROR = 1e-13
MAX_PASSES = 40
MAX_INDICATORS = 64  # their products with each other are summed pair by pair


class Basis(NamedTuple):
    """Z `directions` has orthogonal columns with squared lengths `pivots`.

    With a target, it is the last column of `gram`, `directions`, `pivots` and `amplification`.
    """

    layout: Layout
    gram: Floats
    directions: Floats
    pivots: Floats
    amplification: Floats
    kept: Array  # for each design column, whether it adds to those before it
    lengths: Floats  # of X's columns
    weight: float  # of all the rows

    @property
    def transform(self) -> Floats:
        """T, with Z = X T."""
        return self.layout.transform

    @property
    def typical(self) -> Floats:
        """Each column's root mean square."""
        return np.asarray(self.lengths / np.sqrt(self.weight or 1))

    def triangle(self) -> Array:
        """R, where X = Q R and Q is orthonormal."""
        width = len(self.kept)
        in_z = self.orthonormal.T @ self.gram[:width, :width]
        # Reversed, T' is upper triangular, which `solve` takes by back substitution.
        return np.linalg.solve(self.transform.T[::-1, ::-1], in_z.T[::-1])[::-1].T

    @property
    def orthonormal(self) -> Floats:
        """S, such that Z S is orthonormal and spans the design."""
        kept = slice(len(self.kept)) if self.kept.all() else np.flatnonzero(self.kept)
        return np.asarray(self.directions[: len(self.kept), kept] / np.sqrt(self.pivots[kept]))

    @property
    def is_wide(self) -> bool:
        """Whether its columns are all sound, and too many for a change of basis to be worth it."""
        return (
            len(self.kept) >= tuning.wide_columns
            and bool(self.kept.all())
            and not self.layout.replaced
        )

    @property
    def is_sparse(self) -> bool:
        most = tuning.sparse_share * self.gram.size
        return self.is_wide and int(np.count_nonzero(self.gram != 0)) < most

    def in_x(self, coefficients: Floats) -> Floats:
        """Coefficients of Z as those of X."""
        return self.layout.in_x(coefficients)

    def needed_indicators(self) -> dict[int, Indicator]:
        """Those in use, and those of reference levels that these rows lack altogether."""
        design, aliased = self.layout.design, np.flatnonzero(~self.kept).tolist()
        pairs = zip(aliased, self.null_space.T, strict=True)
        absent = {j: found for j, way in pairs if (found := Indicator.near(design, j, way))}
        return (absent if len(absent) <= MAX_INDICATORS else {}) | self.layout.indicators

    @property
    def null_space(self) -> Floats:
        """For each column that is not kept, the combination of X's columns that vanishes."""
        width = len(self.kept)
        return self.in_x(self.directions[:width, np.flatnonzero(~self.kept)])


def find_basis(
    rows: Rows,
    design: Design,
    target: Target | None = None,
    without: Sequence[int] = (),
    indicators: Mapping[int, Indicator] | None = None,
) -> Basis:
    """Orthogonalise the design's columns, less those `without`, under the rows' weights.

    `indicators` that are already known to be needed save a pass.
    """
    width = len(design)
    kept = np.ones(width, bool)
    kept.put(without, False)
    precision = _stored_precision(rows, design)
    replaced: dict[int, Floats] = {}
    indicators, lengths = dict(indicators or {}), None
    for _ in range(MAX_PASSES):
        layout = Layout(design, rows.table.height, replaced, target, indicators)
        layout = layout.centred_on(rows.pilot)
        gram = _gram(rows, layout)
        if lengths is None:
            lengths = _raw_lengths(gram, layout)
            errors = precision * np.maximum(lengths, np.sqrt(gram.diagonal()[:width]))
        while True:
            directions, pivots, noise, amplification = orthogonalise(gram, (~kept).nonzero()[0])
            combinations = layout.in_x(directions[:width, :width])
            # What is left of a column is redundant if rounding in storage could explain it.
            rounding = errors @ np.abs(combinations, out=combinations)
            redundant = kept & (np.sqrt(pivots + noise)[:width] <= rounding)
            if not np.count_nonzero(redundant):
                break
            # Later columns leaned on a redundant one unless it was too weak to be used.
            (used,) = (redundant & (amplification[:width] < np.inf)).nonzero()
            redundant[used[0] + 1 if len(used) else width :] = False
            kept &= ~redundant
            if not len(used):
                break
        (weak,) = (kept & (amplification[:width] > MAX_AMPLIFICATION)).nonzero()
        if not len(weak):
            factors = directions, pivots, amplification
            return Basis(layout, gram, *factors, kept, lengths, rows.row_counts.weight)
        combinations = layout.in_x(directions[:width, :width])
        for column in weak.tolist():
            is_new = indicators.pop(column, None) is None and column not in replaced
            is_new &= len(indicators) < MAX_INDICATORS
            if is_new and (found := Indicator.near(design, column, combinations[:, column])):
                indicators[column] = found
            else:
                replaced[column] = combinations[:, column]
    raise FarrError(
        f"{design.names[weak[0]]} is too close to a combination of earlier columns to be fitted. "
        "Centre the variables, or use poly() in place of raw powers."
    )


def _gram(rows: Rows, layout: Layout) -> Floats:
    def is_finite(sums: Sums) -> bool:
        return all(np.isfinite(table).all() for table in sums)

    # The target holds the outcome and offset, so that then every variable is in the sums.
    every_variable = layout.target is not None
    sums = rows.total(
        lambda frame: Block(layout, frame).cross(frame.weights),
        is_finite=is_finite if every_variable else None,
    )
    with np.errstate(all="ignore"):
        gram = layout.gram(sums)
    squares = gram.diagonal()
    if not squares.max(initial=0) < 1e290:
        raise _unit_error(layout, int(np.argmin(squares < 1e290)), "large")
    if squares.min(initial=1) < 1e-280 and not layout.replaced:
        largest = np.abs(Block(layout, rows.pilot).dense).max(axis=1, initial=0)
        if len(tiny := layout.dense_columns[(largest > 0) & (largest < 1e-140)]):
            raise _unit_error(layout, int(tiny[0]), "small")
    return gram


def _unit_error(layout: Layout, column: int, size: str) -> FarrError:
    name = layout.design.names[column] if column < len(layout.design) else "The outcome"
    return FarrError(f"{name} has values too {size} to be squared. Change its unit.")


def _raw_lengths(gram: Floats, layout: Layout) -> Floats:
    """Undo the shift: each column of X is Z's plus its centre times the intercept."""
    width, centres, indicators = len(layout.design), layout.shifts, list(layout.indicators)
    if not width:
        return np.zeros(0)
    squares = gram.diagonal()[:width] + centres * (2 * gram[0, :width] + centres * gram[0, 0])
    if indicators:
        in_z = np.linalg.solve(layout.transform, np.eye(width)[:, indicators])
        squares[indicators] = np.einsum("ij,ij->j", in_z, gram[:width, :width] @ in_z)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def _stored_precision(rows: Rows, design: Design) -> Floats:
    """Single precision counts only for a column used once: x and its powers share one error."""
    precision = np.full(len(design), DOUBLE_PRECISION)
    if not rows.table.single:
        return precision
    uses = Counter(
        column
        for term in design.terms
        for name in term.variables
        for column in design.variables[name].columns
    )
    for term in design.terms:
        variable = design.variables[term.variables[0]]
        if term.name == variable.name and variable.levels is None and variable.width == 1:
            stored = [rows.table.precision(name) for name in variable.columns if uses[name] == 1]
            precision[term.columns.start] = max(stored, default=DOUBLE_PRECISION)
    return precision


def orthogonalise(gram: Floats, skipped: Array) -> tuple[Floats, Floats, Floats, Floats]:
    """Directions, pivots, the pivots' possible error, and each column's amplification.

    A column that is skipped, or too weak to be trusted, is not used for later ones, and its
    amplification is infinite.
    """
    squares = gram.diagonal()
    scale = np.sqrt(np.where(squares > 0, squares, 1.0))
    usable = np.ones(len(gram), bool)
    usable[skipped] = False
    scaled = gram / scale
    scaled /= scale[:, None]
    directions, pivots = _eliminate(scaled, usable)
    spread = np.einsum("ij,ij->j", directions, directions)
    strong = usable & (pivots * MAX_AMPLIFICATION > 1)
    amplification = np.divide(spread, pivots, out=np.full(len(gram), np.inf), where=strong)
    directions *= scale
    directions /= scale[:, None]
    return directions, np.maximum(pivots, 0) * squares, SUM_ERROR * spread * squares, amplification


def _eliminate(gram: Floats, usable: Array) -> tuple[Floats, Floats]:
    """Cholesky's method by halves, down to pieces that LAPACK can take whole."""
    size = len(gram)
    if size <= 1:
        return np.ones((size, size)), gram.diagonal()
    if usable.all() and (directions := inverse_factor(gram)) is not None:
        roots = 1 / directions.diagonal()
        if roots[:-1].min() ** 2 * MAX_AMPLIFICATION > 1:
            directions *= roots
            directions.flat[:: size + 1] = 1  # exactly
            return directions, roots**2
    half = size // 2
    first, pivots = _eliminate(gram[:half, :half], usable[:half])
    strong = usable[:half] & (pivots * MAX_AMPLIFICATION > 1)
    shared = first.T @ gram[:half, half:]
    slopes = shared * np.divide(1, pivots, out=np.zeros(half), where=strong)[:, None]
    second, later_pivots = _eliminate(gram[half:, half:] - shared.T @ slopes, usable[half:])
    directions = np.zeros((size, size))
    directions[:half, :half], directions[half:, half:] = first, second
    directions[:half, half:] = -(first @ slopes) @ second
    return directions, np.concatenate([pivots, later_pivots])
