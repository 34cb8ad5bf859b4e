"""A mixed model's predictions, for groups that were fitted, for new ones and for none.

The error of a fitted group's prediction is that of Henderson's (1975) mixed model equations: the
coefficients', the random effects' and their covariance. The variances are taken as known.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import count, listing
from farr.core.messages import Function, Message
from farr.data.columns import Array, Floats
from farr.data.reading import open_source
from farr.data.sources import find_column
from farr.engine.products import Block
from farr.engine.triangles import covariance_root, sparse_rows
from farr.formula.frame import Frame
from farr.inference.inference import Inference
from farr.inference.wald import critical_values
from farr.models.base.links import Identity
from farr.models.base.mean_model import prediction_weights
from farr.models.base.mixed_model import MixedModel, RandomEffects
from farr.models.base.prediction import Prediction, PredictionRequest, interval_table, row_roots


class EffectErrors:
    """For random effects that are scaled to independent standard normals, with columns Z.

    Their information is A = Z'WZ + I. The first factor's part of it is block diagonal, and is
    eliminated; the other factors' part is then inverted as a dense matrix.
    """

    def __init__(self, model: MixedModel, root: Floats) -> None:
        from scipy.sparse import bsr_array, eye_array

        self.effects = effects = model.random_effects
        self._scales = [covariance_root(each.covariance) for each in effects]

        def sums(frame: Frame) -> tuple[Any, Floats]:
            z = self._columns(frame, [each.groups.codes(frame) for each in effects])
            weighted = z.T * (model.working(frame, 0)[2] / model.dispersion)
            return weighted @ z, weighted @ model.block(frame).times(root)

        information, with_fixed = model.model_frame.rows.total(
            sums, lambda a, b: (a[0] + b[0], a[1] + b[1])
        )
        information = (information + eye_array(len(with_fixed))).tocsr()
        self._first = first = effects[0].values.size
        blocks = information[:first, :first].tobsr((len(effects[0].terms),) * 2)
        self._inverse = bsr_array((np.linalg.inv(blocks.data), blocks.indices, blocks.indptr))
        shared = information[:first, first:]
        self._absorbed = (self._inverse @ shared).tocsr()
        self.rest = np.linalg.inv(
            (information[first:, first:] - shared.T @ self._absorbed).toarray()
        )
        later = self.rest @ (with_fixed[first:] - self._absorbed.T @ with_fixed[:first])
        # How far the effects fall as the coefficients rise along `root`: A^-1 Z'WX root.
        self._slopes = np.vstack(
            [self._inverse @ with_fixed[:first] - self._absorbed @ later, later]
        )

    def _columns(self, frame: Frame, codes: Sequence[Array]) -> Any:
        """Z, with no entries for a code of -1."""
        from scipy.sparse import hstack

        parts = []
        for each, scale, groups in zip(self.effects, self._scales, codes, strict=True):
            q, values = len(scale), np.where(groups >= 0, scale.T @ each.columns(frame), 0)
            places = q * np.maximum(groups, 0)[:, None] + np.arange(q)
            parts.append(sparse_rows(values.T, places, each.values.size))
        return hstack(parts, "csr")

    def of(self, frame: Frame, codes: Sequence[Array]) -> tuple[Floats, Floats]:
        """What each row's effects take from its covariance root, and add to its variance."""
        z = self._columns(frame, codes)
        first = z[:, : self._first]
        rest = z[:, self._first :] - first @ self._absorbed
        variance = ((first @ self._inverse) * first).sum(axis=1)
        return z @ self._slopes, variance + (rest * (rest @ self.rest)).sum(axis=1)


def _named(effects: Sequence[RandomEffects], request: PredictionRequest) -> list[RandomEffects]:
    """The factors whose groups the rows name."""
    if not request.random_effects or request.new is None:
        return list(effects) if request.random_effects else []
    names = open_source(request.new).names
    return [e for e in effects if all(find_column(name, names) for name in e.groups.columns)]


def mixed_prediction(
    model: MixedModel, inference: Inference, request: PredictionRequest
) -> Prediction:
    coefficients, effects = inference.coefficients, model.random_effects
    named, for_one = _named(effects, request), request.interval == "prediction"
    is_named = [any(each is other for other in named) for each in effects]
    errors = EffectErrors(model, coefficients.root) if named else None
    weights_of = prediction_weights(model.model_frame, request) if for_one else None
    link = model.link if request.scale == "response" else Identity
    # On such a scale, a typical group's mean is not the mean of the groups.
    is_typical = link is not Identity and request.random_effects and not all(is_named)

    def figures(block: Block) -> Floats:
        frame, linear = block.frame, coefficients.linear(block)
        roots = row_roots(coefficients, block)
        critical = critical_values(request.level, inference.df.of(roots))
        variance, of_one, is_new = np.zeros((3, len(frame)))
        codes = []
        for each, has_groups in zip(effects, is_named, strict=True):
            codes.append(
                groups := each.groups.find(frame) if has_groups else np.full(len(frame), -1)
            )
            if has_groups:
                values = np.where(groups >= 0, each.values[:, groups], 0)
                linear = linear + np.einsum("an,an->n", each.columns(frame), values)
                variance += np.where(groups < 0, each.variances(frame), 0)
                is_new[groups < 0] = 1
            elif for_one:
                of_one += each.variances(frame)
        if errors:
            shrinkage, of_effects = errors.of(frame, codes)
            roots, variance = roots - shrinkage, variance + of_effects
        variance += np.vecdot(roots, roots)
        if weights_of:
            of_one += model.residual_variances(frame) / weights_of(frame)
        return np.array([linear, np.sqrt(variance), critical * np.sqrt(variance + of_one), is_new])

    def table(found: Floats, _: Array) -> tuple[pl.DataFrame, int]:
        flagged = found.shape[1] if is_typical else int(np.nansum(found[3]))
        return interval_table(link, *found[:3]), flagged

    def warning(rows: int) -> str:
        names = listing((each.groups.name for each in effects), last="or")
        text = (
            f"In {count(rows, 'row')}, {names} is missing or is not one that was fitted, so the "
            "prediction is for a typical group, with random effects of 0."
        )
        if link is Identity:
            return text
        return Message(
            text, " That is not the groups' average, which ", Function("marginal"), " gives."
        )

    return Prediction(
        figures,
        coefficients,
        coefficients.root.shape[1] + (len(errors.rest) if errors else 0),
        table,
        warning,
        effects=model.model_frame.rows.recipe.effects if named or for_one else (),
        columns=[name for each in named for name in each.groups.columns],
    )
