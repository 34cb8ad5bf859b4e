"""A fitted model in words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from farr.core.errors import listing
from farr.core.messages import Function, Message
from farr.effects.associations import effect_of
from farr.effects.group_counts import count_unit, group_counts, people_of
from farr.effects.predictors import Predictor, comparable, find_predictor, plain_name, predictors_of
from farr.formula.expressions import Lookup
from farr.formula.syntax import quoted
from farr.inference.inference import Pooled
from farr.inference.measures import GEOMETRIC_MEAN_RATIO
from farr.models.base.info import Outcome
from farr.models.frames.copies import column_of
from farr.models.frames.weights import WeightType
from farr.publish.privacy import in_words, with_public_names
from farr.publish.text.associations import READINGS, effect_sentences
from farr.publish.text.explanation import Explanation
from farr.publish.text.mixed import groups_sentence, mixed_cautions, variance_sentences
from farr.publish.text.rounding import amount, figures_of, fixed, interval_name, whole
from farr.publish.text.wording import Wording

MOST_PREDICTORS = 40


def _strata(wording: Wording) -> list[str]:
    return [wording.words.name(plain_name(v)) for v in wording.fit.recipe.strata]


def adjustment_phrase(wording: Wording, others: Sequence[Predictor]) -> str:
    """As in "adjusted for age and stratified by site"; empty if there is neither."""
    roles = {"adjusted for": list(map(wording.name, others)), "stratified by": _strata(wording)}
    if wording.fit.info.is_conditional:
        roles = {"adjusted for": roles["adjusted for"], "compared within": ["matched sets"]}
    parts = [f"{verb} {listing(names, limit=30)}" for verb, names in roles.items() if names]
    return " and ".join(parts)


def adjustment(wording: Wording, others: Sequence[Predictor]) -> str:
    """The same, as the end of a sentence."""
    phrase = adjustment_phrase(wording, others)
    return phrase and f", {phrase}"


def mutual_adjustment(wording: Wording, predictors: Sequence[Predictor]) -> str:
    """The sentence that goes with the estimates of several predictors."""
    names, strata = listing(map(wording.name, predictors), limit=30), _strata(wording)
    others = "others" if predictors[2:] else "other"
    stratified = f", and was stratified by {listing(strata, limit=30)}" if strata else ""
    if wording.fit.info.is_conditional:
        stratified = ", and compared people within matched sets"
    return f"The model included {names}, each adjusted for the {others}{stratified}."


def explain_fit(
    wording: Wording, exposure: str | Sequence[str] | None, level: float
) -> Explanation:
    predictors = predictors_of(wording.fit)
    named = [exposure] if not isinstance(exposure, list | tuple) else exposure
    chosen = (
        comparable(predictors)
        if exposure is None
        else [find_predictor(predictors, n) for n in named]
    )
    findings = []
    for predictor in chosen[:MOST_PREDICTORS]:
        effect = effect_of(predictor, wording.words.per, level)
        held = {predictor.variables, *(other.variables for other in effect.modifiers)}
        ending = adjustment(wording, [other for other in predictors if other.variables not in held])
        findings += effect_sentences(wording, effect, ending if len(chosen) == 1 else "")
    if chosen[1:]:
        findings.append(mutual_adjustment(wording, predictors))
    if wording.fit.info.outcome is Outcome.ORDERED:
        order = listing(map(wording.category, wording.fit.info.categories), limit=30)
        findings.append(
            f"From lowest to highest, the categories of {wording.outcome} were {order}."
        )
    if wording.fit.recipe.offsets and not wording.subtracts_offset:
        offsets = listing(map(wording.variable_name, wording.fit.recipe.offsets))
        findings.append(f"The model allowed for {offsets} as an offset.")
    if len(chosen) > MOST_PREDICTORS:
        findings.append(f"Only the first {MOST_PREDICTORS} predictors are described here.")
    if not predictors:
        findings.append(_overall_level(wording, level))
    cautions = [
        *_unused_words(wording, chosen),
        *_interpretations(wording, chosen),
        *_methods(wording),
        *mixed_cautions(wording),
        *(_of_model(wording, predictors) if exposure is None else ()),
    ]
    return Explanation.saying(
        [
            *findings,
            rows_sentence(wording),
            *imputation_sentences(wording),
            *people_sentences(wording),
            *variance_sentences(wording, level),
        ],
        [with_public_names(wording.fit, text) for text in (*cautions, *wording.fit.notes)],
    )


def missing_names(wording: Wording) -> dict[str, int]:
    """How many rows lack each variable, under the name of its column if it has just one."""
    recipe, counts = wording.fit.recipe, {}
    for name, number in reversed(wording.fit.rows.missing.most_common()):
        if recipe.subset and name in (recipe.subset.name, recipe.subset.public_name):
            name = in_words(wording.fit, recipe.subset.name)
        variable = recipe.variables.get(name)
        columns = variable.columns if variable else (name,)
        key = plain_name(variable) if variable and columns[1:] else columns[0]
        counts[wording.words.name(key)] = number
    return dict(reversed(counts.items()))


def missing_counts(wording: Wording) -> str:
    """As in "bmi in 12 and smoking in 3"."""
    lacking = missing_names(wording)
    return listing((f"{name} in {whole(n)}" for name, n in lacking.items()), len(lacking))


def rows_sentence(wording: Wording) -> str:
    fit, row_counts, opening = wording.fit, wording.fit.rows, "The analysis used"
    rows = wording.words.rows
    if fit.weight_type is WeightType.FREQUENCY:
        can_repeat = fit.recipe.cluster or (fit.is_timed and fit.recipe.outcomes[2:])
        counted = f"{whole(row_counts.weight)} {'observations' if can_repeat else 'people'}"
        opening = f"The analysis counted {counted}, the sum of the weights in"
    if row_counts.used == row_counts.given:
        return f"{opening} all {whole(row_counts.used)} {rows}."
    if (id := wording.words.people) and column_of(fit.data, id).drop_nulls().is_duplicated().any():
        rows = "observations" if rows == "participants" else rows  # some left out are repeats
    lacking = listing(missing_names(wording), last="or")
    reasons = [
        (row_counts.outside_subset, "outside the subset"),
        (row_counts.incomplete, f"with no value for {lacking}"),
        (row_counts.weightless, "with a weight of 0"),
    ]
    left_out = listing(f"{whole(number)} {reason}" for number, reason in reasons if number)
    used = f"{whole(row_counts.used)} of {whole(row_counts.given)} {rows}"
    return f"{opening} {used}, leaving out {left_out}."


def imputation_sentences(wording: Wording) -> Iterator[str]:
    fit = wording.fit
    if fit.imputed_set:
        yield f"These figures are from imputed set {fit.imputed_set} alone."
    if fit.pooling and isinstance(pooled := fit.inference.variance, Pooled):
        names = [wording.words.name(n) for n in sorted(fit.pooling.varying)]
        of = f" of {listing(names, limit=30)}" if names else ""
        yield (
            f"Missing values{of} were imputed {pooled.sets} times, and the estimates were pooled "
            "by Rubin's rules."
            if fit.pooling.varying
            else "The data was imputed, but the model's values were the same in every set."
        )


def people_sentences(wording: Wording) -> Iterator[str]:
    """How many people the rows came from, where the clusters are people."""
    if wording.fit.model.grouping:
        yield groups_sentence(wording)
    elif wording.fit.recipe.cluster and count_unit(wording.fit) == "people":
        count = group_counts(wording.fit)[()]
        if count.n < count.rows:
            name = wording.variable_name(wording.fit.recipe.cluster)
            yield f"They came from {whole(count.n)} people, as identified by {name}."


def _overall_level(wording: Wording, level: float) -> str:
    fit = wording.fit
    has_other_offset = fit.recipe.offsets and not wording.subtracts_offset
    if not fit.has_mean or not fit.design.intercept or has_other_offset:
        return "The model has no predictors, so there is no association to describe."
    row = fit.tidy(level).row(0, named=True)
    ends = fit.mean.link(np.array([row["estimate"], row["conf_low"], row["conf_high"]])).mean
    if wording.scale.measure is GEOMETRIC_MEAN_RATIO:
        ends = wording.scale.shown(ends)
    is_share = fit.mean.mean_range == (0, 1)
    estimate, *bounds = (ends * (100 if is_share else 1)).tolist()
    text = figures_of(estimate, min(bounds), max(bounds), is_ratio=False)
    what = "geometric mean" if wording.is_logged else "mean"
    return (
        f"The {'proportion with' if is_share else what} {wording.net_outcome} was "
        f"{amount(text.estimate, '%' if is_share else wording.outcome_unit)} "
        f"({interval_name(level)} {text.span})."
    )


def _unused_words(wording: Wording, chosen: Sequence[Predictor]) -> Iterator[str]:
    """Labels and steps may be shared by many models, so one that does not apply is no error."""
    for predictor in chosen:
        name, labelled = predictor.name, wording.words.levels.get(predictor.name, {})
        if name in wording.words.per and predictor.shape not in ("slope", "log"):
            yield f"The step given in per was not used for {name}, as it is not fitted as a slope."
        if labelled and not predictor.groups:
            yield f"The labels for values of {name} were not used. For groups, fit factor({name})."
        elif unknown := [value for value in labelled if value not in predictor.levels]:
            yield (
                f"The labels for {listing(unknown)} match no group of {name}, which has "
                f"{listing(predictor.levels)}."
            )


def _methods(wording: Wording) -> Iterator[str]:
    fit = wording.fit
    if fit.info.is_penalised:
        yield "The estimates are from Firth's penalised likelihood."
    if fit.first_set.inference.variance:
        yield "Intervals and p-values use robust standard errors."
    if weights := fit.recipe.weights:
        yield f"Rows were weighted by {wording.variable_name(weights)}."
    if not fit.design.intercept and fit.design.terms and not fit.design.sizes:
        yield "The model has no intercept, which forces it through zero and can distort slopes."


def _interpretations(wording: Wording, chosen: Sequence[Predictor]) -> Iterator[str]:
    # With repeated rows, a slope also reflects how each person changed.
    if any(predictor.shape != "groups" for predictor in chosen) and not people_of(wording.fit):
        yield (
            "These are comparisons between people who differ, not predictions of what would happen "
            "if one person changed."
        )
    if chosen and wording.fit.info.reading:
        yield wording.fit.info.reading
    if chosen and (reading := READINGS.get(wording.scale.measure)):
        yield reading
    variables = wording.fit.design.variables.values()
    for predictor in chosen:
        columns = {column for variable in predictor.variables for column in variable.columns}
        tied = [
            v.name for v in variables if v not in predictor.variables and columns & {*v.columns}
        ]
        if tied:
            yield Message(
                f"The estimate for {wording.name(predictor)} holds {listing(tied)} fixed, though "
                "they share a column. For its whole association, use ",
                Function("contrast"),
                ".",
            )


def _of_model(wording: Wording, predictors: Sequence[Predictor]) -> Iterator[str]:
    fit = wording.fit
    if not fit.info.is_least_squares or not fit.design.intercept or not predictors:
        return
    if not math.isnan(share := fit.glance()["r_squared"]):
        yield (
            f"The model accounts for {fixed(100 * share, int(not 0.1 < share < 0.99))}% of the "
            "variation in "
            f"{fit.outcome.text if wording.scale.is_ratio else wording.net_outcome} in these "
            "rows (R-squared). That says nothing of a slope's size, or of accuracy for new people."
        )
    for predictor in predictors:
        if isinstance(predictor.variables[0].expression, Lookup) and predictor.shape == "slope":
            low, high = fit.ranges[predictor.name]
            if not low <= 0 <= high:
                middle = predictor.low_middle_high[1]
                sign, size = "-" if middle > 0 else "+", float(f"{abs(middle):.3g}")
                centred = f"I({quoted(predictor.name)} {sign} {size:g})"
                yield (
                    f"The intercept is the fitted mean where {wording.name(predictor)} is 0, "
                    "outside the data, so it only positions the line. Centring, as in "
                    f"{centred}, would give it a meaning."
                )
                return
