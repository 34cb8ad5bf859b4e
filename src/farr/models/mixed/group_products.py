"""Sums over groups of B' N B, where B is each group's q rows of sums and N is a small matrix.

Groups with the same pattern, such as the same size or the same visits, share their N. Their
products are then added up once, and an evaluation costs nothing for each group.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product
from operator import add
from typing import Any

import numpy as np

from farr.core.threads import in_order
from farr.data.columns import Array, Floats, code_type
from farr.engine.triangles import as_dense
from farr.stats.sorted_values import SortedValues, distinct

MAX_PATTERN_NUMBERS = 2**25
BLOCK_NUMBERS = 2**16


class GroupProducts:
    """`rows` is a list of q matrices of groups by columns, dense or sparse.

    `patterns` says which groups share an N. `representatives` are the groups whose N is needed,
    and `sizes` how many groups each stands for. These groups get a `share` of the memory for sums.
    """

    def __init__(self, rows: Sequence[Any], patterns: Array, share: float = 1) -> None:
        self.rows, (groups, width), q = rows, rows[0].shape, len(rows)
        self.representatives, self.sizes = np.arange(groups), np.ones(groups)
        self.pattern_of, self._sums = self.representatives, None
        count = len(distinct(patterns))
        if 2 * count > groups or count * (q * width) ** 2 > share * MAX_PATTERN_NUMBERS:
            return
        self.pattern_of = SortedValues(distinct(patterns)).at_most(patterns) - 1
        order = self.pattern_of.astype(code_type(count)).argsort(kind="stable")
        self.sizes = np.bincount(self.pattern_of).astype(np.float64)
        ends = self.sizes.cumsum().astype(np.intp)
        self.representatives, self._sums = order[ends - 1], np.empty((q, q, count, width, width))
        for k, members in enumerate(np.split(order, ends[:-1])):
            chosen = [matrix[members] for matrix in rows]
            for a, b in product(range(q), repeat=2):
                self._sums[a, b, k] = as_dense(chosen[a].T @ chosen[b])

    def gram(self, middle: Floats) -> Floats:
        """The sum of B' N B, for a stack of the representatives' N."""
        if self._sums is not None:
            return np.tensordot(middle, self._sums, 3)

        def of_block(groups: slice, rows: Sequence[Any]) -> Any:
            pairs = zip(rows, middle[..., groups], strict=True)
            return sum(as_dense(matrix.T @ combined(rows, n)) for matrix, n in pairs)

        return np.asarray(sum(self._by_block(of_block)))

    def _by_block(self, function: Callable[[slice, Sequence[Any]], Any]) -> Iterator[Any]:
        """On threads, with few enough groups at a time to stay in the processor's cache."""
        groups, width = self.rows[0].shape
        size = max(BLOCK_NUMBERS // width, 1024)
        blocks = [slice(start, start + size) for start in range(0, groups, size)]
        return in_order(lambda block: function(block, [m[block] for m in self.rows]), blocks)

    def forms(self, middle: Floats) -> Floats:
        """B K B', summed over the groups that each representative stands for."""
        if self._sums is not None:
            return np.tensordot(self._sums, middle, 2)
        return self.forms_by_group(middle)

    def forms_by_group(self, middle: Floats) -> Floats:
        def of_block(_: slice, rows: Sequence[Any]) -> Floats:
            # Dense rows are stored by column, and their products should be too.
            products = [(middle @ matrix.T).T for matrix in rows]
            return np.array([[_row_products(m, other) for other in products] for m in rows])

        return np.concatenate(list(self._by_block(of_block)), axis=-1)


def combined(rows: Sequence[Any], weights: Floats) -> Any:
    """The sum of the matrices, with each one's rows multiplied by its weights."""
    return reduce(add, (matrix * w[:, None] for matrix, w in zip(rows, weights, strict=True)))


def _row_products(rows: Any, other: Floats) -> Any:
    is_dense = isinstance(rows, np.ndarray)
    return np.einsum("ij,ij->i", rows, other) if is_dense else (rows * other).sum(axis=1)
