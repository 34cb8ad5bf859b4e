"""The write-up of a prediction model."""

from collections.abc import Sequence

import polars as pl

from farr.core.errors import listing
from farr.diagnostics.check import Check
from farr.publish.privacy import with_public_names
from farr.publish.report import accounting, supplement
from farr.publish.report.code.python_code import python_code
from farr.publish.report.document import Block, Heading, Prose
from farr.publish.report.parts.write_up import WriteUp
from farr.publish.report.prediction import performance
from farr.publish.report.prediction.methods import methods, source_sentences
from farr.publish.report.prediction.model import PredictionModel
from farr.publish.report.prediction.r_script import r_script
from farr.publish.report.prediction.specification import coefficient_table, specification


class PredictionWriteUp(WriteUp):
    parts = ("participants", "methods", "supplement")

    def __init__(self, model: PredictionModel, document_title: str | None = None) -> None:
        self.model, self.study, self.document_title = model, model.study, document_title
        self.title = f"A prediction model for {model.outcome}"

    @property
    def answer(self) -> str:
        return performance.answer(self.model)

    @property
    def estimates(self) -> pl.DataFrame:
        """The equation's numbers."""
        outcome = pl.lit(self.model.outcome).alias("outcome")
        return coefficient_table(self.model).tidy().select(outcome, pl.all())

    @property
    def _source(self) -> str:
        return " ".join(source_sentences(self.model))

    @property
    def methods_text(self) -> str:
        prose = (b.text for b in self.methods() if isinstance(b, Prose) and b.style == "plain")
        return " ".join([self._source, *prose])

    @property
    def warnings(self) -> list[str]:
        """What the document lacks. All of it is known only once the parts are made."""
        unjudged = [performance.not_estimated(self.model)] if self.model.why_not_validated else []
        return [*unjudged, *(with_public_names(self.study.fit, t) for t in self.study.omissions)]

    def opening(self) -> Sequence[Block]:
        remarks = ["The model has not been validated in other data."]
        if concerns := performance.concerns(self.model):
            remarks.append(f"Its limitations include {listing(concerns, len(concerns))}.")
        if self.study.fit.notes:
            remarks.append("The supplement has notes on the fit.")
        return [Prose(self.answer, "answer"), Prose(" ".join(remarks), "aside")]

    def results(self) -> Sequence[Block]:
        model = self.model
        return [
            *specification(model),
            *performance.performance(model),
            *performance.limitations(model),
        ]

    def participants(self) -> Sequence[Block]:
        _, *blocks = accounting.people(self.study, self.study.wording.words.people)
        return [Heading("Source of data and participants"), Prose(self._source), *blocks]

    def methods(self) -> Sequence[Block]:
        return list(methods(self.model))

    def supplement(self) -> Sequence[Block]:
        validation = self.model.validation
        notes = validation.notes if validation else ()
        return [
            *supplement.supplement(self.study),
            *supplement.notes(self.study, "Notes on the validation", notes),
            *supplement.omissions(self.study),
        ]

    def code(self) -> tuple[str, str]:
        people = self.study.wording.words.people
        return python_code(self.study, self.document_title, people), r_script(self.model)

    def check(self) -> Check | None:
        return self.study.checks
