"""Linear mixed models and MMRM, by restricted or full maximum likelihood."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from farr.core.errors import FarrError, Note, check_choice, listing
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.engine.least_squares import Solution
from farr.engine.quasi_newton import central_differences, minimise, positive_inverse_root
from farr.engine.stacks import times
from farr.formula.frame import Frame, weights_of
from farr.inference.coefficient_index import CoefficientIndex
from farr.inference.coefficients import Coefficients
from farr.inference.inference import DegreesOfFreedom, Inference
from farr.inference.measures import DIFFERENCE
from farr.models.base.families import Gaussian
from farr.models.base.info import ModelInfo, Outcome, RCall
from farr.models.base.links import Identity
from farr.models.base.mixed_model import RESIDUAL, Covariance, MixedModel, RandomEffects
from farr.models.frames.aliasing import aliasing_notes
from farr.models.frames.clusters import Groups
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.weights import WeightType, resembles_survey, weight_type
from farr.models.mixed.deviance import ProfiledDeviance
from farr.models.mixed.factors import factor_notes, grouping_factors, random_terms_in_words
from farr.models.mixed.marginal_covariance import (
    MarginalCovariance,
    RandomEffectsCovariance,
    VisitCovariance,
    to_residuals,
)

DF_METHODS = ("satterthwaite", "kenward-roger")
_STRUCTURES = {
    "us": "unstructured",
    "ar1": "first-order autoregressive",
    "cs": "compound symmetric",
}
STEP = 1e-3  # in standard errors, for the intervals of variances


def linear_mixed_model(
    model_frame: ModelFrame, solution: Solution, reml: bool, df: str, vcov: str | None
) -> "LinearMixedModel":
    """`solution` is that of least squares, which the sums are taken about."""
    check_choice("reml", reml, (True, False))
    check_choice("df", df, DF_METHODS)
    if df == "kenward-roger" and not reml:
        raise FarrError("Kenward and Roger's method is for REML. Leave out ", Option("reml"), ".")
    if vcov in ("HC2", "HC3"):
        raise FarrError(
            f"A mixed model's robust errors are clustered, and have no {vcov}. Use ",
            Option("vcov", "HC1"),
            ".",
        )
    structured = [term for term in model_frame.random if term.structure]
    if structured and model_frame.random[1:]:
        raise FarrError(
            f"{structured[0].structure}() is the whole covariance of a person's rows, so it takes "
            "no other random term. Adjust for a site with factor()."
        )
    rows = model_frame.rows
    is_unsettled = rows.recipe.weights and not structured and vcov is None
    if is_unsettled and (weight_type(rows) is WeightType.FRACTIONAL or resembles_survey(rows)):
        raise FarrError(
            "With random effects, weights are inverse variances of the residuals. If these "
            "are, set ",
            Option("vcov", "model"),
            ". Sampling or propensity weights would not give the population's estimates: for "
            "those, leave out the random term and name its groups, as in ",
            Option("cluster", model_frame.random[0].groups[0].name, example=True),
            ".",
        )
    if not solution.residual_squares > 1e-20 * solution.effects @ solution.effects or not len(
        solution.effects
    ):
        raise FarrError(
            "A mixed model needs a fixed term or an intercept, and some variation left after those."
        )
    return (RepeatedMeasuresModel if structured else RandomEffectsModel)(
        model_frame, solution, reml, df
    )


class LinearMixedModel(MixedModel):
    residual_kinds = ("response", "pearson")
    family = Gaussian()

    def __init__(
        self,
        model_frame: ModelFrame,
        solution: Solution,
        covariance: MarginalCovariance,
        reml: bool,
        df: str,
    ) -> None:
        self.model_frame, self.basis, self.df_method = model_frame, solution.basis, df
        self.coef_index, basis = CoefficientIndex.plain(model_frame.design), solution.basis
        used, rank = model_frame.rows.row_counts.used, len(solution.effects)
        self.deviance = deviance = ProfiledDeviance(covariance, used, rank, reml)
        minimum = None
        with suppress(np.linalg.LinAlgError):  # as a variance runs to 0 or infinity
            minimum = minimise(deviance, *self._start())
        if minimum is None or self._is_degenerate(minimum.parameters):
            raise FarrError(
                "The variances did not converge, as when the outcome never changes within a group, "
                "or a visit has too few people, or the same outcome for all (as a change from "
                "baseline has at baseline). Leave such a visit out, or use a simpler random term."
            )
        self.minimum, self.matrices = minimum, deviance.matrices(minimum.parameters)
        self.gls = deviance.fit_at(minimum.parameters)
        # The sums are of r over its length, and of orthonormal columns.
        self._scale, self._to_x = np.sqrt(solution.residual_squares), solution.root
        self._root = np.linalg.cholesky(self.gls.inverse)
        values = solution.coefficients + self._to_x @ self.gls.shift * self._scale
        self.coefficients = Coefficients(
            values, self._to_x @ self._root, basis.kept, basis.null_space, basis.typical
        )
        self.n_parameters = rank + len(minimum.parameters) + 1
        log_dets = self.gls.evaluation.log_det
        if reml:
            log_dets += self.gls.log_det - 2 * np.linalg.slogdet(self._to_x[basis.kept]).logabsdet
        self.log_lik_value = float(
            -(log_dets + deviance.n * (1 + np.log(2 * np.pi * self.dispersion))) / 2
        )

    def _is_degenerate(self, parameters: Floats) -> bool:
        """Whether some rows are fitted with no error at all, so the likelihood has no maximum."""
        inverse = self.deviance.fit_at(parameters).inverse
        variances = np.linalg.eigvalsh(inverse)
        return not variances[0] > 1e-13 * variances[-1]

    def _start(self) -> tuple[Floats, Floats | None]:
        """The first parameters, and any guess at their Hessian."""
        return np.concatenate([s.start for s in self.deviance.covariance.structures]), None

    def _info(self, name: str, method: str) -> ModelInfo:
        estimation = "restricted maximum likelihood" if self.deviance.reml else "maximum likelihood"
        df = "Satterthwaite's" if self.df_method == "satterthwaite" else "Kenward and Roger's"
        return ModelInfo(
            title=f"{name} ({'REML' if self.deviance.reml else 'ML'})",
            method=method,
            kind="linear mixed",
            details=(f"It was fitted by {estimation}, with degrees of freedom by {df} method.",),
            distribution="least squares",
            outcome=Outcome.MEASUREMENT,
            measure=DIFFERENCE,
            link=Identity,
            has_normal_errors=True,
            models_correlation=True,
            has_comparable_deviance=False,
            for_likelihood_ratios={"reml": False, "df": "satterthwaite"}
            if self.deviance.reml
            else {},
        )

    @property
    def dispersion(self) -> float:
        return float(self._scale**2 * self.deviance.dispersion_at(self.minimum.parameters))

    def inference(self) -> Inference:
        deviance, parameters = self.deviance, self.minimum.parameters
        root = self._root * np.sqrt(deviance.dispersion_at(parameters))
        df: DegreesOfFreedom
        if self.df_method == "satterthwaite":
            df = deviance.satterthwaite(self.minimum, root, self.df_residual)
        else:
            root, df = deviance.kenward_roger(
                parameters, root, self.df_residual, *self._kenward_roger
            )
        coefficients = self.coefficients._replace(root=self._to_x @ root * self._scale)
        return Inference(self.coef_index, coefficients, df)

    @property
    @abstractmethod
    def _kenward_roger(self) -> tuple[float, bool]:
        """The last arguments of `ProfiledDeviance.kenward_roger`."""

    @abstractmethod
    def _covariances(self, matrices: Sequence[Floats], dispersion: float) -> list[Covariance]: ...

    @property
    def covariances(self) -> list[Covariance]:
        return self._covariances(self.matrices, self.dispersion)

    def varied_covariances(self) -> Iterator[tuple[list[Covariance], list[Covariance], float]]:
        deviance, (parameters, hessian, near) = self.deviance, self.minimum
        log_slopes = central_differences(lambda at: np.log(deviance.dispersion_at(at)), near)
        sds = np.sqrt(2) * positive_inverse_root(hessian).T
        steps = [*((sd, sd @ log_slopes) for sd in sds), (0 * parameters, np.sqrt(2 / deviance.n))]
        for step, of_scale in steps:
            up, down = (
                self._covariances(
                    deviance.matrices(parameters + h * step), self.dispersion * np.exp(h * of_scale)
                )
                for h in (STEP, -STEP)
            )
            yield up, down, STEP

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"sigma": math.sqrt(self.dispersion)}

    def notes(self) -> list[Note]:
        return aliasing_notes(self.model_frame.design, self.basis)


class RandomEffectsModel(LinearMixedModel):
    def __init__(self, model_frame: ModelFrame, solution: Solution, reml: bool, df: str) -> None:
        self.factors = grouping_factors(model_frame, has_residual=True)
        self.covariance = RandomEffectsCovariance(
            model_frame.rows, to_residuals(solution), self.factors
        )
        super().__init__(model_frame, solution, self.covariance, reml, df)
        self.info = self._info(
            "Linear mixed model", f"a linear mixed model with {random_terms_in_words(self.factors)}"
        )

    def _start(self) -> tuple[Floats, Floats]:
        """Two EM steps from unit variances, and the Hessian if the effects were known exactly."""
        matrices = [np.eye(len(factor.terms)) for factor in self.factors]
        for _ in range(2):
            slopes = zip(self.factors, matrices, self.deviance.in_matrices(matrices), strict=True)
            matrices = [(g - g @ slope @ g / len(f.groups)) * f.free for f, g, slope in slopes]
        parameters, curvatures = [], []
        for factor, matrix in zip(self.factors, matrices, strict=True):
            lower = np.linalg.cholesky(matrix)
            precisions = np.linalg.inv(matrix).diagonal()[:, None] * (1 + np.eye(len(matrix)))
            parameters.append(factor.structure.of_factor(lower))
            curvatures.append(factor.structure.of_factor(len(factor.groups) * precisions))
        return np.concatenate(parameters), np.diag(np.concatenate(curvatures))

    @property
    def grouping(self) -> list[Groups]:
        return [factor.groups for factor in self.factors]

    @property
    def _kenward_roger(self) -> tuple[float, bool]:
        fewest = min(len(factor.groups) for factor in self.factors)
        return fewest / self.deviance.n, False

    def _covariances(self, matrices: Sequence[Floats], dispersion: float) -> list[Covariance]:
        of_factors = (
            f.covariance(dispersion * m) for f, m in zip(self.factors, matrices, strict=True)
        )
        return [
            *of_factors,
            Covariance(RESIDUAL, [""], np.array([[dispersion]]), np.eye(1, dtype=bool)),
        ]

    @cached_property
    def random_effects(self) -> list[RandomEffects]:
        """The best linear unbiased predictors, G Z' V^-1 (y - X b)."""
        residual, found = np.append(-self.gls.shift, 1) * self._scale, []
        stacks = self.covariance.conditional(self.matrices)
        for factor, between, (of_c, conditional) in zip(
            self.factors, self.covariances, stacks, strict=False
        ):
            of_c = times(factor.scaling.T, of_c)
            found.append(
                RandomEffects(
                    factor.groups,
                    factor.terms,
                    factor.columns,
                    between.matrix,
                    np.einsum("ajg,j->ag", of_c, residual),
                    self.dispersion * factor.unscaled(conditional),
                )
            )
        return found

    def notes(self) -> list[Note]:
        notes = [*super().notes(), *factor_notes(self.factors, self.matrices)]
        factor, squares = self.factors[0], np.square(self.covariance.lower)
        # In a group where an effect repeats the earlier ones, its pivot is 0.
        pivots = np.einsum("aag->ag", squares).max(axis=1)
        steady = [t for t, p in zip(factor.terms, pivots, strict=True) if p < 1e-10 * pivots.max()]
        if steady:
            text = (
                f"{listing(steady)} never changes within {factor.name}, so it has no effect there "
                "that could vary: it only lets the variance between groups depend on it. To adjust "
                "for it, put it among the fixed terms alone."
            )
            notes.append(Note(text))
        return notes

    def r_call(self, inference: Inference, level: float) -> RCall:
        tight = 'control = lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))'
        reml = f"REML = {'TRUE' if self.deviance.reml else 'FALSE'}"
        is_adjusted = self.df_method == "kenward-roger"
        ddf = "Kenward-Roger" if is_adjusted else "Satterthwaite"
        return RCall(
            "lmerTest::lmer",
            (reml, tight),
            covariance=f"as.matrix({'pbkrtest::vcovAdj' if is_adjusted else 'vcov'}(model))",
            coefficients="lme4::fixef(model)",
            df=f'lmerTest::contest1D(model, replace(0 * b, names(w), w), ddf = "{ddf}")$df',
            prediction="predict(fit, {new}, re.form = NA)",
        )


