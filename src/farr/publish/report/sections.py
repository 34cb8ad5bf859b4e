"""The sections of the report's manuscript, in the order in which a reader wants them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from farr.core.errors import listing
from farr.data.vocabulary import DesignName
from farr.effects.group_counts import has_events
from farr.publish.plots.plotting import plot
from farr.publish.privacy import typed_in
from farr.publish.report.absolute_risks import prevalence_sentence, risk_sentence, risk_table
from farr.publish.report.analysis.survival_study import SurvivalStudy
from farr.publish.report.document import Block, Heading, Picture, Prose
from farr.publish.report.follow_up import (
    adjusted_survival_tables,
    competing_tables,
    follow_up_sentence,
    horizon_sentence,
    incidence_sentence,
    rates_table,
    survival_table,
)
from farr.publish.report.participants import described_columns
from farr.publish.report.sensitivity import analyses_table
from farr.publish.report.study import Study
from farr.publish.report.study_designs import balance_cautions, estimand_sentence
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.regression import models_table
from farr.publish.tables.table_one import table_one
from farr.publish.text.associations import READINGS, effect_sentences, evidence, sized
from farr.publish.text.explain import explain
from farr.publish.text.exposures import interaction_sentences
from farr.publish.text.fits import adjustment, adjustment_phrase, rows_sentence
from farr.publish.text.rounding import p_phrase
from farr.publish.text.wording import Wording, capital

MOST_PREDICTORS = 30
_OBSERVED = "These are associations, which confounding or other biases may explain."
_CLAIMS: Mapping[DesignName | None, str] = {
    None: "These are associations; whether they are effects depends on the study's design.",
    "cohort": _OBSERVED,
    "case_control": _OBSERVED,
    "cross_sectional": "These are associations at one time, and do not show which came first.",
    "trial": "Only the comparison of the randomised arms shows an effect; others are associations.",
}


def answer(study: Study) -> str:
    """The adjusted finding and, where one sentence says that, what gives it scale."""
    wording, effect = study.wording, study.adjusted
    held = {other.variables for other in effect.modifiers}
    ending = adjustment(wording, [other for other in study.others if other.variables not in held])
    sentences = effect_sentences(wording, effect, ending)
    if len(sentences) == 1:
        absolute = risk_sentence(study)
        if isinstance(study, SurvivalStudy):
            absolute = absolute or horizon_sentence(study) or incidence_sentence(study)
        sentences.append(absolute or _crude_sentence(study) or rows_sentence(wording))
    if study.treatment:
        sentences.append(estimand_sentence(study))
    if study.trend and (test := p_phrase(study.trend.p_value, "p for trend")):
        found = evidence(study.trend.p_value, study.level)
        sentences.append(f"There was {found} of a trend across the groups, in order ({test}).")
    return " ".join(sentences)


def _crude_sentence(study: Study) -> str:
    if not study.crude or len(study.crude.comparisons) != 1:
        return ""
    crude = sized(study.wording, study.crude, study.crude.comparisons[0])
    if not crude.is_finite:
        return ""
    before = "With the matching alone" if study.treatment else "Before adjustment"
    before = "With the weights alone" if study.is_weighted else before
    return f"{before}, {crude.statement}."


def opening(studies: Sequence[Study]) -> Iterator[Block]:
    """Each answer, and what qualifies it. What holds for all of them is said once, at the end."""
    claims = (
        [] if all(s.wording.words.randomised for s in studies) else [_CLAIMS[studies[0].design]]
    )
    if len(studies) > 1:
        claims.append(f"The p-values are not adjusted for making {len(studies)} analyses.")
    for study in studies:
        yield Prose(answer(study), "answer")
        yield from _aside(*([] if studies[1:] else claims), *_remarks(study))
    yield from _aside(*(claims if studies[1:] else []))


def _remarks(study: Study) -> Iterator[str]:
    if not study.is_named and study.others:
        yield f"No exposure was named, so this is about the first predictor, {study.exposure_name}."
    if study.checks and (concerns := listing(study.checks.concerns)):
        yield f"Checks of the model raise a concern about {concerns} (see the supplement)."
    if isinstance(study, SurvivalStudy) and study.incidence and not study.fit.info.models_incidence:
        yield "Other causes compete with this event, and this hazard ratio is cause-specific."
    yield from balance_cautions(study)
    if study.reason and study.fit.info.models_correlation:
        yield f"The analysis used {study.fit.info.method}, because {study.reason}."
    elif study.reason:
        yield capital(f"{study.fit.info.method} was used because {study.reason}.")
    if study.fit.notes:
        yield "The supplement has notes on the fit."


def by_name(studies: Sequence[Study]) -> dict[str, Study]:
    """Under their titles, which are numbered if two are the same."""
    are_distinct = len({study.title for study in studies}) == len(studies)
    return {s.title if are_distinct else f"{i}. {s.title}": s for i, s in enumerate(studies, 1)}


def overview(studies: Sequence[Study]) -> Iterator[Block]:
    named = by_name(studies)
    endings = {
        name: adjustment_phrase(s.wording, s.others) or "not adjusted" for name, s in named.items()
    }
    notes = [f"{name}: {ending}." for name, ending in endings.items()]
    if len(set(endings.values())) == 1:
        notes = [capital(f"{next(iter(endings.values()))}.")]
    yield Heading("Main estimates")
    yield analyses_table(
        named,
        "The main estimate of each analysis",
        [*notes, "The p-values are not adjusted for multiple testing."],
    )


def _optional(study: Study, what: str, make: Callable[[], Block]) -> list[Block]:
    block = study.attempt(what, make)
    return [] if block is None else [block]


def _aside(*sentences: str) -> Iterator[Block]:
    if text := " ".join(filter(None, sentences)):
        yield Prose(text, "aside")


def estimates_table(study: Study) -> JournalTable:
    wording, models = study.wording, study.earlier_models
    wordings = {name: Wording(fit, wording.words) for name, fit in models.items()}
    subject = f"association of each predictor with {wording.outcome}"
    return models_table(
        {**wordings, study.model_name: wording},
        crude=bool(study.crude),
        exposure=None if _shows_all(study) else study.exposure_term,
        level=study.level,
        title=f"The {subject if _shows_all(study) else study.relation}",
        in_report=True,
    )


def _shows_all(study: Study) -> bool:
    shows_all = not study.is_named and 0 < len(study.others) < MOST_PREDICTORS
    return shows_all and len(study.listed_others) == len(study.others)


def estimates(study: Study, heading: str, table: JournalTable) -> Iterator[Block]:
    wording, shows_all = study.wording, _shows_all(study)
    timed = study if isinstance(study, SurvivalStudy) else None
    has_reading = timed.has_survival if timed else study.design != "case_control"
    yield Heading(heading)
    if text := follow_up_sentence(timed) if timed else prevalence_sentence(study):
        yield Prose(text)
    yield table
    yield from _aside(
        READINGS.get(wording.scale.measure, "") if has_reading else "",
        "The other variables are there to adjust this estimate. Their own coefficients are not "
        "adjusted for their own confounders, so they are not shown."
        if study.others and not shows_all
        else "",
    )
    if study.is_imputed(
        c for v in (*study.exposure.variables, *study.fit.recipe.outcomes) for c in v.columns
    ):
        yield from _aside("The counts in this table are averages over the imputed sets.")
    if _needs_outcomes_by_arm(study):
        yield from _optional(study, "The outcome in each arm", lambda: _outcomes_by_arm(study))
    if study.risks:
        yield risk_table(study, study.risks)
    if timed:
        yield from _of_follow_up(timed)
    if kind := _kind_of_figure(study):
        yield from figure(study, study.fit, kind, x=study.exposure_term)
    if timed and (curves := timed.curves or timed.incidence):
        yield from figure(study, curves)


def _of_follow_up(study: SurvivalStudy) -> Iterator[Block]:
    if rates := rates_table(study):
        yield rates
    if study.curves:
        yield survival_table(study, study.curves)
    yield from adjusted_survival_tables(study)
    yield from competing_tables(study)
    if study.fit.info.models_incidence:
        yield from _aside(
            "Other causes compete with this event. The subdistribution hazard ratio says whether "
            "its cumulative incidence is higher or lower, and is not a ratio of rates or of risks."
        )
    elif study.fit.info.has_competing_causes:
        yield from _aside(
            "Other causes compete with this event, so the hazard ratio is cause-specific: it "
            "compares rates among those still free of every cause. No Kaplan-Meier curve or median "
            "is given, because they would overstate how many have the event."
        )
    elif study.fit.info.has_recurrent_events:
        yield from _aside(
            "The event can recur, so the hazard ratio compares rates of all events, and not only "
            "of the first. No survival curve or median is given."
        )


def _needs_outcomes_by_arm(study: Study) -> bool:
    """CONSORT asks for each arm's results. For events, the table of estimates has them."""
    fit, words = study.fit, study.wording.words
    is_plain = not (has_events(fit) or fit.recipe.weights or study.imputations)
    return words.randomised and words.rows == "participants" and is_plain


