"""Checks of the times at which a user asks for a curve or a score."""

from typing import Any

import numpy as np

from survforest.dtypes import Floats
from survforest.errors import InputError


def checked_times(times: Any, name: str = "times") -> Floats:
    """Return one time or a list of them as an array, in the order given."""
    advice = "Give numbers of 0 or more, in the units of the training times."
    try:
        given = np.atleast_1d(np.asarray(times))
        values = given.astype(np.float64) if given.dtype.kind in "iufOU" else None
    except (TypeError, ValueError, OverflowError):
        values = None
    if values is None or values.ndim != 1:
        raise InputError(f"{name} is {repr(times)[:80]}. {advice}")
    if (bad := np.flatnonzero(~np.isfinite(values) | (values < 0))).size:
        raise InputError(f"{name} has the value {values[bad[0]]:g} at position {bad[0]}. {advice}")
    return values


def one_time(time: Any, name: str) -> float:
    """Return a single time."""
    values = checked_times(time, name)
    if values.size != 1:
        raise InputError(f"{name} has {values.size:,} values. Give one time.")
    return float(values[0])
