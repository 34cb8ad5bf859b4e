"""What a report adds for a survey, propensity scores, imputation or random effects."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from farr.core.errors import listing
from farr.designs.balance import DENOMINATORS, POOR_OVERLAP, THRESHOLD, Balance, Covariate
from farr.designs.imputation.impute import ImputedSource
from farr.designs.match import MatchedSource
from farr.designs.propensity import TreatmentDesign
from farr.designs.survey import Survey
from farr.effects.mixed.variance_components import variance_components
from farr.effects.predictors import plain_name, plain_text, predictors_of
from farr.models.base.mixed_model import MixedModel
from farr.publish.plots.plotting import plot
from farr.publish.privacy import in_words
from farr.publish.report.document import Block, Heading, Picture, Prose
from farr.publish.report.study import Study
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row, Spanner
from farr.publish.text.explain import explain
from farr.publish.text.mixed import variance_sentences
from farr.publish.text.rounding import decimals_for, figures_of, fixed, interval_name, whole
from farr.publish.text.wording import capital

_LONELY = {
    "certainty": "added nothing to the variance",
    "adjust": "was centred at the overall mean",
    "average": "was given the other strata's average variance",
}
_WEIGHTING = {
    "ATE": "Inverse probability weights made both groups resemble the whole sample, so the "
    "estimand was the average treatment effect (ATE).",
    "ATT": "Controls were weighted by their odds of treatment, so the estimand was the average "
    "treatment effect in the treated (ATT).",
    "overlap": "Each person was weighted by their probability of being in the other group (overlap "
    "weights), so the estimand was the average treatment effect in the overlap population.",
}


def design_methods(study: Study) -> Iterator[str]:
    if study.survey:
        yield from _survey_methods(study, study.survey.step)
    if study.treatment:
        yield from _treatment_methods(study, study.treatment)
    if study.imputations:
        yield from _imputation_methods(study)


def _survey_methods(study: Study, step: Survey) -> Iterator[str]:
    name = study.wording.words.name
    roles = {
        "sampling weights": step.weights,
        "strata": step.strata,
        "primary sampling units": step.psu,
        "finite population correction": step.population,
    }
    parts = [f"{role} ({name(column)})" for role, column in roles.items() if column]
    parts += ["replicate weights"] if step.replicates else []
    yield f"The analysis allowed for the survey's {listing(parts)}."
    if not (step.psu or step.replicates):
        yield "Each person was taken as a sampling unit."
    if step.lonely:
        yield f"A stratum with one sampling unit {_LONELY[step.lonely]}."
    if study.fit.rows.used < study.fit.rows.given:
        yield "Those analysed were treated as a subpopulation, keeping the whole design."
    yield "Counts are unweighted; percentages and all other estimates are weighted."


def _group_names(study: Study, design: TreatmentDesign, prefix: str = "") -> tuple[str, str]:
    """The treated and the controls, as "treatment = drug"."""
    levels, event = study.exposure.levels, str(design.fit.event)
    if len(levels) != 2 or event not in levels:
        return "the treated", "the controls"
    control = levels[1 - levels.index(event)]
    return prefix + study.group_name(event), prefix + study.group_name(control)


def _treatment_methods(study: Study, design: TreatmentDesign) -> Iterator[str]:
    fit, words = design.fit, study.wording.words

    def term(variables: tuple[str, ...]) -> str:
        names = (in_words(fit, plain_name(fit.design.variables[v])) for v in variables)
        return " × ".join(map(words.name, names))  # noqa: RUF001

    terms = listing((term(tuple(t.variables)) for t in fit.design.terms), limit=100)
    each = ", within each imputed set" if study.imputations else ""
    yield (
        f"The propensity score for {_group_names(study, design)[0]} was estimated by logistic "
        f"regression on {terms if predictors_of(fit) else 'no covariates'}{each}."
    )
    step = design.step
    if isinstance(design, MatchedSource):
        controls = "one control" if step.ratio == 1 else f"up to {step.ratio} controls"
        caliper = "with no caliper"
        if math.isfinite(step.caliper):
            caliper = f"within a caliper of {step.caliper:g} standard deviations"
        exact = f", and exactly on {listing(map(words.name, step.exact))}" if step.exact else ""
        yield (
            f"Each treated person was matched to {controls} by greedy nearest-neighbour matching "
            f"on the logit of the score, without replacement, {caliper}{exact}."
        )
        if design.weights:
            yield "Controls were weighted so that each set's controls counted equally in total."
        yield "The estimand was the average treatment effect in the treated who were matched."
    else:
        yield _WEIGHTING[design.estimand]
        if step.trim:
            yield (
                f"Those with a score below {step.trim:g} or above {1 - step.trim:g} were given a "
                "weight of 0, so the estimate is for the rest."
            )
    yield "Balance was judged by standardised mean differences."


def estimand_sentence(study: Study) -> str:
    design = study.treatment
    assert design is not None
    treated = _group_names(study, design, "those with ")[0]
    if isinstance(design, MatchedSource):
        whose = f"{treated} who had a match"
        return f"The groups were matched on the propensity score, so this is for {whose}."
    whom = {
        "ATE": "the whole sample",
        "ATT": treated,
        "overlap": "those who might be in either group",
    }
    return f"The groups were weighted by the propensity score to resemble {whom[design.estimand]}."


def _imputation_methods(study: Study) -> Iterator[str]:
    imputations, name = study.imputations, study.wording.words.name
    assert imputations is not None
    if not isinstance(imputations, ImputedSource):
        yield f"Missing values had been multiply imputed, in {imputations.size} sets."
    else:
        step, by_method = imputations.step, defaultdict(list)
        for column, imputed in imputations.drawn.columns.items():
            by_method[imputed.method].append(
                f"{name(column)} ({whole(len(imputed.missing))} missing)"
            )
        how = "; ".join(f"{listing(c, limit=100)} by {method}" for method, c in by_method.items())
        within = f", separately within each group of {name(step.by)}" if step.by else ""
        yield (
            "Missing values were taken to be missing at random, and were imputed by chained "
            f"equations in {imputations.size} sets of {step.iterations} rounds{within}: "
            f"{how or 'none was missing'}."
        )
        used = list(map(name, imputations.used))
        hazard = ""
        if imputations.needs and imputations.needs.survival:
            hazard = "; the outcome entered as the event and the Nelson-Aalen cumulative hazard"
        yield f"The imputation used {listing(used, limit=100)}{hazard}."
        for column, amount in (step.shift or {}).items():
            yield f"Imputed values of {name(column)} were then shifted by {amount:g}."
    yield (
        "Estimates were pooled by Rubin's rules, with Barnard and Rubin's degrees of freedom. "
        "Checks of the model used the first set."
    )
    if study.complete_case:
        yield "The complete cases were analysed too, for comparison."


def balance_cautions(study: Study) -> Iterator[str]:
    if not (balance := study.balance):
        return
    left = (plain_text(c.variable) for c in balance.covariates if abs(c.after) > THRESHOLD)
    if names := listing(dict.fromkeys(map(study.wording.words.name, left))):
        yield f"A standardised difference above {THRESHOLD} remained in {names}."
    if balance.overlap < POOR_OVERLAP:
        yield (
            "The groups overlapped poorly: their distributions of the propensity score shared "
            f"{balance.overlap:.0%} of their area."
        )


def balance_blocks(study: Study) -> Iterator[Block]:
    """In place of Table 1, so that each standardised difference has one value in the report."""
    if not (balance := study.balance) or not balance.covariates:
        return
    yield Prose(" ".join(explain(balance).findings))
    yield _balance_table(study, balance)
    yield Prose("Balance in these variables says nothing of those that were not measured.", "aside")
    for kind in ("balance", "overlap"):
        if drawn := study.attempt("A figure", partial(plot, balance, kind)):
            yield Picture.of(drawn)


def _balance_cells(covariate: Covariate) -> Iterator[str]:
    means = covariate.means if covariate.level is None else 100 * covariate.means
    decimals = 1 if covariate.level else max(1, decimals_for(float(abs(means).max()) / 10))
    for stage, difference in zip(means, (covariate.before, covariate.after), strict=True):
        yield from (fixed(mean, decimals) for mean in stage[::-1].tolist())
        yield fixed(abs(difference), 2)


def _balance_table(study: Study, balance: Balance) -> JournalTable:
    words, rows, last = study.wording.words, [], None
    for covariate in balance.covariates:
        key, cells = plain_text(covariate.variable), list(_balance_cells(covariate))
        name = capital(words.heading(key))
        if covariate.level is None:
            rows.append(Row([f"{name}, mean", *cells]))
            continue
        rows += [Row([f"{name}, %"], heading=True)] if covariate.variable != last else []
        rows.append(Row([words.level(key, covariate.level), *cells], indent=True))
        last = covariate.variable
    headings, groups = ["Characteristic"], _group_names(study, balance.design)
    for sizes in balance.rows[:, ::-1].tolist():
        headings += [f"{capital(g)} (n = {whole(n)})" for g, n in zip(groups, sizes, strict=True)]
        headings.append("SMD")
    footnotes = [
        "SMD: absolute standardised mean difference, in units of "
        f"{DENOMINATORS[balance.design.estimand]}.",
        *(["Counts are unweighted."] if balance.design.weights else []),
        *(["Values are those of the first imputed set."] if study.imputations else []),
    ]
    if left_out := int(balance.rows[1].sum()) - (study.fit.rows.used - study.fit.rows.weightless):
        footnotes.append(f"It includes {whole(left_out)} whom the outcome's model left out.")
    return JournalTable(
        f"The {words.rows} before and after {balance.method}",
        headings,
        rows,
        [Spanner(f"Before {balance.method}", 1, 3), Spanner(f"After {balance.method}", 4, 3)],
        footnotes,
        balance.tidy(),
    )


def variance_blocks(study: Study) -> Iterator[Block]:
    if not isinstance(study.fit.model, MixedModel):
        return
    found = study.attempt(
        "The variance components", lambda: variance_components(study.fit, level=study.level)
    )
    if not found:
        return
    yield Heading("Variance components")
    yield Prose(" ".join(variance_sentences(study.wording, study.level)))
    if not study.fit.model.random_effects:  # the sentences give only the range over visits
        sds = found.table.select("term", "sd", "sd_low", "sd_high").fill_null(math.nan).rows()
        rows = [Row([visit, figures_of(sd, low, high, False).cell]) for visit, sd, low, high in sds]
        headings = ["Visit", f"Standard deviation ({interval_name(study.level)})"]
        yield JournalTable(
            "The standard deviation at each visit", headings, rows, figures=found.tidy()
        )