class RepeatedMeasuresModel(LinearMixedModel):
    def __init__(self, model_frame: ModelFrame, solution: Solution, reml: bool, df: str) -> None:
        (term,) = model_frame.random
        self.covariance = VisitCovariance(model_frame.rows, to_residuals(solution), term)
        super().__init__(model_frame, solution, self.covariance, reml, df)
        structure = _STRUCTURES[term.structure or ""]
        method = f"a mixed model for repeated measures, with {structure} covariance between visits"
        self.info = self._info("Mixed model for repeated measures", method)

    @property
    def grouping(self) -> list[Groups]:
        return [self.covariance.people]

    @property
    def random_effects(self) -> list[RandomEffects]:
        return []

    @property
    def _kenward_roger(self) -> tuple[float, bool]:
        return 0.0, True

    def _covariances(self, matrices: Sequence[Floats], dispersion: float) -> list[Covariance]:
        matrix = dispersion * matrices[0]
        return [
            Covariance(RESIDUAL, self.covariance.visits.labels, matrix, np.ones(matrix.shape, bool))
        ]

    def residual_variances(self, frame: Frame) -> Floats:
        visits = self.covariance.visits
        if ((codes := visits.find(frame)) < 0).any():
            raise FarrError(
                f"The variance is known only where {visits.name} is "
                f"{listing(visits.labels, last='or')}. Predict at those."
            )
        return np.asarray(self.dispersion * self.matrices[0].diagonal()[codes])

    @cached_property
    def _whitened_residuals(self) -> Floats:
        """V^-1 (y - X b), as visits by people."""
        products, residual = self.covariance.products, np.append(-self.gls.shift, 1) * self._scale
        inverse = self.covariance.inverses(self.matrices[0])[0][..., products.pattern_of]
        return np.asarray(
            np.einsum("abg,bg->ag", inverse, [rows @ residual for rows in products.rows])
        )

    def row_scores(self, frame: Frame, linear: Floats) -> tuple[Floats, Array]:
        weights, covariance = weights_of(frame), self.covariance
        cells = covariance.visits.codes(frame), covariance.people.codes(frame)
        return np.sqrt(weights) * self._whitened_residuals[cells], weights

    def r_call(self, inference: Inference, level: float) -> RCall:
        arguments = [f"reml = {'TRUE' if self.deviance.reml else 'FALSE'}"]
        if self.df_method == "kenward-roger":
            arguments.append('method = "Kenward-Roger", vcov = "Kenward-Roger-Linear"')
        (term,) = self.model_frame.random
        return RCall(
            "mmrm::mmrm",
            tuple(arguments),
            takes_subset=False,
            df="mmrm::df_1d(model, na.omit(replace(0 * b, names(w), w)))$df",
            visit_structure=term.structure,
            visit_order=tuple(self.covariance.visits.labels) if term.structure == "ar1" else (),
            prediction="predict(fit, {new})",
        )
