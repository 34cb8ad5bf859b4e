"""A fit's rows as validation and resampling see them: outcomes, weights and independent units."""

from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, count
from farr.core.messages import Message
from farr.data.columns import Array, Floats
from farr.effects.estimates import SEPARATION_ADVICE
from farr.formula.frame import Frame, weights_of
from farr.models.base.mixed_model import MixedModel
from farr.models.fit import Fit
from farr.models.frames.clusters import top_level
from farr.models.sandwich import FEW_CLUSTERS


class FittedOutcomes(NamedTuple):
    """For each complete row. A binomial outcome is a share of events, weighted by its trials."""

    outcome: Floats
    weights: Floats
    fitted: Floats

    def some(self, rows: Array) -> "FittedOutcomes":
        return self if rows.all() else FittedOutcomes(*(column[rows] for column in self))

    @property
    def events(self) -> Floats:
        return self.weights * self.outcome

    @property
    def others(self) -> Floats:
        return self.weights * (1 - self.outcome)


def fitted_outcomes(fit: Fit) -> FittedOutcomes:
    fit.model.prepare()

    def columns(frame: Frame) -> tuple[Array, ...]:
        weights = weights_of(frame)
        return (
            frame.outcomes[0],
            weights,
            fit.mean.population_mean(frame, fit.model.linear_predictor(frame))[0],
        )

    blocks = zip(*fit.blocks.map(columns), strict=True)
    return FittedOutcomes(*(np.concatenate(parts, dtype=np.float64) for parts in blocks))


def population_lines(fit: Fit) -> list[str]:
    """A group's own effects were estimated from its outcomes, so they would flatter the model."""
    if not isinstance(fit.model, MixedModel) or not fit.model.random_effects:
        return []
    return ["Predictions are for new groups: they are averaged over the random effects"]


def is_binary(fit: Fit, observed: FittedOutcomes) -> bool:
    """Whether the outcome counts events. A quasibinomial one may be a measured share instead."""
    if fit.mean.mean_range != (0, 1):
        return False
    counted = fit.event is not None or len(fit.recipe.outcomes) > 1
    return counted or are_whole(observed.events)


def are_whole(values: Floats) -> bool:
    return bool(np.allclose(values, np.rint(values), rtol=1e-7, atol=1e-7))


class SamplingUnits(NamedTuple):
    """What is independent: clusters or the largest groups, or else rows. Weight 0 is in none."""

    used: Array  # for each complete row, whether it has weight
    codes: Array  # for each used row, its unit, numbered in the order of first appearance
    size: int
    cluster: str | None

    @property
    def noun(self) -> str:
        return f"clusters of {self.cluster}" if self.cluster else "rows"


def units_of(fit: Fit) -> SamplingUnits:
    rows = fit.blocks
    cluster, crossing = top_level(rows, fit.model.sampled_together)
    if cluster and crossing:
        raise FarrError(
            f"This needs independent groups of rows, but {crossing.name} crosses {cluster.name}. "
            "Use the model's own intervals, or adjust for one of them with factor()."
        )
    used = np.ones(fit.rows.used, bool)
    if fit.rows.weightless:
        used = rows.collect(lambda frame: np.asarray(frame.weights) > 0)
    if cluster is None:
        return SamplingUnits(used, np.arange(fit.rows.used), fit.rows.used, None)
    codes = rows.collect(cluster.codes)[used]
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return SamplingUnits(used, first.argsort().argsort()[inverse], len(first), cluster.name)


def cluster_notes(clusters: int) -> list[Note]:
    text = f"With only {count(clusters, 'cluster')}, the intervals tend to be too narrow."
    return [Note(text)] if clusters < FEW_CLUSTERS else []


def separation_notes(draws: int) -> list[Note]:
    text = f"There was separation in {count(draws, 'draw')}. "
    return [Note(Message(text, SEPARATION_ADVICE))] if draws else []


def cause_of(error: FarrError | ArithmeticError) -> str:
    """Why a refit failed. Later lines only point into a formula that the user did not write."""
    first, _, rest = str(error).partition("\n")
    return error.message if isinstance(error, FarrError) and not rest else first


def read_count(option: str, value: object, most: int, alternative: str = "") -> int:
    if not isinstance(value, int | np.integer) or not 2 <= value <= most:
        raise FarrError(
            f"{option} must be a whole number from 2 to {most:,}{alternative}, not {value!r}."
        )
    return int(value)
