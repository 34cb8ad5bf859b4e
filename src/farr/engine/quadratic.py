"""z' V z for every row z of a block, as leverages need, with factors kept as codes."""

import numpy as np

from farr.data.columns import Floats
from farr.engine.products import Block, Layout, cell_count, codes_of
from farr.formula.frame import cell_index


class QuadraticForm:
    """V is for the columns of Z. Its parts are looked up by cell, once for all blocks."""

    def __init__(self, layout: Layout, matrix: Floats) -> None:
        padded, dense = np.pad(matrix, (0, 2)), layout.dense_columns
        self.among_dense = padded[np.ix_(dense, dense)]
        self.with_dense = [2 * padded[dense][:, g.columns].sum(axis=1) for g in layout.groups]
        self.among_groups = []
        for first, second, factors in layout.pairs():
            codes = codes_of(np.arange(cell_count(factors, layout.sizes)), factors, layout.sizes)
            rows, columns = (
                group.columns[:, cell_index(group.factors, codes, layout.sizes)]
                for group in (first, second)
            )
            table = sum(padded[row, columns].sum(axis=0) for row in rows)
            self.among_groups.append(np.asarray(table) * (1 if first is second else 2))

    def __call__(self, block: Block) -> Floats:
        frame, dense = block.frame, block.dense
        partners = np.dot(self.among_dense, dense)
        for group, table in zip(block.layout.groups, self.with_dense, strict=True):
            part = table.take(frame.cells(group.factors), axis=1, mode="clip")
            values = frame.product(group.numerics)
            partners += part if values is None else part * values
        result: Floats = np.einsum("ij,ij->j", partners, dense)
        for (*groups, factors), table in zip(block.layout.pairs(), self.among_groups, strict=True):
            part = table.take(frame.cells(factors), mode="clip")
            values = frame.product(groups[0].numerics + groups[1].numerics)
            result += part if values is None else part * values
        return np.maximum(result, 0, out=result)
