import pytest

import farr


def test_two_values_cannot_share_a_label():
    labels = {"sex": {"male": "L", "female": "L"}}
    with pytest.raises(farr.FarrError, match='male and female of sex have the same label, "L"'):
        farr.report("example:cohort", "sbp", "sex", labels=labels)
