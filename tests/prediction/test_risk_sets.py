"""The bootstrap's quick estimates for a time to an event are those of fitted models."""

import itertools

import numpy as np
import pytest

import farr
from farr.prediction.validation import optimism
from farr.prediction.validation.follow_up import FollowUpToHorizon
from farr.prediction.validation.measures import measure
from farr.prediction.validation.predictions import PredictedOutcomes, Predicts
from farr.prediction.validation.uncertainty import SamplingScheme
from farr.stats.inversions import marked_ascents


@pytest.mark.parametrize("size", [1, 2, 17, 64, 65, 700])
def test_marked_ascents(size):
    rng = np.random.default_rng(size)
    codes, marks = rng.integers(0, size // 3 + 1, size), rng.integers(0, 2, size)
    assert marked_ascents(codes, marks) == np.triu((codes[:, None] < codes) * marks, 1).sum()


@pytest.mark.parametrize("seed", range(40))
def test_measures_are_the_same_with_and_without_their_errors(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([4, 8, 30, 300])
    risks = rng.uniform(0.05, 0.9, size).round(rng.integers(1, 4))
    times = (rng.exponential(2 / risks) + 0.5).round(rng.integers(0, 3))
    times[0], cause = 9, rng.choice(3, size, p=[0.3, 0.7, 0] if seed % 4 else [0.3, 0.5, 0.2])
    weights = rng.integers(1, 4, size) * 1.0 if seed % 3 == 0 else np.ones(size)
    followed = FollowUpToHorizon.of(times, cause == 1, cause == 2, weights, 5)
    outcome, kind = followed.event * 1.0, Predicts.RISK_BY_HORIZON
    rows = PredictedOutcomes(kind, risks, outcome, weights, np.arange(size), followed)
    for name in ("concordance", "calibration_slope"):
        expected = measure(name, rows, SamplingScheme(None, True)).estimate
        assert measure(name, rows).estimate == pytest.approx(expected, abs=1e-7, nan_ok=True)
    groups = rng.integers(0, 4, size)
    expected = [rows.some(groups == group).observed_mean for group in range(5)]
    assert followed.risks_by(groups, 5) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "options", [{}, {"ties": "breslow"}, {"offset": "z / 3"}, {"weights": "w", "cluster": "unit"}]
)
def test_quick_draws_are_those_of_refits(options, monkeypatch):
    rng, size = np.random.default_rng(2), 200
    x, z, w = rng.normal(size=size), rng.normal(size=size), rng.choice([0, 0.5, 1.7], size)
    time, died = np.ceil(rng.exponential(6 * np.exp(-x / 2))), rng.random(size) < 0.7
    x[:5] = np.nan
    data = {"x": x, "z": z, "w": w, "time": time, "died": died, "unit": np.arange(size) // 2}
    fit = farr.cox("Surv(time, died) ~ x + I(z > 0)", data, **options)
    quick = farr.validate(fit, horizon=5, draws=10).tidy()
    monkeypatch.setattr(optimism, "quick_refits", lambda *_: itertools.repeat(None))
    refitted = farr.validate(fit, horizon=5, draws=10).tidy()
    assert quick["optimism"].to_list() == pytest.approx(refitted["optimism"].to_list(), abs=1e-7)
