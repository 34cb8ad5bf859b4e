"""What is drawn is what was fitted."""

import io
import subprocess
import sys
import warnings

import matplotlib.style
import numpy as np
import polars as pl
import pytest
from matplotlib import font_manager
from matplotlib.text import Text
from numpy.testing import assert_allclose
from PIL import Image
from scipy.stats import chi2

import farr

COHORT = farr.example("cohort").head(600).drop_nulls(["bmi", "sbp"])
LINEAR = farr.lm("sbp ~ age * sex", COHORT)
LOGISTIC = farr.glm("diabetes ~ age + smoking", COHORT)
COX = farr.cox("Surv(years, died) ~ treatment", COHORT)
FIGURES = ["estimate", "conf_low", "conf_high"]


def drawn(figure, role, panel=0):
    return [line.get_xydata().T for line in figure.axes[panel].lines if line.get_gid() == role]


def texts(figure):
    return [" ".join(text.get_text().split()) for text in figure.findobj(Text)]


def estimates(figure):
    values = drawn(figure, "estimates")[0][0]
    return values[~np.isnan(values)]


def test_each_group_has_its_rows_line_and_band():
    figure = farr.plot(LINEAR, "fit", level=0.9)
    for i, sex in enumerate(["female", "male"]):
        x, y = drawn(figure, "curve")[i]
        expected = LINEAR.predict({"age": x, "sex": [sex] * len(x)}, level=0.9)
        assert_allclose(y, expected["estimate"])
        edge = figure.axes[0].collections[i].get_paths()[0].vertices[:, 1]
        assert_allclose(
            [edge.min(), edge.max()], [expected["conf_low"].min(), expected["conf_high"].max()]
        )
        assert_allclose(drawn(figure, "rows")[i].T, COHORT.filter(sex=sex).select("age", "sbp"))


def test_an_adjusted_line_passes_through_the_means():
    x, y = drawn(farr.plot(farr.lm("sbp ~ age + smoking + bmi", COHORT), x="age"), "curve")[0]
    assert_allclose(np.interp(COHORT["age"].mean(), x, y), COHORT["sbp"].mean())


def test_segments_are_residuals():
    fit = farr.lm("plasma_volume ~ weight", "example:plasma")
    segments = np.array(farr.plot(fit, "residuals").axes[0].collections[0].get_segments())
    assert_allclose(np.sort(segments[:, 1, 1] - segments[:, 0, 1]), np.sort(fit.residuals()))


def test_proportions_and_chances():
    shares = COHORT.group_by("smoking").agg((pl.col("diabetes") == "yes").mean()).sort("smoking")
    assert_allclose(drawn(farr.plot(LOGISTIC, x="smoking"), "observed")[0][1], shares["diabetes"])
    for fit in (farr.ordinal("response ~ age", COHORT), farr.multinomial("care ~ age", COHORT)):
        figure = farr.plot(fit)
        for i, (x, y) in enumerate(drawn(figure, "curve")):
            expected = fit.predict({"age": x})[i::3]
            assert_allclose(y, expected["estimate"])
            edge = figure.axes[0].collections[2 * i + 1].get_paths()[0].vertices[:, 1]
            assert_allclose(edge.max(), expected["conf_high"].max())


def test_survival_curves_and_numbers_at_risk():
    times, y = drawn(farr.plot(COX), "curve")[1]
    assert_allclose(y, COX.predict({"treatment": ["drug"]}, times=times)["estimate"])
    curves = farr.kaplan_meier("Surv(years, died) ~ sex", COHORT)
    figure = farr.plot(curves)
    assert_allclose(drawn(figure, "curve")[1][1][1:], curves.tidy().filter(sex="male")["estimate"])
    for text in figure.axes[1].texts:
        time, group = text.get_position()
        left = COHORT.filter(pl.col("years") >= time, sex=["female", "male"][group])
        assert int(text.get_text()) == len(left)


