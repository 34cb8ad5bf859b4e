"""Linear mixed models and MMRM on awkward data. R's numbers are in reference/topics."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference.cases import table

import farr

SLOPES = "y ~ arm + years + (years | id)"
FORMULAS = [
    SLOPES,
    "y ~ arm + years + (1 | id) + (1 | rater)",
    "y ~ arm + years + us(visit | id)",
    "y ~ arm + years + ar1(visit | id)",
]


@pytest.fixture
def d():
    return table("followup")


def figures(fit):
    return fit.tidy().select("estimate", "std_error", "df").to_numpy()


def with_visits(d, *names):
    return d.with_columns(pl.col("visit").replace(["v1", "v2", "v3", "v4"], names))


@pytest.mark.parametrize("formula", FORMULAS)
def test_order_of_rows_and_names_of_people_do_not_matter(d, formula):
    changed = d.sort("y").with_columns(id=pl.format("P{}", 1000 - pl.col("id")))
    assert_allclose(figures(farr.lm(formula, changed)), figures(farr.lm(formula, d)), 1e-5)


@pytest.mark.parametrize("formula", FORMULAS)
def test_dates_in_days_and_an_outcome_in_millions(d, formula):
    changed = d.with_columns(years=pl.col("years") * 365 + 738_000, y=pl.col("y") * 1e6 + 1e10)
    units = np.array([[1e6, 1e6, 1], [1e6, 1e6, 1], [1e6 / 365, 1e6 / 365, 1]])
    expected = figures(farr.lm(formula, d))[1:] * units
    assert_allclose(figures(farr.lm(formula, changed))[1:], expected, 1e-5)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_streamed_file_gives_the_same_fit(d, formula, as_large, tmp_path):
    expected = figures(farr.lm(formula, d))
    d.write_parquet(path := tmp_path / "d.parquet", row_group_size=25)
    as_large(25)
    fit = farr.lm(formula, path)
    assert fit.table.is_streamed
    assert_allclose(figures(fit), expected, 1e-5)


@pytest.mark.parametrize("formula", [SLOPES, FORMULAS[2]])
def test_dask_gives_the_same_fit(d, formula, client, tmp_path):
    for i, part in enumerate(d.iter_slices(40)):
        part.write_parquet(tmp_path / f"{i}.parquet")
    fit = farr.lm(formula, tmp_path, client=client)
    assert_allclose(figures(fit), figures(farr.lm(formula, d)), 1e-5)


def test_a_variance_of_zero_gives_least_squares(d):
    with pytest.warns(farr.FarrWarning, match="estimated at 0"):
        fit = farr.lm("noise ~ years + (1 | site)", d)
    plain = farr.lm("noise ~ years", d)
    assert_allclose([fit.coef, fit.se], [plain.coef, plain.se], 1e-7)


def test_uncorrelated_effects_of_a_factor_are_those_of_its_indicators(d):
    d = d.with_columns(late=pl.col("years") > 1.5, x=(pl.col("years") > 1.5).cast(int))
    expected = figures(farr.lm("y ~ years + (1 | id) + (0 + x | id)", d))
    assert_allclose(figures(farr.lm("y ~ years + (late || id)", d)), expected, 1e-6)


def test_rows_with_no_id_are_left_out_and_counted(d):
    fit = farr.lm(SLOPES, d.with_columns(id=pl.when(pl.col("years") < 3).then("id")))
    assert fit.rows.missing["id"] == (d["years"] >= 3).sum()
    assert_allclose(figures(fit), figures(farr.lm(SLOPES, d, subset="years < 3")), 1e-6)


def test_visits_in_text_are_put_in_order_of_time(d):
    expected = figures(farr.lm(FORMULAS[3], d))
    weeks = with_visits(d, "week -2", "week 4", "week 10", "week 12")
    assert_allclose(figures(farr.lm(FORMULAS[3], weeks)), expected, 1e-6)
    words = with_visits(d, "start", "early", "late", "end")
    with pytest.raises(farr.FarrError, match="order of time"):
        farr.lm(FORMULAS[3], words)
    stated = (
        'y ~ arm + years + ar1(factor(visit, levels = c("start", "early", "late", "end")) | id)'
    )
    assert_allclose(figures(farr.lm(stated, words)), expected, 1e-6)


def test_ids_that_start_again_at_each_site(d):
    d = d.with_columns(id="number")
    with pytest.warns(farr.FarrWarning, match="write site:id"):
        farr.lm("y ~ visit + (1 | id)", d)
    with pytest.raises(farr.FarrError, match="write site:id"):
        farr.lm("y ~ visit + us(visit | id)", d)
    assert "site:id, 36" in str(farr.lm("y ~ visit + (1 | site:id)", d))


@pytest.mark.parametrize(
    ("formula", "subset", "note"),
    [
        ("noise ~ years + (years | site)", None, "perfectly correlated"),
        ("y ~ years + (1 | site)", 'site %in% c("c", "d")', "only 2 groups"),
        ("y ~ years + (age | id)", None, "age never changes within id"),
    ],
)
def test_a_doubtful_fit_says_why(d, quiet, formula, subset, note):
    assert note in " ".join(farr.lm(formula, d, subset=subset).notes)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ age + (1 | id)", {"subset": 'visit == "v1"'}, "has one row"),
        ("y ~ age + cs(visit | number:site:rater:visit)", {}, "has one row"),
        ("y ~ years + (1 | site)", {"subset": 'site == "c"'}, "only one group"),
        ("y ~ years + (visit || id)", {}, "144 random effects for 114 rows"),
        ("y ~ site + (1 | site)", {}, "both a fixed term and a random intercept"),
        ("y ~ years + (1 | id) + (1 | site:number)", {}, "same groups"),
        ("age ~ years + (1 | id)", {}, "never changes within a group"),
        ('I(y * (visit != "v1")) ~ visit + us(visit | id)', {}, "same outcome for all"),
        (SLOPES, {"weights": "age * 1.37"}, "Sampling or propensity weights"),
        (SLOPES, {"vcov": "HC3"}, "no HC3"),
        (SLOPES, {"cluster": "rater"}, "id crosses rater"),
    ],
)
def test_a_model_that_cannot_be_fitted_names_the_cause(d, formula, options, cause):
    with pytest.raises(farr.FarrError, match=cause):
        farr.lm(formula, d, **options)


@pytest.mark.parametrize(
    ("function", "outcome"),
    [("ordinal", "w"), ("multinomial", "arm"), ("cox", "Surv(age, w > 2)"), ("t_test", "y")],
)
def test_other_functions_refuse_a_random_term(d, function, outcome):
    with pytest.raises(farr.FarrError, match="random term"):
        getattr(farr, function)(f"{outcome} ~ years + (1 | id)", d)


@pytest.mark.parametrize("formula", [SLOPES, "y ~ 1 + (1 | id)"])
def test_stata_layout_shows_the_variances(d, formula):
    assert "Residual" in str(farr.lm(formula, d).summary("stata"))


def test_intervals_cover_with_12_unequal_clusters(quiet):
    rng, runs = np.random.default_rng(3), 400
    site = np.repeat(range(12), [3, 4, 5, 6, 8, 10, 12, 15, 18, 20, 25, 30])
    data = {"site": site, "treated": site % 2, "x": rng.normal(size=len(site))}
    covered = np.zeros(3)
    for _ in range(runs):
        y = rng.normal(0, 0.5, 12)[site] + rng.normal(size=len(site))
        rows = farr.lm("y ~ treated + x + (1 | site)", data | {"y": y}).tidy()
        covered += (rows["conf_low"] * rows["conf_high"] < 0).to_numpy()
    assert_allclose(covered / runs, 0.95, atol=3 * np.sqrt(0.95 * 0.05 / runs))
