"""A classical test in words: what was seen, then how strong the evidence is."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from farr.core.errors import listing
from farr.data.study_design import DesignKind
from farr.data.vocabulary import Vocabulary
from farr.effects.associations import Scale
from farr.effects.predictors import plain_text
from farr.formula.frame import RowCounts
from farr.hypothesis.assumptions import LeveneTest, ShapiroTest
from farr.hypothesis.measures import (
    COMMON_ODDS_RATIO,
    DIFFERENCE_IN_PROPORTIONS,
    PEARSON_R,
    PROPORTION,
    PSEUDOMEDIAN,
)
from farr.hypothesis.ranks.dunn import DunnTest
from farr.hypothesis.ranks.friedman import FriedmanTest
from farr.hypothesis.result import Test, Topic
from farr.inference.measures import DIFFERENCE, MEAN, ODDS_RATIO, RISK_DIFFERENCE
from farr.publish.text.associations import READINGS, Sized, evidence
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.rounding import (
    amount,
    decimals_for,
    estimate_phrase,
    fixed,
    p_phrase,
    rough,
    whole,
)
from farr.publish.text.wording import event_name, setting

_SHARES = (PROPORTION, DIFFERENCE_IN_PROPORTIONS, RISK_DIFFERENCE)  # written as percentages
_ODDS_RATIOS = (ODDS_RATIO, COMMON_ODDS_RATIO)
_RELATIONS = {"two_sided": "differed from", "less": "was below", "greater": "was above"}
_CLAIMS = {
    "means": "the mean {outcome} differed between {groups}",
    "ranks": "{values} tended to be higher in some of {groups} than in others",
    "table": "{variable} was associated with {exposure}{within}",
    "proportions": "the proportion with {outcome} differed between {groups}",
    "given": "the proportions with {outcome} differed from those given",
    "fit": "the shares of the categories differed from those expected",
    "symmetry": "pairs that disagreed on {pair} did so more often one way than the other",
    "trend": "the proportion with {outcome} followed a trend across {groups}",
    "incidence": "the cumulative incidence of {outcome} differed between {groups}{within}",
    "survival": "the time to {outcome} differed between {groups}{within}",
    "coefficients": "the coefficients departed from the hypothesis {hypothesis}",
}
_DESIGNS = {
    DesignKind.SURVEY: "the survey's weights and design",
    DesignKind.PROPENSITY: "the propensity weights",
    DesignKind.MATCHED: "the matching",
}
MOST_LISTED = 12  # groups or pairs
_NOT_PROOF = "A lack of clear evidence does not show that the null hypothesis is true."
CORRELATION = (
    "This correlation measures only {} association, and says nothing of how steep it is or why "
    "it arises."
)


@dataclass(frozen=True)
class _TestWording:
    test: Test
    words: Vocabulary

    def name(self, variable: str) -> str:
        return self.words.name(plain_text(variable))

    @property
    def outcome(self) -> str:
        topic = self.test.topic
        if not topic.outcome:
            if not topic.event:
                return "value"
            return "the event" if topic.event == "yes" else f"the outcome in {topic.event}"
        if not topic.event:
            return self.name(topic.outcome)
        key = plain_text(topic.outcome)
        return event_name(self.words, key, topic.event, topic.kind in ("survival", "incidence"))

    @property
    def unit(self) -> str:
        topic = self.test.topic
        if self.test.effect_measure in _SHARES:
            return "%" if self.test.effect_measure is PROPORTION else "percentage points"
        units = {self.words.unit(plain_text(name)) for name in topic.pair or [topic.outcome]}
        has_unit = len(units) == 1 and topic.kind in ("means", "ranks")
        return units.pop() if has_unit else ""

    def group(self, level: str) -> str:
        exposures = self.test.topic.exposures
        if len(exposures) != 1:
            return self.name(level)
        return setting(self.words, plain_text(exposures[0]), level)

    @property
    def within(self) -> str:
        strata = self.test.topic.strata
        return f", within strata of {listing(map(self.name, strata))}" if strata else ""

    @property
    def factor(self) -> int:
        return 100 if self.test.effect_measure in _SHARES else 1

    @property
    def groups_compared(self) -> list[str]:
        """The group that the estimate is for, then its reference. Empty for paired data."""
        return [] if self.test.topic.pair else list(map(self.group, self.test.sides))

    @property
    def estimand(self) -> str:
        """Empty for a test that has no one figure in question."""
        test, pair = self.test, list(map(self.name, self.test.topic.pair))
        if test.topic.kind == "correlation":
            return f"correlation between {listing(pair)}"
        if not (measure := test.effect_measure):
            return ""
        if self.groups_compared:
            return f"{measure} ({test.comparing(self.groups_compared)})"
        if pair:
            return f"{measure} within pairs ({test.comparing(pair)})"
        if measure in (MEAN, PSEUDOMEDIAN, PROPORTION):
            return f"{measure} {'with' if measure is PROPORTION else 'of'} {self.outcome}"
        return ""

    def estimate(self) -> str:
        test = self.test
        figures = [test.estimate, *test.conf_int]
        shown = [value * self.factor for value in figures]
        measure, one_sided = test.effect_measure, test.alternative != "two_sided"
        is_boundary = test.is_ratio and test.estimate in (0, math.inf)
        if measure and self.groups_compared and not is_boundary:
            quantity = measure.of(self.outcome)
            difference = RISK_DIFFERENCE if measure in _SHARES else DIFFERENCE
            scale = Scale(measure if measure.is_ratio else difference)
            size = Sized(scale, test.conf_level, [*figures, math.nan], quantity, self.unit)
            size.is_one_sided = one_sided
            first, second = self.groups_compared
            change = size.comparative or "almost the same"
            verb = "were" if measure in _ODDS_RATIOS else "was"
            joint = "than" if size.comparative else "as"
            return (
                f"The {quantity} {verb} {change} for {first} {joint} for {second} "
                f"({size.support}){self.within}."
            )
        phrase = estimate_phrase(shown, test.conf_level, self.unit, one_sided, test.is_ratio)
        return f"The {self.estimand} was {phrase}."

    def group_figures(self) -> list[str]:
        """Each group's figure, or the direction that a test without an estimate points in."""
        topic, table = self.test.topic, self.test.groups
        if table is None or len(topic.groups) < 2 or topic.exposures[1:]:
            return []
        if topic.kind == "means":
            what = f"The mean {self.outcome} was"
            spread = max(table["sd"].fill_nan(0).to_list())
            places = max(0, decimals_for(spread, 2 + (spread >= 10)))
            cells = [amount(fixed(mean, places), self.unit) for mean in table["mean"]]
        elif topic.kind == "ranks":
            what = f"The mean rank of {self.outcome} was" if topic.outcome else "The mean rank was"
            cells = [fixed(rank, 1) for rank in table["mean_rank"]]
        elif topic.kind in ("survival", "incidence") and topic.shares:
            what = "Events numbered"
            cells = [f"{whole(seen)} ({rough(due)} expected)" for seen, due in topic.shares]
        elif topic.shares:
            what = f"The proportion with {self.outcome} was"
            cells = [share(events, total) for events, total in topic.shares]
        else:
            return []
        each = (
            f"{cell} for {group}"
            for cell, group in zip(cells, map(self.group, topic.groups), strict=True)
        )
        return [f"{what} {listing(each, MOST_LISTED)}."]

    def claim(self) -> str:
        test, topic = self.test, self.test.topic
        if self.estimand:
            null = test.null_value * self.factor
            value = amount(rough(null, 7), self.unit if null else "")
            what = test.measure if not math.isnan(test.estimate) else self.estimand
            what = "correlation" if topic.kind == "correlation" else what
            return f"the true {what} {_RELATIONS[test.alternative]} {value}"
        exposure = listing(map(self.name, topic.exposures))
        text = _CLAIMS[topic.kind].format(
            outcome=self.outcome,
            values=self.outcome if topic.outcome else "values",
            variable=self.name(topic.outcome) or "the column",
            exposure=exposure or "the row",
            groups=f"the groups of {exposure}" if exposure else "the groups",
            within=self.within,
            pair=listing(map(self.name, topic.pair)) or "the row and the column",
            hypothesis=topic.hypothesis,
        )
        if topic.kind == "trend" and test.estimate and _is_clear(test):
            return f"{text}, {'rising' if test.estimate > 0 else 'falling'} with their score"
        return text


