"""Fitting many resamples at once gives what refitting each of them does."""

import numpy as np
import polars as pl
import pytest

import farr
from farr.core.errors import quietly
from farr.core.tuning import tuning
from farr.prediction.resamples import predicted_means, quick_refits


def study(n=150):
    rng = np.random.default_rng(5)
    x, group = rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    return pl.DataFrame(
        {
            "x": x,
            "year": 2000 + rng.normal(size=n),
            "has gaps": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "group": group,
            "rare": np.where(np.isin(np.arange(n), [0, 5]), "yes", "no"),
            "y": 1e4 + 50 * x + rng.gamma(2, 30, n),
            "ill": (rng.random(n) < 1 / (1 + np.exp(-x))) & (np.arange(n) != 0)
            | (np.arange(n) == 5),
            "visits": rng.poisson(np.exp(x / 2)),
            "time": np.ceil(rng.exponential(8 * np.exp(-x / 2))),
            "w": rng.integers(0, 4, n) / 2,
            "site": np.arange(n) // 5,
        }
    )


QUICK = [
    ("lm", "y ~ x * group + `has gaps`", {}),
    ("lm", "y ~ year + I(year^2) + offset(x)", {"weights": "w", "subset": "x < 1.5"}),
    ("lm", "ill ~ 0 + group + x", {}),
    ("glm", "ill ~ x + group + `has gaps`", {}),
    ("glm", "ill ~ x + group", {"link": "probit", "weights": "w"}),
    ("glm", "ill ~ x", {"link": "cloglog"}),
    ("glm", "cbind(visits, time) ~ x + group", {}),
    ("glm", "visits ~ x + offset(log(time))", {"family": "quasipoisson"}),
    ("glm", "visits ~ x", {"family": "negative_binomial", "theta": 2}),
    ("glm", "time ~ x + group", {"family": "gamma", "link": "log"}),
    ("cox", "Surv(time, ill) ~ x + group + `has gaps`", {}),
    ("cox", "Surv(time) ~ x + offset(w)", {"ties": "breslow"}),
    ("cox", "Surv(time, ill) ~ x + year + strata(group)", {"weights": "w"}),
]


def fitted(model, formula, options):
    with quietly():
        return getattr(farr, model)(formula, study(), **options)


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case[1])
def test_quick_refits_are_the_refits(case):
    fit, rng = fitted(*case), np.random.default_rng(1)
    samples = [rng.choice(fit.row_index, len(fit.row_index)) for _ in range(3)]
    samples.append(fit.row_index[7:])
    for sample, quick in zip(samples, quick_refits(fit, samples), strict=True):
        again = fit.refit(resample=sample)
        assert np.abs((quick - np.asarray(again.coef)) / np.asarray(again.se)).max() < 1e-8
        if fit.has_mean:
            in_sample = predicted_means(fit, quick)[np.searchsorted(fit.row_index, sample)]
            assert in_sample == pytest.approx(again.fitted())


def test_a_far_row_overflows_in_silence():
    far = study().with_columns(x=pl.when(pl.int_range(pl.len()) == 0).then(-5000).otherwise("x"))
    fit = farr.glm("ill ~ x", far)
    assert farr.bootstrap(fit, draws=5).failed == 0
    assert predicted_means(fit, np.asarray(fit.coef))[0] == 0


@pytest.mark.parametrize(
    "case",
    [
        ("lm", "y ~ ns(x, 3)", {}),
        ("lm", "scale(y) ~ x", {}),
        ("lm", "y ~ x + I(2 * x)", {}),
        ("lm", "y ~ x + (1 | site)", {}),
        ("glm", "ill ~ x", {"firth": True}),
        ("glm", "ill ~ group", {"link": "log"}),
        ("glm", "visits ~ x", {"family": "negative_binomial"}),
        ("glm", "ill ~ x + strata(site)", {}),
        ("cox", "Surv(time, ill) ~ x", {"ties": "exact"}),
        ("cox", "Surv(w / 2, time, ill) ~ x", {}),
    ],
    ids=lambda case: case[1],
)
def test_other_models_are_left_to_the_refit(case):
    fit = fitted(*case)
    assert list(quick_refits(fit, [fit.row_index[5:]])) == [None]


@pytest.mark.parametrize(
    "case",
    [
        ("lm", "y ~ x + rare", {}),
        ("lm", "I(rare == 'yes') ~ x", {}),
        ("glm", "ill ~ x + rare", {}),
        ("glm", "ill ~ x + rare", {"cluster": "site"}),
        ("glm", "visits ~ rare", {"family": "poisson"}),
        ("cox", "Surv(time, ill) ~ x + rare + strata(group)", {}),
    ],
    ids=lambda case: case[1],
)
def test_lost_levels_failures_and_separation_are_counted_alike(case, monkeypatch):
    fit = fitted(*case)
    with quietly():
        quick = farr.bootstrap(fit, draws=40)
        monkeypatch.setattr(tuning, "resampled_columns", 0)
        monkeypatch.setattr(tuning, "resampled_values", 1)
        slow = farr.bootstrap(fit, draws=40)
    assert slow.failed + slow.lost_level + slow.separated > 0
    assert quick.notes == slow.notes
    np.testing.assert_allclose(quick.replicates, slow.replicates, rtol=1e-7, atol=1e-9)
