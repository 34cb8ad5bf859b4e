"""Intervals and tests from the profile of a log-likelihood."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from farr.data.columns import Floats
from farr.engine.newton import Optimum, newton_step

MAX_TRIALS = 200
TOLERANCE = 1e-6  # in standard errors, before a last Newton step that squares it


class Profile(NamedTuple):
    """The best fit for each value of one coefficient, which is `row` times the parameters."""

    climb: Callable[[Floats, Floats], Optimum]  # from a start, along given directions
    top: Optimum
    row: Floats
    dispersion: float

    def held_at(self, value: float, near: Optimum) -> Optimum:
        """Start along the ridge from `near`, where the other parameters are already about right."""
        ridge = newton_step(near.point._replace(gradient=self.row), None)
        start = near.parameters + ridge * (value - self.row @ near.parameters) / (self.row @ ridge)
        free = np.linalg.qr(self.row[:, None], mode="complete").Q[:, 1:]
        return self.climb(start, np.asarray(free, np.float64))

    def distance(self, held: Optimum) -> float:
        """The root of the likelihood-ratio statistic."""
        return float(
            np.sqrt(max(0.0, 2 * (self.top.point.value - held.point.value) / self.dispersion))
        )

    def bound(self, side: int, critical: float) -> float:
        """Where the distance reaches `critical`, by Newton's method kept inside a bracket."""
        centre = float(self.row @ self.top.parameters)
        variance = self.row @ newton_step(self.top.point._replace(gradient=self.row), None)
        away = min(critical * float(np.sqrt(variance * self.dispersion)), 1e3 * self._unit)
        near, inside, outside = self.top, 0.0, np.inf
        away = max(min(away, self._unit) if self.top.status == "drifting" else away, 1e-300)
        for _ in range(MAX_TRIALS):
            held = self.held_at(centre + side * away, near)
            if held.status == "failed":  # out of bounds, or too far to start from here
                if away - inside <= 1e-9 * self._unit:
                    return centre + side * inside
                away = (inside + away) / 2
                continue
            distance = self.distance(held)
            fall = -side * float(self.row @ held.point.gradient) / float(self.row @ self.row)
            aim = (
                away + (critical - distance) * distance * self.dispersion / fall
                if fall > 0
                else np.inf
            )
            if abs(distance - critical) < TOLERANCE and np.isfinite(aim):
                return centre + side * aim
            if distance < critical:
                near, inside = held, away
            else:
                outside = away
            furthest = (inside + outside) / 2 if outside < np.inf else 3 * away
            away = aim if inside < aim < min(outside, 3 * away) else furthest
        return np.nan

    @property
    def _unit(self) -> float:
        """The change in the coefficient that moves a typical row's linear predictor by 1."""
        return float(np.linalg.norm(self.row))
