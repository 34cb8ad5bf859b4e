"""One follow-up or outcome, repeated on the row of each visit, is not several events."""

import numpy as np
import polars as pl
import pytest

import farr
from farr.core.messages import Option

FORMULA = "Surv(days, died) ~ smokes"


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(1)
    people = pl.DataFrame(
        {
            "id": range(80),
            "days": rng.exponential(100, 80),
            "died": rng.integers(0, 2, 80),
            "smokes": rng.integers(0, 2, 80),
            "visits": rng.integers(1, 4, 80),
        }
    )
    rows = people.join(pl.DataFrame({"period": [1, 2, 3]}), how="cross")
    return rows.filter(pl.col("period") <= pl.col("visits")).drop("visits")


def stop(function, *arguments, **options):
    with pytest.raises(farr.FarrError, match="copies of one follow-up") as caught:
        function(*arguments, **options)
    return caught.value.message


@pytest.mark.parametrize("name", ["cox", "kaplan_meier", "rates", "logrank_test"])
def test_copies_stop_and_the_remedy_works(visits, name):
    function = getattr(farr, name)
    message = stop(function, FORMULA, visits)
    first = visits.filter(period=1)
    assert f"{first['died'].sum()} events would be counted as {visits['died'].sum()}" in message
    assert message.remedies == [Option("subset", "period == 1")]
    assert (
        function(FORMULA, visits, subset="period == 1")
        .tidy()
        .equals(function(FORMULA, first).tidy())
    )


def test_a_report_knows_its_people_by_any_name(visits):
    data = visits.rename({"id": "who"})
    message = stop(farr.report, data, "Surv(days, died)", "smokes", id="who", subset="days > 5")
    assert message.remedies == [Option("subset", "(days > 5) & period == 1")]


def test_rows_that_nothing_numbers(visits):
    data = visits.drop("period")
    assert not stop(farr.cox, FORMULA, data, cluster="id").remedies
    with pytest.warns(farr.FarrWarning, match="copies of one follow-up"):  # perhaps a resample
        farr.kaplan_meier(FORMULA, data)


def test_visits_of_which_none_has_everybody(visits):
    data = visits.rename({"period": "visit"})[1:].filter(
        (pl.col("id") % 2 == 0) | (pl.col("visit") > 1)
    )
    assert not stop(farr.kaplan_meier, FORMULA, data).remedies


def test_two_eyes_that_are_censored_together_are_not_copies():
    rng = np.random.default_rng(2)
    fails, ends = rng.exponential(8, 200).round() + 1, rng.integers(1, 6, 100).repeat(2)
    eyes = {
        "id": np.arange(100).repeat(2),
        "smokes": np.tile([0, 1], 100),
        "days": np.minimum(fails, ends),
        "died": 1 * (fails <= ends),
    }
    assert farr.cox(FORMULA, eyes, cluster="id").rows.used == 200


def test_everyone_may_be_in_each_stratum_once(visits):
    fit = farr.cox(f"{FORMULA} + strata(period)", visits, cluster="id")
    assert fit.rows.used == len(visits)


def test_the_rows_left_out_are_not_called_people(visits, tmp_path):
    data = visits.with_columns(smokes=pl.when(pl.col("id") > 0).then("smokes"))
    report = farr.report(data, "Surv(days, died)", "smokes", id="id", subset="period == 1")
    assert f"79 of {len(visits)} observations" in report.answer
    report.save(tmp_path / "report.html")
    assert "Of the same participants, we excluded 1" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("outcome", ["died", "days", "grade"])
def test_a_report_stops_on_a_copied_outcome_of_any_kind(visits, outcome):
    data = visits.with_columns(grade=pl.format("g{}", pl.col("id") % 3))
    options = {"model": "multinomial"} if outcome == "grade" else {}
    with pytest.raises(farr.FarrError, match=f"80 people would be counted as {len(data)}") as stop:
        farr.report(data, outcome, "smokes", id="id", **options)
    assert stop.value.message.remedies == [Option("subset", "period == 1")]
    mended = farr.report(data, outcome, "smokes", id="id", subset="period == 1", **options)
    expected = farr.report(data.filter(period=1), outcome, "smokes", **options)
    assert mended.fit.tidy()["estimate"].to_list() == pytest.approx(expected.fit.tidy()["estimate"])


def test_every_row_of_a_copied_outcome_counts_if_asked(visits):
    data = visits.drop("period")
    with pytest.raises(farr.FarrError, match="copies of one outcome") as stop:
        farr.report(data, "died", "smokes", id="id")
    assert stop.value.message.remedies == [Option("cluster", "id")]
    assert farr.report(data, "died", "smokes", id="id", cluster="id").fit.rows.used == len(data)


def test_an_outcome_is_copied_even_if_all_who_died_have_one_row(visits):
    with pytest.raises(farr.FarrError, match="copies of one outcome"):
        farr.report(visits.filter(pl.col("period") * pl.col("died") < 2), "died", "smokes", id="id")


def test_a_few_people_whose_rows_agree_are_no_copies(visits):
    data = visits.filter((pl.col("period") == 1) | (pl.col("id") < 5))
    assert len(data) > 80
    assert farr.report(data, "died", "smokes", id="id").fit.rows.used == len(data)


@pytest.mark.parametrize("outcome", ["died", "Surv(days, died)"])
def test_a_prediction_model_is_not_developed_on_copies(visits, outcome):
    horizon = {} if outcome == "died" else {"horizon": 50}
    data = visits.rename({"id": "who"})
    with pytest.raises(farr.FarrError, match="copies of one"):
        farr.report(data, outcome, "smokes", design="prediction", id="who", **horizon)
