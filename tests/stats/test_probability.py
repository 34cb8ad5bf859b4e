"""`distribution` asks the functions that are held to R for the right tail."""

import pytest

import farr
from farr import distribution

COINS = {"size": 10, "prob": 0.5}


@pytest.mark.parametrize(
    ("asked", "event", "ways"),
    [
        ({"above": 7}, "8 or more", 56),
        ({"above": 6.5}, "7 or more", 176),
        ({"below": 2}, "1 or less", 11),
        ({"exactly": 5}, "exactly 5", 252),
        ({"above": 3, "below": 7}, "4 to 6", 672),
        ({"above": 8, "below": 2}, "1 or less, or of 9 or more", 22),
        ({"above": 10}, "11 or more", 0),
        ({"quantile": 0.9}, "7 or less", 968),
    ],
)
def test_counts(asked, event, ways):
    found = distribution("binomial", **COINS, **asked)
    assert (found.event, found.probability) == (event, pytest.approx(ways / 1024))
    assert f"probability of {event} is" in farr.explain(found)
    bars = farr.plot(found).axes[0].patches
    orange = sum(bar.get_height() for bar in bars if bar.get_facecolor()[0] > 0.5)
    assert orange == pytest.approx(ways / 1024)


def test_tails_keep_their_digits():
    assert distribution("normal", above=30).probability == farr.pnorm(-30)
    assert distribution("normal", mean=100, sd=15, below=-50).probability == farr.pnorm(-10)
    assert distribution("t", df=10, above=2, below=-2).probability == 2 * farr.pt(-2, 10)
    assert distribution("chisq", df=2, above=-1).probability == 1
    found = distribution("f", df1=2, df2=10, quantile=0.95)
    assert (found.quantile, found.probability) == (farr.qf(0.95, 2, 10), pytest.approx(0.95))


@pytest.mark.parametrize(
    ("family", "given", "cause"),
    [
        ("gauss", {"above": 1}, "family must be"),
        ("t", {"above": 1}, "set by df"),
        ("t", {"df": 3, "sd": 2, "above": 1}, "nothing else"),
        ("t", {"df": 0, "above": 1}, "greater than 0"),
        ("normal", {}, "Ask one question"),
        ("normal", {"above": [1, 2]}, "one finite number"),
        ("normal", {"quantile": 95}, r"write 0\.95"),
        ("normal", {"exactly": 1}, "probability of its own"),
        ("binomial", {**COINS, "above": 3, "below": 4}, "No count"),
    ],
)
def test_errors_name_the_cause(family, given, cause):
    with pytest.raises(farr.FarrError, match=cause):
        distribution(family, **given)
