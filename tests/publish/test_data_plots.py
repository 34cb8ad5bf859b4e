"""What is drawn is what the data holds."""

import datetime
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageShow

import farr
from farr.core.tuning import tuning

COHORT = farr.example("cohort").head(600)
WEIGHTED = COHORT.with_columns(w=pl.col("age") * 37 % 5 + 1.0)
SURVEY = farr.survey(WEIGHTED, "w")


def drawn(figure, role, panel=0):
    return [artist for artist in figure.axes[panel].get_children() if artist.get_gid() == role]


def texts(figure):
    return " | ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def bins(figure, panel=0):
    return drawn(figure, "bins", panel)[0].get_data()[:2]


def medians(figure):
    return [line.get_ydata()[0] for line in drawn(figure, "median")]


@pytest.mark.parametrize(
    ("formula", "options", "start"),
    [
        ("~ sbp", {}, "Histogram of sbp."),
        ("sbp ~ 1", {"kind": "box"}, "sbp: boxes"),
        ("~ sbp", {"by": "sex"}, "Histogram of sbp by sex."),
        ("~ died", {}, "The number and share in each group of died."),
        ("sbp ~ died", {}, "sbp by died: boxes"),
        ("died ~ sbp", {}, "sbp by died: boxes"),
        ("sex ~ sbp", {}, "sbp by sex: boxes"),
        ("sbp ~ sex + age", {}, "sbp against age by sex."),
        ("sbp ~ age | sex", {}, "sbp against age by sex."),
        ("sbp ~ sex", {"kind": "scatter"}, "sbp against sex."),
        ("care ~ site", {"by": "sex"}, "The share in each category of care, by site and sex."),
    ],
)
def test_the_types_choose_the_chart(formula, options, start):
    assert farr.plot(formula, COHORT, **options).caption.startswith(start)


def test_a_histogram_counts_every_row_and_says_which_are_missing():
    figure = farr.plot("~ bmi", COHORT, labels={"bmi": "BMI"}, units={"bmi": "kg/m²"})
    (heights, edges), values = bins(figure), COHORT["bmi"].drop_nulls()
    assert_array_equal(heights, np.histogram(values, edges.round(4))[0])
    assert heights.sum() == len(values)
    left_out = f"n = {len(values)}. Left out: {600 - len(values)} with no value of BMI."
    assert figure.caption.endswith(left_out)
    assert left_out in texts(figure)
    assert figure.axes[0].get_xlabel() == "BMI (kg/m²)"


def test_whole_numbers_and_decimals_fall_in_their_own_bins():
    heights, edges = bins(farr.plot("~ k", {"k": np.arange(900) % 9}))
    assert (list(heights), edges[0]) == ([100] * 9, -0.5)
    assert set(bins(farr.plot("~ x", {"x": np.arange(1000) % 10 / 10}))[0]) == {100}


def test_bars_are_counts_or_shares_of_the_groups_that_have_rows():
    bars = farr.plot("~ smoking", COHORT, subset="smoking != 'former'").axes[0].patches
    counts = [len(COHORT.filter(smoking=level)) for level in ("never", "current")]
    assert [bar.get_height() for bar in bars] == counts
    bars = farr.plot("diabetes ~ smoking + sex", COHORT).axes[1].patches
    chosen = COHORT.filter(sex="male", smoking="current")
    assert_allclose(bars[-1].get_height(), (chosen["diabetes"] == "yes").mean())


def test_a_surveys_weights_count_as_repeated_rows():
    repeated = WEIGHTED[np.repeat(np.arange(600), WEIGHTED["w"].cast(int))]
    shares, edges = bins(farr.plot("~ sbp", SURVEY))
    assert_allclose(shares, np.histogram(repeated["sbp"], edges)[0] / len(repeated))
    found, expected = (farr.plot("care ~ sex", d).axes[0].patches for d in (SURVEY, repeated))
    assert_allclose([bar.get_height() for bar in found], [bar.get_height() for bar in expected])
    described = farr.describe(SURVEY, "crp", by="sex").tidy()
    assert_allclose(medians(farr.plot("crp ~ sex", SURVEY)), described["median"])
    areas = farr.plot("sbp ~ age", SURVEY).axes[0].collections[0].get_sizes()
    assert_allclose(areas / areas.mean(), WEIGHTED["w"] / WEIGHTED["w"].mean())


def test_imputed_sets_stop():
    with pytest.raises(farr.FarrError, match="imputed sets"):
        farr.plot("~ bmi", farr.impute(COHORT, ["bmi", "age"], m=2))


def test_blocks_change_nothing(monkeypatch):
    whole = bins(farr.plot("~ sbp", COHORT, by="sex"), 1), medians(farr.plot("sbp ~ site", COHORT))
    monkeypatch.setattr(tuning, "max_block_rows", 64)
    assert_allclose(bins(farr.plot("~ sbp", COHORT, by="sex"), 1)[0], whole[0][0])
    assert medians(farr.plot("sbp ~ site", COHORT)) == whole[1]