def share(events: float, total: float) -> str:
    percent = 100 * events / (total or math.nan)
    digits = 3 if percent < 99.9 else 8
    return f"{rough(percent, 2 if percent < 10 else digits)}% ({whole(events)} of {whole(total)})"


def _level(test: Test) -> float:
    """A rank test's interval can fall short of the level asked for; its test does not."""
    has_level = not math.isnan(test.conf_level) and test.topic.kind != "ranks"
    return test.conf_level if has_level else 0.95


def p_of(test: Test) -> str:
    return p_phrase(test.p_value, "p" if test.alternative == "two_sided" else "one-sided p")


def _explained(test: Test, findings: Sequence[str], cautions: Sequence[str]) -> Explanation:
    return Explanation.saying([*findings, *rows_used(test.rows, "test")], [*cautions, *test.notes])


def _is_clear(test: Test) -> bool:
    return test.p_value < 1 - _level(test)


@explains_data(Test)
def explain_test(test: Test, words: Vocabulary) -> Explanation:
    wording, topic = _TestWording(test, words), test.topic
    findings = wording.group_figures()
    if wording.estimand and not math.isnan(test.estimate):
        findings.append(wording.estimate())
    elif topic.kind == "coefficients" and not math.isnan(test.estimate):
        phrase = estimate_phrase([test.estimate, *test.conf_int], test.conf_level)
        findings.append(f"On the scale of the coefficients, the estimate was {phrase}.")
    elif topic.kind == "symmetry" and topic.moves:
        ways = (
            f"{whole(number)} had "
            + listing(
                setting(words, plain_text(name), level) if name else level
                for name, level in zip(topic.pair or ("", ""), levels, strict=True)
            )
            for number, levels in topic.moves
        )
        findings.append(f"Of the pairs that disagreed, {', while '.join(ways)}.")
    p_value = p_of(test)
    method = "" if topic.is_estimation else f"; {test.method}"
    findings.append(
        f"There was {evidence(test.p_value, _level(test))} that {wording.claim()} "
        f"({p_value}{method})."
        if p_value
        else "These data give no p-value."
    )
    cautions = [READINGS[ODDS_RATIO]] if test.effect_measure in _ODDS_RATIOS else []
    if topic.kind == "correlation":
        cautions.append(
            CORRELATION.format("linear" if test.effect_measure is PEARSON_R else "monotonic")
        )
    if p_value and not _is_clear(test):
        cautions.append(_NOT_PROOF)
    if topic.design:
        findings.append(f"The figures allow for {_DESIGNS[topic.design]}.")
    if topic.exposures and not topic.strata and topic.design in (None, DesignKind.SURVEY):
        cautions.append("The comparison is not adjusted for anything else.")
    return _explained(test, findings, cautions)


