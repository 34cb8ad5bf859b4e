"""One level spelt two ways must not become two groups in silence."""

import unicodedata

import pytest

import farr

LEVEL = "médecin"
OTHERS = [
    "MÉDECIN",
    "médecin ",
    "médecin.",
    unicodedata.normalize("NFD", LEVEL),
    "\N{FULLWIDTH LATIN SMALL LETTER M}édecin",
]


def staff(other):
    return {"y": [1.0, 2, 4, 3, 7, 5], "job": [LEVEL, LEVEL, other, other, "nurse", "nurse"]}


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("function", [farr.lm, farr.oneway_test])
def test_two_spellings_stop(function, other):
    with pytest.raises(farr.FarrError, match=r"differ only by .* factor\(job\)"):
        function("y ~ job", staff(other))


@pytest.mark.parametrize("other", OTHERS)
def test_factor_keeps_them_apart(other):
    assert len(farr.lm("y ~ factor(job)", staff(other)).coef) == 3


def test_an_accent_makes_another_word():
    assert len(farr.lm("y ~ job", staff("medecin")).coef) == 3
