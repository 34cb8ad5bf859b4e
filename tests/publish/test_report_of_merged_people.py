"""Identifiers that start again at each site."""

import re

import numpy as np
import polars as pl
import pytest

import farr
from farr.core.errors import quietly


def trial(sites=(1, 2), ids=range(1, 16)):
    rng = np.random.default_rng(1)
    people = [(site, id, rng.choice(["drug", "placebo"])) for site in sites for id in ids]
    rows = [
        (*person, visit, rng.normal(i % 3)) for i, person in enumerate(people) for visit in (1, 2)
    ]
    return pl.DataFrame(rows, ["centre", "id", "arm", "visit", "score"], orient="row")


def people_in(report):
    return len(report.fit.model.grouping[0])


def report(data, **options):
    with quietly():
        return farr.report(data, "score", "arm", design="trial", id="id", **options)


@pytest.mark.parametrize(
    ("data", "visit"),
    [
        (trial(), "visit"),
        (trial(), None),
        (trial(["Leeds", "York"], [f"P{i}" for i in range(15)]), "visit"),
        (trial([0.5, 1.5], range(-5, 10)), "visit"),
    ],
)
def test_the_stop_gives_an_identifier_that_works(data, visit):
    with pytest.raises(
        farr.FarrError, match="each centre, 30 people would be taken for 15"
    ) as stop:
        report(data, visit=visit)
    expression = re.search(": id = (.*)", str(stop.value))[1]
    assert people_in(report(farr.derive(data, id=expression), visit=visit)) == 30


def test_a_repeated_row_is_not_blamed_on_a_measurement():
    data = trial([1])
    data = pl.concat([data, data.head(1).with_columns(score=9.0)]).drop("centre")
    with pytest.raises(farr.FarrError, match="no column tells them apart"):
        report(data, visit="visit")


def test_a_crossover_has_people_in_two_arms():
    data = trial([1]).with_columns(arm=(pl.col("id") + pl.col("visit")) % 2)
    assert people_in(report(data)) == 15
