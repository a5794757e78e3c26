"""Cox's partial likelihood with Efron's ties, on plain arrays.

Number the distinct event times 1..M. A row is at risk in the slots (first, last]. A slot with d
events is d steps: at step j, each of its events has lost j/d of its risk. With a denominator and
a mean of z for every step, all else is a sum over rows or over steps.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from survforest.curves.blas import one_blas_thread
from survforest.curves.newton import Optimum, Point, aliased_columns, maximise, weighted_gram
from survforest.curves.risk_sets import any_cause
from survforest.curves.robust import summed_by_unit
from survforest.dtypes import Bools, Floats, Ints
from survforest.jit import inlined, kernel

if TYPE_CHECKING:
    from survforest.data.outcome import Outcome


class _Slots(NamedTuple):
    """Rows are in ascending order of `last`."""

    first: Ints
    last: Ints
    is_event: Bools
    by_first: Ints  # the rows that enter late, in ascending order of `first`
    bounds: Ints  # slot k has the steps bounds[k - 1] to bounds[k]


class PartialLikelihood:
    """The likelihood of one cause, prepared once for many fits. Other causes count as censored.

    Neither `z` nor the outcome may have gaps. Safe to share between threads.
    """

    def __init__(
        self, z: Floats, outcome: "Outcome", weights: Floats | None = None, cause: int = 1
    ) -> None:
        weights = np.ones(len(z)) if weights is None else weights
        is_event = (outcome.status == cause) & (weights > 0)
        self.times = np.unique(outcome.time[is_event])
        last = np.searchsorted(self.times, outcome.time, "right")
        first = np.zeros_like(last)
        if outcome.entry is not None:
            first = np.searchsorted(self.times, outcome.entry, "right")
        rows = np.flatnonzero((first < last) & (weights > 0))
        self.rows = rows = rows[np.argsort(last[rows], kind="stable")]  # those ever at risk
        first, last, is_event = first[rows], last[rows], is_event[rows]
        late = np.flatnonzero(first)
        self._slot_of_step = last[is_event] - 1
        self._counts = np.bincount(self._slot_of_step, minlength=self.times.size)
        bounds = np.concatenate([[0], np.cumsum(self._counts)])
        self._slots = _Slots(first, last, is_event, late[np.argsort(first[late])], bounds)

        self._z = np.ascontiguousarray(z[rows], dtype=np.float64)
        self.centre: Floats = self._z.sum(axis=0) / max(1, rows.size)
        self._z -= self.centre
        self._spans = np.ptp(self._z, axis=0) if rows.size else np.zeros(z.shape[1])
        self._weights = weights[rows]
        self._observed = self._weights * is_event
        self._step_weights = self._slot_means(self._weights[is_event])

    @one_blas_thread
    def maximise(self, penalty: float = 0.0) -> Optimum:
        """Maximise the log-likelihood less penalty/2 × |coef|².

        The result's `loglik` leaves the penalty out, and its `information` has it in. Without a
        penalty, aliased columns get the coefficient 0.
        """
        evaluate = partial(self._evaluate, penalty=penalty)
        coef = np.zeros(self.centre.size)
        first, aliased = evaluate(coef), np.zeros(coef.size, dtype=bool)
        if penalty == 0:
            squares = np.einsum("ij,ij->j", self._z, self._z) / max(1, self.rows.size)
            aliased = aliased_columns(first.information, self._observed.sum() * squares)
            aliased |= self._spans == 0
        unit = self._weights.mean() if self.rows.size else 1.0
        optimum = maximise(evaluate, coef, first, aliased=aliased, spans=self._spans, unit=unit)
        loglik = optimum.loglik + penalty / 2 * float(optimum.coef @ optimum.coef)
        return replace(optimum, loglik=loglik, infinite=optimum.infinite & (penalty == 0))

    @one_blas_thread
    def hazard_jumps(self, coef: Floats) -> Floats:
        """Return the hazard at each of `times` for a row whose z is `centre`."""
        _, _, denominators, _ = self._steps(coef, with_means=False)
        jumps = np.bincount(self._slot_of_step, self._step_weights / denominators, self.times.size)
        return jumps.astype(np.float64)

    def unit_scores(
        self, coef: Floats, groups: Ints | None, factors: Floats | None = None
    ) -> Floats:
        """Return the score residuals of each group, or row. They add up to the gradient."""
        _, risk, denominators, means = self._steps(coef)
        observed, weights = self._weighted_by(factors)
        hazards, events = weights / denominators, self._slots.is_event
        scores: Floats = self._z * (observed - _expected(hazards, risk, self._slots))[:, None]
        for column, mean in enumerate(means.T):
            scores[:, column] += _expected(hazards * mean, risk, self._slots)
            scores[events, column] -= observed[events] * self._slot_means(mean)
        return summed_by_unit(scores, None if groups is None else groups[self.rows])

    def moments(self, coef: Floats, factors: Floats) -> Point:
        """Return the score and information with each event time's share times its factor, ≥ 0."""
        return self._evaluate(coef, factors=factors)

    def _weighted_by(self, factors: Floats | None) -> tuple[Floats, Floats]:
        """Return the weight of each row's event and of each step, times its event time's factor."""
        if factors is None:
            return self._observed, self._step_weights
        by_row, by_step = factors[self._slots.last - 1], factors[self._slot_of_step]
        return self._observed * by_row, self._step_weights * by_step

    def _evaluate(self, coef: Floats, penalty: float = 0.0, factors: Floats | None = None) -> Point:
        observed, weights = self._weighted_by(factors)
        with np.errstate(all="ignore"):  # the caller halves a step that overflows
            linear, risk, denominators, means = self._steps(coef)
            expected = np.maximum(_expected(weights / denominators, risk, self._slots), 0.0)
            loglik = observed @ linear - weights @ np.log(denominators)
            score = (observed - expected) @ self._z
            information = weighted_gram(self._z, expected) - weighted_gram(means, weights)
        if penalty:
            loglik -= penalty / 2 * (coef @ coef)
            score -= penalty * coef
            information.flat[:: coef.size + 1] += penalty
        return Point(float(loglik), score, information)

    def _steps(
        self, coef: Floats, with_means: bool = True
    ) -> tuple[Floats, Floats, Floats, Floats]:
        linear = self._z @ coef
        risk = self._weights * np.exp(linear)
        z = self._z if with_means else np.empty((risk.size, 0))
        denominators = np.empty(self._slot_of_step.size)
        means = np.empty((denominators.size, z.shape[1]))
        _fill_steps(z, risk, self._slots, np.zeros((3, z.shape[1] + 1)), denominators, means)
        return linear, risk, denominators, means

    def _slot_means(self, values: Floats) -> Floats:
        """Replace each step's value by the mean over its slot."""
        sums = np.bincount(self._slot_of_step, values, self.times.size)
        return np.asarray((sums / self._counts)[self._slot_of_step])


