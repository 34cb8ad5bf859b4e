"""Rates, restricted means and standardised risks by a time, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from farr.data.vocabulary import Vocabulary
from farr.descriptive.follow_up.rates import Rates
from farr.descriptive.follow_up.restricted_mean import RestrictedMeans
from farr.descriptive.group_estimates import BOUNDED, GroupEstimates
from farr.effects.predictors import plain_text
from farr.publish.text.associations import at_most
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.rounding import amount, estimate_phrase, p_phrase, rough, whole
from farr.publish.text.wording import capital, event_name, settings


def quantity_of(result: GroupEstimates, words: Vocabulary) -> tuple[str, str]:
    """What is estimated, and its unit."""
    status, clock = result.status, plain_text(result.time)
    event = event_name(words, plain_text(status.name), status.level, is_timed=True)
    event, unit = "the event" if status.is_implied else event, words.unit(clock)
    if isinstance(result, Rates):
        time = f"person-{unit}" if unit else "units of person-time"
        name = "standardised rate" if result.age else "rate"
        return f"{name} of {event}", f"per {result.per:,.10g} {time}"
    assert isinstance(result, RestrictedMeans)
    since = f" from {time_name(words, clock, result.start)}" if result.start else ""
    return f"mean time free of {event}{since} up to {time_name(words, clock, result.horizon)}", unit


def time_name(words: Vocabulary, clock: str, time: float) -> str:
    text, unit = rough(time, 6), words.unit(clock)
    return amount(text, unit) if unit else f"{words.name(clock)} = {text}"


@explains_data(GroupEstimates)
def explain_groups(result: GroupEstimates, words: Vocabulary) -> Explanation:
    quantity, unit = quantity_of(result, words)
    rows = result.tidy().fill_null(np.nan).to_dicts()
    groups = [
        settings(words, result.labels, (v[i] for v in result.labels.values()))
        for i in range(len(rows))
    ]

    def phrase(row: Mapping[str, Any], unit: str, is_ratio: bool = False) -> str:
        return estimate_phrase([row[k] for k in BOUNDED], result.level, unit, is_ratio=is_ratio)

    def sentences() -> Iterator[str]:
        for group, row in zip(groups, rows, strict=True):
            text = f"the {quantity} was {phrase(row, unit)}"
            if isinstance(result, Rates):
                text += f", from {amount(whole(row['events']), 'events')}"
            yield capital(f"where {group}, {text}." if result.labels else f"{text}.")
        if result.has_groups:
            tables = (t.fill_null(np.nan).to_dicts() for t in (result.difference(), result.ratio()))
            for group, difference, ratio in zip(groups[1:], *tables, strict=True):
                text = f"Where {group}, against {groups[0]}, the difference was "
                text += phrase(difference, unit)
                if 0 < ratio["estimate"] < np.inf:
                    text += f" and the ratio {phrase(ratio, '', True)}"
                p = p_phrase((ratio if isinstance(result, Rates) else difference)["p_value"])
                yield f"{text}; {p}." if p else f"{text}."

    if not isinstance(result, Rates):
        cautions = [
            "The means say nothing of what happens after the horizon, and assume that those who "
            "were censored had the same outlook as those who remained."
        ]
    else:
        cautions = ["A rate is an average over the whole of follow-up, and is not a risk."]
        if result.age:
            cautions.append("These rates compare only with others that use the same standard.")
    return Explanation.saying(at_most(sentences()), [*cautions, *result.notes])
