"""Survival given survival to a time, and along a path of changing predictors."""

from collections.abc import Callable

import numpy as np

from survforest.dtypes import Floats, Ints
from survforest.errors import InputError, warn
from survforest.parallel import batches_of

Curves = Callable[[Floats, Floats], Floats]  # (x, ascending times) -> rows × times

_BLOCK = 256


def at_own_times(curves: Curves, x: Floats, times: Floats) -> Floats:
    """Read each row's curve at that row's own time, without a table of rows × times."""
    values = np.empty(len(x))
    order = np.argsort(times, kind="stable")
    one_time = len(x) > 0 and times[order[0]] == times[order[-1]]
    for block in batches_of(len(x), len(x) if one_time else _BLOCK):
        rows = order[block.start : block.stop]
        distinct, column = np.unique(times[rows], return_inverse=True)
        values[rows] = curves(np.asfortranarray(x[rows]), distinct)[np.arange(rows.size), column]
    return values


def survival_given(log_survival: Curves, x: Floats, times: Floats, given: Floats) -> Floats:
    """Return S(t) / S(given), which is 1 up to each row's given time."""
    with np.errstate(invalid="ignore"):
        change = log_survival(x, times) - at_own_times(log_survival, x, given)[:, None]
    change[times <= given[:, None]] = 0.0
    return _flag_undefined(np.exp(np.minimum(change, 0.0, out=change), out=change))


def incidence_given(
    incidence: Curves, survival: Curves, x: Floats, times: Floats, given: Floats
) -> Floats:
    """Return (F(t) − F(given)) / S(given), which is 0 up to each row's given time."""
    alive = at_own_times(survival, x, given)
    gain = incidence(x, times) - at_own_times(incidence, x, given)[:, None]
    gain /= np.where(alive > 0, alive, np.nan)[:, None]
    gain[times <= given[:, None]] = 0.0
    return _flag_undefined(np.clip(gain, 0.0, 1.0, out=gain))


def survival_along(
    log_survival: Curves, x: Floats, times: Floats, start: Floats, patient: Ints
) -> Floats:
    """Return patients × times: the product of S(end | row) / S(start | row) over their rows.

    A row holds from its start until the patient's next start. Patients are coded 0, 1, 2, ...
    """
    order = np.lexsort((start, patient))
    x, start, patient = np.asfortranarray(x[order]), start[order], patient[order]
    is_first = np.diff(patient, prepend=-1) != 0
    is_last, end = np.roll(is_first, -1), np.roll(start, -1)
    if (repeats := np.flatnonzero(~is_last & (end == start))).size:
        row = repeats[0]
        raise InputError(
            f"Rows {order[row]} and {order[row + 1]}, counting from 0, both start at "
            f"{start[row]:g} for one patient. Keep one, or tell patients apart with groups=."
        )
    end[is_last] = start[is_last]
    ended = ~is_last[:, None] & (times >= end[:, None])
    change = np.where(ended, at_own_times(log_survival, x, end)[:, None], log_survival(x, times))
    with np.errstate(invalid="ignore"):
        change -= at_own_times(log_survival, x, start)[:, None]
    change[times <= start[:, None]] = 0.0
    total = np.add.reduceat(np.minimum(change, 0.0), np.flatnonzero(is_first), axis=0)
    return _flag_undefined(np.exp(total))


def _flag_undefined(curves: Floats) -> Floats:
    if count := np.isnan(curves).any(axis=1).sum():
        warn(
            f"For {count:,} of {len(curves):,} curves, the model gives no chance of surviving to "
            "the starting time. What follows that time is unknown, and is NaN."
        )
    return curves
