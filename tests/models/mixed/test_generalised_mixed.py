"""Properties of generalised linear mixed models, and the traps in their data."""

import numpy as np
import polars as pl
import pytest
from reference.cases import table
from scipy import integrate, stats

import farr
from farr.models.mixed import laplace, quadrature

SHARE = "cbind(hits, trials - hits) ~ arm + time + "
TERMS = ["(1 | id)", "(time | id)", "(time | id) + (1 | rater)"]


@pytest.fixture
def data():
    return table("nested_counts")


def assert_same(first, second, scale=1):
    np.testing.assert_allclose(np.asarray(first.coef) * scale, second.coef, rtol=1e-6)
    np.testing.assert_allclose(np.asarray(first.se) * scale, second.se, rtol=1e-5)


@pytest.mark.parametrize("terms", TERMS)
def test_row_order_units_and_blocks_do_not_matter(data, terms, monkeypatch):
    fit = farr.glm(SHARE + terms, data)
    monkeypatch.setattr(quadrature, "BLOCK_ROWS", 20)
    monkeypatch.setattr(laplace, "DENSE_VALUES", 100)
    in_days = data.reverse().with_columns(pl.col("time") * 365, id=pl.format("p{}", "id"))
    assert_same(farr.glm(SHARE + terms, in_days), fit, np.array([1, 1, 365]))


@pytest.mark.filterwarnings("ignore:.*repeat those of another")
@pytest.mark.parametrize("terms", TERMS[:2])
def test_whole_weights_are_repeated_rows(data, terms):
    data = data.with_columns(w=pl.col("trials") % 4)
    repeated = data[np.repeat(range(len(data)), data["w"])]
    formula = "ill ~ arm + time + " + terms
    assert_same(farr.glm(formula, data, weights="w"), farr.glm(formula, repeated))


def test_the_likelihood_is_the_integral(data):
    fit = farr.glm("count ~ time + (1 | id)", data, "negative_binomial", quadrature=31)
    theta, sd = fit.glance()["theta"], fit.model.covariances[0].matrix.item() ** 0.5

    def integrand(u, counts, time):
        mean = np.exp(fit.coef["(Intercept)"] + fit.coef["time"] * time + sd * u)
        return stats.nbinom.pmf(counts, theta, theta / (theta + mean)).prod() * np.exp(-u * u / 2)

    grid = np.linspace(-7, 7, 71)
    people = (rows.select("count", "time").to_numpy().T for rows in data.partition_by("id"))
    each = [integrate.trapezoid([integrand(u, *rows) for u in grid], grid) for rows in people]
    assert fit.glance()["log_lik"] == pytest.approx(np.log(each / np.sqrt(2 * np.pi)).sum(), 1e-8)


def test_the_default_takes_as_many_points_as_the_estimates_need():
    rng = np.random.default_rng(3)
    person, x = np.repeat(range(200), 4), rng.normal(size=800)
    y = rng.random(800) < farr.expit(x + 4 * rng.normal(size=200)[person] - 1)
    data = pl.DataFrame({"y": y, "x": x, "id": person})
    fits = [farr.glm("y ~ x + (1 | id)", data, quadrature=points) for points in (None, 100, 1)]
    default, exact, rough = (np.asarray(fit.coef) / np.asarray(fits[1].se) for fit in fits)
    assert np.abs(default - exact).max() < 0.01 < 0.1 < np.abs(rough - exact).max()
    assert "adaptive Gauss-Hermite quadrature with" in str(fits[0])
    assert "Laplace's approximation" in str(fits[2])


@pytest.mark.parametrize("terms", ["(1 | id)", "(1 | id) + (1 | other)"])
def test_a_variance_of_zero_gives_the_plain_fit(terms):
    y, x = np.tile([0, 1, 0, 1, 1, 0, 1, 1], 12), np.tile(np.repeat([0, 1], 4), 12)
    data = pl.DataFrame(
        {"y": y, "x": x, "id": np.repeat(range(12), 8), "other": np.arange(96) // 16}
    )
    data = data.with_columns(y=pl.col("y") * (1 - ((pl.int_range(96) % 8) == 1)))
    with pytest.warns(farr.FarrWarning, match="estimated at 0"):
        assert_same(farr.glm("y ~ x + " + terms, data), farr.glm("y ~ x", data))


def test_counts_with_no_overdispersion_give_the_poisson_fit(data):
    with pytest.warns(farr.FarrWarning, match="theta is infinite"):
        fit = farr.glm(
            "hits ~ time + (1 | id)",
            data.with_columns(hits=pl.col("id") % 9 + pl.col("ill")),
            "negative_binomial",
        )
    assert fit.glance()["theta"] == np.inf


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("ill ~ time + (1 | row)", {}, "never differs within a group"),
        ("I(id > 90) ~ time + (1 | id)", {}, "never differs within a group"),
        ("ill ~ I(ill * (time > 2)) + (1 | id)", {}, "Separation"),
        ("ill ~ time + (time | id)", {"quadrature": 7}, "one random effect"),
        ("ill ~ time + (1 | id)", {"quadrature": 0}, "from 1 to 100"),
        ("ill ~ time", {"quadrature": 7}, "with a random term"),
        ("ill ~ time + (1 | id)", {"link": "log"}, "out of its range"),
        ("ill ~ time + (1 | id)", {"firth": True}, "Firth"),
        ("ill ~ time + (1 | id)", {"cluster": "site"}, "Robust errors"),
        ("ill ~ time + (1 | id)", {"family": "poisson"}, "yes/no"),
        ("ill ~ time + (1 | id)", {"weights": "time + 1"}, "sampling weights"),
        ("count ~ time + (1 | id)", {"family": "quasipoisson"}, "negative_binomial"),
        ("time ~ arm + (1 | id)", {"family": "gaussian"}, "linear mixed model"),
        ("ill ~ time + us(arm | id)", {}, "for a linear model"),
    ],
)
def test_what_cannot_be_fitted_names_the_cause(data, formula, options, cause):
    with pytest.raises(farr.FarrError, match=cause):
        farr.glm(formula, data.with_row_index("row"), **options)