def rows_used(rows: RowCounts | None, by: str = "analysis") -> list[str]:
    if rows and rows.used < rows.given:
        return [f"The {by} used {whole(rows.used)} of {whole(rows.given)} rows."]
    return []


def occasion_names(topic: Topic, words: Vocabulary) -> list[str]:
    """A topic's groups: columns side by side, or the values of one column."""
    if topic.exposures:
        return [setting(words, plain_text(topic.exposures[0]), level) for level in topic.groups]
    return [words.name(plain_text(name)) for name in topic.groups]


def unit_of(topic: Topic, words: Vocabulary) -> str:
    """The outcome's unit, or that which the columns share."""
    names = [topic.outcome] if topic.outcome else topic.groups
    units = {words.unit(plain_text(name)) for name in names} - {""}
    return units.pop() if len(units) == 1 else ""


def _for_each(cells: Iterable[str], topic: Topic, words: Vocabulary) -> str:
    pairs = zip(cells, occasion_names(topic, words), strict=True)
    return listing((f"{cell} for {name}" for cell, name in pairs), MOST_LISTED)


@explains_data(ShapiroTest)
def explain_shapiro(test: ShapiroTest, words: Vocabulary) -> Explanation:
    topic, findings = test.topic, []
    outcome = words.name(plain_text(topic.outcome)) if topic.outcome else "the values"
    places = [f" for {name}" for name in occasion_names(topic, words)] if test.values[1:] else [""]
    for place, (_, _, w, p) in zip(places[:MOST_LISTED], test.groups.iter_rows(), strict=False):
        figure = f"Shapiro-Wilk W = {fixed(w, 3 if w < 0.9995 else 4)}"
        if not math.isnan(p):
            findings.append(
                f"There was {evidence(p)} that the distribution of {outcome}{place} departed from "
                f"the normal ({figure}, {p_phrase(p)})."
            )
        elif not math.isnan(w):
            findings.append(f"The distribution of {outcome}{place} had {figure}.")
    if places[MOST_LISTED:]:
        findings.append(f"Another {len(places) - MOST_LISTED} groups were tested.")
    p_values, cautions = test.groups["p_value"].drop_nans(), []
    if (p_values >= 0.05).any():
        cautions.append("A lack of clear evidence does not show that a distribution is normal.")
    if (p_values < 0.05).any():
        cautions.append("In a large sample, a departure can be clear yet too small to matter.")
    if len(p_values) > 1:
        cautions.append("The p-values are not adjusted for the number of groups.")
    return _explained(test, findings, cautions)


