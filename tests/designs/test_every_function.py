"""Each public function honours a survey, propensity weights and matching, or else stops."""

import re
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import farr
from farr.core import public

pytestmark = pytest.mark.usefixtures("quiet")
SCORE = "treatment ~ age + sbp_before"
TABLE = {"formula": "diabetes ~ treatment"}
GROUPS = {"formula": "sbp ~ treatment"}
SURVIVAL = "Surv(years, died) ~ treatment"
CAUSES = "Surv(years, cause) ~ sex"

# Each is given an object with the `data`, and its fits.
WITH_ERRORS = {
    "lm": lambda s: s.lm,
    "glm": lambda s: s.glm,
    "cox": lambda s: s.cox,
    "ordinal": lambda s: s.ordinal,
    "multinomial": lambda s: farr.multinomial("care ~ treatment", s.data),
    "gee": lambda s: farr.gee("sbp ~ treatment", s.data, cluster="unit", family="gaussian"),
    "variance_components": lambda s: farr.variance_components(farr.lm("sbp ~ (1 | unit)", s.data)),
    "random_effects": lambda s: farr.random_effects(farr.lm("sbp ~ (1 | unit)", s.data)),
    "kaplan_meier": lambda s: farr.kaplan_meier("Surv(years, died) ~ 1", s.data),
    "cumulative_incidence": lambda s: farr.cumulative_incidence(CAUSES, s.data, event=1),
    "mean_cumulative_count": lambda s: farr.mean_cumulative_count(SURVIVAL, s.data, id="id"),
    "gray_test": lambda s: farr.gray_test(CAUSES, s.data, event=1),
    "fine_gray": lambda s: farr.fine_gray(CAUSES, s.data, event=1),
    "prevalence": lambda s: farr.prevalence("diabetes ~ treatment", s.data),
    "rates": lambda s: farr.rates(SURVIVAL, s.data),
    "chisq_test": lambda s: farr.chisq_test(**TABLE, data=s.data),
    "fisher_test": lambda s: farr.fisher_test(**TABLE, data=s.data),
    "mcnemar_test": lambda s: farr.mcnemar_test(formula="I(sbp > 140) ~ I(age > 60)", data=s.data),
    "mantel_haenszel_test": lambda s: farr.mantel_haenszel_test(**TABLE, data=s.data, strata="sex"),
    "trend_test": lambda s: farr.trend_test(formula="diabetes ~ response", data=s.data),
    "odds_ratio": lambda s: farr.odds_ratio(**TABLE, data=s.data),
    "risk_ratio": lambda s: farr.risk_ratio(**TABLE, data=s.data),
    "risk_difference": lambda s: farr.risk_difference(**TABLE, data=s.data),
    "binom_test": lambda s: farr.binom_test(formula="diabetes ~ 1", data=s.data),
    "prop_test": lambda s: farr.prop_test(**TABLE, data=s.data),
    "cor_test": lambda s: farr.cor_test(formula="sbp ~ age", data=s.data),
    "logrank_test": lambda s: farr.logrank_test(formula=SURVIVAL, data=s.data),
    "oneway_test": lambda s: farr.oneway_test(**GROUPS, data=s.data),
    "t_test": lambda s: farr.t_test(**GROUPS, data=s.data),
    "kruskal_test": lambda s: farr.kruskal_test(**GROUPS, data=s.data),
    "dunn_test": lambda s: farr.dunn_test(**GROUPS, data=s.data),
    "shapiro_test": lambda s: farr.shapiro_test(**GROUPS, data=s.data),
    "levene_test": lambda s: farr.levene_test(**GROUPS, data=s.data),
    "friedman_test": lambda s: farr.friedman_test("~ sbp + sbp_before", s.data),
    "kappa": lambda s: farr.kappa("~ I(sbp > 140) + I(sbp_before > 140)", s.data),
    "icc": lambda s: farr.icc("~ sbp + sbp_before", s.data),
    "bland_altman": lambda s: farr.bland_altman("~ sbp + sbp_before", s.data),
    "wilcoxon_test": lambda s: farr.wilcoxon_test(**GROUPS, data=s.data),
    "anova": lambda s: farr.anova(s.glm),
    "contrast": lambda s: farr.contrast(s.lm, {"age": 60}, {"age": 50}),
    "wald_test": lambda s: farr.wald_test(s.lm, "age"),
    "means": lambda s: farr.means(s.lm, "treatment"),
    "marginal": lambda s: farr.marginal(s.glm, "treatment"),
    "subgroups": lambda s: farr.subgroups(s.glm, "treatment", "sex"),
    "dose_response": lambda s: farr.dose_response(s.lm, "age"),
    "confounding": lambda s: farr.confounding(s.lm, "treatment"),
    "roc": lambda s: farr.roc(s.glm),
    "roc_test": lambda s: farr.roc_test("diabetes ~ age + sbp", s.data),
    "diagnostic_accuracy": lambda s: farr.diagnostic_accuracy("diabetes ~ I(age > 60)", s.data),
    "validate": lambda s: farr.validate(s.glm, draws=3),
    "decision_curve": lambda s: farr.decision_curve(s.glm),
    "bootstrap": lambda s: farr.bootstrap(s.lm, draws=40),
    "e_value": lambda s: farr.e_value(s.cox, "age", rare=True),
    "regression_table": lambda s: farr.regression_table(s.lm),
    "explain": lambda s: str(farr.explain(s.lm)),
    "report": lambda s: farr.report(s.data, "sbp", "treatment", independent=True),
    "plot": lambda s: _drawn(farr.plot(farr.means(s.lm, "treatment"))),
}
DESCRIBING = {
    "describe": lambda s: farr.describe(s.data, ["sbp"]),
    "crosstab": lambda s: farr.crosstab(**TABLE, data=s.data),
    "table_one": lambda s: farr.table_one(s.data, ["sbp"], by="treatment"),
    "cor": lambda s: farr.cor(s.data, ["sbp", "age"]),
    "balance": lambda s: farr.balance(s.data),
    "baseline_hazard": lambda s: farr.baseline_hazard(s.cox),
    "check": lambda s: farr.check(s.glm),
    "influence": lambda s: farr.influence(s.glm),
    "vif": lambda s: farr.vif(s.lm),
    "ph_test": lambda s: farr.ph_test(s.cox),
    "po_test": lambda s: farr.po_test(s.ordinal),
    "cross_validate": lambda s: farr.cross_validate(s.lm, folds=2),
}
STEPS = {
    "scan": farr.scan,
    "derive": lambda data: farr.derive(data, old="age > 60"),
    "keep": lambda data: farr.keep(data, "age > 40"),
    "labelled": lambda data: farr.labelled(data, {"age": "Age"}),
    "sample": lambda data: farr.sample(data, 100, seed=1),
    "pivot_longer": lambda data: farr.pivot_longer(data, {"bp": ["sbp_before", "sbp"]}),
    "split_time": lambda data: farr.split_time("Surv(years, died)", data, at=1),
    "impute": lambda data: farr.impute(data, ["sbp", "age", "bmi", "treatment", "sbp_before"], m=2),
    "imputed": lambda data: farr.imputed(data, "half"),
    "survey": lambda data: farr.survey(data, "weight"),
    "propensity": lambda data: farr.propensity("sex ~ age", data),
    "match": lambda data: farr.match("sex ~ age", data),
}
GIVING_ROWS = {"read", "write", "flow", "missingness"}  # or counting those of the sample
WITHOUT_DATA = {
    *("FarrError", "FarrWarning", "Fit", "Test", "Random", "example", "variable_labels", "run"),
    *("cut", "expit", "logit"),
    *("power_means", "power_proportions", "power_correlation", "power_survival"),
    *("precision_mean", "precision_proportion", "distribution"),
    *(kind + family for kind in "dpq" for family in ("binom", "chisq", "f", "norm", "t")),
}


