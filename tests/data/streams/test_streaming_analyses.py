"""Analyses and predictions give the same answers in memory, from disk and on a cluster."""

import io
import warnings

import numpy as np
import polars as pl
import pytest
from parts import ROWS, write_parts
from polars.testing import assert_frame_equal

import farr
from farr.core.tuning import tuning
from farr.data.streams.table import StoredColumn
from farr.diagnostics.plot_data.bins import risk_bins
from farr.diagnostics.plot_data.residuals import residual_rows
from farr.effects import column_statistics as census
from farr.models import predict as forecasts
from farr.models.frames import model_frame as sample

pytestmark = pytest.mark.usefixtures("quiet")

MODELS = {
    "linear": lambda d: farr.lm("y ~ arm + ns(x, 3) + gappy", d, weights="w"),
    "logistic": lambda d: farr.glm("sick ~ arm + x + log(dose + 1)", d, cluster="clinic"),
    "separated": lambda d: farr.glm("I(sick & stage < 8) ~ arm + x + factor(stage)", d),
    "ordinal": lambda d: farr.ordinal("grade ~ arm + x", d, subset="w > 0"),
    "multinomial": lambda d: farr.multinomial("grade ~ arm + x", d),
    "cox": lambda d: farr.cox("Surv(time, sick) ~ arm + x + gappy + strata(w)", d),
}
ANALYSES = {
    "anova": lambda fit: farr.anova(fit, type=2),
    "marginal": lambda fit: farr.marginal(fit, "arm"),
    "means": lambda fit: farr.means(fit, "arm"),
    "subgroups": lambda fit: farr.subgroups(fit, "arm", "dose > 20"),
    "separate": lambda fit: farr.subgroups(fit, "arm", "w", separate=True),
    "dose_response": lambda fit: farr.dose_response(fit, "x"),
    "confounding": lambda fit: farr.confounding(fit, "arm"),
    "check": farr.check,
    "influence": farr.influence,
    "regression_table": farr.regression_table,
}


def answers(fit, analyses):
    found = {"explain": str(farr.explain(fit)), "predict": fit.predict()}
    for name, analyse in analyses.items():
        try:
            found[name] = analyse(fit).tidy()
        except farr.FarrError as error:
            found[name] = str(error)
    return found