def test_forests_show_ratios_per_step():
    figure = farr.plot(LOGISTIC, per={"age": 10}, units={"age": "years"})
    assert_allclose(estimates(figure), np.exp(np.asarray(LOGISTIC.coef)[1:] * [10, 1, 1]))
    assert figure.axes[0].get_xscale() == "log"
    assert {"Age, per 10 years", "Reference"} <= set(texts(figure))
    groups = farr.subgroups(LOGISTIC, "age", by="sex")
    expected = np.exp(10 * groups.tidy().select(FIGURES).to_numpy())
    overall = LOGISTIC.tidy().filter(term="age").select(FIGURES).to_numpy()
    expected = np.vstack([np.exp(10 * overall), expected])
    figure = farr.plot(groups, per={"age": 10})
    assert_allclose(estimates(figure), expected[:, 0])
    bars = [s[:, 0] for s in figure.axes[0].collections[-1].get_segments() if len(s)]
    assert_allclose(bars, expected[:, 1:])


def test_a_logged_exposure_is_per_doubling_in_every_plot():
    fit = farr.lm("log(sbp) ~ log(bmi) + age", COHORT)
    expected = 2 ** fit.coef["log(bmi)"]
    assert_allclose(estimates(farr.plot(fit))[0], expected)
    assert_allclose(estimates(farr.plot(farr.confounding(fit, "bmi")))[1], expected)


def test_other_results_are_drawn_as_they_were_estimated():
    means = farr.means(LOGISTIC, "smoking")
    contrast = farr.contrast(LOGISTIC, {"age": 70}, {"age": 50})
    for result in (means, means.pairs(), contrast, farr.marginal(LOGISTIC, "smoking")):
        assert_allclose(estimates(farr.plot(result)), result.tidy(result.is_log)["estimate"])
    test = farr.t_test("sbp ~ sex", COHORT)
    assert_allclose(estimates(farr.plot(test, "forest")), test.estimate)
    curve = farr.dose_response(LOGISTIC, "age")
    assert_allclose(drawn(farr.plot(curve), "curve")[0][1], curve.tidy(True)["estimate"])
    x, y = drawn(farr.plot(LOGISTIC, "roc"), "curve")[0]
    assert_allclose(-np.trapezoid(y, x), farr.roc(LOGISTIC).estimate)
    bars = farr.plot(farr.crosstab("diabetes ~ sex", COHORT)).axes[0].patches
    assert_allclose(bars[-1].get_height(), (COHORT.filter(sex="male")["diabetes"] == "yes").mean())
    matrix = farr.cor(COHORT, columns=["age", "sbp"])
    assert f"{matrix['age', 'sbp']:.2f}" in texts(farr.plot(matrix))


def test_boxes_have_the_medians():
    medians = COHORT.group_by("smoking").agg(pl.col("sbp").median()).sort("smoking")["sbp"]
    assert_allclose([y[0] for _, y in drawn(farr.plot("sbp ~ smoking", COHORT), "median")], medians)
    described = farr.plot(farr.describe(COHORT, by="smoking"), x="sbp")
    assert_allclose([x[0] for x, _ in drawn(described, "median")], medians)


def test_diagnostics_show_the_influence_measures():
    figure, rows = farr.plot(farr.check(LINEAR)), farr.influence(LINEAR).tidy()
    assert_allclose(drawn(figure, "rows", -1)[0].T, rows.select("hat", "std_resid"))
    assert f"row {rows.sort('cooks_d')['row'][-1]}" in texts(figure)
    left = COX.residuals("schoenfeld").ravel()
    scaled = COX.coef["treatmentdrug"] + len(left) * COX.se["treatmentdrug"] ** 2 * left
    assert_allclose(drawn(farr.plot(COX, "diagnostics"), "rows", -1)[0][1], scaled)


