"""Propensity weights, with errors that allow for estimating the score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from farr.core.errors import FarrError, Note, check_choice, count, listing, quietly
from farr.core.messages import Function, Message, Option
from farr.data.columns import Array, Floats
from farr.data.reading import open_source
from farr.data.sources import Data, Source, Step, find_column, load_named
from farr.data.study_design import DesignKind, StudyDesign, WithoutDesign
from farr.data.suspects import spelling
from farr.data.table import Batch, Loaded, Table
from farr.engine.products import Block, Layout
from farr.formula.frame import Frame
from farr.formula.recipe import Recipe
from farr.inference.inference import Inference, StackedEquations
from farr.models.base.info import Outcome
from farr.models.base.links import Logit
from farr.models.base.model import Model
from farr.models.fit import Fit
from farr.models.frames.model_frame import ModelFrame, model_frame_of
from farr.models.registry import model_function
from farr.models.sandwich import inference_for, with_meat
from farr.models.spec import Spec

SCORE, WEIGHT = "propensity", "propensity_weight"
# Whom each estimand is for.
POPULATIONS = {"ATE": "everyone", "ATT": "the treated", "overlap": "the overlap population"}
HEAVY = 0.05  # a row with more than this share of its group's weight, and
HEAVY_TIMES = 10  # this many times the mean weight there, is named


@dataclass(frozen=True)
class Propensity(Step):
    function = "propensity"
    formula: str
    estimand: str = "ATE"
    trim: float | None = None
    event: Any = None


def propensity(
    formula: str,
    data: Data,
    *,
    estimand: Literal["ATE", "ATT", "overlap"] = "ATE",
    trim: float | None = None,
    event: object = None,
) -> Any:
    """Weight the rows by their propensity for a treatment, from a logistic regression.

    The weights make both groups resemble everyone ("ATE"), the treated ("ATT"), or those who might
    have had either ("overlap"). `trim=0.05` gives weight 0 where the score is under 0.05 or over
    0.95. `event` names the treated level. It adds the columns propensity and propensity_weight.
    Models of the data then allow for estimating the score, by stacking its equations with theirs.

    >>> data = farr.propensity("treatment ~ age + sbp_before", "example:cohort", event="drug")
    >>> farr.lm("sbp ~ treatment", data).robust
    'robust, allowing for the estimated propensity score'

    :title: Propensity weights
    :purpose: Weight the rows, so that the treated and the untreated are alike.
    :sides: Treatment ~ Confounders
    :param estimand: Make both groups like everyone (ATE), the treated (ATT), or their overlap.
    :param trim: Such as 0.05, to leave out scores under 0.05 and over 0.95.
    :param event: Which value is the treatment.
    """
    spelt = {name.lower(): name for name in POPULATIONS}.get(str(estimand).lower(), estimand)
    check_choice("estimand", spelt, POPULATIONS)
    if trim is not None and not (isinstance(trim, Real) and 0 < trim < 0.5):
        raise FarrError(
            Option("trim"), f" is a score between 0 and 0.5, such as 0.05; not {trim!r}."
        )
    return PropensitySource(
        open_source(data, honours={DesignKind.IMPUTED}), Propensity(formula, spelt, trim, event)
    )


def propensity_model(formula: str, source: Source, event: object) -> Fit:
    """The logistic regression of the treatment, which must leave some chance of either."""
    with quietly():
        try:
            fit: Fit = model_function("glm")(formula, WithoutDesign(source), event=event)
        except FarrError:
            _require_two_values(model_frame_of(formula, WithoutDesign(source), mixed=True))
            raise
    if fit.event is None or fit.model.grouping or fit.recipe.offsets:
        raise FarrError(
            "A propensity score needs a treatment with two values, and plain terms, as in "
            '"treated ~ age + sex".'
        )
    if fit.coefficients.infinite:
        columns = np.flatnonzero(fit.coefficients.kept & ~fit.coefficients.finite)
        raise FarrError(
            f"{listing(fit.design.names[c] for c in columns[columns > 0])} decides the "
            "treatment for some people, so they have nobody to be compared with. Exclude them, "
            "or merge rare levels."
        )
    return fit


def _require_two_values(model_frame: ModelFrame) -> None:
    """The regression's own error would speak of an outcome, and of options that this lacks."""
    values = model_frame.rows.total(
        lambda frame: np.unique(frame.outcomes[0])[:4], lambda a, b: np.union1d(a, b)[:4]
    )
    levels = model_frame.rows.recipe.outcomes[0].levels
    if len({spelling(levels[int(value)]) for value in values} if levels else values) > 2:
        raise FarrError(
            f"A propensity score compares two treatments, but {model_frame.outcome} has more than "
            "two values. Choose two with ",
            Function("keep"),
            ", or merge them into two with ",
            Function("derive"),
            ".",
        ) from None


