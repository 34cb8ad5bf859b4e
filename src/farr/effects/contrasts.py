"""One covariate pattern against another."""

from collections.abc import Mapping
from typing import Any

from farr.core.errors import FarrError, announce
from farr.core.messages import Option
from farr.effects.covariate_patterns import Patterns, pattern_words, require_fit
from farr.effects.estimates import (
    Estimates,
    Sides,
    comparison,
    differences,
    facts_of,
    labelled_table,
    measure_with,
)
from farr.models.fit import Fit


class Contrast(Estimates):
    """One covariate pattern against another."""


def contrast(
    fit: Fit,
    first: Mapping[str, Any],
    second: Mapping[str, Any],
    *,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> Contrast:
    """The first covariate pattern minus the second, on the scale of the coefficients.

    It is right through transformations, splines and interactions. `at` holds what both patterns
    share. Anything else that interacts with them is at its mean, or averaged equally over its
    levels. Agrees with `pairs(emmeans(fit, ..., at =))`. A ratio is `.ratio`, and is what prints.

    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> farr.contrast(fit, {"Age": 50}, {"Age": 30})
    Contrast in BP
    contrast                 Difference  Std. Error   2.5%  97.5%   p-value
    Age = 50 minus Age = 30       26.29       4.181  17.51  35.08  6.28e-06
    ...

    :section: Ask a model (3)
    :purpose: Compare two sets of predictor values.
    :command: farr contrast "sbp ~ treatment * sex + ns(age, 3) + smoking" example:cohort age=70
        age=50
    """
    patterns = Patterns(require_fit(fit, "contrast", pooled=True))
    one, other, shared = map(patterns.pattern, (first, second, {} if at is None else at))
    if not one or one.keys() != other.keys() or not shared.keys().isdisjoint(one):
        raise FarrError(
            'Give the same predictors in both patterns, as in {"age": 70}, {"age": 50}. '
            "Put what they share in ",
            Option("at"),
            ".",
        )
    values = {name: [other[name], one[name]] for name in one}
    rows, offset = patterns.differences(
        values | {name: [value] * 2 for name, value in shared.items()}
    )
    figures, notes = differences(fit, rows[1:], offset[1:], level, profile=True)
    differing = [name for name in one if one[name] != other[name]]
    others = [name for name in patterns.interacting(differing) if name not in one | shared]
    words = comparison(pattern_words(one), pattern_words(other), fit.is_ratio)
    return Contrast(
        fit=fit,
        sides=[Sides(one, other, shared)],
        title=f"Contrast in {fit.outcome.text}"
        + (f", at {pattern_words(shared)}" if shared else ""),
        table=labelled_table(fit.coef_index.labelled([("contrast", [words])]), figures),
        effect_measure=measure_with(fit, offset),
        is_log=fit.is_ratio,
        level=level,
        facts=[*patterns.describe_others(others), *facts_of(fit)],
        notes=announce(notes),
    )
