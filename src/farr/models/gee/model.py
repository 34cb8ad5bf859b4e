"""A solution of the estimating equations, with its sandwich covariance."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from farr.core.errors import FarrError, Note
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.display import numbers
from farr.display.page import TextTable
from farr.engine.newton import inverse_root
from farr.engine.products import Block
from farr.engine.rows import Rows
from farr.engine.triangles import covariance_root
from farr.formula.frame import Frame, counted, weighted, weighted_sum
from farr.inference.coefficients import Coefficients
from farr.inference.inference import DegreesOfFreedom, Inference, Sandwich
from farr.models.base.families import Family, Gamma, Poisson
from farr.models.base.info import ModelInfo, RCall
from farr.models.base.links import Link
from farr.models.base.mean_model import MeanModel
from farr.models.frames.clusters import Groups, Scores
from farr.models.gee.correlation import (
    Equations,
    Independence,
    OverVisits,
    UnstructuredCorrelation,
    WorkingCorrelation,
)
from farr.models.glm.model import GeneralisedModel
from farr.models.single_cluster import (
    SINGULAR,
    cluster_level_axes,
    may_rest_on_one_cluster,
    without_clustered_errors,
)

CORRECTED = "Mancl-DeRouen"
MAX_ITERATIONS = 200
NEXT_STEP = 1e-11  # steps shrink by a steady factor, so the size of the next one is known
ROUNDING = 1e-7  # a step this small that is no smaller than the last is only rounding
MAX_CORRECTION_NUMBERS = 2**25  # the correction holds a matrix for each cluster
# In R, the number of coefficients that only compare clusters.
_R_CLUSTER_LEVEL = (
    "sum(svd(rowsum(qr.Q(qr(model$geese$X)), model$id) / sqrt(tabulate(model$id)))$d > 1 - 1e-10)"
)


def _standardise(
    family: Family, link: type[Link], in_z: Floats, block: Block
) -> tuple[Floats, Floats]:
    """The slope of the mean and the residual, each over the row's standard deviation."""
    linear, frame = block.times(in_z), block.frame
    at = link(linear if frame.offset is None else linear + frame.offset)
    variance = family.variance(at)
    if isinstance(family, Gamma):  # its variance would not show a negative mean
        variance = np.where(at.mean > 0, variance, np.nan)
    scale = np.sqrt(weighted(1 / variance, frame))
    scale[np.isinf(scale)] = 0  # a mean so near the end of its range that it has no information
    return np.broadcast_to(at.slope * scale, len(frame)), (frame.outcomes[0] - at.mean) * scale


