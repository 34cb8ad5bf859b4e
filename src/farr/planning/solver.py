"""Find whichever of the size, the effect and the power or half-width was left out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from scipy.optimize import brentq
from scipy.special import ndtri

from farr.core.errors import FarrError, Note, announce
from farr.core.messages import Message, Option
from farr.display.numbers import number
from farr.planning.inputs import MAX_PEOPLE, share
from farr.planning.plan import StudyPlan, Unknown
from farr.planning.questions import PlannedAnalysis, PlannedTest, ProportionsTest, SurvivalTest
from farr.planning.recruitment import Effective, Recruitment, Sizes, round_up

FEW_CLUSTERS, TOO_FEW_CLUSTERS = 15, 4  # in a group


def solve(
    question: PlannedAnalysis,
    recruitment: Recruitment,
    effect: float | None,
    n: float | None,
    target: float | None,
    events: int | None = None,
) -> StudyPlan:
    """One of `effect`, `n` and `target` is None. If `events` are given, `n` is what yields them."""
    if isinstance(question, PlannedTest):
        target = _checked_power(question, effect, target)
    smallest = recruitment.smallest(question.fewest)
    if n is None:
        assert effect is not None
        assert target is not None
        unknown, n = Unknown.SIZE, _size(question, recruitment, effect, target, smallest)
    elif n < smallest - 1e-7:
        raise FarrError(
            f"That is too small to analyse: each group needs at least {question.fewest} "
            f"{'events' if events else 'people after drop-out'}"
            f"{', and 2 clusters' if recruitment.icc is not None else ''}. Give a larger ",
            Option("events" if events else "n"),
            ".",
        )
    elif effect is None:
        unknown = Unknown.EFFECT
    else:
        unknown = Unknown.POWER if isinstance(question, PlannedTest) else Unknown.HALF_WIDTH
    sizes = _rounded(question, recruitment, unknown, n, events)
    size = sizes.recruitment.effective(sizes.size)
    if effect is None:
        assert isinstance(question, PlannedTest)
        assert target is not None
        effect = _effect(question, size, target)
    notes = list(_notes(sizes, question.rarest_share(effect, size)))
    if unknown is Unknown.EFFECT and isinstance(question, ProportionsTest):
        notes += _fall_notes(question)
    if unknown is Unknown.SIZE and n == smallest:
        notes.append(Note("Even the smallest study is enough, so check the assumptions."))
    if target is None:
        target = question.achieved(effect, size)
    elif isinstance(question, PlannedTest) and target < 0.5:
        notes.append(Note(f"A study with a power of {target:g} will most likely miss the effect."))
    return StudyPlan(
        **vars(sizes),
        question=question,
        unknown=unknown,
        effect=effect,
        target=target,
        notes=announce(notes),
    )


def _checked_power(test: PlannedTest, effect: float | None, power: float | None) -> float | None:
    hypothesis, name = test.hypothesis, test.effect_name
    if power is not None and (power := share("power", power)) <= hypothesis.alpha:
        raise FarrError(
            f"A power of {power:g} is no more than alpha, {hypothesis.alpha:g}, which a test has "
            "with no effect at all. The usual choices are ",
            Option("power", 0.8),
            " and ",
            Option("power", 0.9),
            ".",
        )
    if effect is None:
        return power
    is_null = math.isclose(effect, test.null, rel_tol=1e-12)
    if not is_null and (effect - test.null) * hypothesis.direction > 0:
        return power
    better, side = ("higher", "above") if hypothesis.direction > 0 else ("lower", "below")
    if hypothesis.margin:
        raise FarrError(
            f"With {name} = {effect:g}, the treatment is expected to be worse by the margin or "
            f"more, so no study could show it non-inferior. As {better} is better, ",
            Option(name),
            f" must be {side} {test.null:g}. Check it, ",
            Option("margin"),
            " and ",
            Option("better"),
            ".",
        )
    if is_null:
        raise FarrError(
            f"With {name} = {effect:g} there is no effect to detect. Give the smallest effect "
            "that would matter",
            Message(" or, to show that a treatment is not worse, a ", Option("margin"))
            if name != "r"
            else "",
            ".",
        )
    raise FarrError(
        f"You say that {better} is better, but {name} = {effect:g} is not {side} {test.null:g}. ",
        "Correct it, or leave out ",
        Option("better"),
        ".",
    )


def _root(gap: Callable[[float], float], low: float, start: float, most: float) -> float | None:
    """Where a rising function reaches 0: `low` if it already has, and None if not by `most`."""
    high = max(low, min(start, most))
    if gap(low) >= 0:
        return low
    while gap(high) < 0:
        if high >= most:
            return None
        low, high = high, min(4 * high, most)
    return float(brentq(gap, low, high, xtol=1e-14, rtol=1e-13))


def _probit(power: float) -> float:
    return float(ndtri(min(max(power, 1e-300), 1 - 1e-16)))


def _size(
    question: PlannedAnalysis,
    recruitment: Recruitment,
    effect: float,
    target: float,
    smallest: float,
) -> float:
    """A power's probit and a half-width's reciprocal are nearly linear in the root of n."""
    is_test = isinstance(question, PlannedTest)
    scaled = _probit if is_test else lambda width: 1 / width
    wanted, low = scaled(target), math.sqrt(smallest)

    def achieved(n: float) -> float:
        return question.achieved(effect, recruitment.effective(n))

    root = _root(lambda x: scaled(achieved(x * x)) - wanted, low, 8 * low, math.sqrt(MAX_PEOPLE))
    if root is not None:
        return smallest if root == low else root * root
    if not (recruitment.clusters and recruitment.icc):
        remedy = "larger effect" if is_test else "wider interval"
        raise FarrError(f"That would take more than {MAX_PEOPLE:,} people. Plan for a {remedy}.")
    # A cluster, however large, is worth 1 / icc independent people.
    large = replace(recruitment, clusters=None, cluster_size=10**6)
    needed = _root(
        lambda k: scaled(question.achieved(effect, large.effective(k * 10**6))) - wanted,
        recruitment.clusters,
        2 * recruitment.clusters,
        MAX_PEOPLE,
    )
    raise FarrError(
        f"With {recruitment.clusters} clusters{' per group' if recruitment.ratio else ''}, "
        f"{question.target_name} cannot get past {number(achieved(MAX_PEOPLE), 3)}, however large "
        "they are. Give ",
        Message(Option("clusters", math.ceil(needed)), " or more.") if needed else "more of them.",
    )


def _effect(test: PlannedTest, size: Effective, power: float) -> float:
    direction = test.hypothesis.direction

    def gap(distance: float) -> float:
        return _probit(test.achieved(test.effect_at(direction * distance), size)) - _probit(power)

    if (distance := _root(gap, 0, 4 / math.sqrt(size.n), test.farthest)) is None:
        raise FarrError(
            f"At this size, no {test.effect_name} {'above' if direction > 0 else 'below'} "
            f"{test.null:g} gives a power of {power:g}. Give a larger ",
            Option("n"),
            ".",
        )
    return test.effect_at(direction * distance)


def _rounded(
    question: PlannedAnalysis,
    recruitment: Recruitment,
    unknown: Unknown,
    n: float,
    events: int | None,
) -> Sizes:
    """Events are rounded up, then those analysed, then those enrolled.

    A reader can then check each of a protocol's numbers from the one before it.
    """
    kept, exact, exact_events = 1 - recruitment.dropout, float(n), None
    ends_at_events = events is not None
    is_derived = unknown is Unknown.SIZE or ends_at_events
    if isinstance(question, SurvivalTest):
        per_person = kept * sum(recruitment.shares) * (question.event_probability or 1)
        exact_events = float(events or n * per_person)
        events = round_up(exact_events) if is_derived else round(exact_events)
        n = events / per_person if is_derived else n
        if question.event_probability is None:
            return Sizes(recruitment, n, (), (), None, events, exact_events)
    analysed: tuple[int, ...] = ()
    groups = recruitment.rounded(n)
    if is_derived and recruitment.dropout and recruitment.icc is None:
        analysed = recruitment.rounded(n * kept)
        groups = recruitment.rounded(analysed[0] / kept)
        groups = tuple(max(a, round_up(b / kept)) for a, b in zip(groups, analysed, strict=True))
    if not ends_at_events:
        n, recruitment = groups[0], recruitment.with_groups(groups)
    return Sizes(recruitment, n, groups, analysed, exact, events, exact_events)


def _fall_notes(test: ProportionsTest) -> Iterator[Note]:
    """Unlike a mean's, a proportion's detectable rise and fall differ in size."""
    if test.hypothesis.direction > 0 and not test.hypothesis.margin:
        text = Message("This is a rise from p1. For a fall, give ", Option("better", "lower"), ".")
        yield Note(text, warns=False)


def _notes(sizes: Sizes, rarest_share: float | None) -> Iterator[Note]:
    if rarest_share and rarest_share * sizes.size * (1 - sizes.recruitment.dropout) < 5:
        yield Note(
            "Fewer than 5 people in a group are expected to have the outcome, or to be free of "
            "it, so the normal approximation is rough."
        )
    if (clusters := sizes.clusters) and min(clusters) < FEW_CLUSTERS:
        yield Note(
            f"With only {sum(clusters)} clusters, the analysis must use the t distribution "
            f"(df = {sum(clusters) - len(clusters)}), as this calculation does, and the loss of "
            "one cluster would matter.",
            warns=min(clusters) < TOO_FEW_CLUSTERS,
        )