def _outcomes_by_arm(study: Study) -> JournalTable:
    return table_one(
        study.data,
        described_columns(study)[-1:],
        study.grouping,
        subset=study.used,
        overall=False,
        title=capital(f"{study.wording.outcome} in each arm, unadjusted"),
    )


def _kind_of_figure(study: Study) -> str | None:
    """None where a figure would only repeat the table's estimate for each group."""
    exposure, fit = study.exposure, study.fit
    if exposure.shape in ("curve", "log"):
        return "dose_response"
    if exposure.groups and (has_events(fit) or not fit.has_mean):
        return None
    if study.design == "case_control":  # fitted shares of cases only reflect the sampling
        return None
    if study.risks and study.others:  # the fit at their averages would contradict the table
        return "dose_response"
    if fit.study_design or study.imputations:  # its points would be unweighted, or of one set
        return None
    # Raw outcomes would mislead where rows were followed for different times.
    has_time_at_risk = fit.is_timed or fit.recipe.offsets
    has_axis = exposure.column is not None or bool(exposure.groups)
    has_axis = has_axis and not typed_in(fit, study.exposure_term)
    return "fit" if has_axis and not has_time_at_risk else None


def figure(study: Study, result: Any, kind: str | None = None, **options: Any) -> list[Block]:
    return _optional(
        study, "A figure", lambda: Picture.of(plot(result, kind, level=study.level, **options))
    )


def by_subgroup(study: Study) -> Iterator[Block]:
    if not study.subgroups:
        return
    words, forest = explain(study.subgroups), figure(study, study.subgroups)
    # The figure holds each group's estimate, so the text need not.
    tests = interaction_sentences(study.wording, study.subgroups)
    yield Heading("Subgroups")
    yield Prose(" ".join(tests if forest else words.findings))
    yield from forest
    yield from _aside(*words.cautions)
