import numpy as np
import pytest

import farr
from farr.display import numbers


def test_the_summary_states_rows_and_references(trial):
    fit = farr.lm("y ~ arm + gappy", trial, subset="x > 40", weights="w - 1")
    inside = trial.filter(trial["x"] > 40)
    gaps, weightless = inside["gappy"].null_count(), (inside.drop_nulls()["w"] == 1).sum()
    for style in ("r", "stata"):
        text = " ".join(fit.summary(style).split())
        assert f"Rows: {len(inside) - gaps - weightless} used of 400;" in text
        assert (
            f"{gaps} dropped for missing values (gappy: {gaps}); {weightless} with weight 0" in text
        )
        assert "Reference levels: arm = control" in text


def test_labels_stay_text_in_a_notebook():
    data = {"<i>y": [1, 2, 4, 3, 6, 9], "g": ["<script>", "a & b"] * 3}
    fit = farr.lm("`<i>y` ~ g", data)
    for result in (fit, fit.summary("stata"), farr.anova(fit), fit.vcov()):
        html = result._repr_html_()
        assert "<script>" not in html
        assert "<i>" not in html
    assert '<td style="text-align:left">ga &amp; b</td>' in fit._repr_html_()


def test_wide_letters_keep_columns_in_line():
    fit = farr.lm(
        "y ~ 나이 + agee", {"y": [1, 2, 4, 3], "나이": [1, 20, 35, 7], "agee": [3, 1, 4, 15]}
    )
    rows = [line for line in str(fit).splitlines() if line.startswith(("나이", "agee"))]
    assert len(rows) == 4  # among the coefficients, and among their intervals
    korean, latin = rows[:2]
    assert korean.index(".") + 2 == latin.index(".")


def test_vcov_is_a_mapping_and_an_array(trial):
    fit = farr.lm("y ~ x + z", trial)
    vcov = fit.vcov()
    assert vcov["x", "z"] == vcov["z"]["x"] == np.asarray(vcov)[1, 2]
    np.testing.assert_allclose(np.sqrt(np.diag(vcov)), list(fit.se.values()))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.1417377, ".1417377"),
        (-0.0150140, "-.015014"),
        (-17.104843, "-17.10484"),
        (9.99999999, "10"),
        (1200.0, "1200"),
        (1234567.8, "1234568"),
        (123456789.0, "1.23e+08"),
        (0.00000123, "1.23e-06"),
    ],
)
def test_stata_general_format(value, text):
    assert numbers.stata_general(value) == text
