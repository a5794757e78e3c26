"""Checks of the times and per-row values that a prediction is asked for."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from survforest.dtypes import Array, Floats, Ints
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


def time_per_row(value: Any, name: str, X: Any, n_rows: int) -> Floats:
    """Return a time for each row, from one number, a list, or the name of a column of X."""
    return checked_times(_per_row(value, name, X, n_rows), name)


def patient_per_row(groups: Any, X: Any, n_rows: int) -> tuple[Ints, pd.Index]:
    """Return each row's patient as a code, and the patients' labels as they first appear."""
    codes, labels = pd.factorize(_per_row(0 if groups is None else groups, "groups", X, n_rows))
    if (missing := np.flatnonzero(codes < 0)).size:
        raise InputError(f"groups is missing at row {missing[0]}, counting from 0. Fill it in.")
    return codes, pd.Index(labels, name=groups if isinstance(groups, str) else None)


def _per_row(value: Any, name: str, X: Any, n_rows: int) -> Array:
    if isinstance(value, str):
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame) or value not in frame.columns:
            raise InputError(f"{name} is {value!r}, but the table has no column of that name.")
        value = frame[value].to_numpy()
    values = np.asarray(value)
    if values.shape not in ((), (n_rows,)):
        raise InputError(
            f"{name} has {values.size:,} values for {n_rows:,} rows. Give one value, one for "
            "each row, or the name of a column."
        )
    return np.broadcast_to(values, n_rows).copy()