def baseline_jumps(scores: Floats, outcome: "Outcome", weights: Floats | None) -> Floats:
    """Return the hazard of any event at each event time, for a row whose log risk is 0."""
    likelihood = PartialLikelihood(scores[:, None], any_cause(outcome), weights)
    return np.asarray(likelihood.hazard_jumps(np.ones(1)) * np.exp(-likelihood.centre[0]))


def _expected(hazards: Floats, risk: Floats, slots: _Slots) -> Floats:
    """Return each row's risk times the sum of `hazards` over the steps that it is at risk in."""
    expected = np.empty(risk.size)
    _fill_expected(hazards, risk, slots, np.zeros((3, slots.bounds.size)), expected)
    return expected


@inlined
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Return a + b and what rounding lost.

    Late entry makes every risk set a difference of sums. Without the lost part, one row of
    very high risk would wipe out the others.
    """
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@inlined
def _add_row(sums: Floats, z: Floats, row: int, risk: float) -> None:
    width = z.shape[1]
    for column in range(width):
        sums[0, column], lost = _two_sum(sums[0, column], risk * z[row, column])
        sums[1, column] += lost
    sums[0, width], lost = _two_sum(sums[0, width], risk)
    sums[1, width] += lost


@kernel
def _fill_steps(
    z: Floats, risk: Floats, slots: _Slots, sums: Floats, denominators: Floats, means: Floats
) -> None:
    """Give each step the total risk of its risk set and the mean of z under that risk.

    `sums` starts at 0. Its rows are the risk set's sums, their rounding errors and the events'
    sums. Its last column is for the risk itself.
    """
    width = z.shape[1]
    row, late = risk.size - 1, slots.by_first.size - 1
    for slot in range(slots.bounds.size - 1, 0, -1):
        while late >= 0 and slots.first[slots.by_first[late]] >= slot:
            _add_row(sums, z, slots.by_first[late], -risk[slots.by_first[late]])
            late -= 1
        for column in range(width + 1):
            sums[2, column] = 0.0
        while row >= 0 and slots.last[row] == slot:
            _add_row(sums, z, row, risk[row])
            if slots.is_event[row]:
                for column in range(width):
                    sums[2, column] += risk[row] * z[row, column]
                sums[2, width] += risk[row]
            row -= 1
        start, stop = slots.bounds[slot - 1], slots.bounds[slot]
        for step in range(start, stop):
            gone = (step - start) / (stop - start)
            total = sums[0, width] + sums[1, width] - gone * sums[2, width]
            denominators[step] = total
            for column in range(width):
                in_set = sums[0, column] + sums[1, column] - gone * sums[2, column]
                means[step, column] = in_set / total


@kernel
def _fill_expected(
    hazards: Floats, risk: Floats, slots: _Slots, sums: Floats, expected: Floats
) -> None:
    """`sums` starts at 0. By slot: the running hazard, its error, and what an event escapes."""
    for slot in range(1, slots.bounds.size):
        start, stop = slots.bounds[slot - 1], slots.bounds[slot]
        jump = 0.0
        for step in range(start, stop):
            jump += hazards[step]
            sums[2, slot] += hazards[step] * (step - start) / (stop - start)
        sums[0, slot], lost = _two_sum(sums[0, slot - 1], jump)
        sums[1, slot] = sums[1, slot - 1] + lost
    for row in range(risk.size):
        first, last = slots.first[row], slots.last[row]
        hazard = (sums[0, last] - sums[0, first]) + (sums[1, last] - sums[1, first])
        if slots.is_event[row]:
            hazard -= sums[2, last]
        expected[row] = risk[row] * hazard
