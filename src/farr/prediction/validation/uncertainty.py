"""Standard errors of the measures of prediction, from each row's influence on them."""

import math
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.prediction.validation.predictions import PredictedOutcomes, Predicts


class SamplingScheme(NamedTuple):
    """Each row's independent unit; or None if every person is one."""

    units: Array | None
    counts_people: bool  # whether the weights do

    def some(self, rows: Array) -> "SamplingScheme":
        return self if self.units is None else self._replace(units=self.units[rows])

    def error(
        self, rows: PredictedOutcomes, *parts: Floats, unweighted: Floats | float = 0
    ) -> float:
        """The infinitesimal jackknife, from the derivative of an estimate in each person's weight.

        For a risk, the `parts` are that if they have the event, and that if they do not.
        `unweighted` is any further part, which censoring does not hide.
        """
        y, weights = rows.outcome, rows.weights
        if rows.predicts is Predicts.RISK and self.units is None:  # a row can be several people
            event, other = (part + unweighted for part in parts)
            return math.sqrt(weights @ (y * event**2 + (1 - y) * other**2))
        influence = parts[0] if len(parts) == 1 else y * parts[0] + (1 - y) * parts[1]
        influence = rows.follow_up.influence(influence) if rows.follow_up else influence
        influence = influence + unweighted
        if self.units is None:
            return math.sqrt(weights @ influence**2)
        return float(np.linalg.norm(np.bincount(self.units, weights * influence)))
