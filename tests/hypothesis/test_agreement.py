"""Kappa, the intraclass correlation and limits of agreement, beyond their stored R cases."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import farr

WORDS = np.array(["none", "mild", "severe", "fatal"])


@pytest.fixture(scope="module")
def rated():
    rng = np.random.default_rng(3)
    truth = rng.normal(50, 8, 90)
    return pl.DataFrame({k: truth + i + rng.normal(0, 4, 90) for i, k in enumerate("abc")})


@pytest.fixture(scope="module")
def graded(rated):
    return pl.DataFrame({c.name: np.digitize(c, [44, 51, 58]) for c in rated})


def figures(result):
    return pytest.approx(result.tidy().select(pl.selectors.float()).to_numpy(), nan_ok=True)


def same(first, second):
    return first.tidy().select(pl.selectors.float()).to_numpy() == figures(second)


def in_words(graded, dtype=pl.String):
    return pl.DataFrame([pl.Series(c.name, WORDS[c.to_numpy()], dtype) for c in graded])


@pytest.mark.parametrize("weighting", ["none", "linear", "quadratic"])
@pytest.mark.parametrize("raters", ["ab", "abc"])
def test_kappa_is_the_same_from_every_form_of_data(graded, raters, weighting):
    formula, options = f"~ {' + '.join(raters)}", {"weighting": weighting}
    expected = farr.kappa(formula, graded, **options)
    forms = [
        farr.kappa(f"~ {' + '.join(raters[::-1])}", graded.reverse(), **options),
        farr.kappa(*(graded[name].to_list() for name in raters), **options),
        farr.kappa(formula, graded.group_by(*raters).len(), weights="len", **options),
        farr.kappa(formula, graded + 8, **options),  # 10 comes after 9
        farr.kappa(formula, in_words(graded), order=WORDS, **options),
        farr.kappa(formula, in_words(graded, pl.Enum(WORDS)), **options),
    ]
    if raters == "ab":
        forms.append(farr.kappa(expected.table.tolist(), **options))
    assert all(same(found, expected) for found in forms)


def test_a_category_that_one_rater_never_used_keeps_its_place():
    first, second = [1, 1, 3, 3, 4, 4, 1], [1, 2, 2, 3, 3, 2, 1]
    table = [[2, 1, 0, 0], [0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0]]
    expected = farr.kappa(table, weighting="linear")
    for given in ((first, second), (pd.crosstab(pd.Series(first), pd.Series(second)),)):
        found = farr.kappa(*given, weighting="linear")
        assert found.table.tolist() == table
        assert same(found, expected)


def test_weights_never_take_the_order_of_the_alphabet(graded):
    words = in_words(graded)
    table = pd.crosstab(words["a"].to_numpy(), words["b"].to_numpy())
    for given in (("~ a + b", words), ("~ factor(a) + factor(b)", words), (table,)):
        with pytest.raises(farr.FarrError, match="alphabet is not assumed"):
            farr.kappa(*given, weighting="linear")
    assert same(farr.kappa("~ a + b", words), farr.kappa("~ a + b", graded))


def test_a_declared_order_that_is_also_the_alphabets_is_confirmed():
    scale = pl.Enum(["mild", "moderate", "severe"])
    first, second = (pl.Series(scale.categories[v], dtype=scale) for v in ([0, 1, 2], [0, 2, 2]))
    with pytest.warns(farr.FarrWarning, match="also that of the alphabet"):
        found = farr.kappa(first, second, weighting="linear")
    assert same(found, farr.kappa([0, 1, 2], [0, 2, 2], weighting="linear"))


def test_people_with_several_rows_are_pointed_out():
    with pytest.warns(farr.FarrWarning, match="720 rows .* id has only 193 values"):
        farr.bland_altman("~ sbp + baseline", "example:visits")
    assert not farr.bland_altman("~ sbp + baseline", "example:visits", subset="week == 2").notes


def test_a_step_that_nobody_used_is_pointed_out(graded):
    gapped = graded.select(pl.all().replace(3, 4))
    with pytest.warns(farr.FarrWarning, match=r"order=\[0, 1, 2, 3, 4\]"):
        found = farr.kappa("~ a + b", gapped, weighting="linear")
    assert same(found, farr.kappa("~ a + b", graded, weighting="linear"))
    whole_scale = farr.kappa("~ a + b", gapped, weighting="linear", order=range(5))
    a, b = gapped["a"].to_numpy(), gapped["b"].to_numpy()
    assert whole_scale.estimate == pytest.approx(1 - abs(a - b).mean() / abs(a[:, None] - b).mean())


@pytest.mark.parametrize(("second", "estimate"), [([1, 2, 1, 2], 1), ([1, 1, 1, 1], 0)])
def test_kappa_gives_no_interval_of_no_width(second, estimate):
    with pytest.warns(farr.FarrWarning, match="no standard error"):
        result = farr.kappa([1, 2, 1, 2], second)
    assert result.estimate == estimate
    assert all(map(math.isnan, result.conf_int))
    assert "nan" not in str(farr.explain(result))


@pytest.mark.parametrize("form", ["agreement", "consistency", "one_way"])
def test_icc_of_a_mean_follows_spearman_and_brown(rated, form):
    single, mean = (farr.icc("~ a + b + c", rated, form=form, average=v) for v in (False, True))
    stepped = [3 * r / (1 + 2 * r) for r in (single.estimate, *single.conf_int)]
    assert [mean.estimate, *mean.conf_int] == pytest.approx(stepped)
    assert "mean of 3 ratings" in mean.method
    assert same(farr.icc("~ c + a + b", rated.reverse() * 1e-3 + 1e4, form=form), single)


def test_only_consistency_forgives_a_shift(rated):
    agreement, consistency = (
        farr.icc("~ a + I(a + 10.1)", rated, form=form) for form in ("agreement", "consistency")
    )
    assert (consistency.estimate, consistency.conf_int) == (1, (1, 1))
    assert 0 < agreement.conf_int[0] < agreement.estimate < agreement.conf_int[1] < 1
    assert farr.icc(rated["a"], rated["a"]).conf_int == (1, 1)


@pytest.mark.parametrize("function", [farr.icc, farr.bland_altman, farr.friedman_test])
def test_a_row_for_each_measurement_gives_the_same(rated, function):
    long = rated.with_columns(who=pl.format("P{}", pl.int_range(90)))
    long = long.unpivot(["a", "b"], index="who")[1:].sample(fraction=1, shuffle=True, seed=1)
    with pytest.warns(farr.FarrWarning, match="1 of 90 subjects"):
        found = [
            function("value ~ variable | who", long),
            function("value ~ variable", long, id="who"),
        ]
    assert all(same(result, function("~ a + b", rated[1:])) for result in found)
    with pytest.raises(farr.FarrError, match="there are 2 repeats"):
        function("value ~ variable | who", pl.concat([long, long[:2]]))


def test_limits_turn_round_with_the_columns(rated):
    forward, backward = farr.bland_altman("~ a + c", rated), farr.bland_altman("~ c + a", rated)
    assert forward.bias == pytest.approx((rated["a"] - rated["c"]).mean())
    assert forward.limits == pytest.approx([-limit for limit in backward.limits[::-1]])
    assert "(c minus a)" in farr.explain(backward)
    assert farr.bland_altman("~ a + I(a + 0.1)", rated).sd == 0


def test_proportional_bias_is_said(rated):
    said = farr.explain(farr.bland_altman("~ I(1.5 * a) + b", rated))
    assert "was evidence of proportional bias, that is, that the difference rose" in said
    assert "no clear evidence of proportional" in farr.explain(farr.bland_altman("~ a + b", rated))


def test_many_pairs_are_thinned_but_keep_their_extremes():
    first, second = np.random.default_rng(1).normal(size=(2, 30_000))
    result = farr.bland_altman(first, second)
    figure = farr.plot(result)
    (dots,) = (line.get_ydata() for line in figure.axes[0].lines if line.get_gid() == "rows")
    lines = [line.get_ydata()[0] for line in figure.axes[0].lines if line.get_gid() == "limits"]
    assert len(dots) < 2100
    assert dots.max() == (first - second).max()
    assert lines == [result.bias, *result.limits]
    assert "Of 30,000 pairs" in figure.caption


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: farr.kappa("~ a", d), "two or more columns"),
        (lambda d: farr.kappa("~ a + b", d), "share their categories"),
        (lambda d: farr.kappa(["Yes", "no"], ["yes", "no"]), "spell a category differently"),
        (lambda d: farr.kappa([1, 1], [1, 1]), "at least two categories"),
        (lambda d: farr.kappa([[1, 2, 3], [4, 5, 6]]), "square"),
        (lambda d: farr.kappa([[0, 0], [0, 0]]), "no counts"),
        (lambda d: farr.kappa([1, 2, 3], [1, 2, 2], order=[1, 2]), "have 3, which order lacks"),
        (lambda d: farr.kappa([1, 2], [1, 2], order=[1, 2, 1]), "each category once"),
        (lambda d: farr.kappa(range(2000), range(2000)), "limit is 1,000"),
        (lambda d: farr.icc("a ~ b", d), "row for each subject"),
        (lambda d: farr.icc("~ a + b", d[:1]), "at least 2 subjects"),
        (lambda d: farr.icc([1, 1, 1], [2, 2, 2]), "same value"),
        (lambda d: farr.icc("~ a + b", d * 1e200), "too large"),
        (lambda d: farr.bland_altman("~ a + b + c", d), "two methods, but there are 3"),
        (lambda d: farr.bland_altman("~ a + b", d - 50, ratio=True), "above 0"),
        (lambda d: farr.bland_altman("~ a + b", d, coverage=95), "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(rated, call, message):
    with pytest.raises(farr.FarrError, match=message):
        call(rated)


def test_sentences_and_plots_take_labels(rated, graded):
    options = {"labels": {"a": "the nurse"}, "units": {"a": "kg", "b": "kg"}}
    results = [farr.kappa("~ a + b", graded), farr.icc("~ a + b", rated)]
    for result in [*results, farr.bland_altman("~ a + b", rated)]:
        axes = farr.plot(result, **options).axes[0]
        texts = [axes.get_ylabel(), *(label.get_text() for label in axes.get_xticklabels())]
        assert "he nurse" in " ".join(texts)
        assert "the nurse" in farr.explain(result, **options)


def test_the_command_takes_a_typed_table_and_an_order(run, graded, tmp_path):
    assert "Kappa: 0.4\n" in run("kappa", "20,5/10,15").stdout
    in_words(graded).write_csv(path := tmp_path / "grades.csv")
    result = run("kappa", "~ a + b", path, "--weighting", "linear", "--order", ",".join(WORDS))
    assert "Order: none < mild < severe < fatal" in result.stdout


def test_two_categories_coded_differently_get_a_warning():
    with pytest.warns(farr.FarrWarning, match="x has 1 and 2, but y has 0 and 1"):
        farr.kappa([1, 2, 2, 1, 1] * 4, [0, 1, 0, 1, 0] * 4)


@pytest.mark.parametrize("test", [farr.kruskal_test, farr.dunn_test, farr.levene_test])
def test_groups_that_share_people_get_a_warning(test):
    visits = {"id": np.arange(30) // 3, "visit": np.arange(30) % 3, "y": np.sin(np.arange(30))}
    with pytest.warns(farr.FarrWarning, match="id has only 10 values"):
        test("y ~ visit", visits)
