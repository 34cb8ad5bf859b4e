"""Newton's method tells a maximum from a slope that flattens out."""

import numpy as np
import pytest

from farr.engine.newton import Point, maximise


def binomial(events, others):
    def objective(log_odds):
        risk, rest = 1 / (1 + np.exp(-log_odds)), 1 / (1 + np.exp(log_odds))
        value = -events * np.logaddexp(0, -log_odds) - others * np.logaddexp(0, log_odds)
        information = (events + others) * risk * rest
        return Point(float(value[0]), events * rest - others * risk, information[None])

    return objective


@pytest.mark.parametrize("precision", [1e-4, 1e-8])
@pytest.mark.parametrize(("events", "others"), [(50, 50), (51, 49), (3, 7), (0.01, 0.02)])
def test_a_finite_maximum_is_converged_from_any_start(events, others, precision):
    for start in np.linspace(-2, 2, 40):
        found = maximise(binomial(events, others), np.array([start]), precision)
        assert found.status == "converged"
        assert found.parameters[0] == pytest.approx(np.log(events / others), abs=precision)


@pytest.mark.parametrize("precision", [1e-4, 1e-8])
@pytest.mark.parametrize("start", [-2.0, 0.0, 5.0, 40.0])
def test_no_maximum_is_diverging(start, precision):
    assert maximise(binomial(10, 0), np.array([start]), precision).status == "diverging"
