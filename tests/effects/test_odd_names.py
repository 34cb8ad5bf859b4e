"""Columns whose names a formula has to escape."""

import numpy as np
import pytest

import farr
from farr.core.errors import quietly
from farr.formula.syntax import quoted


@pytest.mark.parametrize("name", ["q`t", "a\\b", "`q", "q`", "two words"])
def test_an_exposure_may_have_any_name(name):
    rng = np.random.default_rng(1)
    data = {"y": rng.normal(size=60), "z": rng.normal(size=60), "x": ["a", "b"] * 30}
    odd = {name if column == "x" else column: values for column, values in data.items()}
    with quietly():
        plain = farr.report(data, "y", "x", ["z", "x:z"], control="b")
        found = farr.report(odd, "y", name, ["z", f"{quoted(name)}:z"], control="b")
        assert list(found.fit.coef.values()) == pytest.approx(list(plain.fit.coef.values()))
        fit, expected = farr.lm(f"y ~ {quoted(name)}", odd), farr.lm("y ~ x", data)
        for spelt in (name, quoted(name)):
            assert "estimate" in farr.report(odd, "y", spelt).answer
            means = farr.means(fit, spelt).tidy()["estimate"]
            assert means.equals(farr.means(expected, "x").tidy()["estimate"])
