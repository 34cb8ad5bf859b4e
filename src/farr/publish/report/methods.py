"""The methods paragraph, from what the fit and the study record."""

from collections.abc import Iterator
from importlib.metadata import version

from farr.analysis.subjects import Subject, plain_name
from farr.display.numbers import percent
from farr.errors import listing
from farr.formula.parser import parse_expression
from farr.models.categorical.chances import Chances
from farr.models.glm_model import Generalised
from farr.models.survival.hazards import Hazards
from farr.publish.of_fits import adjustment
from farr.publish.report.study import Study
from farr.publish.wording import capital

_CURVES = {"ns": "a natural cubic spline", "bs": "a B-spline", "poly": "a polynomial"}
_PLURALS = {
    "difference": "differences in means",
    "difference of reciprocals": "differences in reciprocal means",
}


def model_name(study: Study) -> str:
    fit = study.fit
    if isinstance(fit.response, Hazards):
        return "Cox proportional hazards regression"
    if fit.model.kind == "ordinal":
        return "ordinal logistic (proportional odds) regression"
    if isinstance(fit.model, Generalised) and fit.title.startswith("Generalised"):
        kind = f"{fit.model.family_name} family, {fit.mean.link.name} link"
        return f"a generalised linear model ({kind})"
    return fit.title if fit.title.startswith(("Firth", "Poisson")) else fit.title.lower()


def methods(study: Study) -> str:
    wording = study.wording
    exposure, measure = wording.name(study.exposure), wording.scale.measure
    plural = _PLURALS.get(measure) or (
        measure.replace("ratio", "ratios") if "ratio" in measure else f"{measure}s"
    )
    sentences = [
        f"The association of {exposure} with {wording.outcome} was estimated by "
        f"{model_name(study)}{adjustment(wording, study.others)}.",
        *_specification(study),
        *_rows(study),
        f"Results are {plural} with {percent(study.level)} confidence intervals; "
        f"{_inference(study)}.",
        *_further(study),
        f"The analysis was done in Farr {version('farr')}.",
    ]
    return " ".join(sentences)


def _form(subject: Subject) -> str | None:
    first = subject.variables[0]
    if subject.shape in ("groups", "slope"):
        return None if subject.groups else "a straight line"
    if subject.shape == "log":
        return "a straight line in its logarithm"
    curve = _CURVES.get(first.name.partition("(")[0].rpartition("::")[2])
    if curve and not subject.variables[1:]:
        return f"{curve} with {first.width} degrees of freedom"
    return f"a curve ({' + '.join(variable.name for variable in subject.variables)})"


def _specification(study: Study) -> Iterator[str]:
    wording, fit, forms = study.wording, study.fit, dict[str, list[str]]()
    for subject in (study.exposure, *study.others):
        if form := _form(subject):
            forms.setdefault(form, []).append(wording.name(subject))
    if forms:
        each = (f"{listing(names, limit=30)} as {form}" for form, names in forms.items())
        yield f"The model took {'; '.join(each)}."
    if mixed := [term for term in fit.design.terms if term.variables[1:]]:
        names = ([plain_name(fit.design.variables[name]) for name in t.variables] for t in mixed)
        pairs = listing(" with ".join(map(wording.words.name, own)) for own in names)
        yield f"It included the interaction of {pairs}."
    if wording.scale.measure == "ratio of geometric means":
        yield "The outcome was log-transformed, and estimates were transformed back."
    if isinstance(fit.response, Chances):
        categories = list(map(wording.category, fit.response.categories))
        if fit.naming.outcomes:
            yield f"Each category was compared with {categories[0]}."
        else:
            yield f"From lowest to highest, the categories were {listing(categories, limit=30)}."
    if isinstance(fit.response, Hazards):
        method = "Efron" if fit.response.cox.efron else "Breslow"
        yield f"Tied times were handled by {method}'s method."
    if offsets := [parse_expression(v.name) for v in fit.sample.rows.recipe.offsets]:
        inside = (node.children[0] if node.is_call("offset") else node for node in offsets)
        yield f"The offset was {listing(node.text for node in inside)}."


def _rows(study: Study) -> Iterator[str]:
    recipe, tally = study.fit.sample.rows.recipe, study.fit.rows
    if recipe.subset and tally.outside_subset:
        chosen = (
            "a chosen subset"
            if recipe.subset.name == "subset"
            else f"those with {recipe.subset.name}"
        )
        yield f"Rows were limited to {chosen}."
    if recipe.weights:
        yield f"Rows were weighted by {study.wording.words.name(recipe.weights.name)}."
    if tally.incomplete:
        yield "Rows that lacked any variable of the model were left out (complete-case analysis)."


def _inference(study: Study) -> str:
    fit = study.fit
    if fit.interval_method == "profile":
        several = study.adjusted.modifiers or study.exposure.shape == "curve"
        return (
            "intervals and two-sided tests are from the profile penalised likelihood"
            + ", or Wald's for a combination of coefficients" * bool(several)
        )
    method = "Wald's" if fit.df_inference == float("inf") else "from the t distribution"
    errors = f", with standard errors that are {fit.robust}" * bool(fit.robust)
    return f"intervals and two-sided tests are {method}{errors}"


def _further(study: Study) -> Iterator[str]:
    name = study.wording.name(study.exposure)
    if study.crude:
        yield "Crude estimates used the same rows as adjusted ones."
    if study.risks:
        yield (
            f"Absolute risks were standardised to these rows by averaging each row's predicted "
            f"risk at each value of {name}, with intervals by the delta method."
        )
    if study.curves:
        compared = ", and compared by the log-rank test" * bool(study.logrank)
        yield f"Unadjusted survival was estimated by the Kaplan-Meier method{compared}."
    if study.subgroups:
        fit = study.fit
        test = (
            "Wald"
            if fit.robust
            else "likelihood-ratio"
            if fit.df_inference == float("inf")
            else "F"
        )
        groups = listing(map(study.wording.words.name, study.by))
        yield (
            f"Subgroup estimates came from a model with an interaction of {name} with {groups}"
            f"{', one at a time' * (len(study.by) > 1)}, tested by the {test} test, with no "
            "adjustment for multiple testing."
        )
    if study.checks:
        examined = dict.fromkeys(found.check for found in study.checks.findings if found.unit)
        if examined:
            yield capital(f"the model was checked for {listing(examined)}.")