def test_a_contour_lies_where_the_likelihood_has_fallen_that_far():
    fit = farr.glm("diabetes ~ age", COHORT)
    contour = farr.plot(fit, "likelihood").axes[0].collections[0].get_paths()[2]
    points = contour.vertices[contour.codes != contour.CLOSEPOLY]
    falls = [2 * (fit.log_likelihood() - fit.log_likelihood(point)) for point in points]
    assert_allclose(falls, chi2.ppf(0.95, 2), rtol=0.02)


def test_large_data_keeps_its_extremes_and_its_rare_groups():
    rng, size = np.random.default_rng(1), 200_000
    x, group = rng.normal(size=size), np.arange(size) % 2
    y = x + rng.normal(size=size)
    y[123_457], group[[5, 77, 150_001]] = 40, 2
    data = {"x": x, "y": y, "g": group, "event": y > 1}
    figure = farr.plot(farr.lm("y ~ x", data))
    shown = drawn(figure, "rows")[0]
    assert shown.shape[1] < 2200
    assert_allclose(np.sort(shown[1])[-10:], np.sort(y)[-10:])
    assert "Of 200,000 rows" in figure.caption
    rare = drawn(farr.plot("y ~ factor(g)", data), "median")[2][1][0]
    assert rare == np.median(y[group == 2])
    fit = farr.glm("event ~ x", data)
    false, true = drawn(farr.plot(fit, "roc"), "curve")[0]
    assert_allclose(np.trapezoid(true, false), farr.roc(fit).estimate, atol=1e-3)


def test_estimates_that_are_not_finite_are_named():
    data = COHORT.with_columns(
        twice=2 * pl.col("bmi"), sure=(pl.col("diabetes") == "yes") & (pl.col("age") > 70)
    )
    with pytest.warns(farr.FarrWarning):
        fit = farr.glm("diabetes ~ bmi + twice + sure", data)
    assert {"Not estimable", "Infinite (separation)"} <= set(texts(farr.plot(fit)))


def test_text_stays_text_and_inside_the_figure():
    odd = {"female": "_first", "male": r"$\oops$ <b>"}
    labels = {"sex": odd, "age": "age at a long-awaited visit " * 6}
    single = farr.contrast(LOGISTIC, {"age": 70}, {"age": 50})
    for result, kind in ((LINEAR, "fit"), (LINEAR, "forest"), (single, None)):
        figure = farr.plot(result, kind, labels=labels)
        figure.draw_without_rendering()
        assert kind is None or set(odd.values()) <= set(texts(figure))
        box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert min(box.x0, box.y0, width - box.x1, height - box.y1) >= 0


def test_a_character_that_no_font_has_warns_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        farr.plot(COX, labels={"treatment": "drug \U0010fff0"}).png()
    assert [own.category for own in caught] == [farr.FarrWarning]


def test_saving(tmp_path):
    figure = farr.plot(COX, "forest")
    for name, start in (("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.PDF", b"%PDF")):
        figure.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(farr.FarrError, match="svg"):
        figure.save(tmp_path / "a.doc")
    assert figure._repr_png_()[1]["alt"] == figure.caption


def test_matplotlib_is_left_as_it_was():
    code = (
        "import sys, matplotlib as m, farr; before = [*dict.items(m.rcParams)];"
        "farr.plot('BP ~ Age', 'example:bp_age').png();"
        "assert [*dict.items(m.rcParams)] == before and 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("result", "kind", "options", "message"),
    [
        (LINEAR, "roc", {}, "kind= can be 'forest'"),
        (LINEAR, "fit", {"x": "agee"}, "Did you mean age"),
        (LINEAR, "fit", {"by": "age"}, "has groups"),
        (LINEAR, "fit", {"x": ["age", "sex"]}, "one name"),
        (LINEAR, "forest", {"by": "sex"}, "takes no by"),
        (LINEAR, "likelihood", {"x": "age"}, "two finite"),
        (COX, "dose_response", {}, "needs a measurement"),
        ("sbp ~ sex", None, {}, "formula and data"),
        (farr.kruskal_test("sbp ~ smoking", COHORT), "forest", {}, "no interval to draw"),
        ("Surv(years, died) ~ sex", COHORT, {}, "kaplan_meier"),
        (COHORT, None, {}, "plot takes a fit"),
    ],
)
def test_what_cannot_be_drawn_says_what_can(result, kind, options, message):
    with pytest.raises(farr.FarrError, match=message):
        farr.plot(result, kind, **options)


