"""The rows on which the shape of the residuals is judged, with a few numbers for each."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from farr.core.threads import in_order
from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.data.table import prime_from
from farr.diagnostics.checks.finding import FEWEST_TO_TELL
from farr.diagnostics.grouped import ConditionalResiduals
from farr.diagnostics.sampling_weights import SamplingWeights, sampling_weights
from farr.engine.products import Block
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted
from farr.models.base.scores import RowScores
from farr.models.fit import Fit
from farr.models.frames.pieces import detached

QUANTILE_ROWS = 4000  # these place a cut to within about 1% of the rows


class Residuals:
    """For the rows that carry information: all of them, or an even spread of a very large table."""

    def __init__(self, fit: Fit, equation: int = 0) -> None:
        self.fit, self.row_scores = fit, RowScores(fit.model, equation)
        self.rows = _spread_of_rows(fit).cached()
        # Even from a large table these rows are few, so they are fetched once and kept here.
        keep = partial(detached, self.rows.recipe)
        self._frames = list(self.rows.map(keep if self.rows.table.is_streamed else lambda f: f))

        conditional = ConditionalResiduals(fit) if fit.model.grouping else None

        def figures(frame: Frame) -> Array:
            with np.errstate(all="ignore"):
                if conditional:
                    return conditional(frame)
                scores = self.row_scores(frame)
                return np.array([scores.linear, scores.score, scores.working, scores.leverage()])

        table = np.hstack(list(in_order(figures, self._frames)))
        self._informative = (table[2] > 0) & np.isfinite(table).all(axis=0)
        self.linear, self.score, self.working, self.hat = self._chosen(table)
        self.pearson = self.score / np.sqrt(self.working)

    def __len__(self) -> int:
        return len(self.linear)

    def _chosen(self, values: Array) -> Array:
        return values if self._informative.all() else values[..., self._informative]

    def collect(self, per_row: Callable[[Frame], Array]) -> Array:
        return self._chosen(np.concatenate([per_row(frame) for frame in self._frames]))

    def values(self, variable: str) -> Array:
        return self.collect(lambda frame: frame.values[variable])

    @cached_property
    def _pieces(self) -> list[tuple[Frame, slice]]:
        """Each frame's informative rows, and where they are in the vectors."""
        ends = np.cumsum([len(frame) for frame in self._frames])
        pieces, done = [], 0
        for frame, informative in zip(
            self._frames, np.split(self._informative, ends), strict=False
        ):
            kept = frame if informative.all() else frame.some(np.flatnonzero(informative))
            pieces.append((kept, slice(done, done := done + len(kept))))
        return [piece for piece in pieces if len(piece[0])]

    @cached_property
    def _inverse(self) -> Floats:
        """Of the information in these rows, which may lack a rare level."""
        layout, root = self.row_scores.basis.layout, self.row_scores.root
        grams = (layout.gram(Block(layout, f).cross(self.working[at])) for f, at in self._pieces)
        gram = np.asarray(sum(grams))[: len(root), : len(root)]
        inverse = np.linalg.pinv(root.T @ gram @ root, rcond=1e-10, hermitian=True)
        return np.asarray(root @ inverse @ root.T)

    def remove_model(self, columns: Floats) -> None:
        """Replace each row of `columns` by its residuals from weighted regression on the design."""
        layout = self.row_scores.basis.layout
        sums = np.zeros((len(columns), len(self.fit.design)))
        for frame, at in self._pieces:
            block = Block(layout, frame)
            sums += [block.transposed_times(column[at] * self.working[at]) for column in columns]
        coefficients = self._inverse @ sums.T
        for frame, at in self._pieces:
            columns[:, at] -= Block(layout, frame).times(coefficients).T

    @cached_property
    def sampling_weights(self) -> SamplingWeights | None:
        return sampling_weights(self.fit)

    @cached_property
    def effective_size(self) -> tuple[float, str] | None:
        """The model's count of events or the like, in which a sampled row counts once."""
        fit, size = self.fit, self.fit.model.effective_size()
        if size is None or fit.is_timed or not self.sampling_weights:
            return size
        positions = fit.blocks.collect(lambda frame: counted(frame).positions)
        return fit.refit(within=positions, weights=None).model.effective_size()

    @property
    def too_few(self) -> str:
        """What there are too few of for a test of shape to tell much, if anything."""
        size, kind = self.effective_size or (self.fit.rows.used, "rows")
        return kind if size < FEWEST_TO_TELL else ""

    @cached_property
    def clusters(self) -> Array | None:
        cluster = self.fit.recipe.cluster
        return np.unique(self.values(cluster.name), return_inverse=True)[1] if cluster else None

    @cached_property
    def free(self) -> Array:
        """Which rows are not forced to have a residual near 0."""
        return np.flatnonzero(self.hat < 0.99)

    @cached_property
    def standardised(self) -> Floats:
        """Of the free rows. A sampling weight says nothing of a row's variance."""
        variance = self.fit.model.dispersion * (1 - self.hat[self.free])
        if self.sampling_weights:
            weights = self.collect(lambda frame: np.asarray(frame.weights))
            variance *= weights[self.free] / self.sampling_weights.mean
        return np.asarray(self.pearson[self.free] / np.sqrt(variance))


def cut_points(values: Array, parts: int) -> Floats:
    """Values that divide the rest into about equal parts."""
    some = np.sort(values[:: prime_from(len(values) // QUANTILE_ROWS)])
    return some[np.arange(1, parts) * len(some) // parts].astype(np.float64)


def _spread_of_rows(fit: Fit) -> Rows:
    rows, used = fit.blocks, fit.rows.used
    enough = (
        tuning.residual_rows_linear if fit.info.is_least_squares else tuning.residual_rows_other
    )
    if used < 3 * enough:
        return rows
    thinned = rows.thinned(prime_from(used // enough))
    # A subset could follow the very cycle of the step.
    return thinned if used == fit.rows.given or thinned.row_counts.used > enough / 2 else rows