def test_many_rows_are_thinned_and_the_picture_says_so():
    x, y = np.random.default_rng(1).normal(size=(2, 100_000))
    figure = farr.plot("y ~ x", {"x": x, "y": y})
    shown = drawn(figure, "rows")[0].get_ydata()
    assert len(shown) < 2200
    assert shown.max() == y.max()
    assert "Of 100,000 rows" in texts(figure)


def test_dates_are_drawn_as_dates():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(3 * i) for i in range(300)]
    for column in (days, list(map(str, days))):
        figure = farr.plot("~ admitted", {"admitted": column})
        figure.draw_without_rendering()
        assert "| 2021 |" in texts(figure)
        assert figure.axes[0].get_xlabel() == "Admitted"
    assert "2020-01-04" in texts(farr.plot("y ~ day", {"y": range(20), "day": days[:2] * 10}))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("~ id", {}),
        ("sbp ~ id", {"subset": "id < 3"}),
        ("sbp ~ factor(id)", {}),
        ("~ who", {}),
        ("sbp ~ factor(who)", {}),
        ("sbp ~ age", {"by": "who"}),
    ],
)
def test_identifiers_are_not_drawn(formula, options):
    data = COHORT.with_columns(who="PT" + (pl.col("id") % 40).cast(str))
    with pytest.raises(farr.FarrError, match="identif"):
        farr.plot(formula, data, **options)


def test_an_identifier_in_a_condition_is_withheld():
    figure = farr.plot("sbp ~ I(id == 417)", COHORT, subset="id != 418")
    assert not {"417", "418"} & set((texts(figure) + figure.caption).replace(")", " ").split())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ 1", {}, "one to three"),
        ("sbp ~ age + bmi", {}, r"cut\(bmi, 4\)"),
        ("~ sex", {"kind": "histogram"}, "can be 'bar'"),
        ("~ sbp", {"subset": "age > 200"}, "No rows are left"),
        ("~ sbp", {"title": 3}, "are text"),
        ("~ I(sbp * 1e305)", {}, "too large"),
        ("sex ~ age", {"id": "id"}, "need a measurement"),
    ],
)
def test_what_cannot_be_drawn_says_why(formula, options, message):
    with pytest.raises(farr.FarrError, match=message):
        farr.plot(formula, COHORT, **options)


def test_a_test_draws_its_data():
    test = farr.t_test("sbp ~ sex", COHORT, subset="age > 60")
    figure, rows = farr.plot(test), COHORT.filter(pl.col("age") > 60)
    assert medians(figure) == [rows.filter(sex=s)["sbp"].median() for s in ("female", "male")]
    assert_allclose(-np.diff(drawn(figure, "means")[0].get_ydata()), test.estimate)
    assert "Welch two-sample t-test, p" in texts(figure)
    assert medians(farr.plot(farr.kruskal_test([1, 2, 9], [3, 4, 8], [2, 7, 7]))) == [2, 4, 7]
    points = drawn(farr.plot(farr.cor_test("sbp ~ age", COHORT)), "rows")[0].get_xydata()
    assert_allclose(points, COHORT.select("age", "sbp"))
    paired = farr.wilcoxon_test("~ sbp + sbp_before", COHORT.head(80), paired=True)
    lines = np.array(drawn(farr.plot(paired), "pairs")[0].get_segments())
    assert_allclose(lines[..., 1], COHORT.head(80).select("sbp_before", "sbp"))


def test_a_pickled_test_holds_no_rows_and_draws_its_estimate():
    saved = pickle.dumps(farr.t_test("sbp ~ sex", COHORT))
    assert b"Selection" not in saved
    assert drawn(farr.plot(pickle.loads(saved)), "estimates")


def test_any_plot_takes_a_title_and_labels():
    curves = farr.kaplan_meier("Surv(years, died) ~ sex", COHORT)
    figure = farr.plot(curves, title=r"Cost in $\US$", xlabel="Follow-up", ylabel="")
    figure.draw_without_rendering()
    assert figure.get_suptitle() == r"Cost in $\US$"
    assert [(a.get_xlabel(), a.get_ylabel()) for a in figure.axes] == [("Follow-up", ""), ("", "")]


def test_show_uses_the_notebook_or_a_viewer(monkeypatch):
    figure, seen = farr.plot("~ sex", COHORT), []
    monkeypatch.setattr(ImageShow, "show", lambda image: seen.append(image.width))
    with pytest.raises(farr.FarrError, match="no image viewer"):
        figure.show()
    notebook = SimpleNamespace(display=SimpleNamespace(display=seen.append))
    monkeypatch.setitem(sys.modules, "ipykernel", notebook)
    monkeypatch.setitem(sys.modules, "IPython", notebook)
    figure.show()
    assert seen == [1280, figure]


def test_the_command_writes_a_figure(run, tmp_path):
    path = tmp_path / "figure.svg"
    options = ["--by", "sex", "--kind", "box", "--title", "Pressure", "--unit", "sbp=mmHg"]
    assert (
        "sbp (mmHg) by sex" in run("plot", "~ sbp", "example:cohort", *options, "-o", path).stdout
    )
    assert "Pressure" in path.read_text("utf-8")
    run("cor-test", "sbp ~ age", "example:cohort", "--plot", path)
    assert "n = 2,000" in path.read_text("utf-8")
