"""The methods paragraph, from what the fit and the study record."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from farr.core.errors import listing
from farr.data.study_design import DesignKind
from farr.display.numbers import percent
from farr.effects.group_counts import own_cluster
from farr.effects.predictors import Predictor, plain_name, plain_text, predictors_of
from farr.formula.parser import parse_expression
from farr.inference.inference import Pooled, Sandwich
from farr.models.frames.weights import WeightType
from farr.publish.privacy import in_words
from farr.publish.report.accounting import condition_name
from farr.publish.report.analysis.cut_points import cut_points
from farr.publish.report.analysis.survival_study import SurvivalStudy, hazard_name
from farr.publish.report.code.preparation import supplied_columns
from farr.publish.report.follow_up import has_rate_intervals
from farr.publish.report.study import Study
from farr.publish.report.study_designs import design_methods
from farr.publish.text.fits import adjustment, adjustment_phrase
from farr.publish.text.rounding import amount, rough
from farr.publish.text.wording import Wording, capital

_CURVES = {"ns": "a natural cubic spline", "bs": "a B-spline", "poly": "a polynomial"}
_DESIGNS = {
    "cohort": "cohort study",
    "trial": "randomised trial",
    "case_control": "case-control study",
    "cross_sectional": "cross-sectional study",
}
_WEIGHTS = {
    WeightType.FREQUENCY: ", taken as the number of people that each stands for",
    WeightType.TRIALS: ", taken as the number of people that each proportion is out of",
    WeightType.FRACTIONAL: ", which was not taken as a count of people, so counts are unweighted",
}


def methods(studies: Sequence[Study]) -> list[str]:
    """One paragraph or, for several analyses, one for each and one for what they share."""
    design = list(_design(studies[0]))
    software = software_sentence()
    each = [list(_sentences(study)) for study in studies]
    if len(studies) == 1:
        return [" ".join([*design, *each[0], software])]
    shared = [text for text in each[0][1:] if all(text in sentences for sentences in each)]
    paragraphs = [[text for text in sentences if text not in shared] for sentences in each]
    several = (
        "The participants are described as in the first analysis, but each used all who had "
        f"its own variables. No p-value was adjusted for making {len(studies)} analyses."
    )
    paragraphs[0][:0] = design
    return [" ".join(sentences) for sentences in (*paragraphs, [*shared, several, software])]


def software_sentence() -> str:
    return f"The analysis was done in Farr {version('farr')}."


def _design(study: Study) -> Iterator[str]:
    if study.design:
        matched = "matched " if study.fit.info.is_conditional else ""
        yield f"This was a {matched}{_DESIGNS[study.design]}."
    if study.wording.words.randomised:
        control = study.wording.value(study.exposure, study.exposure.levels[0])
        yield (
            "Participants were analysed in the arms to which they were randomised, and the "
            f"comparator was {control}."
        )


def _sentences(study: Study) -> Iterator[str]:
    ending = "" if study.earlier_models else adjustment(study.wording, study.others)
    yield f"The {study.relation} was estimated by {study.fit.info.method}{ending}."
    yield from _models(study)
    of_rows = (row_sentences, missing_sentences, design_methods)
    for part in (_predictors, _outcome, *of_rows, _inference, _further):
        yield from part(study)


def _models(study: Study) -> Iterator[str]:
    if not study.earlier_models:
        return
    for name, fit in {**study.earlier_models, study.model_name: study.fit}.items():
        others = [p for p in predictors_of(fit) if p.name != study.exposure.name]
        ending = adjustment_phrase(Wording(fit, study.wording.words), others)
        yield f"{name} was {ending or 'not adjusted'}."
    yield (
        f"All used the same {study.wording.words.rows}, and {study.model_name} was the main "
        "model, on which all other adjusted results rest."
    )


def form_of(predictor: Predictor) -> str | None:
    first = predictor.variables[0]
    if predictor.shape in ("groups", "slope"):
        return None if predictor.groups else "linear"
    if predictor.shape == "log":
        return "linear on the log scale"
    curve = _CURVES.get(parse_expression(first.name).value.removeprefix("splines::"))
    if curve and not predictor.variables[1:]:
        return f"{curve} with {first.width} degrees of freedom"
    return f"a curve ({' + '.join(in_words(predictor.fit, v.name) for v in predictor.variables)})"


def _predictors(study: Study) -> Iterator[str]:
    wording, fit, forms = study.wording, study.fit, dict[str, list[str]]()
    for predictor in (study.exposure, *study.others):
        if form := form_of(predictor):
            forms.setdefault(form, []).append(wording.name(predictor))
    if forms:
        each = (f"{listing(names, limit=30)} as {form}" for form, names in forms.items())
        yield f"The model treated {', and '.join(each)}."
    for predictor in (study.exposure, *study.listed_others):
        if found := cut_points(fit, predictor):
            limits = listing((rough(limit, 4) for limit in found.limits), len(found.limits))
            where = " in the first imputed set" if study.is_imputed([found.of]) else ""
            yield (
                f"Groups of {wording.words.name(found.of)} were cut at "
                f"{amount(limits, wording.words.unit(found.of))}{where}, with equal values "
                "in the lower."
            )
    yield from interaction_sentences(wording)


def interaction_sentences(wording: Wording) -> Iterator[str]:
    fit = wording.fit
    if mixed := [term for term in fit.design.terms if term.variables[1:]]:
        names = ([plain_name(fit.design.variables[name]) for name in t.variables] for t in mixed)
        pairs = listing(" with ".join(map(wording.words.name, term)) for term in names)
        yield f"It included the interaction of {pairs}."


def _outcome(study: Study) -> Iterator[str]:
    wording, fit = study.wording, study.fit
    if wording.is_logged:
        yield "The outcome was log-transformed, and estimates were transformed back."
    if fit.info.categories:
        categories = list(map(wording.category, fit.info.categories))
        if fit.coef_index.outcomes:
            yield f"Each category was compared with {categories[0]}."
        else:
            yield f"From lowest to highest, the categories were {listing(categories, limit=30)}."
    yield from fit.info.details
    if fit.info.models_incidence:
        yield "Those with a competing event stayed in the risk set, weighted for censoring."
    elif fit.info.has_competing_causes:
        yield "Follow-up was censored at competing events, so hazards are cause-specific."
    if fit.info.has_recurrent_events:
        yield "All of each person's events were counted (the Andersen-Gill model)."
    if offsets := [parse_expression(v.name) for v in fit.recipe.offsets]:
        inside = (node.children[0] if node.is_call("offset") else node for node in offsets)
        yield f"The offset was {listing(in_words(fit, node.text) for node in inside)}."


def row_sentences(study: Study) -> Iterator[str]:
    fit, recipe = study.fit, study.fit.recipe
    supplied, rows = supplied_columns(fit), capital(study.wording.words.rows)
    if recipe.subset and fit.rows.outside_subset:
        name = recipe.subset.name
        chosen = (
            "a chosen subset" if name in supplied else f"those with {condition_name(study, name)}"
        )
        yield f"The analysis was limited to {chosen}."
    if recipe.weights and not fit.study_design:
        name = recipe.weights.name
        by = "" if name in supplied else f" by {study.wording.words.name(in_words(fit, name))}"
        yield f"{rows} were weighted{by}{_WEIGHTS.get(fit.weight_type, '')}."
    if study.independent:
        yield f"{rows} were taken to be independent."


def missing_sentences(study: Study) -> Iterator[str]:
    fit, rows = study.fit, capital(study.wording.words.rows)
    if fit.rows.incomplete and study.imputations:
        yield f"{rows} who still lacked a value after imputation were left out."
    elif fit.rows.incomplete:
        yield f"{rows} with any missing value were left out (complete-case analysis)."


def _inference(study: Study) -> Iterator[str]:
    fit, measures = study.fit, study.wording.scale.measure.plural
    if fit.info.is_penalised:
        method = "the profile penalised likelihood"
        if study.adjusted.modifiers or study.exposure.shape == "curve":
            method += ", or Wald's method for a combination of coefficients"
    else:
        method = "Wald's method" if not fit.inference.df.is_finite else "the t distribution"
    yield (
        f"Results are {measures}, with {percent(study.level)} confidence intervals and two-sided "
        f"p-values from {method}."
    )
    variance = fit.inference.variance
    if isinstance(variance, Pooled):  # the imputation's own sentences give Rubin's rules
        variance = variance.within
    if study.treatment and study.treatment.cluster:
        yield "Standard errors were robust, and clustered by matched set."
    elif variance:
        yield f"Standard errors were {variance}."
    if (
        study.treatment
        and study.treatment.kind is DesignKind.PROPENSITY
        and isinstance(variance, Sandwich)
    ):
        yield "They took the weights as known, which is usually conservative."


def _subgroups(study: Study) -> str:
    if study.fit.likelihood_tests is None:
        test = "Wald"
    else:
        test = "likelihood-ratio" if not study.fit.inference.df.is_finite else "F"
    groups = listing(study.wording.words.name(plain_text(by)) for by in study.by)
    if len(study.by) > 1:
        groups += ", one at a time"
    return (
        f"Subgroup estimates came from a model with an interaction of {study.exposure_name} with "
        f"{groups}, tested by the {test} test, with no adjustment for multiple testing."
    )


def _survival(study: SurvivalStudy) -> Iterator[str]:
    if has_rate_intervals(study):
        yield "Intervals for rates are exact Poisson intervals."
    if study.curves:
        compared = ", and compared by the log-rank test" if study.logrank else ""
        compared += ", with no allowance for clusters" if own_cluster(study.fit) else ""
        yield (
            f"{capital(study.unadjusted)} survival was estimated by the Kaplan-Meier "
            f"method{compared}."
        )
    if study.incidence:
        compared = ", and compared by Gray's test" if study.gray else ""
        yield f"Cumulative incidence was estimated by the Aalen-Johansen method{compared}."
    if study.other_hazard:
        other = study.other_hazard.predictor.fit
        yield f"{hazard_name(other)}s came from {other.info.method}, with the same terms."
    if study.adjusted_risks:
        yield (
            "Adjusted risks were standardised to this sample by averaging the model's predictions "
            f"at each value of {study.exposure_name}, with intervals by the delta method."
        )
    if study.restricted_means:
        yield (
            "Because the check of proportional hazards failed, restricted mean survival times "
            "were also compared, as areas under the Kaplan-Meier curves."
        )
    if study.risk_differences is not None:
        yield "The interval for a difference in risks used Greenwood's variances."
    if study.follow_up and study.follow_up.everyone["median"][0] is not None:
        yield "Median follow-up was estimated by the reverse Kaplan-Meier method."


def _further(study: Study) -> Iterator[str]:
    if study.crude:
        weights = " and weights" if study.is_weighted else ""
        sets = " and matched sets" if study.fit.info.is_conditional else ""
        same = study.wording.words.rows + weights + sets
        yield f"Crude estimates used the same {same} as adjusted ones."
    if study.trend:
        yield (
            f"The p-value for trend came from the same model with the groups of "
            f"{study.exposure_name} replaced by consecutive whole numbers, lowest first."
        )
    if study.prevalence:
        yield f"The overall {study.probability.noun} has a logit interval."
    if study.risks:
        whom = "the weighted sample" if study.is_weighted else "this sample"
        yield (
            f"{capital(study.probability.noun)}s were standardised to {whom} by averaging the "
            f"model's predictions at each value of {study.exposure_name}, with intervals by the "
            "delta method."
        )
        if study.risks.uses_mover:
            yield (
                "Where that interval for a difference passed 100 percentage points, Zou and "
                "Donner's method of variance estimates recovery (MOVER) was used."
            )
    has_difference = bool(study.risks and study.fit.has_mean)
    if isinstance(study, SurvivalStudy):
        yield from _survival(study)
        has_difference = study.risk_differences is not None
    if study.wording.words.randomised and has_difference:
        yield (
            "The number needed to treat is the reciprocal of the difference in risks, rounded up; "
            "where that difference may be zero, its interval passes through infinity (Altman)."
        )
    if study.variations:
        names = "; ".join(study.variations)
        yield f"Sensitivity analyses each varied the main one ({names})."
    if study.subgroups:
        yield _subgroups(study)
    findings = study.checks.findings if study.checks else []
    if examined := dict.fromkeys(finding.check for finding in findings if finding.unit):
        yield f"The model was checked for {listing(examined)}."
