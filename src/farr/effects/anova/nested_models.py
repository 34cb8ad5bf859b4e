"""Whether two fits can be compared: the same rows, the same outcome, and one inside the other."""

from collections.abc import Sequence

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import Message, Option
from farr.data.columns import Array, Column, Floats
from farr.data.study_design import imputations_of
from farr.data.table import Batch, OnDemand
from farr.designs.imputation.sets import with_inner
from farr.engine.least_squares import least_squares
from farr.engine.products import Block, Layout
from farr.formula.frame import Frame, weights_of
from farr.models.fit import Fit
from farr.models.frames.pieces import beside
from farr.stats.row_hashes import checksums

SMALLER_PREFIX = "\t"  # marks the columns of the smaller model's data
# The share of a sum of squares that rounding could leave unexplained.
SPANNED = 1e-12


def sharing_imputations(fits: Sequence[Fit]) -> list[Fit]:
    """In a wide file each model has imputations of its own, so all take those of the largest."""
    shared = imputations_of(max(fits, key=lambda fit: fit.coefficients.rank).imputed)

    def on_shared(fit: Fit) -> Fit:
        if (own := imputations_of(fit.imputed)) is shared:
            return fit
        if own is None or shared is None or own.steps != shared.steps:
            raise FarrError(
                "The models were not fitted to the same imputed sets, so no test compares them. "
                "Impute once, and fit both to that."
            )
        is_same_data = own.source is shared.source
        return fit.fitted_to(with_inner(fit.data, own, shared)[-1]) if is_same_data else fit

    return [on_shared(fit) for fit in fits]


def check_nested(smaller: Fit, larger: Fit) -> None:
    if smaller.inference.variance != larger.inference.variance:
        raise FarrError("The models have different kinds of standard error. Give both the same.")
    if smaller.info.distribution != larger.info.distribution:
        raise FarrError(
            f"The models are of different kinds ({smaller.info.kind}; {larger.info.kind}), so no "
            "test compares them. Fit both in the same way."
        )
    if len({tuple(v.name for v in fit.recipe.strata) for fit in (smaller, larger)}) > 1:
        raise FarrError("The models have different strata, so no test compares them. Use the same.")
    first, second = (fit.blocks.total(_row_checksums) for fit in (smaller, larger))
    if first[0] != second[0]:
        raise _different_rows(smaller, larger)
    for what, columns in (("outcome values", slice(2, None)), ("weights", slice(1, 2))):
        if not np.array_equal(first[columns], second[columns]):
            raise FarrError(
                f"The models have different {what}, so their fits cannot be compared. "
                "Fit both to the same outcome, data and weights."
            )
    if not (_has_columns_of(larger, smaller) or _spans(larger, smaller)):
        raise FarrError(
            f"{smaller.formula} is not a special case of {larger.formula}, so no test compares "
            "them. Make one model contain the other, offset included, or compare their AIC."
        )


def _row_checksums(frame: Frame) -> Array:
    """Checksums of the row numbers, the weights and the outcomes, which add up over blocks."""
    return checksums(frame.positions, [weights_of(frame), *frame.outcomes])


def _different_rows(first: Fit, second: Fit) -> FarrError:
    names = first.rows.missing | second.rows.missing
    incomplete = [name for name in names if first.rows.missing[name] != second.rows.missing[name]]
    if incomplete and first.rows[:2] == second.rows[:2]:
        complete = " & ".join(f"!is.na({name})" for name in incomplete)
        cause = Message(
            f"values of {listing(incomplete)} are missing. Fit both with ",
            Option("subset", complete),
        )
    else:
        cause = Message("their data or subsets differ. Fit both to the same data and subset")
    return FarrError(
        f"The models were fitted to different rows ({first.rows.used} and {second.rows.used} of "
        "them), because ",
        cause,
        ".",
    )


def _has_columns_of(larger: Fit, smaller: Fit) -> bool:
    """Whether it has them by name, made from the same values, and has the same offset."""
    variables, other = smaller.design.variables, larger.design.variables
    if not set(smaller.design.names) <= set(larger.design.names) or not all(
        name in other and other[name].levels == v.levels for name, v in variables.items()
    ):
        return False

    def of_block(frame: Frame) -> Array:
        columns = [column for name in variables for column in np.atleast_2d(frame.values[name].T)]
        return checksums(frame.positions, [*columns, _offset(frame) + np.zeros(len(frame))])[1:]

    return np.array_equal(smaller.blocks.total(of_block), larger.blocks.total(of_block))


def _spans(larger: Fit, smaller: Fit) -> bool:
    """Names cannot tell (x lies inside ns(x, 3)), so regress a random mix of one on the other."""
    # In an orthonormal basis, every direction has a like share of the mix.
    basis = smaller.model.basis
    mix = np.random.default_rng(0).uniform(1, 2, int(basis.kept.sum()))
    combination = basis.transform @ basis.orthonormal @ mix * np.sqrt(basis.weight)
    layout = Layout(smaller.design, smaller.rows.given)
    recipe = smaller.recipe.for_prediction()
    names = {SMALLER_PREFIX + name: name for name in recipe.columns}
    rows = beside(larger.blocks, smaller.table, names)

    def mixed(frame: Frame) -> Floats:
        columns = OnDemand[Column]({}, lambda name: frame.data(SMALLER_PREFIX + name))
        smaller_frame = recipe.frame(Batch(columns, range(len(frame))))
        return np.asarray(Block(layout, smaller_frame).times(combination) + _offset(smaller_frame))

    solution = least_squares(rows, larger.design, lambda frame: mixed(frame) - _offset(frame))
    scale = float(np.square(mixed(rows.pilot)).sum()) / max(1, len(rows.pilot)) * larger.rows.weight
    return solution.residual_squares <= SPANNED * max(scale * 1e-6, solution.basis.gram[-1, -1])


def _offset(frame: Frame) -> Array:
    return np.zeros(1) if frame.offset is None else frame.offset
