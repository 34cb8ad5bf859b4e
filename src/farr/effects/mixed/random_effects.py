"""Each group's departure from the fixed effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import FarrError
from farr.core.messages import Function, Message, Method
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable
from farr.effects.covariate_patterns import require_fit
from farr.effects.estimates import model_facts
from farr.effects.mixed.variance_components import mixed_model
from farr.models.fit import Fit

PRINTED_ROWS = 10  # of each effect


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupDepartures(Printable):
    """The random effects, on the scale of the coefficients."""

    title: str
    fit: Fit
    table: pl.DataFrame
    facts: Sequence[str]
    notes: tuple[str, ...] = ()

    def tidy(self) -> pl.DataFrame:
        return self.table.clone()

    def summary(self) -> Page:
        few = self.table.filter(pl.int_range(pl.len()).over("group", "term") < PRINTED_ROWS)
        columns = [(name.capitalize(), few[name].to_list()) for name in ("group", "level", "term")]
        for heading, name in (("Estimate", "estimate"), ("Std. Error", "std_error")):
            columns.append((heading, [numbers.significant(value, 4) for value in few[name]]))
        facts = list(self.facts)
        if len(few) < len(self.table):
            shown = f"These are {len(few)} of {len(self.table)} effects; "
            facts.insert(0, Message(shown, Method("tidy"), " has them all."))
        return Page.of([Lines([self.title]), TextTable(columns, (0, 1, 2), gap=2), Lines(facts)])


def random_effects(fit: Fit) -> GroupDepartures:
    """How far each group lies from the fixed effects: lme4's `as.data.frame(ranef(fit))`.

    They are conditional modes (BLUPs), shrunk towards 0, and the more so for a small group.
    `std_error` is the conditional standard deviation, which takes the model's estimates as known.

    >>> fit = farr.lm("sbp ~ arm * week + (1 | id)", "example:visits")
    >>> farr.random_effects(fit).tidy().columns
    ['group', 'level', 'term', 'estimate', 'std_error']

    :section: Ask a model (12)
    :purpose: Each group's departure from the fixed effects.
    :command: farr random-effects "sbp ~ arm * week + (1 | site/id)" example:visits
    :models: lm, glm
    :without: table
    """
    require_fit(fit, "random_effects")
    if not (factors := mixed_model(fit, "random_effects").random_effects):
        raise FarrError(
            "A MMRM has no random effects, only a covariance between visits. See ",
            Function("variance_components"),
            ".",
        )
    parts = [
        pl.DataFrame(
            {
                "group": effects.groups.name,
                "level": effects.groups.labels,
                "term": term,
                "estimate": effects.values[i],
                "std_error": np.sqrt(np.maximum(effects.conditional_covariance[i, i], 0)),
            }
        )
        for effects in factors
        for i, term in enumerate(effects.terms)
    ]
    return GroupDepartures(
        title=f"Random effects in {fit.outcome.text}",
        fit=fit,
        table=pl.concat(parts),
        facts=[*model_facts(fit), "The estimates are shrunk towards 0, most for small groups"],
    )