@pytest.mark.parametrize("kind", ["fit", "forest", "diagnostics"])
def test_the_users_style_changes_no_picture(kind):
    plain = farr.plot(LINEAR, kind).png()
    own = {"text.usetex": True, "font.size": 30, "savefig.transparent": True, "axes.grid": True}
    with matplotlib.style.context(["dark_background", own | {"savefig.bbox": "tight"}]):
        assert farr.plot(LINEAR, kind).png() == plain
        assert matplotlib.rcParams["text.usetex"]


def test_a_font_is_found_whatever_its_weight(monkeypatch, caplog):
    """Of Matplotlib's own fonts, STIX has a letter that the default lacks."""
    manager = font_manager.fontManager
    file = font_manager.findfont("STIXGeneral")
    default = [font for font in manager.ttflist if font.name == "DejaVu Sans"]
    medium = font_manager.FontEntry(str(file), name="Medium only", weight=500, size="scalable")
    monkeypatch.setattr(manager, "ttflist", [*default, medium])
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    figure = farr.plot(COX, labels={"treatment": "drug \N{HIRAGANA LETTER NO}"})
    figure.png()
    assert figure.axes[0].xaxis.label.get_fontfamily() == ["DejaVu Sans", "Medium only"]
    assert not caplog.records


def test_a_png_has_the_pixels_that_savefig_gives():
    saved = io.BytesIO()
    farr.plot(COX).savefig(saved, dpi=200)
    found, expected = (Image.open(file) for file in (io.BytesIO(farr.plot(COX).png()), saved))
    assert found.tobytes() == expected.convert("RGB").tobytes()


def test_panels_are_lettered_and_coefficients_are_named_in_words():
    figure = farr.plot(COX, "diagnostics")
    assert [axes.get_title("left") for axes in figure.axes] == list("ABCD")
    assert "(D) scaled Schoenfeld" in figure.caption
    assert "Log hazard ratio: treatment (drug vs control)" in texts(figure)
    fit = farr.multinomial("care ~ age * smoking", COHORT)
    pair = ["nursing:age", "nursing:age:smokingcurrent"]
    caption = farr.plot(fit, "likelihood", x=pair).caption
    assert "age \N{MULTIPLICATION SIGN} smoking (current vs never), for nursing" in caption


def test_a_slope_is_not_lost_on_the_null_line():
    data = COHORT.with_columns(days=pl.col("age") * 365, eons=pl.col("age") / 1e4)
    fit = farr.glm("diabetes ~ days + smoking", data)
    figure = farr.plot(fit)
    assert "Days, per 10,000 units" in texts(figure)
    assert_allclose(estimates(figure)[0], np.exp(1e4 * fit.coef["days"]))
    assert "Days, per unit" in texts(farr.plot(fit, per={"days": 1}))
    assert "Eons, per 0.001 units" in texts(farr.plot(farr.lm("sbp ~ eons + sex", data)))


def test_the_plot_of_a_crosstab_uses_the_labels_of_its_data():
    data = farr.labelled(COHORT, {"sex": "gender"})
    assert "gender" in farr.plot(farr.crosstab("sex ~ smoking", data)).caption


@pytest.mark.parametrize("per", [1e-300, 1e300])
def test_rates_whose_variance_is_beyond_a_double_are_refused(per):
    with pytest.raises(farr.FarrError, match="ordinary size"):
        farr.plot(farr.rates("Surv(years, died) ~ sex", COHORT, per=per))
