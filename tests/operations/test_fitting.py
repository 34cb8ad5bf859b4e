"""A model that is chosen from its outcome is fitted exactly as if it had been named."""

import polars as pl
import pytest

import farr
from farr.operations.fitting import fit_model

pytestmark = pytest.mark.usefixtures("quiet")
IMPUTED = {"columns": ["sbp", "died", "years", "bmi", "age", "diabetes"], "m": 2, "iterations": 2}
SURVEY = {"weights": "w", "strata": "sex", "psu": "clinic"}


def stacked(rows):
    sets = [rows.with_columns(pl.col("bmi", "sbp").fill_null(k), k=k) for k in (25, 26)]
    return pl.concat(sets).with_columns(k=pl.col("k") - 24)


PREPARED = {
    "plain": lambda d: d,
    "derive": lambda d: farr.derive(d, bmi="bmi - mean(age)"),
    "keep": lambda d: farr.keep(d, "age > 50"),
    "survey": lambda d: farr.survey(d, **SURVEY),
    "survey, keep": lambda d: farr.keep(farr.survey(d, **SURVEY), "age > 50"),
    "propensity": lambda d: farr.propensity("diabetes ~ age", d, trim=0.02),
    "match": lambda d: farr.match("diabetes ~ age", d),
    "impute": lambda d: farr.impute(d, **IMPUTED),
    "imputed": lambda d: farr.imputed(stacked(d), "k"),
    "impute, derive": lambda d: farr.derive(farr.impute(d, **IMPUTED), bmi="bmi / 5"),
    "impute, keep": lambda d: farr.keep(farr.impute(d, **IMPUTED), "age > 50"),
    "survey, impute": lambda d: farr.impute(farr.survey(d, **SURVEY), **IMPUTED),
    "impute, propensity": lambda d: farr.propensity("diabetes ~ bmi", farr.impute(d, **IMPUTED)),
}


@pytest.fixture(scope="module")
def rows():
    row = pl.int_range(pl.len())
    rows = farr.example("cohort").head(400).with_columns(w=1.5 + row % 5, clinic=row % 20)
    return rows.with_columns(pl.when(row % 17 > 0).then("sbp").alias("sbp"))


@pytest.mark.parametrize("steps", PREPARED)
@pytest.mark.parametrize(
    ("model", "outcome"), [("lm", "sbp"), ("glm", "died"), ("cox", "Surv(years, died)")]
)
def test_the_chosen_model_is_the_named_one(rows, steps, model, outcome):
    data, formula = PREPARED[steps](rows), f"{outcome} ~ diabetes + ns(age, 2) + bmi"
    source = farr.scan(data) if isinstance(data, pl.DataFrame) else data
    chosen, named = fit_model(formula, source, {}), getattr(farr, model)(formula, source)
    assert str(chosen) == str(named)
    assert str(farr.flow(chosen)) == str(farr.flow(named))


@pytest.mark.parametrize("steps", ["survey", "propensity", "match"])
@pytest.mark.parametrize("vcov", ["model", "HC1"])
def test_a_design_keeps_its_own_errors(rows, steps, vcov):
    with pytest.raises(farr.FarrError, match="the errors are settled"):
        fit_model("sbp ~ diabetes", PREPARED[steps](rows), {"vcov": vcov})
