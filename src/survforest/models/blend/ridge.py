"""Many ridge Cox fits at once, for cross-validation on tables of any width.

Newton's method costs the cube of the columns for each step of each fit. Here the columns are
turned once onto their principal axes, of which there are no more than rows. On those axes the
information is nearly diagonal, so conjugate gradients need few steps, and each step of all the
fits together is two matrix products.
"""

import numpy as np

from survforest.data.outcome import Outcome
from survforest.dtypes import Bools, Floats, Ints
from survforest.jit import kernel

_MOST_STEPS = 100
_SETTLED = 1e-4  # the gain in log-likelihood that is not worth another step
_LONGEST_STEP = 2.0  # in any row's score


class RidgeCox:
    """`z` is columns × rows. Weights, scores and coefficients have one row for each fit."""

    def __init__(self, z: Floats, outcome: Outcome) -> None:
        self._order = np.lexsort((~outcome.event, outcome.time))
        time, self._is_event = outcome.time[self._order], outcome.event[self._order]
        self._ties = np.flatnonzero(np.diff(time, prepend=-np.inf, append=np.inf))
        z = z.take(self._order, axis=1)
        z -= z.mean(axis=1, keepdims=True)
        wide = len(z) > len(outcome)
        squares, axes = np.linalg.eigh(z.T @ z if wide else z @ z.T)
        kept = squares > 1e-10 * squares.max(initial=0.0)
        self._squares, self._axes = squares[kept], axes.T[kept]
        self.total_variance = float(self._squares.sum()) / len(outcome)
        self._wide_z = z if wide else None
        self._turned = self._axes * np.sqrt(self._squares)[:, None] if wide else self._axes @ z

    def fit(self, weights: Floats, penalties: Floats) -> Floats:
        """Maximise each log-likelihood less penalty/2 × |coef|². The result is on the axes."""
        weights, penalties = weights.take(self._order, axis=1), penalties[:, None]
        observed = weights * self._is_event
        scale = 1 / (observed.mean(axis=1, keepdims=True) * self._squares + penalties)
        coef, direction, last_gradient = np.zeros((3, *scale.shape))
        scores, last_gain = np.zeros(weights.shape), np.ones_like(penalties)
        for _ in range(_MOST_STEPS):
            expected = self._expected(scores, weights)[0]
            gradient = (observed - expected) @ self._turned.T - penalties * coef
            ascent = scale * gradient
            gain = _dots(gradient, ascent)
            if gain.max() < _SETTLED:
                break
            carried = np.maximum(0.0, _ratio(gain - _dots(last_gradient, ascent), last_gain))
            direction = ascent + carried * direction
            moves = direction @ self._turned
            pulls = expected * moves
            drift = _ratio(_sums(pulls) ** 2, _sums(expected))
            curvature = _dots(pulls, moves) - drift + penalties * _dots(direction, direction)
            longest = _ratio(_LONGEST_STEP, np.abs(moves).max(axis=1, keepdims=True))
            length = np.clip(_ratio(_dots(gradient, direction), curvature), -longest, longest)
            coef += length * direction
            scores += length * moves
            last_gradient, last_gain = gradient, gain
        return np.asarray(coef)

    def loglik(self, coef: Floats, weights: Floats) -> Floats:
        """Return the partial log-likelihoods, with Efron's ties."""
        scores, weights = coef @ self._turned, weights.take(self._order, axis=1)
        logs = self._expected(scores, weights, with_logs=True)[1]
        return np.asarray(_dots(weights * self._is_event, scores)[:, 0] - logs)

    def by_column(self, coef: Floats) -> Floats:
        """Turn coefficients on the axes into those of the columns of `z`."""
        if self._wide_z is None:
            return np.asarray(coef @ self._axes)
        return np.asarray((coef / np.sqrt(self._squares)) @ self._axes @ self._wide_z.T)

    def _expected(
        self, scores: Floats, weights: Floats, with_logs: bool = False
    ) -> tuple[Floats, Floats]:
        risks, logs = np.exp(scores), np.zeros(len(scores))
        work = np.empty((2, self._ties.size))
        _expect_events(risks, weights, self._is_event, self._ties, with_logs, work, logs)
        return risks, logs


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.vecdot(first, second)[:, None])


def _sums(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=1, keepdims=True))


def _ratio(top: Floats | float, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)


@kernel
def _expect_events(
    risks: Floats,
    weights: Floats,
    is_event: Bools,
    ties: Ints,
    with_logs: bool,
    work: Floats,
    logs: Floats,
) -> None:
    """Turn each row's risk into its expected events. Rows ties[k]:ties[k + 1] share a time."""
    jumps, escapes = work[0], work[1]
    for fit in range(risks.shape[0]):
        risk, weight, at_risk = risks[fit], weights[fit], 0.0
        for tie in range(ties.size - 2, -1, -1):
            n_events, events, leaving = 0, 0.0, 0.0
            for row in range(ties[tie], ties[tie + 1]):
                risk[row] *= weight[row]
                at_risk += risk[row]
                n_events += is_event[row] & (weight[row] > 0)
                events += is_event[row] * weight[row]
                leaving += is_event[row] * risk[row]
            jump = escape = 0.0
            for step in range(n_events):
                gone = step / n_events
                hazard = events / (n_events * (at_risk - gone * leaving))
                jump, escape = jump + hazard, escape + gone * hazard
                if with_logs:
                    logs[fit] += events / n_events * np.log(at_risk - gone * leaving)
            jumps[tie], escapes[tie] = jump, escape
        hazard = 0.0
        for tie in range(ties.size - 1):
            hazard += jumps[tie]
            for row in range(ties[tie], ties[tie + 1]):
                risk[row] *= hazard - is_event[row] * escapes[tie]
