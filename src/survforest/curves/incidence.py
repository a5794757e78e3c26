"""Cumulative incidence from cause-specific proportional hazards."""

import math

import numpy as np

from survforest.dtypes import Floats, Ints
from survforest.jit import inlined, kernel
from survforest.parallel import batches_of

_STEPS_PER_CALL = 1 << 24  # Ctrl-C is heard between calls


def cumulative_incidence(relative: Floats, jumps: Floats, cause: int, reached: Ints) -> Floats:
    """Return rows × len(reached): the incidence of a cause (1..K) after so many steps, ascending.

    A row's hazard of cause c at step k is relative[c, row] × jumps[c, k]. Of those still free of
    events, 1 − exp(−total hazard) fail at a step, shared among the causes by their hazards. So
    the incidences and exp(−cumulative hazard) add up to 1.
    """
    by_row, by_step = np.ascontiguousarray(relative.T), np.ascontiguousarray(jumps.T)
    incidence = np.empty((len(by_row), reached.size))
    for block in batches_of(len(by_row), _STEPS_PER_CALL // max(1, len(by_step))):
        rows = slice(block.start, block.stop)
        _fill_incidence(by_row[rows], by_step, cause - 1, reached, incidence[rows])
    return incidence


@inlined
def _chance_of_event(hazard: float) -> float:
    """Return 1 − exp(−hazard). Large cohorts take tiny steps, where the series is as exact."""
    if hazard < 1e-3:
        return hazard * (1 - hazard * (1 / 2 - hazard * (1 / 6 - hazard * (1 / 24 - hazard / 120))))
    return -math.expm1(-hazard)


@kernel
def _fill_incidence(
    relative: Floats, jumps: Floats, cause: int, reached: Ints, incidence: Floats
) -> None:
    for row in range(relative.shape[0]):
        free, total, step = 1.0, 0.0, 0
        for column in range(reached.size):
            while step < reached[column]:
                hazard = 0.0
                for other in range(jumps.shape[1]):
                    hazard += relative[row, other] * jumps[step, other]
                failing = free * _chance_of_event(hazard)
                if hazard > 0:
                    total += failing * (relative[row, cause] * jumps[step, cause] / hazard)
                free -= failing
                step += 1
            incidence[row, column] = min(total, 1.0)
