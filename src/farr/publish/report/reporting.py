"""From a question, or a finished fit, to a report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import polars as pl

from farr.core.errors import FarrError, listing, quietly, warn
from farr.data.reading import open_source
from farr.data.saving import Input, check_destination, inputs_of, write_whole
from farr.data.sources import Data
from farr.data.study_design import ANY_STEP
from farr.data.vocabulary import Labels, Per, Units
from farr.display.page import Lines, Page, Printable
from farr.display.progress import watched
from farr.formula.binding import PerRow
from farr.models.fit import Fit
from farr.publish.privacy import with_public_names
from farr.publish.report import sections, supplement
from farr.publish.report.analysis.studies import pairs_of, studies_of
from farr.publish.report.document import (
    Block,
    Heading,
    Prose,
    Supplement,
    as_html,
    as_word,
    numbered,
)
from farr.publish.report.methods import methods
from farr.publish.report.parts.of_prediction import PredictionWriteUp
from farr.publish.report.parts.of_study import StudyWriteUp
from farr.publish.report.parts.write_up import WriteUp
from farr.publish.report.prediction.model import models_of
from farr.publish.report.questions import Call, Question, Request
from farr.publish.report.study import Study
from farr.publish.report.study_file import StudyData, plan_of
from farr.publish.tables.journal_table import JournalTable
from farr.publish.text.wording import capital


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Printable):
    """A study, written up. It prints its answer, and `save` writes all of it."""

    title: str
    request: Request
    answer: str
    blocks: Sequence[Block]
    python_code: str = ""
    r_code: str = ""
    # These are of its outcomes and exposures.
    fits: Mapping[str, Fit] = field(default_factory=dict)  # every model behind its figures
    methods: str = ""
    estimates: pl.DataFrame = field(default_factory=pl.DataFrame)
    study_data: StudyData | None = None

    @property
    def fit(self) -> Fit:
        """Of the first outcome and exposure."""
        if not self.fits:
            raise FarrError("This study has no question with an outcome and an exposure.")
        return next(iter(self.fits.values()))

    @property
    def tables(self) -> list[JournalTable]:
        return [block for block in self.blocks if isinstance(block, JournalTable)]

    def tidy(self) -> pl.DataFrame:
        """The figures of the table of estimates."""
        return self.estimates

    def html(self) -> str:
        return as_html(self.title, self.blocks)

    def word(self) -> bytes:
        return as_word(self.title, self.blocks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained .html file, a .docx file for Word, or a .toml study file."""
        inputs = inputs_of(self.fit.data) if self.fits else []
        if data := self.study_data:
            inputs += filter(None, [data.origin.path, data.study_file])
        destination = report_path(path, inputs)
        if destination.suffix.lower() == ".toml":
            text = plan_of(self.study_data, self.request, destination.resolve().parent).text()
            write_whole(destination, text.encode())
            return
        is_word = destination.suffix.lower() == ".docx"
        write_whole(destination, self.word() if is_word else self.html().encode())

    def summary(self) -> Page:
        hint = 'For the whole report: .save("report.html") or .save("report.docx").'
        return Page.of(Lines([text]) for text in (self.title, self.answer, hint))


def report_path(path: str | os.PathLike[str], inputs: Sequence[Input]) -> Path:
    destination = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own can raise)
    check_destination(destination, inputs)
    if destination.suffix.lower() not in (".html", ".htm", ".docx", ".toml"):
        raise FarrError(
            f"A report is saved as .html or .docx, or a study as .toml; not as {destination.name}."
        )
    if not destination.parent.is_dir():
        raise FarrError(f"There is no folder {destination.parent}. Make it, or choose another.")
    return destination


