"""The short cuts of large and wide fits give what the plain methods give."""

import numpy as np
import pytest

import farr
from farr.core.tuning import tuning
from farr.engine import triangles
from farr.engine.products import Block
from farr.models.base.families import Binomial
from farr.models.base.links import Logit


def cross_products(before, levels, after, seed=1):
    rng = np.random.default_rng(seed)
    rows = 6 * levels
    indicators = np.arange(rows)[:, None] % (levels + 1) == np.arange(levels)
    first, last = (rng.normal(1, 1, (rows, count)) for count in (before, after))
    design = np.column_stack([first, indicators, last])
    return design.T @ design


@pytest.mark.parametrize(("before", "after"), [(0, 0), (3, 0), (0, 2), (5, 4)])
def test_a_block_of_levels_is_factored_as_any_matrix(before, after):
    matrix = cross_products(before, 300, after)
    assert triangles._diagonal_block(matrix) == range(before, before + 300)
    expected = np.linalg.inv(np.linalg.cholesky(matrix).T)
    assert np.abs(triangles.inverse_factor(matrix) - expected).max() < 1e-13


def test_neighbours_with_no_product_by_chance_are_not_taken_for_levels():
    matrix = cross_products(3, 300, 3)
    for column in (2, 302):
        matrix[column, column + 1] = matrix[column + 1, column] = 0
    assert triangles._diagonal_block(matrix) == range(3, 303)


@pytest.mark.parametrize("column", [0, 1, 150, 303])
def test_a_block_of_levels_that_is_not_positive_definite_has_no_factor(column):
    matrix = cross_products(2, 300, 2)
    matrix[column, column] *= 1e-6 if column else -1
    assert triangles.inverse_factor(matrix) is None


@pytest.mark.parametrize("far", [0, 40, 690, 5000])
def test_one_exponential_gives_a_logistic_row_all_its_digits(far):
    linear = np.tile([-far, -3, -1e-9, 0, 0.7, far], 2).astype(float)
    y, family = np.repeat([0.0, 1.0], 6), Binomial(binary=True)
    with np.errstate(all="ignore"):
        found = family.half_deviance_and_derivatives(y, Logit(linear))
        expected = family.deviance(y, Logit(linear)) / 2, *family.derivatives(y, Logit(linear))
    assert np.array(found) == pytest.approx(np.array(expected), rel=1e-14, abs=0)


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_a_large_fit_ends_with_one_matrix_in_double_precision(unit, monkeypatch):
    rng = np.random.default_rng(2)
    data = {f"x{i}": rng.normal(size=120_000) for i in range(16)}
    data["y"] = (rng.logistic(data["x0"] - data["x1"] / 2) > 1).astype(int)
    data["x2"] *= unit
    rows, cross = {False: [], True: []}, Block.cross

    def counted(block, weights, last=True, single=False):
        if block.frame.span.step == 1:
            rows[single].append(len(block.frame))
        return cross(block, weights, last, single)

    monkeypatch.setattr(Block, "cross", counted)
    fit = farr.glm("y ~ .", data)
    passes = {single: sum(counts) / 120_000 for single, counts in rows.items()}
    assert passes == ({False: 1, True: 1} if unit == 1 else {False: 2, True: 0})
    monkeypatch.setattr(tuning, "block_values", 2**24)
    whole = farr.glm("y ~ .", data)
    assert np.asarray(fit.coef) == pytest.approx(np.asarray(whole.coef), rel=1e-10, abs=0)
    assert np.asarray(fit.se) == pytest.approx(np.asarray(whole.se), rel=1e-8, abs=0)
