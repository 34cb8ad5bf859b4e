"""`augment`, `confint` and the printed intervals, in every kind of model."""

import numpy as np
import polars as pl
import pytest

import farr

pytestmark = pytest.mark.usefixtures("quiet")
COHORT = farr.example("cohort").head(400)
COHORT = COHORT.with_columns(
    set=pl.col("id") // 8, cause=pl.col("died") * (1 + pl.col("id") % 2), trials=pl.lit(40)
)
# Each fit, and what it observes.
FITS = {
    "lm": (lambda: farr.lm("log(sbp) ~ bmi", COHORT, subset="age > 45"), pl.col("sbp").log()),
    "survey": (lambda: farr.lm("sbp ~ bmi", farr.survey(COHORT, weights="age")), "sbp"),
    "mixed": (lambda: farr.lm("sbp ~ bmi + (1 | set)", COHORT), "sbp"),
    "event": (lambda: farr.glm("sex ~ bmi", COHORT, event="female"), pl.col("sex") == "female"),
    "trials": (
        lambda: farr.glm("cbind(admissions, trials - admissions) ~ bmi", COHORT),
        pl.col("admissions") / 40,
    ),
    "glmm": (lambda: farr.glm("died ~ bmi + (1 | site)", COHORT), "died"),
    "gee": (lambda: farr.gee("died ~ bmi", COHORT, cluster="set"), "died"),
    "matched": (lambda: farr.glm("died ~ bmi + strata(set)", COHORT), "died"),
    "cox": (lambda: farr.cox("Surv(years, died) ~ bmi", COHORT), "died"),
    "fine_gray": (
        lambda: farr.fine_gray("Surv(years, cause) ~ bmi", COHORT, event=2),
        pl.col("cause") == 2,
    ),
    "ordinal": (lambda: farr.ordinal("response ~ bmi", COHORT), None),
    "multinomial": (lambda: farr.multinomial("response ~ bmi", COHORT, reference="partial"), None),
}


@pytest.mark.parametrize("name", FITS)
def test_each_row_is_its_own(name):
    make, observed = FITS[name]
    fit = make()
    table, whole = fit.augment("id"), fit.augment(["ID"], all_rows=True)
    own = COHORT[table["row"] - 1]
    assert table["id"].equals(own["id"])
    if observed is None:
        expected = own["response"].cast(pl.String) == table["outcome"]
        np.testing.assert_allclose(table.select(pl.sum("fitted").over("row")), 1)
    else:
        expected = own.select(observed).to_series()
    np.testing.assert_allclose(table["observed"], expected.cast(float))
    np.testing.assert_allclose(table["observed"] - table["fitted"], table["residual"], atol=1e-12)
    assert whole["id"].unique(maintain_order=True).equals(COHORT["id"])
    assert len(table) < len(whole)
    assert whole.drop_nulls("fitted").equals(table)
    assert fit.confint(0.9).equals(fit.tidy(0.9).select(*fit.confint().columns))
    assert "With 95% confidence intervals:" in str(fit)


def test_columns_follow_the_rows_that_were_kept():
    data = farr.keep(COHORT.rename({"age": "fitted"}), "id > 100")
    table = farr.lm("sbp ~ sex", data).augment(["id", "fitted"])
    assert table.columns == ["id", "fitted_", "row", "observed", "fitted", "residual"]
    assert table.row(0)[:3] == (101, COHORT["age"][100], 1)


def test_what_stops():
    with pytest.raises(farr.FarrError, match="Did you mean age"):
        farr.lm("sbp ~ sex", COHORT).augment("agee")
    pooled = farr.lm("sbp ~ bmi", farr.impute(COHORT, ["bmi", "sbp"], m=2, seed=1))
    with pytest.raises(farr.FarrError, match="pooled over imputed sets"):
        pooled.augment()
    assert len(next(pooled.sets()).augment("bmi").drop_nulls()) == len(COHORT)


def test_a_narrow_interval_is_printed_with_enough_digits():
    fit = farr.lm("y ~ 1", {"y": [12345.11, 12345.12, 12345.13]})
    assert "(Intercept)  12345.120  12345.095  12345.145" in str(fit)