def report(
    data: Data | Fit,
    outcome: str | Sequence[str] | None = None,
    exposure: str | Sequence[str] | None = None,
    adjust: str | Sequence[str] | None = None,
    *,
    design: Literal["cohort", "trial", "case_control", "cross_sectional", "prediction"]
    | None = None,
    arm: str | None = None,
    id: str | None = None,
    visit: str | None = None,
    matched: str | None = None,
    by: str | Sequence[str] | None = None,
    model: str | None = None,
    models: Mapping[str, str | Sequence[str]] | None = None,
    sensitivity: Mapping[str, Mapping[str, Any]] | None = None,
    horizon: float | None = None,
    control: object = None,
    labels: Labels = None,
    units: Units = None,
    per: Per = None,
    title: str | None = None,
    level: float = 0.95,
    event: object = None,
    censored: object = None,
    order: Sequence[Any] | None = None,
    reference: object = None,
    firth: bool | None = None,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    independent: bool = False,
) -> Report:
    """Answer one question about a data set, or write up a finished fit.

    `outcome`, `exposure`, each of `adjust`, and the subgroups `by` are columns or expressions. The
    model follows from the outcome, unless `model` is "linear", "logistic", "log_binomial",
    "poisson", "negative_binomial", "ordinal", "multinomial" or "cox". `labels`, `units` and `per`
    are as in `labelled`, and the options from `event` to `cluster` are the model's.

    Lists of outcomes and exposures give an analysis of each pair, in one document. In place of
    `adjust`, `models` is as {"Model 1": ["age"], "Model 2": ["age", "sex"]}, the main one last.
    `sensitivity` names variations of the main analysis, as {"Adults": {"subset": "age >= 18"}}.

    With `design="prediction"`, `exposure` and `adjust` together are the predictors of one model,
    which is written up along TRIPOD's headings, with its equation and its performance.

    >>> study = farr.report("example:cohort", "diabetes", "smoking", ["age", "sex"])
    >>> study.fit.title, len(study.tables)
    ('Logistic regression', 3)

    :section: Write up (2)
    :purpose: Answer one question, with tables, figures, checks, methods and code.
    :command: farr report example:cohort --outcome diabetes --exposure smoking
        --adjust age,sex -o study.html
    :param outcome: A column, or an expression such as "Surv(time, died)".
    :param exposure: A column, or an expression. For a prediction model, the predictors.
    :param adjust: Such as "age,ns(bmi, 3),factor(race)".
    :param model: linear, logistic, log_binomial, poisson, negative_binomial, ordinal, multinomial
        or cox. Default: by the outcome.
    :param independent: Take rows to be independent, though a person's identifier repeats.
    :param design: The study's design, which decides what is estimated and how it is worded.
    :param arm: The column of a trial's randomised arms. Default: the first exposure.
    :param id: The column that identifies people, if they have several rows.
    :param visit: The column of visits. A trial then compares its arms at each.
    :param matched: The column of matched sets, in a case-control study.
    :param horizon: The time at which to give the risk of an event.
    :param control: The exposure's group that the others are compared with.
    """
    question = Question(
        outcome=outcome,
        exposure=exposure,
        adjust=adjust,
        by=by,
        model=model,
        models=models,
        sensitivity=sensitivity,
        horizon=horizon,
        control=control,
        event=event,
        censored=censored,
        order=order,
        reference=reference,
        firth=firth or None,
        weights=weights,
        subset=subset,
        offset=offset,
        vcov=vcov,
        cluster=cluster,
    )
    request = Request(
        questions=[question],
        design=design,
        arm=arm,
        id=id,
        visit=visit,
        matched=matched,
        title=title,
        level=level,
        independent=independent,
        labels=labels,
        units=units,
        per=per,
    )
    if isinstance(data, Fit):
        return report_of(data, request)
    source = open_source(data, honours=ANY_STEP)
    return replace(report_of(source, request), study_data=StudyData.of(source))


def report_of(
    data: Data | Fit,
    request: Request,
    answers: Mapping[Call, WriteUp] | None = None,
    code: tuple[str, str] | None = None,
) -> Report:
    """One document for all of the request's questions.

    `answers` are those of its calls, and `code` is their Python and R.
    """
    answers = answers or {}
    if answers and not request.associations:
        return _of_calls(request, list(answers.values()), code)
    if request.design == "prediction":
        return _of_predictions(data, request, answers, code)
    studies = studies_of(data, request)
    primary, named = studies[0], sections.by_name(studies)
    own = [
        StudyWriteUp(study, name if studies[1:] else "Estimates", request.title)
        for name, study in named.items()
    ]
    results, checks = list[Block](), list[Block]()
    with quietly():
        results += own[0].participants()
        results += sections.overview(studies) if studies[1:] else []
        parts = _in_order(request, own, answers) if answers else own
        for part in watched(parts, len(parts), "Report"):
            if isinstance(part, StudyWriteUp):
                results += part.results()
                checks += [*([Heading(part.heading)] if studies[1:] else []), *part.supplement()]
            else:
                results += _section(part)
        paragraphs = methods(studies)
        in_farr, in_r = own[0].code()
        if code:
            in_farr, in_r = f"{in_farr}\n\n{code[0]}", f"{in_r}\n\n{code[1]}"
        opening = [*sections.opening(studies), Heading("Methods"), *map(Prose, paragraphs)]
        fits = {
            f"{name}: {kind}" if studies[1:] else kind: fit
            for name, study in named.items()
            for kind, fit in study.fits.items()
        }
    omissions = [with_public_names(s.fit, text) for s in studies for text in s.omissions]
    omissions = list(dict.fromkeys(omissions))
    for text in omissions:
        warn(text)
    checks += supplement.omissions(replace(primary, omissions=omissions))
    closing = supplement.code_section(in_farr, in_r)
    estimates = [part.estimates.tidy() for part in own]
    if studies[1:]:
        names = (pl.lit(name).alias("analysis") for name in named)
        estimates = [t.select(name, pl.all()) for name, t in zip(names, estimates, strict=True)]
    return Report(
        title=request.title or _title(studies),
        request=request,
        fits=fits,
        answer=" ".join(map(sections.answer, studies)),
        methods="\n\n".join(paragraphs),
        python_code=in_farr,
        r_code=in_r,
        blocks=numbered([*opening, *results, Supplement("Supplement"), *checks, *closing]),
        estimates=pl.concat(estimates),
    )