@explains_data(LeveneTest)
def explain_levene(test: LeveneTest, words: Vocabulary) -> Explanation:
    wording = _TestWording(test, words)
    of = f" of {wording.outcome}" if test.topic.outcome else ""
    cells = (amount(rough(sd), wording.unit) for sd in test.groups["sd"])
    findings = [
        f"The standard deviation{of} was {_for_each(cells, test.topic, words)}.",
        f"There was {evidence(test.p_value)} that the spread differed between the groups "
        f"({p_phrase(test.p_value)}; {test.method}).",
    ]
    cautions = [
        "A lack of clear evidence does not show that the groups have the same variance. Welch's "
        "tests of means do not assume that they have."
    ] * (not _is_clear(test))
    return _explained(test, findings, cautions)


@explains_data(FriedmanTest)
def explain_friedman(test: FriedmanTest, words: Vocabulary) -> Explanation:
    topic, (k, n) = test.topic, test.values.shape
    outcome = words.name(plain_text(topic.outcome)) if topic.outcome else "value"
    cells = (amount(rough(median, 4), unit_of(topic, words)) for median in test.groups["median"])
    findings = [
        f"In {whole(n)} subjects with all {k} measurements, the median {outcome} was "
        f"{_for_each(cells, topic, words)}.",
        f"There was {evidence(test.p_value)} that, within subjects, some of these tended to be "
        f"higher than others ({p_phrase(test.p_value)}; {test.method}; Kendall's W = "
        f"{rough(test.kendall_w, 2)}).",
    ]
    cautions = [_NOT_PROOF] * (not _is_clear(test))
    return _explained(test, findings, cautions)


@explains_data(DunnTest)
def explain_dunn(result: DunnTest, words: Vocabulary) -> Explanation:
    overall, wording = explain_test(result.overall, words), _TestWording(result.overall, words)
    clear, unclear = [], []
    for first, second, estimate, *_, p in result.table.iter_rows():
        high, low = map(wording.group, (first, second) if estimate > 0 else (second, first))
        if p < 0.05:
            clear.append(f"for {high} than for {low} ({p_phrase(p)})")
        else:
            unclear.append(
                f"{wording.group(first)} against {wording.group(second)} ({p_phrase(p)})"
            )
    findings = [f"Pairs of groups were compared by Dunn's test, with {result.adjustment}."]
    if clear:
        findings.append(f"Values tended to be higher {listing(clear, MOST_LISTED)}.")
    if unclear:
        pairs = listing(unclear, MOST_LISTED, "or")
        findings.append(f"There was no clear evidence of a difference for {pairs}.")
    cautions = dict.fromkeys([*[_NOT_PROOF] * bool(unclear), *overall.cautions])
    return Explanation.saying([*overall.findings, *findings], list(cautions))
