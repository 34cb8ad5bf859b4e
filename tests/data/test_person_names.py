"""Which column names are taken to identify people."""

import pytest

from farr.data.identifiers import names_a_person


@pytest.mark.parametrize("name", ["id", "eid", "SEQN", "USUBJID", "RANDID", "patient no", "MRN"])
def test_the_identifiers_of_well_known_studies_name_a_person(name):
    assert names_a_person(name)


@pytest.mark.parametrize("name", ["pt", "child", "lipid", "site_id", "case", "steroid"])
def test_clinical_measurements_and_sites_do_not(name):
    assert not names_a_person(name)
