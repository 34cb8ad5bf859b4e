"""What a model of the hazard of an event offers, beyond any `Model`."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from farr.data.columns import Array, Floats
from farr.formula.frame import Frame
from farr.inference.inference import Inference
from farr.models.base.model import Model
from farr.models.frames.status import Status
from farr.models.frames.timeline import Timeline


class Baseline(NamedTuple):
    """The cumulative baseline hazard at each time point, and what the variance of a risk needs."""

    line: Timeline
    hazard: Floats
    variance: Floats  # were the coefficients known
    slopes: Floats  # minus its gradient in the coefficients, times the root of their covariance
    ends: Floats  # of each stratum's follow-up
    # Each row's stratum, its log hazard ratio to the baseline, and that one's covariance root.
    of_rows: Callable[[Frame], tuple[Array, Floats, Floats]]


class HazardModel(Model):
    @property
    @abstractmethod
    def event_times(self) -> Floats:
        """The times of events, stratum after stratum."""

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @property
    def clock(self) -> str:
        """The variable that holds the time of the event or of censoring."""
        return self.model_frame.rows.recipe.outcomes[-2].name

    @abstractmethod
    def baseline_hazard(self, centered: bool) -> pl.DataFrame: ...

    @abstractmethod
    def baseline(self, inference: Inference) -> Baseline: ...

    @abstractmethod
    def scaled_schoenfeld(self, places: Sequence[int]) -> tuple[Floats, Floats]:
        """Each event's time, and its scaled Schoenfeld residuals for some of the coefficients."""
