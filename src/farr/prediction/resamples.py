"""A fit's estimates in many resamples of its rows: bootstrap draws, or all but one fold."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.engine.repeated_rows import RepeatedRows, refitter
from farr.models.fit import Fit
from farr.prediction.stateful_transforms import learns


def quick_refits(fit: Fit, samples: Iterable[Array]) -> Iterator[Floats | None]:
    """For each sample, the coefficients that `fit.refit(resample=sample)` would have.

    A sample is some of `fit.row_index`, perhaps with repeats. It gets None if only that refit can
    tell: if anything must be learned anew, or the sample may lack a level, be separated or fail.
    """
    if (rows := _repeated_rows(fit)) is None:
        yield from (None for _ in samples)
        return
    changes_in, frame, samples = refitter(rows), fit.blocks.pilot, iter(samples)
    at_once = max(1, tuning.resampled_values // max(len(frame), len(fit.coef) ** 2))
    outcome = np.zeros(fit.table.height)
    outcome[frame.positions] = frame.outcomes[0]
    while some := list(islice(samples, at_once)):
        counts = np.array([np.bincount(sample, minlength=len(outcome)) for sample in some], float)
        changes = changes_in(counts if frame.kept is None else counts.take(frame.kept, axis=1))
        for sample, values in zip(some, fit.coefficients.values + changes, strict=True):
            drawn = outcome.take(sample)  # a constant outcome is refused, unless it is a status
            is_known = not np.isnan(values[0]) and (fit.is_timed or drawn.min() < drawn.max())
            yield values if is_known else None


def predicted_means(fit: Fit, coefficients: Floats) -> Floats:
    """Of each of the fit's complete rows, at coefficients that `quick_refits` gave."""
    model, at = fit.mean, fit.coefficients._replace(values=coefficients)
    means = fit.blocks.collect(lambda frame: model.link(at.linear(model.block(frame))).mean)
    return np.asarray(np.clip(means, *model.mean_range))


def _repeated_rows(fit: Fit) -> RepeatedRows | None:
    """None unless a resample's columns are just the fit's own, in the rows drawn."""
    is_small = fit.blocks.is_one_block and 0 < len(fit.coef) <= tuning.resampled_columns
    is_regular = fit.coefficients.finite.all() and not fit.design.notes
    if not (is_small and is_regular) or fit.study_design or fit.imputed_set or fit.pooling:
        return None
    if any(learns(name) for name in fit.recipe.variables):
        return None
    with np.errstate(all="ignore"):  # a far row's odds may overflow
        return fit.model.repeated_rows(fit.blocks.pilot)
