"""Any result in sentences, and the labels that they use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from farr.core.errors import FarrError
from farr.data.reading import open_source
from farr.data.study_design import ANY_STEP
from farr.data.vocabulary import LabelledSource, Labels, Per, Units, Vocabulary
from farr.descriptive.crosstab import Crosstab
from farr.descriptive.description import Description
from farr.descriptive.follow_up.cumulative_count import MeanCumulativeCount
from farr.descriptive.follow_up.cumulative_incidence import CumulativeIncidence
from farr.descriptive.follow_up.kaplan_meier import KaplanMeier
from farr.descriptive.group_estimates import GroupEstimates
from farr.descriptive.prevalence import Prevalence
from farr.hypothesis.agreement.bland_altman import BlandAltman
from farr.hypothesis.agreement.icc import IntraclassCorrelation
from farr.hypothesis.agreement.kappa import Kappa
from farr.hypothesis.assumptions import LeveneTest, ShapiroTest
from farr.hypothesis.correlation.matrix import Correlations
from farr.hypothesis.ranks.dunn import DunnTest
from farr.hypothesis.ranks.friedman import FriedmanTest
from farr.hypothesis.result import Test
from farr.models.fit import Fit
from farr.publish.text import (  # noqa: F401 (they register)
    checks,
    estimates,
    exclusions,
    exposures,
    hypothesis_tests,
    missing_values,
    summaries,
    treatment,
)
from farr.publish.text.calculators import probability, protocol  # noqa: F401 (they register)
from farr.publish.text.explanation import Explanation, explanation_of
from farr.publish.text.fits import explain_fit, imputation_sentences
from farr.publish.text.follow_up import explain_groups
from farr.publish.text.prediction import (
    agreement,
    diagnosis,  # noqa: F401 (it registers)
    validation,  # noqa: F401 (it registers)
)
from farr.publish.text.wording import Wording


def _explains_data(
    result_type: type, function: Callable[[Any, Vocabulary], Explanation], vocabulary: str
) -> None:
    """Registers the sentences for a result that has no fit, but the attribute `vocabulary`."""

    def in_sentences(result: Any, labels: Labels, units: Units, per: Per) -> Explanation:
        return function(result, attrgetter(vocabulary)(result).updated(labels, units, per))

    explanation_of.register(result_type, in_sentences)


_explains_data(Test, hypothesis_tests.explain_test, "topic.vocabulary")
_explains_data(ShapiroTest, hypothesis_tests.explain_shapiro, "topic.vocabulary")
_explains_data(LeveneTest, hypothesis_tests.explain_levene, "topic.vocabulary")
_explains_data(FriedmanTest, hypothesis_tests.explain_friedman, "topic.vocabulary")
_explains_data(DunnTest, hypothesis_tests.explain_dunn, "topic.vocabulary")
_explains_data(Kappa, agreement.explain_kappa, "topic.vocabulary")
_explains_data(IntraclassCorrelation, agreement.explain_icc, "topic.vocabulary")
_explains_data(BlandAltman, agreement.explain_limits, "topic.vocabulary")
_explains_data(Description, summaries.explain_description, "vocabulary")
_explains_data(Crosstab, summaries.explain_crosstab, "counts.vocabulary")
_explains_data(Correlations, summaries.explain_correlations, "vocabulary")
_explains_data(Prevalence, summaries.explain_prevalence, "vocabulary")
_explains_data(CumulativeIncidence, summaries.explain_incidence, "vocabulary")
_explains_data(MeanCumulativeCount, summaries.explain_mean_count, "vocabulary")
_explains_data(GroupEstimates, explain_groups, "vocabulary")
_explains_data(KaplanMeier, summaries.explain_curves, "vocabulary")


def explain(
    result: Any,
    exposure: str | Sequence[str] | None = None,
    *,
    labels: Labels = None,
    units: Units = None,
    per: Per = None,
    level: float = 0.95,
) -> Explanation:
    """Say what a fit, a test or any other result found, in sentences fit for a paper.

    With an `exposure`, only that predictor is interpreted. `labels`, `units` and `per` are as in
    `labelled`. `level` is for a fit; other results keep their own.

    >>> fit = farr.lm("plasma_volume ~ weight", "example:plasma")
    >>> farr.explain(fit, units={"weight": "kg"}, per={"weight": 10}).findings[0][:67]
    'Each additional 10 kg of weight was associated with 0.44 units high'
    """
    if isinstance(result, Fit):
        return explain_fit(Wording.of(result, labels, units, per), exposure, level)
    explanation = explanation_of(result, labels, units, per)
    if exposure is not None:
        raise FarrError("exposure picks a predictor of a fit. Leave it out for other results.")
    if isinstance(fit := getattr(result, "fit", None), Fit) and (fit.pooling or fit.imputed_set):
        said = imputation_sentences(Wording.of(fit, labels, units, per))
        return Explanation.saying([*explanation.findings, *said], explanation.cautions)
    return explanation


def labelled(subject: Any, labels: Labels = None, *, units: Units = None, per: Per = None) -> Any:
    """Data or a fit, with words that every sentence, table and plot made from it will use.

    `labels` gives a column a name, {"lwt": "weight"}; its values names, {"sex": {1: "men"}}; or
    both, as a pair. `units` is as {"lwt": "lb"}, and `per`, the step of a slope, as {"lwt": 10}.
    They add to the labels of a Stata, SPSS or SAS file.

    >>> data = farr.labelled("example:cohort", {"sbp": "blood pressure"}, units={"sbp": "mmHg"})
    >>> "mmHg higher mean blood pressure" in farr.explain(farr.lm("sbp ~ age", data))
    True
    """
    if isinstance(subject, Fit):
        words = subject.vocabulary.updated(labels, units, per)
        return replace(subject, vocabulary=words)
    source = open_source(subject, honours=ANY_STEP)
    return LabelledSource(source, Vocabulary.of_source(source).updated(labels, units, per))
