"""Stretching a forest's timid curves: H′(t|x) = a(t) × H(t|x)^γ."""

from typing import NamedTuple

import numpy as np

from survforest.curves.blas import one_blas_thread
from survforest.data.outcome import Outcome
from survforest.dtypes import Floats, Ints
from survforest.metrics.follow_up import FollowUp
from survforest.metrics.horizon import settle_horizon
from survforest.models.blend.grid import Grid

POWERS = np.array([0.5, 0.75, 1.0, 1.25, 1.5, 1.8, 2.2])
_USUAL_POWER = 1.3  # the best power is noisy, so it is averaged with this one
_OVERALL_SHARE = 0.05  # of the overall hazard, added so that a hazard of 0 can move
_EDGE = 1e-12  # how near a chance may come to 0 or 1
_MATCHED = 1e-4
_MOST_STEPS = 50


class Recalibration(NamedTuple):
    power: float
    scale: Floats  # by time

    @staticmethod
    @one_blas_thread
    def learn(
        curves: Floats, outcome: Outcome, weights: Floats, sample: Ints, grid: Grid
    ) -> "Recalibration":
        """Choose γ by the Brier score of out-of-bag curves, and a(t) to match Kaplan-Meier."""
        scored = ~np.isnan(curves[:, 0])
        if not scored.any():
            return Recalibration(1.0, _hazard(grid.survival) / (1 + _OVERALL_SHARE))
        logs, power = _log_relative_hazard(curves, grid), 1.0
        sample = sample[scored[sample]]
        if outcome.event[sample].any() and grid.times[-1] > 0:
            follow_up = FollowUp.of(outcome, grid.times, weights, 1).take(sample)
            horizon = settle_horizon(None, outcome, weights, 1)
            widths = np.diff(np.minimum(grid.times, horizon), prepend=0.0) / horizon
            power = (_best_power(logs[sample], follow_up, widths, grid) + _USUAL_POWER) / 2
        return Recalibration(power, _scale(np.exp(power * logs[scored]), weights[scored], grid))

    def apply(self, curves: Floats, grid: Grid) -> Floats:
        hazard = self.scale * np.exp(self.power * _log_relative_hazard(curves, grid))
        return np.exp(-np.maximum.accumulate(hazard, axis=1))


def _best_power(logs: Floats, follow_up: FollowUp, widths: Floats, grid: Grid) -> float:
    losses = []
    for power in POWERS:
        risks = np.exp(power * logs)
        curves = np.exp(-_scale(risks, follow_up.weights, grid) * risks)
        losses.append(np.nansum(follow_up.brier(curves)[0] * widths))
    return float(POWERS[np.argmin(losses)])


def _scale(risks: Floats, weights: Floats, grid: Grid) -> Floats:
    """Solve mean exp(−a × risk) = Kaplan-Meier at each time.

    The log of that mean is convex in a, so Newton's method climbs to it from below.
    """
    shares, target = weights / weights.sum(), _hazard(grid.survival)
    scale = target / (shares @ risks)
    for _ in range(_MOST_STEPS):
        curves = np.exp(-scale * risks)
        mean = shares @ curves
        short = target + np.log(mean)
        scale = scale + short * mean / (shares @ (curves * risks))
        if (short < _MATCHED**0.5 * target).all():  # the step just taken squares the error
            break
    return np.asarray(np.maximum(scale, 0.0))


def _log_relative_hazard(curves: Floats, grid: Grid) -> Floats:
    return np.log(_hazard(curves) / _hazard(grid.survival) + _OVERALL_SHARE)


def _hazard(survival: Floats) -> Floats:
    return -np.log(np.clip(survival, _EDGE, 1 - _EDGE))