class ScoreModel(NamedTuple):
    """What a worker needs to score its own rows."""

    recipe: Recipe
    layout: Layout
    coefficients: Floats
    root: Floats  # of their covariance
    estimand: str
    trim: float | None

    def scored(self, batch: Batch) -> tuple[Frame, Logit]:
        frame = self.recipe.frame(batch)
        return frame, Logit(Block(self.layout, frame).times(self.coefficients))

    def weights(self, treated: Array, score: Logit) -> Floats:
        own = np.where(treated, score.mean, score.complement)  # the chance of what they had
        target = {"ATE": 1.0, "ATT": score.mean, "overlap": score.slope}[self.estimand]
        inside = np.minimum(score.mean, score.complement) >= (self.trim or 0)
        return np.asarray(target / own * inside)

    def weight_slopes(self, treated: Array, score: Logit) -> Floats:
        """The derivative of the log weight in the score's linear predictor."""
        of_target = {"ATE": 0.0, "ATT": score.complement, "overlap": score.curvature}
        return np.asarray(of_target[self.estimand] - (treated - score.mean))

    def column(self, name: str, table: Table) -> Floats:
        values = np.full(table.height, np.nan)
        for start in range(0, table.height, 2**16):
            frame, score = self.scored(table.batch(table.positions[start : start + 2**16]))
            found = score.mean if name == SCORE else self.weights(frame.outcomes[0], score)
            values[frame.positions - table.positions.start] = found
        return values


class TreatmentDesign(StudyDesign):
    """What weighting and matching share: a model of the treatment, fitted after any `keep`."""

    follows_keep = True
    step: Any
    estimand: str

    @cached_property
    def fit(self) -> Fit:
        return propensity_model(self.step.formula, self.source, self.step.event)

    @cached_property
    def score_model(self) -> ScoreModel:
        fit = self.fit
        layout, coefficients = Layout(fit.design, fit.table.height), fit.coefficients
        trim = getattr(self.step, "trim", None)
        return ScoreModel(
            fit.recipe, layout, coefficients.values, coefficients.root, self.estimand, trim
        )

    @property
    def treated(self) -> str:
        return f"{self.fit.outcome.text} = {self.fit.event}"

    def row_weights(self) -> Callable[[Frame, Logit], Floats]:
        """A function that gives the weights of a frame of the treatment's model."""
        raise NotImplementedError

    def notes(self) -> list[Note]:
        raise NotImplementedError

    def model_notes(self, model: Model) -> list[Note]:
        """The design's notes, and where an outcome's model departs from what was balanced."""
        recipe, notes = model.model_frame.rows.recipe, self.notes()
        treatment = set(self.fit.recipe.outcomes[0].columns)
        variables = (*recipe.predictors, *recipe.strata, *filter(None, [recipe.subset]))
        if treatment.isdisjoint(name for variable in variables for name in variable.columns):
            text = (
                f"The data has {self.kind.value} to compare the groups of {listing(treatment)}, "
                "which this model leaves out. No other comparison has been balanced."
            )
            notes.append(Note(text))
        outcomes = {name for variable in recipe.outcomes for name in variable.columns}
        if both := outcomes & {name for v in self.fit.recipe.predictors for name in v.columns}:
            text = (
                f"{listing(sorted(both))} is in the propensity score, so the groups were made "
                "alike in it. To compare an outcome, leave it out of the treatment's formula."
            )
            notes.append(Note(text))
        if recipe.subset and not treatment.issuperset(recipe.subset.columns):
            text = Message(
                "The groups were balanced in all the rows, and may differ within this subset. "
                "To balance them within it, choose the rows with ",
                Function("keep"),
                ".",
            )
            notes.append(Note(text))
        return notes


def require_new_columns(names: Sequence[str], source: Source) -> None:
    for name in names:
        if find_column(name, source.names):
            raise FarrError(f"The data already has a column called {name}. Rename it.")


