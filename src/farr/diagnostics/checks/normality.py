"""Whether the residuals are skewed or heavy in the tails."""

import numpy as np

from farr.core.messages import Function, Message, Option, Refit
from farr.data.columns import Floats
from farr.diagnostics.checks.finding import (
    Finding,
    FunctionOfFit,
    judged,
    label,
    refit_call,
    robust_errors,
    rough,
    unjudged,
)
from farr.diagnostics.checks.residuals import Residuals
from farr.formula.parser import parse_formula
from farr.inference.wald import two_sided_p
from farr.models.fit import Fit

LARGE_SKEWNESS = 0.6
LARGE_KURTOSIS = 2.0  # in excess of the normal's
FEWEST_ROWS = 8  # the least for which D'Agostino's approximation is defined


def normality(residuals: Residuals) -> Finding:
    fit, n = residuals.fit, len(residuals.free)
    if n < FEWEST_ROWS:
        return unjudged("normality", f"it takes at least {FEWEST_ROWS} residuals")
    outcome = residuals.collect(lambda frame: frame.outcomes[0])
    if ((outcome == 0) | (outcome == 1)).all():
        return judged(
            "normality",
            fit.outcome.text,
            size=2,
            unit="distinct outcomes",
            matters=True,
            p_value=None,
            text=f"the outcome, {label(fit, fit.outcome.text)}, is only ever 0 or 1, so the "
            "residuals cannot be normal",
            remedy=robust_errors(fit),
            advice=Message(
                "Use robust errors for risk differences, or ", Function("glm"), " for odds ratios."
            ),
            why_harmless="The robust errors allow for that." if fit.inference.variance else "",
        )
    can_log = bool(outcome.min() > 0)
    return shape(fit, "normality", "residuals", residuals.standardised, can_log, residuals.too_few)


def shape(
    fit: Fit, check: str, subject: str, values: Floats, can_log: bool, too_few: str
) -> Finding:
    """Whether residuals or random effects are skewed, or heavy in the tails."""
    errors, n = (values - values.mean()) / values.std(), len(values)
    squares = errors * errors
    skewness, kurtosis = np.dot(squares, errors) / n, np.dot(squares, squares) / n - 3
    p_skewed, p_heavy = two_sided_p([_skewness_z(skewness, n), _kurtosis_z(kurtosis, n)], np.inf)
    skewed, heavy = abs(skewness) >= LARGE_SKEWNESS, kurtosis >= LARGE_KURTOSIS
    tails = heavy and (not skewed or (p_heavy < p_skewed and abs(skewness) < 1))
    logged = _logged(fit) if skewed and skewness > 0 and can_log else None
    advice = "That harms prediction intervals, and in small samples other intervals too."
    if logged:
        advice += " With the log of the outcome, the model compares geometric means by their ratio."
    return judged(
        check,
        subject,
        size=kurtosis if tails else skewness,
        unit="excess kurtosis" if tails else "skewness",
        matters=skewed or heavy,
        p_value=p_heavy if tails else p_skewed,
        multiplier=2,
        too_few=too_few,
        text=f"the {subject} have skewness {rough(skewness)} and excess kurtosis "
        f"{rough(kurtosis)}, both of which are 0 for a normal distribution",
        remedy=logged or FunctionOfFit("bootstrap", options=(Option("seed", 1),)),
        advice=advice,
    )


def _logged(fit: Fit) -> Refit | None:
    """The log of a plain column, or in place of its square root. An offset fixes the scale."""
    column = fit.outcome.children[0] if fit.outcome.is_call("sqrt") else fit.outcome
    if column.kind != "name" or fit.recipe.offsets:
        return None
    right = parse_formula(fit.formula_with(fit.design.terms)).right
    return refit_call(f"log({column.text}) ~ {right.text}")


def _skewness_z(skewness: float, n: int) -> float:
    """D'Agostino's (1970) normal approximation."""
    scaled = skewness * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta2 = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = np.sqrt(2 * (beta2 - 1)) - 1
    return float(np.arcsinh(scaled * np.sqrt((w - 1) / 2)) / np.sqrt(np.log(w) / 2))


def _kurtosis_z(excess: float, n: int) -> float:
    """Anscombe and Glynn's (1983) normal approximation."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    scaled = (excess + 6 / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    root = np.cbrt((1 - 2 / a) / (1 + scaled * np.sqrt(2 / (a - 4))))
    return float((1 - 2 / (9 * a) - root) / np.sqrt(2 / (9 * a)))