class GeeModel(MeanModel):
    residual_kinds = ("pearson", "response", "working", "deviance")

    def __init__(
        self,
        independent: GeneralisedModel,
        info: ModelInfo,
        correlation: WorkingCorrelation,
        rows: Rows,
        vcov: str,
    ) -> None:
        """It starts from the `independent` fit. `rows` are those of that fit, cached."""
        self.independent, self.info = independent, info
        self.correlation, self.vcov = correlation, vcov
        self.model_frame, self.family = independent.model_frame, independent.family
        self.basis, self.coef_index = independent.basis, independent.coef_index
        self.clusters, axes = correlation.clusters, self.basis.orthonormal
        self._in_z, self._equations = self._solve(rows, axes)
        self._root_in_z = axes @ inverse_root(axes.T @ self._equations.information @ axes)
        self.coefficients = independent.coefficients._replace(
            values=self.basis.in_x(self._in_z), root=self.basis.in_x(self._root_in_z)
        )
        self.notes: list[Note] = []
        self._inference = self._model_based() if vcov == "model" else self._sandwich()

    def _solve(self, rows: Rows, axes: Floats) -> tuple[Floats, Equations]:
        """Fisher's scoring, with the correlations estimated afresh at each step."""
        likelihood = self.independent.likelihood
        in_z = likelihood.axes @ self.independent.optimum.parameters
        last, last_size = np.zeros(len(in_z)), np.inf
        for _ in range(MAX_ITERATIONS):
            standardise = partial(_standardise, self.family, self.link, in_z)
            if (at := self.correlation.equations(rows, standardise)) is None:
                last = last / 2
                in_z = in_z - last
                continue
            step = axes @ np.linalg.lstsq(axes.T @ at.information @ axes, at.score @ axes)[0]
            size = float(np.sqrt(abs(step @ at.score) / at.squares))  # in residual deviations
            is_settled = size < likelihood.precision and size**2 <= NEXT_STEP * last_size
            if is_settled or last_size <= size < ROUNDING:
                return in_z + step, at
            is_oscillating = last @ at.score < 0 and size > last_size / 2
            last, last_size = step / 2 if is_oscillating else step, size
            in_z = in_z + last
        raise FarrError(
            f"The estimating equations did not converge with the {self.correlation.name} working "
            f"correlation and the {self.link.name} link. Use fewer terms, another link, or ",
            Option("correlation", "independence"),
            ".",
        )

    @property
    def grouping(self) -> list[Groups]:
        return [self.clusters]

    @property
    def dispersion(self) -> float:
        return self._equations.squares / self.model_frame.rows.row_counts.used

    @property
    def unscaled_root(self) -> Floats:
        """That of independent rows, since diagnostics take the rows one at a time."""
        return self.independent.unscaled_root

    def _scores(self, frame: Frame) -> Scores:
        """Summed within a cluster, these are its D' R^-1 r."""
        block = Block(self.basis.layout, frame)
        slopes, residuals = _standardise(self.family, self.link, self._in_z, block)
        scores = slopes * self._equations.decorrelate(frame, residuals)
        return block.entries(
            scores if frame.weights is None else np.where(frame.weights, scores, 0)
        )

    @cached_property
    def _meat(self) -> Floats:
        return self.clusters.variance(self._scores, self._root_in_z)

    def _model_based(self) -> Inference:
        root = self.coefficients.root * np.sqrt(self.dispersion)
        return Inference(self.coef_index, self.coefficients._replace(root=root), self.df)

    def _sandwich(self) -> Inference:
        clusters, coefficients, meat = self.clusters, self.coefficients, self._meat
        if may_rest_on_one_cluster(self, meat, len(clusters)):
            lacking, self.notes = without_clustered_errors(self, clusters)
            coefficients = coefficients._replace(without_error=lacking if lacking.any() else None)
        meat = self._corrected_meat() if self.vcov == CORRECTED else meat
        root = coefficients.root @ covariance_root(meat)
        variance = Sandwich(self.vcov, clusters.name, len(clusters))
        return Inference(self.coef_index, coefficients._replace(root=root), self.df, variance)

    def _corrected_meat(self) -> Floats:
        """Mancl and DeRouen (2001) divide each cluster's residuals by I - H, with H its leverage.

        That is the same as dividing its score by the information of all the other clusters.
        """
        rank = self.coefficients.rank
        if len(self.clusters) * rank**2 > MAX_CORRECTION_NUMBERS:
            raise FarrError(
                f"{len(self.clusters):,} clusters and {rank:,} coefficients are too many for Mancl "
                "and DeRouen's correction. Use fewer terms, or set ",
                Option("vcov", "HC0"),
                ".",
            )
        standardise = partial(_standardise, self.family, self.link, self._in_z)
        own = self.correlation.by_cluster(standardise, self._equations, self._root_in_z)
        values, vectors = np.linalg.eigh(own.sum(axis=0) - own)
        scores = np.vstack(list(self.clusters.sums(self._scores, self._root_in_z)))
        along = np.einsum("gij,gi->gj", vectors, scores) / np.where(
            values > SINGULAR, values, np.inf
        )
        corrected = np.einsum("gij,gj->gi", vectors, along)
        return np.asarray(corrected.T @ corrected)

    @cached_property
    def df(self) -> DegreesOfFreedom:
        """With the correction, the clusters less the coefficients that only compare clusters."""
        if self.vcov != CORRECTED:
            return DegreesOfFreedom()
        constant = cluster_level_axes(self.basis, self.clusters).shape[1]
        # With an intercept for each cluster, the other coefficients compare rows within them.
        return DegreesOfFreedom(len(self.clusters) - (constant % len(self.clusters) or 1))

    def inference(self) -> Inference:
        return self._inference

    def log_likelihood(self, at: Coefficients) -> float:
        raise FarrError("A GEE has no likelihood. Compare fits by Wald's tests, or by their QIC.")

    @cached_property
    def _criteria(self) -> dict[str, float]:
        """Pan's (2001) QIC and Hin and Wang's (2009) CIC, as geepack's QIC gives them."""
        rows, independent = self.model_frame.rows, self.independent

        def saturated(frame: Frame) -> float:
            y = counted(frame).outcomes[0]
            logs = np.log(np.where(y > 0, y, 1))
            each = y * logs - y if isinstance(self.family, Poisson) else -1 - logs
            return weighted_sum(each, counted(frame))

        quasi = -self.sum_of_squares("deviance") / 2
        if isinstance(self.family, Poisson | Gamma):
            quasi += rows.total(saturated)
        kept = self.coefficients.kept
        ratio = np.linalg.solve(independent.unscaled_root[kept], self.coefficients.root[kept])
        scale = independent.sum_of_squares("pearson") / rows.row_counts.used
        cic = float(np.trace(ratio @ self._meat @ ratio.T) / scale)
        return {"qic": 2 * (cic - quasi), "cic": cic}

    def statistics(self) -> dict[str, float]:
        figures = {"clusters": len(self.clusters), "dispersion": self.dispersion}
        if not isinstance(self.correlation, Independence | UnstructuredCorrelation):
            figures["correlation"] = float(self._equations.correlation[0, 1])
        return super().statistics() | figures | self._criteria

    def effective_size(self) -> tuple[float, str] | None:
        return self.independent.effective_size()

    def summary_lines(self) -> list[str]:
        correlation = self.correlation
        working = f"Working correlation: {correlation.name}"
        if isinstance(correlation, OverVisits):
            working += f", over {correlation.visits.name} = {', '.join(correlation.visits.labels)}"
        clusters = f"Clusters: {self.clusters.name}, {len(self.clusters):,}"
        return [*self.independent.summary_lines(), clusters, working]

    def fit_lines(self) -> list[str]:
        figures, correlation, lines = self.statistics(), self.correlation, []
        if isinstance(correlation, UnstructuredCorrelation):
            labels, matrix = correlation.visits.labels, self._equations.correlation
            cells = [[f"{r:.3f}" if np.isfinite(r) else "NA" for r in row] for row in matrix]
            table = TextTable([("", labels), *zip(labels, cells, strict=True)], gap=2)
            lines = ["Correlation between visits:", *table.text().splitlines(), ""]
        elif "correlation" in figures:
            pair = (
                "successive visits" if isinstance(correlation, OverVisits) else "a cluster's rows"
            )
            lines = [
                f"Correlation between {pair}: {numbers.significant(figures['correlation'], 4)}"
            ]
        dispersion, qic = (numbers.number(figures[key], 5) for key in ("dispersion", "qic"))
        return [*lines, f"Dispersion: {dispersion},  QIC: {qic}"]

    def r_call(self, inference: Inference, level: float) -> RCall:
        # R's own first guess can fall outside what some links allow.
        start = f"mustart = rep({self.independent.likelihood.mean_outcome:.6g}, nrow(d))"
        arguments = [
            f"family = {replace(self.family, quasi=False).in_r(self.link)}",
            *([] if self.link is self.family.canonical else [start]),
            f"id = .id, {self.correlation.in_r}",
            "control = geepack::geese.control(epsilon = 1e-10, maxit = 200)",
        ]
        covariance = "model$geese$vbeta"
        if self.vcov == CORRECTED:  # geepack's approximate jackknife, without its factor
            arguments.append('std.err = "jack"')
            parameters = 'length(unlist(model$geese[c("beta", "alpha", "gamma")]))'
            covariance = f"model$geese$vbeta.ajs / (1 - {parameters} / {len(self.clusters)})"
        elif self.vcov == "model":
            covariance = "model$geese$vbeta.naiv * mean(model$weights)"
        named = f"structure({covariance}, dimnames = rep(list(names(coef(model))), 2))"
        return RCall(
            "geepack::geeglm",
            tuple(arguments),
            needs_sorted_rows=True,
            covariance=named,
            df=f"{len(self.clusters)} - {_R_CLUSTER_LEVEL}",
        )