def test_intervals_cover_with_twelve_clusters():
    rng, person, covered = np.random.default_rng(8), np.repeat(range(12), 20), []
    for _ in range(150):
        x = rng.normal(size=240)
        y = rng.poisson(np.exp(0.3 * x + 0.5 * rng.normal(size=12)[person]))
        fit = farr.glm("y ~ x + (1 | id)", {"y": y, "x": x, "id": person}, "poisson", quadrature=1)
        covered.append(abs(fit.coef["x"] - 0.3) < 1.96 * fit.se["x"])
    assert 0.91 < np.mean(covered) < 0.99


def clinics(seed, size=12, sd=0.6):
    rng, clinic = np.random.default_rng(seed), np.repeat(np.arange(size), 20)
    x, shift = rng.normal(size=len(clinic)), sd * rng.normal(size=size)[clinic]
    y = rng.poisson(np.exp(0.5 * (clinic % 2) + 0.1 * x + shift))
    return {"clinic": clinic, "arm": clinic % 2, "x": x, "y": y}


@pytest.mark.filterwarnings("ignore::farr.FarrWarning")
@pytest.mark.parametrize(
    ("terms", "df"),
    [
        ("arm + x + (1 | clinic)", [10, 10, 227]),
        ("arm + I(1e6 * x) + I(2 * arm) + (1 | clinic)", [10, 10, 227, np.nan]),
        ("arm * x + (1 | clinic)", [10, 10, 226, 226]),
        ("arm * x + (x | clinic)", [10, 10, 10, 10]),
    ],
)
def test_few_groups_get_between_within_degrees_of_freedom(terms, df):
    fit = farr.glm("y ~ " + terms, clinics(1), "poisson")
    table = fit.tidy()
    np.testing.assert_array_equal(table["df"].to_numpy(), df)
    assert table["p_value"][1] == pytest.approx(2 * stats.t.sf(abs(table["statistic"][1]), 10))
    if not np.isnan(df).any():
        assert farr.anova(fit).tidy()["denominator_df"].to_list()[:2] == df[1:3]
    assert "df" not in fit.refit(df="z").tidy().columns


@pytest.mark.filterwarnings("ignore::farr.FarrWarning")
def test_intervals_cover_with_twelve_groups():
    fits = (farr.glm("y ~ arm + (1 | clinic)", clinics(seed), "poisson") for seed in range(200))
    rows = [fit.tidy().row(1, named=True) for fit in fits]
    assert np.mean([row["conf_low"] < 0.5 < row["conf_high"] for row in rows]) > 0.92


@pytest.mark.parametrize("seed", range(4))
def test_groups_whose_counts_differ_ten_thousandfold(seed):
    fit = farr.glm("y ~ x + (1 | clinic)", clinics(seed, 60, sd=4), "poisson")
    assert abs(fit.coef["x"] - 0.1) < 4 * fit.se["x"]
    assert 3 < farr.variance_components(fit).tidy()["sd"][0] < 5.5


def test_one_row_in_each_group_stops_a_negative_binomial_model():
    with pytest.raises(farr.FarrError, match="one row"):
        farr.glm("y ~ arm + (1 | row)", clinics(1) | {"row": range(240)}, "negative_binomial")


def test_a_report_asks_for_no_figure_that_a_mixed_model_lacks(recwarn):
    farr.report(farr.glm("I(y > 1) ~ arm + x + (1 | clinic)", clinics(1)), exposure="arm")
    assert not [w for w in recwarn if "figure" in str(w.message)]


@pytest.mark.filterwarnings("ignore::farr.FarrWarning")
def test_a_slope_that_does_not_vary_leaves_the_intercepts_error_with_huge_counts():
    rng, group = np.random.default_rng(2), np.repeat(range(20), 6)
    x = rng.normal(size=120)
    y = rng.poisson(1e7 * np.exp(0.3 * x + 0.5 * rng.normal(size=20)[group]))
    plain, with_slope = (
        farr.glm(f"y ~ x + {term}", {"y": y, "x": x, "g": group}, "poisson", quadrature=1)
        for term in ("(1 | g)", "(x || g)")
    )
    assert with_slope.se["(Intercept)"] == pytest.approx(plain.se["(Intercept)"], rel=1e-4)
