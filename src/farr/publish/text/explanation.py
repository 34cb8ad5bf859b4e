"""Sentences for a paper, and what a reader should keep in mind with them."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, Self, TypeVar

import polars as pl

from farr.core.arguments import with_checked_methods
from farr.core.errors import FarrError
from farr.data.vocabulary import Labels, Per, Units, Vocabulary
from farr.display.page import Page, Paragraph
from farr.publish.text.wording import Wording, words_of


@with_checked_methods
class Explanation(Page):
    """Plain text: the `findings` as one paragraph to paste, and the `cautions` as another."""

    findings: tuple[str, ...]
    cautions: tuple[str, ...]

    @classmethod
    def saying(cls, findings: Sequence[str], cautions: Sequence[str] = ()) -> Self:
        page = cls.of(Paragraph(" ".join(sentences)) for sentences in (findings, cautions))
        page.findings, page.cautions = tuple(findings), tuple(cautions)
        return page

    def tidy(self) -> pl.DataFrame:
        kinds = ["finding"] * len(self.findings) + ["caution"] * len(self.cautions)
        return pl.DataFrame({"kind": kinds, "sentence": [*self.findings, *self.cautions]})


@singledispatch
def explanation_of(result: object, labels: Labels, units: Units, per: Per) -> Explanation:
    """The sentences for a result other than a fit. Each type of result registers its own."""
    raise FarrError(
        f"explain takes a result, such as farr.lm(formula, data), not this {type(result).__name__}."
        " For the correlation of two arrays, explain their cor_test."
    )


Explainer = TypeVar("Explainer", bound=Callable[[Wording, Any], Explanation])
DataExplainer = TypeVar("DataExplainer", bound=Callable[[Any, Vocabulary], Explanation])


def explains(*types: type) -> Callable[[Explainer], Explainer]:
    """Registers the sentences for results that follow from a fit, and hold it as `fit`."""

    def register(function: Explainer) -> Explainer:
        def in_sentences(result: Any, labels: Labels, units: Units, per: Per) -> Explanation:
            return function(Wording.of(result.fit, labels, units, per), result)

        for result_type in types:
            explanation_of.register(result_type, in_sentences)
        return function

    return register


def explains_data(result_type: type) -> Callable[[DataExplainer], DataExplainer]:
    """Registers the sentences for a result that has no fit."""

    def register(function: DataExplainer) -> DataExplainer:
        def in_sentences(result: Any, labels: Labels, units: Units, per: Per) -> Explanation:
            return function(result, words_of(result, labels, units, per))

        explanation_of.register(result_type, in_sentences)
        return function

    return register
