"""Predicted against observed risk at one time: calibration and net benefit."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from survforest.curves.partial_likelihood import PartialLikelihood
from survforest.curves.risk_sets import censoring_curve
from survforest.data.outcome import Outcome
from survforest.dtypes import Array, Floats, Ints32
from survforest.jit import kernel
from survforest.metrics.paired import Z

THRESHOLDS = np.arange(1, 100) / 100
_SMOOTH_POINTS = 25
_EVENTS_PER_GROUP = 10
_NEWTON_STEPS = 50


@dataclass(frozen=True)
class Calibration:
    """How well the predicted chances of the event by `time` agree with what happened."""

    time: float
    observed: float
    expected: float
    oe_ratio: float
    oe_ratio_interval: tuple[float, float]
    slope: float
    slope_interval: tuple[float, float]
    groups: pd.DataFrame  # a row per risk group: n, predicted, observed, lower, upper
    curve: pd.DataFrame  # the smooth curve: predicted, observed


@dataclass(frozen=True)
class Agreement:
    """Predictions for one time beside the outcomes, with the rows in order of time."""

    time: float
    cause: int
    outcome: Outcome  # cut at `time`
    survival: Floats
    weights: Floats
    order: Array  # each row's place in the input

    @staticmethod
    def of(
        outcome: Outcome, survival: Floats, time: float, weights: Floats | None, cause: int
    ) -> "Agreement":
        status = np.where(outcome.time > time, 0, outcome.status).astype(np.int32)
        cut = Outcome(np.minimum(outcome.time, time), status, None, outcome.causes)
        order = np.lexsort((status == 0, cut.time))  # at a tied time, events leave first
        weights = np.ones(order.size) if weights is None else weights / weights.max()
        return Agreement(time, cause, cut.take(order), survival[order], weights[order], order)

    def resampled(self, counts: Array) -> "Agreement":
        """Return these rows, each counted as often as `counts` says in the input's order."""
        return replace(self, weights=self.weights * counts[self.order])

    @cached_property
    def predicted(self) -> Floats:
        return 1 - self.survival

    def calibration(self, n_groups: int | None = None) -> Calibration:
        """Gather every measure. The intervals take the rows as independent."""
        observed, variance = self._observed(self.weights)
        expected = self._expected(self.weights)
        lower, upper = self._interval(observed, variance, self.weights)
        slope, se = self.slope()
        per_expected = 1 / expected if expected > 0 else np.nan
        ranks = self._rank_shares()
        return Calibration(
            time=self.time,
            observed=observed,
            expected=expected,
            oe_ratio=observed * per_expected,
            oe_ratio_interval=(lower * per_expected, upper * per_expected),
            slope=slope,
            slope_interval=(slope - Z * se, slope + Z * se),
            groups=self._groups(ranks, n_groups),
            curve=self._smooth(ranks),
        )

    def oe_ratio(self) -> float:
        expected = self._expected(self.weights)
        return self._observed(self.weights)[0] / expected if expected > 0 else np.nan

    def slope(self) -> tuple[float, float]:
        """Return the Cox coefficient of log(−log S), and its standard error.

        With competing risks the model is Fine and Gray's, since a true incidence has slope 1 there.
        """
        kept = self.weights > 0
        outcome, survival, weights = (
            self.outcome.take(kept),
            self.survival[kept],
            self.weights[kept],
        )
        uncertain = survival[(survival > 0) & (survival < 1)]
        if not (outcome.status == self.cause).any() or np.unique(uncertain).size < 2:
            return np.nan, np.nan
        # A chance of exactly 0 or 1 has no logarithm, so it joins its nearest neighbour.
        z = np.log(-np.log(np.clip(survival, uncertain.min(), uncertain.max())))
        # Under unit weights ties count as in R. Other weights add up to their effective number.
        weights = weights * (weights.sum() / np.square(weights).sum())
        if (outcome.event & (outcome.status != self.cause)).any():
            return _fine_gray(z - z.mean(), outcome, weights, self.cause)
        fit = PartialLikelihood(z[:, None], outcome, weights, self.cause).maximise()
        if not fit.converged or fit.infinite[0]:
            return np.nan, np.nan
        return float(fit.coef[0]), float(np.sqrt(fit.covariance[0, 0]))

    def net_benefit(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Return the net benefit of treating at each threshold or above, and of treating all."""
        odds = thresholds / (1 - thresholds)
        treated, observed = np.empty((2, thresholds.size))
        _treat(
            self.outcome.status,
            self.cause,
            self.weights,
            self.predicted,
            thresholds,
            treated,
            observed,
        )
        overall = self._observed(self.weights)[0]
        benefit = treated / self.weights.sum() * (observed - (1 - observed) * odds)
        return benefit, overall - (1 - overall) * odds

    def _observed(self, weights: Floats) -> tuple[float, float]:
        return _incidence(self.outcome.status, self.cause, weights)

    def _expected(self, weights: Floats) -> float:
        return float((weights * self.predicted).sum() / weights.sum())

    def _interval(self, chance: float, variance: float, weights: Floats) -> tuple[float, float]:
        """Return Wilson's interval, which stays wide for a group that has no events."""
        if variance > 0 and 0 < chance < 1:
            size = chance * (1 - chance) / variance
        else:
            known = weights[self.outcome.event | (self.outcome.time == self.time)]
            if not known.any():
                return 0.0, 1.0
            size = known.sum() ** 2 / np.square(known).sum()
        middle = chance * size + Z**2 / 2
        reach = Z * np.sqrt(chance * (1 - chance) * size + Z**2 / 4)
        lower, upper = (middle - reach) / (size + Z**2), (middle + reach) / (size + Z**2)
        return float(min(max(lower, 0), chance)), float(min(max(upper, chance), 1))

    def _rank_shares(self) -> Floats:
        """Return the share of the weight below each row's prediction, with half of its ties."""
        tie = np.unique(-self.survival, return_inverse=True)[1]
        mass = np.bincount(tie, self.weights)
        return np.asarray(((np.cumsum(mass) - mass / 2) / mass.sum())[tie])

    def _groups(self, ranks: Floats, n_groups: int | None) -> pd.DataFrame:
        if n_groups is None:
            events = np.count_nonzero(self.outcome.status == self.cause)
            n_groups = int(np.clip(events // _EVENTS_PER_GROUP, 3, 10))
        group = np.floor(ranks * n_groups)
        rows = []
        for code in np.unique(group):
            weights = self.weights * (group == code)
            observed, variance = self._observed(weights)
            limits = self._interval(observed, variance, weights)
            rows.append((np.count_nonzero(weights), self._expected(weights), observed, *limits))
        index = pd.RangeIndex(1, len(rows) + 1, name="group")
        return pd.DataFrame(rows, index, ["n", "predicted", "observed", "lower", "upper"])

    def _smooth(self, ranks: Floats) -> pd.DataFrame:
        """Slide a tricube window along the ranks. Each point is a weighted risk group."""
        reach = min(0.5, ranks.size**-0.2)  # the usual rate for a kernel smoother
        points = []
        for centre in np.linspace(0, 1, _SMOOTH_POINTS):
            distance = np.minimum(np.abs(ranks - centre) / reach, 1)
            closeness = 1 - distance * distance * distance
            weights = self.weights * closeness * closeness * closeness
            if weights.any():
                points.append((self._expected(weights), self._observed(weights)[0]))
        distinct = [next(same) for _, same in itertools.groupby(points, lambda p: round(p[0], 12))]
        return pd.DataFrame(distinct, columns=["predicted", "observed"])


def _fine_gray(z: Floats, outcome: Outcome, weights: Floats, cause: int) -> tuple[float, float]:
    """Fit one coefficient, with Breslow's ties, to rows in order of time.

    After a competing event at T, a row stays in the risk set at t with weight G(t−)/G(T−).
    """
    followed = censoring_curve(outcome, weights).before(outcome.time)
    cases = np.flatnonzero(outcome.status == cause)
    first_at_risk = np.searchsorted(outcome.time, outcome.time[cases])
    lingering = (outcome.event & (outcome.status != cause)) / followed
    powers = weights * np.stack([np.ones_like(z), z, z * z])
    coef = 0.0
    with np.errstate(all="ignore"):  # a coefficient that runs away ends as NaN
        for _ in range(_NEWTON_STEPS):
            terms = powers * np.exp(coef * z)
            waiting = np.cumsum(terms[:, ::-1], axis=1)[:, ::-1]
            gone = np.cumsum(terms * lingering, axis=1) - terms * lingering
            mass, first, second = (waiting + followed * gone)[:, first_at_risk]
            information = (weights[cases] * (second / mass - (first / mass) ** 2)).sum()
            step = (weights[cases] * (z[cases] - first / mass)).sum() / information
            if abs(step) < 1e-9:
                return float(coef), float(information**-0.5)
            coef += step / max(1.0, abs(step) * z.std())
    return np.nan, np.nan


@kernel
def _incidence(status: Ints32, cause: int, weights: Floats) -> tuple[float, float]:
    """Return the last value of Aalen-Johansen and its variance, for rows in order of time.

    Walking back from the end, each event mixes its own result into the chance so far. With one
    cause and equal weights this gives 1 − Kaplan-Meier and Greenwood's variance.
    """
    chance = variance = at_risk = squares = 0.0
    for row in range(status.size - 1, -1, -1):
        weight = weights[row]
        at_risk += weight
        if status[row] > 0 and weight > 0:
            hazard = weight / at_risk
            gap = (1.0 if status[row] == cause else 0.0) - chance
            spread = ((weight * (1 - hazard)) ** 2 + hazard**2 * squares) / at_risk**2
            variance = (1 - hazard) ** 2 * variance + gap**2 * spread
            chance += hazard * gap
        squares += weight**2
    return chance, variance


@kernel
def _treat(
    status: Ints32,
    cause: int,
    weights: Floats,
    predicted: Floats,
    thresholds: Floats,
    treated: Floats,
    observed: Floats,
) -> None:
    """Take the walk of `_incidence` among the rows treated at each threshold, all at once."""
    for level in range(thresholds.size):
        treated[level] = observed[level] = 0.0
    for row in range(status.size - 1, -1, -1):
        if weights[row] == 0:
            continue
        result = 1.0 if status[row] == cause else 0.0
        chance = predicted[row] + 1e-12  # 1 − (1 − p) may round to just under p
        for level in range(thresholds.size):
            weight = weights[row] if chance >= thresholds[level] else 0.0
            treated[level] += weight
            hazard = weight / treated[level] if weight > 0 and status[row] > 0 else 0.0
            observed[level] += hazard * (result - observed[level])