def _drawn(figure):
    axes = figure.axes[0]
    return [axes.get_xlim(), axes.get_ylim()]


class Study(SimpleNamespace):
    def __getattr__(self, model):
        outcome = {"lm": "sbp", "glm": "diabetes", "cox": "Surv(years, died)"}
        formula = f"{outcome.get(model, 'response')} ~ treatment + age"
        setattr(self, model, fit := getattr(farr, model)(formula, self.data))
        return fit


@pytest.fixture(scope="module")
def plain():
    row = pl.int_range(pl.len())
    weight = (pl.col("age") * 37 % 11 + 1) * 100.5
    return farr.example("cohort", rows=300).with_columns(
        weight=weight, cause=pl.col("died") * (1 + row % 2), unit=row % 30, half=row % 2 + 1
    )


@pytest.fixture(scope="module", params=["survey", "propensity", "match"])
def studies(request, plain):
    """With the design; with its rows or weights, but not its units; and without it."""
    if request.param == "survey":
        data, partly = farr.survey(plain, "weight", psu="unit"), farr.survey(plain, "weight")
    else:
        data = getattr(farr, request.param)(SCORE, plain, event="drug")
        partly = farr.read(data)
    return Study(data=data), Study(data=partly), Study(data=plain)


def figures(call, study):
    result = call(study)
    if hasattr(result, "tidy"):
        result = result.tidy()
    if isinstance(result, pl.DataFrame):
        return result.select(pl.selectors.numeric().cast(float).round_sig_figs(8)).write_csv()
    return re.findall(r"\d+\.\d+", str(result))


