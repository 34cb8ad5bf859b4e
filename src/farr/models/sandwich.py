"""Sandwich covariances, with the conventions of R's sandwich package."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from farr.core.errors import FarrError, Note, check_choice
from farr.core.messages import Message, Option
from farr.data.columns import Floats
from farr.data.sources import root_and_wrappers
from farr.data.study_design import design_of, require_honoured
from farr.engine.triangles import covariance_root
from farr.formula.frame import Frame
from farr.inference.inference import DegreesOfFreedom, Inference, Sandwich, Variance
from farr.models.base.info import Outcome
from farr.models.base.mean_model import MeanModel
from farr.models.base.model import Model
from farr.models.base.scores import RowScores
from farr.models.frames.clusters import Groups, Scores, top_level
from farr.models.frames.weights import WeightType, require_counts, resembles_survey
from farr.models.refit import FittedData
from farr.models.single_cluster import may_rest_on_one_cluster, without_clustered_errors
from farr.models.spec import Spec

KINDS = ("HC0", "HC1", "HC2", "HC3")
FEW_CLUSTERS = 30
ALONE = 1e-10  # a leverage this near to 1 is 1
_OF_COUNTS = (
    "Robust errors take each row for one sampled person, whatever its weight. If the weights count "
    "people, these errors are too large: leave out vcov, or give each person a row."
)


def read_vcov(
    vcov: str | None, clustered: bool, for_clusters: str = "HC0", kinds: Sequence[str] = KINDS
) -> str | None:
    """One of `kinds`, "model", or None to leave it to the weights."""
    kind = (
        {k.lower(): k for k in (*kinds, "model")}.get(vcov.lower(), vcov)
        if isinstance(vcov, str)
        else vcov
    )
    if clustered:
        check_choice("vcov", kind, (None, *kinds[:2]), "With cluster, ")
        return kind or for_clusters
    check_choice("vcov", kind, (None, *kinds, "model"))
    return kind


@runtime_checkable
class EstimatesVariance(Protocol):
    """A study design with errors of its own. Any other has its weights and clusters allowed for."""

    def inference(self, spec: Spec, model: Model) -> tuple[Inference, list[Note]]: ...


def design_inference(spec: Spec, model: Model) -> tuple[Inference, list[Note]] | None:
    source = model.model_frame.source
    if (design := design_of(source)) is None:
        return None
    is_refit = any(isinstance(wrapper, FittedData) for wrapper in root_and_wrappers(source)[1])
    if (vcov := spec.options.get("vcov")) is not None and not is_refit:
        raise FarrError(
            f"With {design.kind.value}, the errors are settled. Leave out ", Option("vcov"), "."
        )
    if vcov == "model":  # an analysis that wants only the estimates
        return model.inference(), []
    if model.info.is_penalised:
        require_honoured(source, (), "Firth's method")
    return design.inference(spec, model) if isinstance(design, EstimatesVariance) else None


def with_meat(model: Model, meat: Floats, df: DegreesOfFreedom, variance: Variance) -> Inference:
    """`meat` is the variance of the total score, in units of `unscaled_root`."""
    inference = model.inference()
    coefficients = inference.coefficients
    if not np.isnan(coefficients.root).any():  # on the boundary, no Wald figures hold
        coefficients = coefficients._replace(root=model.unscaled_root @ covariance_root(meat))
    return replace(inference, coefficients=coefficients, df=df, variance=variance)


def inference_for(model: Model, vcov: str | None) -> tuple[Inference, list[Note]]:
    """Weights that are not counts get robust errors, which suit any meaning that they may have."""
    rows, weights = model.model_frame.rows, model.weight_type
    # Whole precision weights of a survey's size may be a survey's, and robust errors suit both.
    is_large = weights is WeightType.PRECISION and resembles_survey(rows)
    if vcov is None and (weights is WeightType.FRACTIONAL or is_large):
        vcov = "HC0"
    if vcov not in (None, "model"):
        return _robust(model, model.inference(), vcov)
    if vcov is None and weights is WeightType.FREQUENCY:
        require_counts(rows, Message(", or set ", Option("vcov", "model")))
    return model.inference(), []


def _robust(model: Model, inference: Inference, kind: str) -> tuple[Inference, list[Note]]:
    """With the covariance B M B, where B is the inverse information and M the scores' variance.

    HC1 multiplies by n / (n - p), and G clusters by G / (G - 1), except as R's survival package.
    """
    if model.info.is_penalised:
        raise FarrError(
            "Firth's method has no robust errors, which clusters and weights that are not whole "
            "need. Leave out firth."
        )
    rows, coefficients, notes = model.model_frame.rows, inference.coefficients, []
    used, df = rows.row_counts.used, rows.row_counts.used - coefficients.rank
    model.prepare()
    if df <= 0:
        raise FarrError("Robust errors need more rows than coefficients.")
    if (clusters := _clusters(model)) is None:
        variance, meat = Sandwich(kind), _by_row(model, kind) * (used / df if kind == "HC1" else 1)
        if model.weight_type is WeightType.FREQUENCY:
            notes.append(Note(_OF_COUNTS, warns=False))
    else:
        if (size := len(clusters)) < 2:
            raise FarrError(
                f"{clusters.name} has only one cluster in the rows used. Leave out cluster."
            )
        variance = Sandwich(kind, clusters.name, size)
        meat = clusters.variance(*cluster_scores(model))
        if may_rest_on_one_cluster(model, meat, size):
            lacking, notes = without_clustered_errors(model, clusters)
            coefficients = coefficients._replace(without_error=lacking if lacking.any() else None)
        if model.info.outcome is not Outcome.TIME_TO_EVENT:
            meat *= size / (size - 1) * ((used - 1) / df if kind == "HC1" else 1)
        if size < FEW_CLUSTERS:
            notes.append(Note(f"With only {size} clusters, clustered errors tend to be too small."))
    df_tests = DegreesOfFreedom(variance.clusters - 1) if inference.df.varies else inference.df
    robust = with_meat(model, meat, df_tests, variance)
    return replace(
        robust, coefficients=robust.coefficients._replace(without_error=coefficients.without_error)
    ), notes


def _clusters(model: Model) -> Groups | None:
    """The independent units: those that were named, or else a mixed model's largest groups."""
    clusters, crossing = top_level(model.model_frame.rows, model.grouping)
    if clusters and crossing:
        raise FarrError(
            f"Robust errors need clusters that hold whole groups, but {crossing.name} crosses "
            f"{clusters.name}. If any weights are inverse variances, leave out cluster and set ",
            Option("vcov", "model", example=True),
            ".",
        )
    return clusters


