"""The calibration slope: a regression of the outcome on log(−log S), with one coefficient.

The model is Cox's with Efron's ties. With competing risks it is Fine and Gray's with Breslow's
ties, since a true incidence has slope 1 there. An assessment fits it for every model, time and
bootstrap sample, which `PartialLikelihood` would do several times more slowly.
"""

import numpy as np

from survforest.curves.risk_sets import censoring_curve
from survforest.data.outcome import Outcome
from survforest.dtypes import Floats

_MOST_STEPS = 60
_SETTLED = 1e-8
_FLAT = 1e-9  # with so little spread left in the risk sets, the coefficient is running away


class SlopeModel:
    """The rows are in order of time, with events first at a tie. Each case is one step."""

    def __init__(self, outcome: Outcome, survival: Floats, weights: Floats, cause: int) -> None:
        time, status = outcome.time, outcome.status * (weights > 0)
        self._cases = cases = np.flatnonzero(status == cause)
        self._time, self._weights, self._z = time, weights, _log_hazards(survival, weights)
        self._first_at_risk = np.searchsorted(time, time[cases])
        self._tie_starts = np.unique(self._first_at_risk, return_index=True)[1]
        self._tie_sizes = np.diff(self._tie_starts, append=cases.size)
        sizes = np.repeat(self._tie_sizes, self._tie_sizes)
        self._step_weights = self._tie_sums(weights[cases]) / sizes
        # At each step of a tie, its cases have lost this share of their risk.
        self._gone = (np.arange(cases.size) - np.repeat(self._tie_starts, self._tie_sizes)) / sizes
        # After a competing event at T, a row stays at risk at t with weight G(t−)/G(T−).
        self._competing = competing = np.flatnonzero((status > 0) & (status != cause))
        self._followed = np.ones(time.size)
        if competing.size:
            self._followed = censoring_curve(outcome, weights).before(time)
            self._gone[:] = 0.0
        self._competed = np.searchsorted(competing, self._first_at_risk)

    def maximise(self) -> tuple[float, float]:
        """Return the slope and its information: NaN if there is no finite maximum."""
        z, weights = self._z, self._weights
        if not (z.any() and self._cases.size):
            return np.nan, np.nan
        powers = weights * np.stack([np.ones_like(z), z, z * z])
        observed = powers[1, self._cases].sum()
        longest = 2 / z.std()
        # Steps are capped, and kept between the points known to lie on either side of the top.
        coef, low, high = min(1.0, longest / 2), -np.inf, np.inf
        with np.errstate(all="ignore"):
            for _ in range(_MOST_STEPS):
                mass, first, second = self._risk_set_sums(powers * np.exp(coef * z))
                shares = self._step_weights / mass
                squares = (shares * second).sum()
                information = squares - (shares * first * first / mass).sum()
                if not information > _FLAT * squares:
                    break
                step = (observed - (shares * first).sum()) / information
                if abs(step) < _SETTLED * longest:
                    return float(coef + step), float(information)
                low, high = (coef, high) if step > 0 else (low, coef)
                coef += min(max(step, -longest), longest)
                coef = coef if low < coef < high else (low + high) / 2
        return np.nan, np.nan

    def row_scores(self, coef: float) -> Floats:
        """Return the weighted score residuals, with G taken as known."""
        z, cases, competing = self._z, self._cases, self._competing
        risk = self._weights * np.exp(coef * z)
        mass, first = self._risk_set_sums(np.stack([risk, risk * z]))
        means = first / mass
        hazards = self._step_weights / mass * np.stack([np.ones_like(means), means])
        steps_met = np.searchsorted(self._time[cases], self._time, "right")
        met = _running(hazards)[:, steps_met]
        met[:, cases] -= self._tie_sums(hazards * self._gone)
        lingering = _running(hazards * self._followed[cases])
        later = lingering[:, -1:] - lingering[:, steps_met[competing]]
        met[:, competing] += later / self._followed[competing]
        scores: Floats = risk * (met[1] - z * met[0])
        tie_means = self._tie_sums(means) / np.repeat(self._tie_sizes, self._tie_sizes)
        scores[cases] += self._weights[cases] * (z[cases] - tie_means)
        return scores

    def _risk_set_sums(self, terms: Floats) -> Floats:
        """Turn terms × rows into terms × steps."""
        sums: Floats = terms[:, ::-1].cumsum(axis=1).take(-1 - self._first_at_risk, axis=1)
        if self._competing.size:
            lingering = _running(terms[:, self._competing] / self._followed[self._competing])
            sums += self._followed[self._cases] * lingering[:, self._competed]
        elif self._tie_starts.size < self._cases.size:
            sums -= self._gone * self._tie_sums(terms.take(self._cases, axis=1))
        return sums

    def _tie_sums(self, by_step: Floats) -> Floats:
        """Replace each step's value by the sum over the steps at its time."""
        sums = np.add.reduceat(by_step, self._tie_starts, axis=-1)
        return np.repeat(sums, self._tie_sizes, axis=-1)


def _log_hazards(survival: Floats, weights: Floats) -> Floats:
    """Return log(−log S), centred. A chance of exactly 0 or 1 joins its nearest neighbour."""
    uncertain = survival[(survival > 0) & (survival < 1) & (weights > 0)]
    if not uncertain.size or uncertain.min() == uncertain.max():
        return np.zeros(survival.size)
    z = np.log(-np.log(np.clip(survival, uncertain.min(), uncertain.max())))
    return np.asarray(z - z.mean())


def _running(values: Floats) -> Floats:
    """Return the sums of the first 0, 1, 2, ... columns."""
    return np.hstack([np.zeros((len(values), 1)), np.cumsum(values, axis=1)])