def test_every_public_name_is_listed():
    assert {*public.modules()} == {*WITH_ERRORS, *DESCRIBING, *STEPS, *GIVING_ROWS, *WITHOUT_DATA}


@pytest.mark.parametrize("name", [*WITH_ERRORS, *DESCRIBING])
def test_a_result_follows_the_design_or_stops(name, studies, monkeypatch):
    monkeypatch.setattr("farr.publish.report.sections.figure", lambda *given, **options: [])
    call, (designed, partly, ignored) = (WITH_ERRORS | DESCRIBING)[name], studies
    try:
        found = figures(call, designed)
    except farr.FarrError:
        assert name == "balance" or figures(call, ignored)  # so the design is what stopped it
        return
    assert found
    if name != "balance":  # which needs a design
        assert found != figures(call, partly if name in WITH_ERRORS else ignored)


@pytest.mark.parametrize("name", STEPS)
def test_a_step_keeps_the_design_or_stops(name, studies, plain):
    designed = studies[0]
    try:
        data = STEPS[name](designed.data)
    except farr.FarrError:
        assert STEPS[name](plain) is not None
        return
    assert farr.lm("sbp ~ treatment", data).study_design.kind is designed.lm.study_design.kind


def test_the_rows_come_with_their_weights_or_sets(studies, tmp_path):
    designed = studies[0]
    design, rows = designed.lm.study_design, farr.read(designed.data)
    column = design.weights or design.cluster
    for i, subject in enumerate([designed.data, designed.lm]):
        assert farr.read(farr.write(subject, tmp_path / f"{i}.parquet"))[column].equals(
            rows[column]
        )
    assert farr.missingness(designed.data).tidy()["missing"].sum() == sum(rows.null_count().row(0))
    assert farr.flow(designed.data).tidy()["remaining"][-1] == len(rows)


def test_one_persons_interval_does_not_depend_on_the_scale_of_weights(plain):
    equal = farr.survey(plain.with_columns(weight=500.5), "weight")
    found, expected = (
        farr.lm("sbp ~ age", data).predict({"age": [50]}, interval="prediction")["conf_low"][0]
        for data in (equal, plain)
    )
    assert found == pytest.approx(expected, rel=1e-3)


def test_a_likelihood_gives_no_confidence_region(studies):
    with pytest.raises(farr.FarrError, match="no confidence region"):
        farr.plot(studies[0].lm, "likelihood")


@pytest.mark.parametrize("name", ["influence", "ph_test", "po_test", "vif", "check"])
def test_a_diagnostic_does_not_depend_on_the_scale_of_weights(name, plain):
    first, second = (
        Study(data=farr.survey(plain.with_columns(pl.col("weight") * by), "weight", psu="unit"))
        for by in (1, 0.001)
    )
    found, expected = (
        DESCRIBING[name](s).tidy().select(pl.selectors.float()) for s in (first, second)
    )
    assert_frame_equal(found, expected, rel_tol=1e-4)


def test_a_surveys_predicted_survival_has_no_interval_that_ignores_its_units(plain):
    fit = farr.cox(SURVIVAL, farr.survey(plain, "weight", psu="unit"))
    found = fit.predict({"treatment": ["drug"]}, times=3)
    assert 0 < found["estimate"][0] < 1
    assert found["conf_low"][0] is None


@pytest.mark.parametrize("model", ["lm", "glm", "cox", "ordinal"])
def test_a_summary_has_no_figure_that_takes_rows_as_independent(studies, model):
    fit = getattr(studies[0], model)
    figures = fit.glance()
    assert figures.keys().isdisjoint({"sigma", "log_lik", "aic", "bic", "deviance", "dispersion"})
    assert ("r_squared" in figures) == (model == "lm")
    assert 0 <= figures["p_value"] <= 1
    for style in ("r", "stata"):
        assert not re.search("Residual|AIC|ikelihood|Pseudo|MSE|nan", str(fit.summary(style)))
    if model == "lm":
        assert f"on 2 and {fit.inference.df.value:.0f} DF" in str(fit)
