"""Any result in sentences, and the labels that they use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from farr.core.errors import FarrError
from farr.data.reading import open_source
from farr.data.study_design import ANY_STEP
from farr.data.vocabulary import LabelledSource, Labels, Per, Units, Vocabulary
from farr.models.fit import Fit
from farr.publish.text import (  # noqa: F401 (they register)
    checks,
    estimates,
    exposures,
    follow_up,
    hypothesis_tests,
    summaries,
)
from farr.publish.text.calculators import probability, protocol  # noqa: F401 (they register)
from farr.publish.text.designs import exclusions, missing_values, treatment  # noqa: F401
from farr.publish.text.explanation import Explanation, explanation_of
from farr.publish.text.fits import explain_fit, imputation_sentences
from farr.publish.text.prediction import agreement, diagnosis, validation  # noqa: F401
from farr.publish.text.wording import Wording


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