def _by_row(model: Model, kind: str) -> Floats:
    if not isinstance(model, MeanModel):
        return model.model_frame.rows.total(lambda frame: _squares(model.scores(frame)))
    row_scores = RowScores(model)

    def summarise(frame: Frame) -> tuple[Floats, ...]:
        terms = row_scores(frame)
        squares = np.square(terms.score)
        if kind in ("HC2", "HC3"):
            rest = 1 - terms.leverage()
            if (alone := rest < ALONE).any():
                raise FarrError(
                    f"Row {frame.positions[alone.argmax()] + 1} alone decides a coefficient, so "
                    f"{kind} is not defined. Merge its level with another, or use ",
                    Option("vcov", "HC1"),
                    ".",
                )
            squares /= rest if kind == "HC2" else rest * rest
        return terms.block.cross(squares)

    width = len(row_scores.root)
    gram = row_scores.basis.layout.gram(model.model_frame.rows.total(summarise))[:width, :width]
    return np.asarray(row_scores.root.T @ gram @ row_scores.root)


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.dot(rows.T, rows))


def cluster_scores(model: Model) -> tuple[Callable[[Frame], Scores], Floats]:
    """Each row's score, and the matrix that puts a total of those in units of `unscaled_root`."""
    model.prepare()
    if not isinstance(model, MeanModel):
        return lambda frame: enumerate(model.scores(frame).T), np.eye(model.unscaled_root.shape[1])

    def by_column(frame: Frame) -> Scores:
        """Factors stay codes, and the root comes after the sums."""
        block = model.block(frame)
        return block.entries(model.row_scores(frame, model.coefficients.linear(block))[0])

    return by_column, model.unscaled_root