def assert_same(found, expected):
    for name, answer in expected.items():
        if isinstance(answer, str):
            assert found[name] == answer
        else:
            assert_frame_equal(found[name], answer, rel_tol=1e-6, abs_tol=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_analyses_stream_without_loading_a_column(model, forms, awkward, as_large, monkeypatch):
    expected = answers(MODELS[model](awkward), ANALYSES)
    assert sum(isinstance(answer, str) for answer in expected.values()) <= 3
    as_large(1500)
    fit = MODELS[model](forms["parquet"])
    if model != "linear":  # a refit learns its knots from the column
        whole = StoredColumn.whole  # the check of independence holds a column that names groups
        monkeypatch.setattr(
            StoredColumn, "whole", lambda c: whole(c) if c.key == "clinic" else pytest.fail(c.key)
        )
    assert_same(answers(fit, ANALYSES), expected)


@pytest.mark.parametrize(
    ("model", "names"), [("linear", ["subgroups", "dose_response"]), ("cox", ["check"])]
)
def test_analyses_run_on_a_cluster(model, names, forms, awkward, as_large, client):
    analyses = {name: ANALYSES[name] for name in names}
    expected = answers(MODELS[model](awkward), analyses)
    as_large(1500)
    fit = MODELS[model](farr.scan(forms["parquet"], client=client))
    assert_same(answers(fit, analyses), expected)


def test_pictures_show_the_same_rows_and_bins(forms, awkward, as_large, monkeypatch):
    def shown(data):
        fit = MODELS["logistic"](data)
        return residual_rows(fit, []).columns, risk_bins(fit, 10).mean

    as_large()
    monkeypatch.setattr(tuning, "pilot_rows", sample.PILOT_ROWS)  # enough to place bins by
    for found, expected in zip(shown(forms["parquet"]), shown(awkward), strict=True):
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("most", [10, 10**6])
@pytest.mark.parametrize("column", ["x", "dose"])
def test_a_census_is_exact(column, most, forms, awkward, as_large, monkeypatch):
    as_large()
    monkeypatch.setattr(tuning, "max_counted_values", most)
    rows = farr.lm("y ~ x + dose", forms["parquet"], weights="w").blocks
    found, values = census.column_statistics(rows, column), awkward.filter(pl.col("w") > 0)[column]
    shares = [0, 0.013, 0.5, 0.99, 1]
    assert found.quantiles(shares) == pytest.approx(np.quantile(values, shares), rel=1e-14)
    assert np.array_equal(found.distinct, np.unique(values))
    assert (found.mean(), found.std(1)) == pytest.approx((values.mean(), values.std()))
    assert (found.min(), found.max()) == (values.min(), values.max())


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("model", ["linear", "multinomial", "cox"])
def test_predictions_stream_to_a_file(model, suffix, forms, awkward, as_large, tmp_path):
    times, path = [20, 50] if model == "cox" else None, tmp_path / f"out{suffix}"
    fit = MODELS[model](awkward)
    own, new = (fit.predict(rows, times=times) for rows in (None, awkward))
    numbers = (fit.row_index + 1).repeat(len(own) // len(fit.row_index))
    as_large()
    fit = MODELS[model](forms["parquet"])
    fit.save_predictions(path, times=times)
    assert np.array_equal(farr.read(path)["row"], numbers)
    assert farr.read(path)["conf_low"].to_numpy() == pytest.approx(own["conf_low"].to_numpy())
    fit.save_predictions(path, forms["csv"], times=times)
    saved = farr.read(path)
    assert saved[:: len(new) // ROWS].select("arm", "dose").equals(awkward["arm", "dose"])
    assert_frame_equal(saved["estimate", "conf_low"], new["estimate", "conf_low"])
    assert list(tmp_path.iterdir()) == [path]


def test_each_warning_comes_once_with_its_total(forms, awkward, as_large):
    fit = farr.lm("y ~ x + log(60 - x)", awkward.filter(pl.col("x").is_between(40, 59)))
    as_large()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit.predict(
            write_parts(awkward.filter(pl.col("x") != 60), forms["csv"].parent / "n", ".csv")
        )
    x = awkward["x"].filter(awkward["x"] != 60)
    undefined, outside = (str(warning.message) for warning in caught)
    assert f"in {(x > 60).sum()} new rows, first in row {(x < 60).sum() + 1}," in undefined
    assert f"in {(~x.is_between(40, 59)).sum()} rows ({x[0]} in row 1)" in outside


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_interruption_leaves_the_old_file(suffix, forms, as_large, tmp_path, monkeypatch):
    def interrupted(figures, places, *_):
        if places[0] > ROWS // 2:
            raise KeyboardInterrupt
        return figures

    as_large()
    monkeypatch.setattr(forecasts, "_labelled", interrupted)
    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        farr.lm("y ~ x", forms["parquet"]).save_predictions(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_the_command_streams_and_shows_a_glimpse(forms, as_large, run, tmp_path, monkeypatch):
    arguments = ["predict", "y ~ x + gappy", forms["one.csv"]]
    text, table = run(*arguments).stdout, run(*arguments, "--format", "csv").stdout
    as_large()
    expected = pl.read_csv(io.StringIO(table))
    assert_frame_equal(pl.read_csv(run(*arguments, "--format", "csv").stdout.encode()), expected)
    assert run(*arguments, "-o", tmp_path / "out.parquet").exit_code == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    made, labelled = [], forecasts._labelled
    monkeypatch.setattr(forecasts, "_labelled", lambda *a: made.append(a) or labelled(*a))
    assert run(*arguments).stdout == text
    assert len(made) == 1
