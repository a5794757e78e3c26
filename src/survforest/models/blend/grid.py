"""The few times at which the blend is computed, and how its curves run between them."""

from typing import NamedTuple

import numpy as np

from survforest.curves.risk_sets import RiskSets
from survforest.curves.steps import StepCurve, step_widths
from survforest.dtypes import Floats, Ints

MOST_TIMES = 32


class Grid(NamedTuple):
    """Between two of its times, a row's curve falls in step with Kaplan-Meier."""

    overall: StepCurve  # Kaplan-Meier of the training rows
    steps: Ints  # which of its steps are the grid's times; the last is among them

    @staticmethod
    def along(sets: RiskSets) -> "Grid":
        """Take every step, or if they are too many, cut the curve's fall into equal parts."""
        overall = sets.kaplan_meier()
        if overall.values[-1] == 0:  # that would doom every row, so half a patient survives
            overall.values[-1] = overall.before(sets.times[-1]) / (2 * sets.at_risk[-1] + 1)
        last = overall.times.size - 1
        if last < MOST_TIMES:
            return Grid(overall, np.arange(last + 1))
        levels = np.linspace(1, overall.values[-1], MOST_TIMES + 1)[1:-1]
        return Grid(overall, np.union1d(np.searchsorted(-overall.values, -levels), [last]))

    @property
    def times(self) -> Floats:
        return self.overall.times[self.steps]

    @property
    def survival(self) -> Floats:
        return self.overall.values[self.steps]

    def read(self, curves: Floats, times: Floats) -> Floats:
        """Return rows × `times` from rows × the grid's times."""
        before, after, share = self._place(times)
        padded = np.pad(curves, [(0, 0), (1, 0)], constant_values=1.0)
        result, floor = padded.take(before, axis=1), padded.take(after, axis=1)
        result -= share * (result - floor)
        return np.maximum(result, floor, out=result)  # against rounding

    def area_weights(self, horizon: float) -> Floats:
        """Return what 1 and then each grid value add to the area under a curve to the horizon."""
        starts = np.append(0.0, self.overall.times)
        before, after, share = self._place(np.append(-1.0, self.overall.times))
        widths, size = step_widths(starts, horizon), self.steps.size + 1
        weights = np.bincount(before, widths * (1 - share), size)
        return np.asarray(weights + np.bincount(after, widths * share, size), np.float64)

    def _place(self, times: Floats) -> tuple[Ints, Ints, Floats]:
        before = np.searchsorted(self.times, times, "right")
        after = np.minimum(before + 1, self.steps.size)
        levels = np.append(1.0, self.survival)
        fall = levels[before] - levels[after]
        fallen = levels[before] - self.overall.at(times)
        return before, after, fallen / np.where(fall > 0, fall, np.inf)
