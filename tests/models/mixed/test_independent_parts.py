"""Nested random effects, a few clinics at a time, give the fit of all clinics at once."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import farr
from farr.core.tuning import tuning
from farr.models.mixed import independent_parts

NESTED = "(1 | clinic) + (1 | id)"


@pytest.fixture(scope="module")
def data():
    """Raters are crossed with the patients of two clinics. The clinics are of unequal size."""
    rng = np.random.default_rng(5)
    person = rng.integers(0, 150, 900)
    clinic = rng.choice(16, 150, p=np.arange(5, 21) / 200)[person]
    rater, x = 3 * (clinic % 8) + rng.integers(0, 3, 900), rng.normal(size=900)
    y = sum(
        rng.normal(size=150)[g] * (1 + 0.5 * rng.normal(size=150)[g] * x) for g in (person, clinic)
    )
    y = y + rng.normal(size=24)[rater] + x + rng.normal(size=900)
    return pl.DataFrame(
        {"y": y, "ill": y > 0, "x": x, "id": person, "clinic": clinic, "rater": rater}
    )


def figures(fit):
    tables = fit, farr.variance_components(fit), farr.random_effects(fit)
    frames = (t if isinstance(t, pl.DataFrame) else t.tidy() for t in tables)
    return np.concatenate([f.select(pl.selectors.float()).to_numpy().ravel() for f in frames])


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (farr.lm, f"y ~ x + {NESTED}"),
        (farr.lm, "y ~ x + (x | clinic) + (x | id) + (1 | rater)"),
        (farr.glm, f"ill ~ x + {NESTED} + (1 | rater)"),
    ],
)
def test_the_size_of_parts_does_not_matter(data, model, formula, monkeypatch):
    whole = model(formula, data)
    monkeypatch.setattr(tuning, "effects_in_part", 8)
    in_parts = model(formula, data)
    assert (
        len(independent_parts.independent_parts(whole.model.model_frame.rows, whole.model.factors))
        > 1
    )
    assert in_parts.glance()["log_lik"] == pytest.approx(whole.glance()["log_lik"], 1e-12)
    assert_allclose(figures(in_parts), figures(whole), 1e-6, 1e-9)


def test_the_limit_is_on_effects_that_are_crossed(data, monkeypatch):
    monkeypatch.setattr(tuning, "effects_in_part", 4)
    monkeypatch.setattr(independent_parts, "MAX_CROSSED_EFFECTS", 4)
    assert farr.lm(f"y ~ x + {NESTED}", data).coef["x"] > 0
    with pytest.raises(farr.FarrError, match="5 crossed random effects for rater and clinic"):
        farr.lm(f"y ~ x + {NESTED} + (1 | rater)", data)
