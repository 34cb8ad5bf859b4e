"""Variances from a survey's replicate weights, as R's `svrepdesign` with `mse = FALSE`."""

from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.data.study_design import WithoutDesign
from farr.designs.linearisation import DesignError
from farr.display.progress import steps
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted
from farr.formula.syntax import column_node
from farr.models.base.model import Model
from farr.models.frames.model_frame import ModelFrame
from farr.models.refit import FittedData, refit
from farr.models.spec import Spec

METHODS = ("jackknife", "brr", "fay", "bootstrap")
RANK_TOLERANCE = 1e-10  # of the weights' cross-products: the square of the survey package's


def scales(
    size: int, method: str | None, fay: float | None, scale: float | Sequence[float] | None
) -> Floats:
    """What multiplies each replicate's squared deviation."""
    if (method == "fay") != (isinstance(fay, Real) and 0 <= fay < 1):
        raise FarrError(
            Option("method", "fay", example=True),
            " goes with ",
            Option("fay"),
            ", a coefficient from 0 to under 1.",
        )
    if scale is None:
        usual = {"jackknife": (size - 1) / size, "bootstrap": 1 / (size - 1)}
        return np.full(size, usual.get(method or "", 1 / (size * (1 - (fay or 0)) ** 2)))
    given = np.atleast_1d(scale)
    if given.dtype.kind not in "fi" or len(given) not in (1, size) or not (given > 0).all():
        raise FarrError(
            Option("scale"), f" is one number above 0, or {size}: one for each replicate."
        )
    return np.asarray(given * np.ones(size))


def _plain(model_frame: ModelFrame) -> FittedData:
    return FittedData(model_frame.rows.table, WithoutDesign(model_frame.source))


def replicate_weights(rows: Rows, names: Sequence[str] | None, frame: Frame) -> list[Floats]:
    variables = {variable.columns[0]: variable for variable in rows.recipe.design}
    for name in (name for name in names or () if variables[name].levels is not None):
        raise DesignError(f"The replicate weight {name} must be a number in every row.")
    return [np.asarray(frame.values[variables[name].name], np.float64) for name in names or ()]


def replicate_df(
    rows: Rows,
    names: Sequence[str],
    group_of: Callable[[Frame], Array] | None = None,
    groups: int = 1,
) -> Floats:
    """The rank of the replicate weights in each group of rows, less 1. It checks them too."""

    def summarise(frame: Frame) -> tuple[Floats, Floats]:
        weights = np.array(replicate_weights(rows, names, frame := counted(frame)))
        codes = group_of(frame) if group_of else None
        parts = [weights] if codes is None else (weights[:, codes == g] for g in range(groups))
        return np.array([part @ part.T for part in parts]), weights.sum(axis=1)

    products, totals = rows.total(summarise)
    if not 0.5 < (ratio := totals.mean() / rows.row_counts.weight) < 2:
        raise DesignError(
            f"The replicate weights are {ratio:.3g} times the size of the weights, so they seem to "
            "be multipliers. Multiply each by the weights first."
        )
    values = np.linalg.eigvalsh(products)
    return np.asarray(np.count_nonzero(values > RANK_TOLERANCE * values[:, -1:], axis=1) - 1)


def replicate_covariance(estimates: Floats, multipliers: Floats) -> Floats:
    """From a row of estimates for each replicate."""
    deviations = estimates - estimates.mean(axis=0)
    return np.asarray(deviations.T * multipliers @ deviations)


def replicated(spec: Spec, model: Model, names: Sequence[str], multipliers: Floats) -> Floats:
    """The variance of the refitted coefficients, in units of the model's `unscaled_root`."""
    model_frame, full, found = model.model_frame, model.coefficients, []
    for place in steps(len(names), "Replicates"):
        changes = {"weights": column_node(names[place]).text, "vcov": "model"}
        try:
            again = refit(spec, model_frame, _plain(model_frame), None, None, changes)
        except FarrError as error:
            raise FarrError(f"The model fails with the weights {names[place]}: {error}") from None
        if not np.array_equal(again.coefficients.finite, full.finite):
            raise FarrError(
                f"With the weights {names[place]}, a coefficient cannot be estimated, as when a "
                "level lies in one sampling unit. Merge rare levels, or use fewer terms."
            )
        found.append(again.coefficients.values[full.finite])
    deviations = (found - np.mean(found, axis=0)) * np.sqrt(multipliers)[:, None]
    scaled = np.linalg.lstsq(model.unscaled_root[full.finite], deviations.T, rcond=0)[0]
    return np.asarray(scaled @ scaled.T)