class PropensitySource(TreatmentDesign):
    kind, weights = DesignKind.PROPENSITY, WEIGHT
    step: Propensity

    def __init__(self, source: Source, step: Propensity, is_resample: bool = False) -> None:
        self.source, self.step, self.steps = source, step, () if is_resample else (step,)
        self._columns: dict[str, Loaded] = {}
        self.estimand = step.estimand
        if not is_resample:
            require_new_columns((SCORE, WEIGHT), source)

    def on(self, source: Source) -> "PropensitySource":
        return PropensitySource(source, self.step)

    def on_resample(self, source: Source) -> Source:
        return PropensitySource(source, self.step, is_resample=True)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.source.names, SCORE, WEIGHT]))

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        return sorted(self.fit.recipe.columns)

    def row_weights(self) -> Callable[[Frame, Logit], Floats]:
        model = self.score_model
        return lambda frame, score: model.weights(frame.outcomes[0], score)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        loaded = load_named(self.source, [name for name in names if name not in (SCORE, WEIGHT)])
        return [loaded[name] if name in loaded else self._column(name) for name in names]

    def _column(self, name: str) -> Loaded:
        if name not in self._columns:
            table, compute = self.fit.table, partial(self.score_model.column, name)
            if table.is_streamed:
                from farr.data.streams.views import computed_column

                self._columns[name] = computed_column(name, cast(Any, table), compute, np.zeros(0))
            else:
                self._columns[name] = compute(table)
        return self._columns[name]

    @cached_property
    def _totals(self) -> tuple[Floats, Floats, Floats]:
        """The variance of the score equations; and by group, the rows that have weight with their
        total weight, and the largest weight."""
        model = self.score_model

        def summarise(frame: Frame) -> tuple[Floats, Floats, Floats]:
            block, treated = Block(model.layout, frame), frame.outcomes[0]
            score = Logit(block.times(model.coefficients))
            scores = block.times(model.root) * (treated - score.mean)[:, None]
            by_group = model.weights(treated, score) * [1 - treated, treated]
            sums = np.array([np.count_nonzero(by_group, axis=1), by_group.sum(axis=1)])
            return scores.T @ scores, sums, by_group.max(axis=1, initial=0)

        return self.fit.blocks.total(
            summarise, lambda a, b: (a[0] + b[0], a[1] + b[1], np.maximum(a[2], b[2]))
        )

    def notes(self) -> list[Note]:
        _, (rows, total), largest = self._totals
        if not rows.all():
            raise FarrError(
                "Trimming leaves nobody in one of the groups. Lower ", Option("trim"), "."
            )
        if not (heavy := largest > np.maximum(HEAVY, HEAVY_TIMES / rows) * total).any():
            return []
        text = (
            f"One row has {(largest / total)[heavy].max():.0%} of its group's weight, so a few "
            "people with little chance of their treatment decide the result. Consider "
            "overlap weights or trimming."
        )
        return [Note(text)]

    def inference(self, spec: Spec, model: Model) -> tuple[Inference, list[Note]]:
        """Each row's influence is its own score plus, through the weights, its treatment's score
        (Lunceford and Davidian, 2004)."""
        rows, scorer = model.model_frame.rows, self.score_model
        if model.info.outcome is Outcome.TIME_TO_EVENT or rows.recipe.cluster:
            inference, notes = inference_for(model, "HC0")
            text = "The robust errors take the weights as known, which is usually conservative."
            return inference, [*notes, Note(text, warns=False), *self.model_notes(model)]

        def summarise(frame: Frame) -> tuple[Floats, Floats, Floats]:
            whole, score = scorer.scored(Batch(cast(Any, frame.columns), frame.span))
            own, places = model.scores(frame), np.searchsorted(whole.positions, frame.positions)
            treated, columns = (
                whole.outcomes[0],
                Block(scorer.layout, whole).times(scorer.root)[places],
            )
            slopes, residuals = scorer.weight_slopes(treated, score), treated - score.mean
            return (
                own.T @ own,
                own.T * slopes[places] @ columns,
                own.T * residuals[places] @ columns,
            )

        model.prepare()
        squares, through_weights, products = rows.total(summarise)
        cross = products @ through_weights.T
        meat = squares + cross + cross.T + through_weights @ self._totals[0] @ through_weights.T
        return with_meat(model, meat, model.df, StackedEquations()), self.model_notes(model)

    def lines(self) -> list[str]:
        fit, step = self.fit, self.step
        line = (
            f"Propensity weights: for {POPULATIONS[step.estimand]} ({step.estimand}), where "
            f"{self.treated} is treated"
        )
        if step.trim:
            trimmed = fit.rows.used - int(self._totals[1][0].sum())
            line += f"; {count(trimmed, 'row')} trimmed at {step.trim:g} and {1 - step.trim:g}"
        return [line]