def _of_predictions(
    data: Data | Fit,
    request: Request,
    answers: Mapping[Call, WriteUp],
    code: tuple[str, str] | None,
) -> Report:
    """Each model is written up in full, one after another."""
    own = [PredictionWriteUp(model, request.title) for model in models_of(data, request)]
    blocks, checks = list[Block](), list[Block]()
    with quietly():
        for part in _in_order(request, own, answers) if answers else own:
            if not isinstance(part, PredictionWriteUp):
                blocks += _section(part)
                continue
            title = [Heading(part.title)] if own[1:] or answers else []
            blocks += [*title, *part.opening(), *part.participants(), *part.methods()]
            blocks += part.results()
            checks += [*title, *part.supplement()]
        scripts = [*(part.code() for part in own), *filter(None, [code])]
    in_farr, in_r = map("\n\n".join, zip(*scripts, strict=True))
    for text in dict.fromkeys(text for part in own for text in part.warnings):
        warn(text)
    closing = supplement.code_section(in_farr, in_r)
    return Report(
        title=request.title or ("Prediction models" if own[1:] else own[0].title),
        request=request,
        fits={f"Model {number}": part.model.fit for number, part in enumerate(own, 1)},
        answer=" ".join(part.answer for part in own),
        methods="\n\n".join(part.methods_text for part in own),
        python_code=in_farr,
        r_code=in_r,
        blocks=numbered([*blocks, Supplement("Supplement"), *checks, *closing]),
        estimates=pl.concat(part.estimates for part in own),
    )


def _in_order(
    request: Request, of_studies: Sequence[WriteUp], answers: Mapping[Call, WriteUp]
) -> list[WriteUp]:
    waiting, parts = iter(of_studies), []
    for question in request.questions:
        if isinstance(question, Call):
            parts.append(answers[question])
        else:
            parts += islice(waiting, len(pairs_of(question, request.design)))
    return parts


def _section(part: WriteUp) -> list[Block]:
    return [Heading(part.title), *part.opening(), *part.results(), *part.supplement()]


def _of_calls(
    request: Request, parts: Sequence[WriteUp], code: tuple[str, str] | None = None
) -> Report:
    with quietly():
        blocks = [block for part in parts for block in _section(part)]
    blocks += supplement.code_section(*code) if code else []
    in_farr, in_r = code or ("", "")
    said = (b.text for b in blocks if isinstance(b, Prose) and b.style == "answer")
    return Report(
        title=request.title or ("Results" if parts[1:] else parts[0].title),
        request=request,
        answer=" ".join(said),
        python_code=in_farr,
        r_code=in_r,
        blocks=numbered(blocks if parts[1:] or request.title else blocks[1:]),
    )


def report_of_result(part: WriteUp) -> Report:
    """A document that holds one result."""
    return _of_calls(Request(), [part])


def _title(studies: Sequence[Study]) -> str:
    exposures = dict.fromkeys(study.exposure_name for study in studies)
    outcomes = dict.fromkeys(study.wording.outcome for study in studies)
    if len(exposures) == len(outcomes) == 1:
        return studies[0].title
    return capital(f"{listing(exposures)}, in relation to {listing(outcomes)}")
