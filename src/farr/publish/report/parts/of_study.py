"""The write-up of one outcome and exposure."""

from collections.abc import Sequence
from functools import cached_property

from farr.diagnostics.check import Check
from farr.publish.report import accounting, sections, supplement
from farr.publish.report.code.python_code import python_code
from farr.publish.report.code.r_code import r_code
from farr.publish.report.document import Block, Prose
from farr.publish.report.methods import methods
from farr.publish.report.parts.write_up import WriteUp
from farr.publish.report.sensitivity import complete_cases, sensitivity, variation_notes
from farr.publish.report.study import Study
from farr.publish.tables.journal_table import JournalTable


class StudyWriteUp(WriteUp):
    parts = ("participants", "methods", "supplement")

    def __init__(
        self, study: Study, heading: str = "Estimates", document_title: str | None = None
    ) -> None:
        self.study, self.title, self.heading = study, study.title, heading
        self.document_title = document_title

    @cached_property
    def estimates(self) -> JournalTable:
        return sections.estimates_table(self.study)

    def opening(self) -> Sequence[Block]:
        return list(sections.opening([self.study]))

    def results(self) -> Sequence[Block]:
        study = self.study
        return [
            *sections.estimates(study, self.heading, self.estimates),
            *complete_cases(study),
            *sections.by_subgroup(study),
            *sensitivity(study),
        ]

    def participants(self) -> Sequence[Block]:
        return list(accounting.people(self.study, self.study.wording.words.people))

    def methods(self) -> Sequence[Block]:
        return [Prose(paragraph) for paragraph in methods([self.study])]

    def supplement(self) -> Sequence[Block]:
        return [*supplement.supplement(self.study), *variation_notes(self.study)]

    def code(self) -> tuple[str, str]:
        study = self.study
        return python_code(study, self.document_title, study.wording.words.people), r_code(study)

    def check(self) -> Check | None:
        return self.study.checks
