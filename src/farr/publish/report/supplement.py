"""What follows the manuscript: the fit's notes, its checks with their remedies, and the code."""

from collections.abc import Iterator, Sequence

from farr.diagnostics.check import Check
from farr.diagnostics.grouped import random_effects_of
from farr.publish.plots.models.fitted import is_share
from farr.publish.privacy import with_public_names
from farr.publish.report import accounting, sections
from farr.publish.report.document import Block, Code, Heading, Item, Items, Prose
from farr.publish.report.study import Study
from farr.publish.report.study_designs import variance_blocks
from farr.publish.text.wording import capital

# The checks whose evidence is in the residual panels.
_OF_RESIDUALS = {"linearity", "constant variance", "normality", "influence", "proportional hazards"}
# One samples by outcome, and the other has calibration among its results.
_WITHOUT_CALIBRATION = ("case_control", "prediction")


def supplement(study: Study) -> Iterator[Block]:
    yield from notes(study, "Notes on the fit", study.fit.notes)
    yield from variance_blocks(study)
    yield from accounting.missing_values(study)
    yield from checks(study)


def notes(study: Study, heading: str, texts: Sequence[str]) -> Iterator[Block]:
    if texts:
        yield Heading(heading)
        yield _items(study, [("", text, "") for text in texts])


def omissions(study: Study) -> Iterator[Block]:
    """Comes last, when every part that could not be made is known."""
    return notes(study, "Parts that could not be made", study.omissions)


def code_section(python_code: str, r_code: str) -> Iterator[Block]:
    yield Heading("To reproduce it")
    yield Code("Farr", python_code)
    yield Code("R", r_code)


def _items(study: Study, items: list[Item]) -> Items:
    fit = study.fit
    return Items(
        [
            (lead, with_public_names(fit, text), with_public_names(fit, call))
            for lead, text, call in items
        ]
    )


def checks(study: Study) -> Iterator[Block]:
    if not study.checks:
        return
    yield Heading("Checks")
    if study.imputations:
        yield Prose("These checks are of the first imputed set.")
    findings = study.checks.findings
    concerns: list[Item] = [
        (f"{capital(f.check)}.", f.text, f.remedy) for f in findings if f.concern
    ]
    if concerns:
        yield Prose("These departures were both clear and large enough to matter.")
        yield _items(study, concerns)
        if study.checks.remarks:
            yield Prose("The rest raised no concern.")
    else:
        yield Prose(
            "No large departure was detected. That does not show that the assumptions hold."
        )
    yield _items(study, [(f"{capital(name)}.", text, "") for name, text in study.checks.remarks])
    if not study.survey:  # whose design already says which rows are related
        yield Prose(study.checks.reminder, "aside")
    yield from _check_plots(study, study.checks)


def _check_plots(study: Study, checked: Check) -> Iterator[Block]:
    fit = study.fit
    if fit.info.is_least_squares or _OF_RESIDUALS.intersection(checked.concerns):
        listed = [s.variables[0].name for s in (study.exposure, *study.listed_others)]
        is_all = len(study.listed_others) == len(study.others)
        yield from sections.figure(study, fit, "diagnostics", x=None if is_all else listed)
    has_risks = is_share(study.wording) and fit.event and study.design not in _WITHOUT_CALIBRATION
    # Under a design or imputation, the bins would be of the sample or of one set.
    is_plain = not (random_effects_of(fit) or fit.study_design or study.imputations)
    if has_risks and study.others and is_plain:
        yield from sections.figure(study, fit, "calibration")
