"""The report's sections, in the order in which a reader wants them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from farr.analysis.subjects import Subject
from farr.classical.kaplan_meier import KaplanMeier
from farr.errors import listing
from farr.formula.syntax import quoted
from farr.publish.explaining import explain
from farr.publish.figures import Figures, figures_of, interval_name, p_phrase, rough, whole
from farr.publish.findings import effect_sentences, sized
from farr.publish.of_fits import READINGS, adjustment, missing_names, rows_sentence
from farr.publish.plots.plotting import plot
from farr.publish.report.document import Block, Heading, Items, Picture, Prose
from farr.publish.report.methods import model_name
from farr.publish.report.study import Study
from farr.publish.tables.model import JournalTable, Row
from farr.publish.tables.regression import regression_table
from farr.publish.tables.table_one import table_one
from farr.publish.wording import amount, capital

MUCH_MISSING = 0.1
MOST_PREDICTORS = 30


def answer(study: Study) -> str:
    """The adjusted finding and, where one sentence says that, what gives it scale."""
    wording, effect = study.wording, study.adjusted
    held = {other.variables for other in effect.modifiers}
    ending = adjustment(wording, [other for other in study.others if other.variables not in held])
    sentences = effect_sentences(wording, effect, ending)
    if len(sentences) == 1:
        sentences.append(_risk_sentence(study) or _crude_sentence(study) or rows_sentence(wording))
    return " ".join(sentences)


def _crude_sentence(study: Study) -> str:
    if not study.crude or len(study.crude.comparisons) != 1:
        return ""
    crude = sized(study.wording, study.crude, study.crude.comparisons[0])
    return (
        f"Before adjustment, the estimate was {crude.change} ({crude.evidence})." * crude.is_finite
    )


def _percents(row: dict[str, Any]) -> Figures:
    return figures_of(100 * row["estimate"], 100 * row["conf_low"], 100 * row["conf_high"], False)


def _risk_sentence(study: Study) -> str:
    if not study.risks or not study.fit.has_mean:
        return ""
    wording, names = study.wording, list(study.standard_values)
    risks, (last, *_) = study.risks.means.table["estimate"], study.risks.table[-1].to_dicts()
    if not np.isfinite([*risks, last["conf_low"]]).all():
        return ""
    difference, name = _percents(last), wording.name(study.exposure)
    first, second = (
        f"{100 * risks[i]:.{max(1, difference.decimals)}f}% with {name} = "
        + wording.value(study.exposure, names[i])
        for i in (0, -1)
    )
    return (
        f"The {'adjusted ' * bool(study.others)}risk of {wording.outcome} was {second} and {first} "
        f"(difference {difference.estimate} percentage points, {interval_name(study.level)} "
        f"{difference.span})."
    )


def opening(study: Study) -> Iterator[Block]:
    wording = study.wording
    yield Prose(answer(study), "answer")
    remarks = ["These are associations; whether they are effects depends on the study's design."]
    if not study.is_named and study.others:
        remarks.append(f"No exposure was named, so the first, {wording.name(study.exposure)}, is.")
    if study.checks and study.checks.concerns:
        remarks.append(f"The checks below raise a concern about {listing(study.checks.concerns)}.")
    if study.reason:
        remarks.append(capital(f"{model_name(study)} was used because {study.reason}."))
    yield Prose(" ".join(remarks), "aside")
    if study.fit.notes:
        yield Items([("Note.", note, "") for note in study.fit.notes])


def people(study: Study) -> Iterator[Block]:
    wording, tally = study.wording, study.fit.rows
    yield Heading("Who was analysed")
    text = rows_sentence(wording)
    if tally.incomplete > MUCH_MISSING * (eligible := tally.given - tally.outside_subset):
        text += (
            f" Missing values cost {100 * tally.incomplete / eligible:.0f}% of the rows, so the "
            "estimates may be biased if those differ from the rest."
        )
    yield Prose(text)
    if len(lacking := missing_names(wording)) > 1:
        each = "; ".join(f"{name}: {whole(number)}" for name, number in lacking.items())
        yield Prose(f"Rows with no value, some counted more than once: {each}.", "aside")
    yield from _optional(study, "Table 1", lambda: _table_one(study))


def _optional(study: Study, what: str, make: Callable[[], Block]) -> list[Block]:
    block = study.attempt(what, make)
    return [] if block is None else [block]


def _described(subject: Subject) -> str:
    first = subject.variables[0]
    if subject.column is None:
        return first.name if first.width == 1 else quoted(first.columns[0])
    return f"factor({quoted(subject.column)})" if len(subject.groups) > 2 else subject.column


def _table_one(study: Study) -> JournalTable:
    fit, subjects = study.fit, [study.exposure] * (not study.grouping) + study.others
    outcomes = fit.sample.rows.recipe.outcomes
    names = [outcome.name for outcome in outcomes]
    if study.wording.scale.measure == "ratio of geometric means":
        names = [study.wording.outcome_key]
    elif fit.event or not fit.has_mean:
        names[-1] = names[-1] if outcomes[-1].levels else f"factor({names[-1]})"
    columns = [*map(_described, subjects), *(v.name for v in fit.sample.rows.recipe.strata), *names]
    by = f", by {study.wording.name(study.exposure)}" * bool(study.grouping)
    title = f"The rows analysed{by}{', unweighted' * bool(fit.sample.rows.recipe.weights)}"
    return table_one(
        study.data, list(dict.fromkeys(columns)), study.grouping, subset=study.used, title=title
    )


def estimates(study: Study) -> Iterator[Block]:
    wording, name = study.wording, study.wording.name(study.exposure)
    everything = not study.is_named and len(study.others) < MOST_PREDICTORS
    name = "each predictor" if everything else name
    yield Heading("Estimates")
    yield regression_table(
        study.fit,
        crude=bool(study.crude),
        exposure=None if everything else study.exposure.variables[0].name,
        level=study.level,
        title=f"The association of {name} with {wording.outcome}",
    )
    remarks = [READINGS.get(wording.scale.measure, "")]
    if study.others and not everything:
        remarks.append(
            "The other variables are there to adjust this estimate. Their own coefficients are "
            "not adjusted for their own confounders, so they are not shown."
        )
    yield from [Prose(" ".join(remarks).strip(), "aside")] * any(remarks)
    if study.risks:
        yield _risk_table(study)
    if study.curves:
        yield _survival_table(study, study.curves)
    for kind in _kinds(study):
        yield from figure(study, study.fit, kind, x=study.exposure.variables[0].name)
    if study.curves:
        yield from figure(study, study.curves)


def _kinds(study: Study) -> list[str]:
    if study.exposure.shape in ("curve", "log"):
        return ["dose_response"]
    return [
        "forest"
        if study.fit.is_timed or (study.exposure.column is None and not study.exposure.groups)
        else "fit"
    ]


def figure(study: Study, result: Any, kind: str | None = None, **options: Any) -> list[Block]:
    def draw() -> Picture:
        drawn = plot(result, kind, level=study.level, **options)
        width, height = drawn.get_size_inches()
        return Picture(drawn.png(), (float(width), float(height)), drawn.caption)

    return _optional(study, "A figure", draw)


def _risk_table(study: Study) -> JournalTable:
    assert study.risks is not None
    wording, names, rows = study.wording, list(study.standard_values), []
    risks, differences = study.risks.means.table.to_dicts(), iter(study.risks.table.to_dicts())
    for first in range(0, len(risks), len(names)):
        if not study.fit.has_mean:
            outcome = f"{wording.outcome} = {wording.category(risks[first]['outcome'])}"
            rows.append(Row([outcome, "", ""], heading=True))
        for i, name in enumerate(names):
            difference = _percents(next(differences)).cell if i else "ref"
            cells = [
                wording.value(study.exposure, name),
                _percents(risks[first + i]).cell,
                difference,
            ]
            rows.append(Row(cells, indent=not study.fit.has_mean))
    interval = interval_name(study.level)
    return JournalTable(
        title=f"Absolute risks of {wording.outcome}",
        headings=[
            wording.name(study.exposure),
            f"Risk, % ({interval})",
            f"Difference, percentage points ({interval})",
        ],
        rows=rows,
        footnotes=["Each is the average risk that the model predicts if every row had that value."],
        figures=study.risks.means.tidy(),
    )


def _survival_table(study: Study, curves: KaplanMeier) -> JournalTable:
    """At a round time that a good share of every group was followed to."""
    wording, medians, steps = study.wording, curves.median(), curves.tidy()
    keys = medians.columns[:1] if study.grouping else []
    groups = steps.partition_by(keys) if keys else [steps]
    followed = (own.filter(pl.col("n_risk") >= 0.2 * pl.col("n_risk").max()) for own in groups)
    latest = min(own["time"][-1] for own in followed)
    size = 10.0 ** np.floor(np.log10(latest or 1))
    time = float(latest // size * size)
    rows = []
    for median, survival in zip(
        medians.fill_null(np.nan).to_dicts(),
        curves.at(time).fill_null(np.nan).to_dicts(),
        strict=True,
    ):
        ends = (
            "not reached" if np.isnan(v) else rough(v)
            for v in (median[k] for k in ("estimate", "conf_low", "conf_high"))
        )
        middle = "not reached" if np.isnan(median["estimate"]) else "{} ({} to {})".format(*ends)
        name = wording.value(study.exposure, median[keys[0]]) if keys else "All"
        rows.append(
            Row(
                [
                    name,
                    f"{whole(median['events'])}/{whole(median['n'])}",
                    middle,
                    _percents(survival).cell,
                ]
            )
        )
    interval, clock = interval_name(study.level), study.fit.sample.rows.recipe.outcomes[-2].name
    when = amount(rough(time), wording.words.unit(clock))
    tested = [f"Log-rank test: {p_phrase(study.logrank.p_value)}."] if study.logrank else []
    return JournalTable(
        title="Unadjusted survival",
        headings=[
            wording.name(study.exposure) if keys else "",
            "Events/N",
            f"Median {wording.words.heading(clock)} ({interval})",
            f"Free of the event at {when}, % ({interval})",
        ],
        rows=rows,
        footnotes=["Kaplan-Meier estimates.", *tested],
    )


def by_subgroup(study: Study) -> Iterator[Block]:
    if not study.subgroups:
        return
    yield Heading("Subgroups")
    words = explain(study.subgroups)
    yield Prose(" ".join(words.findings))
    yield from figure(study, study.subgroups)
    yield from [Prose(" ".join(words.cautions), "aside")] * bool(words.cautions)


def checks(study: Study) -> Iterator[Block]:
    if not study.checks:
        return
    yield Heading("Checks")
    found = study.checks.findings
    concerns = [(f"{capital(f.check)}.", f.text, f.remedy) for f in found if f.concern]
    if concerns:
        yield Prose("These had both evidence and a size that matters. Each has a call to try.")
        yield Items(concerns)
    else:
        yield Prose(
            "No large departure was detected. That does not show that the assumptions hold."
        )
    yield Items([(f"{capital(name)}.", text, "") for name, text in study.checks.remarks])
    yield Prose(study.checks.reminder, "aside")
    if study.fit.model.kind == "linear":
        yield from figure(study, study.fit, "diagnostics", x=study.exposure.variables[0].name)
    elif study.fit.has_mean and study.fit.event and study.others:
        yield from figure(study, study.fit, "calibration")
