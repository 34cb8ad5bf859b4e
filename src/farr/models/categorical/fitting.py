"""From a likelihood over categories to its `Fit`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from farr.data.columns import Floats
from farr.engine.rows import Rows
from farr.errors import FarrError, Note, listing
from farr.models.aliasing import aliasing_notes
from farr.models.categorical.chances import CategoryLikelihood, Chances
from farr.models.fit import Fit
from farr.models.joint import Climber
from farr.models.maximised import Maximised, fit_of
from farr.models.robust import with_sandwich
from farr.models.sample import Sample

ROWS_FOR_A_CATEGORY = 3


def has_every_category(rows: Rows, totals: Floats) -> bool:
    return bool(totals.min() >= ROWS_FOR_A_CATEGORY * rows.tally.weight / rows.tally.used)


def fit_categories(
    likelihood: CategoryLikelihood,
    sample: Sample,
    name: str,
    notes: Sequence[Note],
    fitter: Callable[..., Fit],
    vcov: str | None,
) -> Fit:
    names = likelihood.naming.names
    if len(set(names)) < len(names):
        twice = listing({name for name in names if names.count(name) > 1})
        raise FarrError(f"Two coefficients would both be called {twice}. Rename a category.")
    summit = Climber(likelihood).summit()
    likelihood = likelihood.on(likelihood.rows.forgetting())
    fit = fit_of(
        Maximised(name.lower(), likelihood, summit, Chances(likelihood)),
        replace(sample, rows=likelihood.rows),
        title=f"{name} logistic regression",
        measure="odds ratio",
        null_space=likelihood.basis.null_space,
        notes=[*notes, *aliasing_notes(sample.design, likelihood.basis)],
        cause="a group has none of an outcome, or only one outcome",
        fitter=fitter,
    )
    return with_sandwich(fit, vcov)
