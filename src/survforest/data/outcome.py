"""What happened to each row, and when."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survforest.data.columns import cell_text
from survforest.data.levels import match_levels
from survforest.dtypes import Array, Bools, Floats, Ints32
from survforest.errors import InputError

# The causes' labels ride in the title of the status field, which survives slicing and pickling.
_CAUSES_TITLE = "causes: "


@dataclass(frozen=True)
class Outcome:
    """Times and statuses. With `entry`, a row is at risk in (entry, time]."""

    time: Floats  # NaN where missing
    status: Ints32  # 0 censored, 1..K the cause (1 for a plain event), -1 missing
    entry: Floats | None = None
    causes: tuple[str, ...] = ()  # empty unless competing risks were declared

    def __len__(self) -> int:
        return len(self.time)

    @property
    def event(self) -> Bools:
        return self.status > 0

    @property
    def known(self) -> Bools:
        """True for the rows in which no part of the outcome is missing."""
        known: Bools = (self.status >= 0) & ~np.isnan(self.time)
        return known if self.entry is None else known & ~np.isnan(self.entry)

    @property
    def n_causes(self) -> int:
        return max(1, len(self.causes))

    def take(self, rows: Array | slice) -> "Outcome":
        entry = None if self.entry is None else self.entry[rows]
        return Outcome(self.time[rows], self.status[rows], entry, self.causes)

    def with_causes(self, causes: tuple[str, ...]) -> "Outcome":
        """Return the outcome with its causes numbered as in `causes`, a fitted model's."""
        if causes == self.causes:
            return self
        if not (causes and self.causes):
            raise InputError(
                "Either both the model's outcome and this one declare competing risks, or "
                "neither does. Build both the same way, with or without censored=."
            )
        codes = match_levels(self.causes, causes)
        for own, code in enumerate(codes):
            if code < 0 and (self.status == own + 1).any():
                raise InputError(
                    f"The cause {self.causes[own]!r} did not occur in training, where the causes "
                    f"were {', '.join(map(repr, causes))}. Recode or remove its rows."
                )
        recoded = np.array([0, *(code + 1 for code in codes), -1], dtype=np.int32)
        return replace(self, status=recoded[self.status], causes=causes)

    def to_array(self) -> Array:
        """Return the structured array that `Surv` gives."""
        fields: dict[Any, Array] = {"event": self.event, "time": self.time}
        if self.entry is not None:
            fields["entry"] = self.entry
        if self.causes:
            fields[_CAUSES_TITLE + json.dumps(self.causes), "status"] = self.status
        elif (self.status < 0).any():
            fields["status"] = self.status
        array = np.empty(len(self), [(key, values.dtype) for key, values in fields.items()])
        for name, values in zip(array.dtype.names or (), fields.values(), strict=True):
            array[name] = values
        return array


def Surv(time: Any, event: Any, *, entry: Any = None, censored: Any = None) -> Array:
    """Return the outcome `y` of a model, as a structured array."""
    status = np.nan_to_num(np.asarray(event, dtype=float), nan=-1).astype(np.int32)
    causes = () if censored is None else tuple(str(k + 1) for k in range(status.max()))
    entry = None if entry is None else np.asarray(entry, dtype=float)
    return Outcome(np.asarray(time, dtype=float), status, entry, causes).to_array()


def as_outcome(y: Any) -> Outcome:
    """Return the outcome held in an array from `Surv` or from scikit-survival."""
    if isinstance(y, Outcome):
        return y
    names = y.dtype.names
    status = y["status"] if "status" in names[2:] else y[names[0]]
    field = y.dtype.fields.get("status", ())
    causes = tuple(json.loads(field[2].removeprefix(_CAUSES_TITLE))) if len(field) > 2 else ()
    entry = y["entry"].copy() if "entry" in names else None
    return Outcome(y[names[1]].astype(float), status.astype(np.int32), entry, causes)


def cause_code(causes: tuple[str, ...], cause: object) -> int:
    """Return the status code, 1..K, of the cause that the user named."""
    if not causes:
        if cause is None:
            return 1
        raise InputError(
            f"The cause {cause!r} was named, but the outcome has no competing risks. Leave the "
            "cause out, or declare them with Surv(time, status, censored=0) or --censored 0."
        )
    if cause is None and len(causes) == 1:
        return 1
    code = -1 if cause is None else match_levels([cell_text(cause)], causes)[0]
    if code < 0:
        problem = "The outcome has competing risks" if cause is None else f"No cause is {cause!r}"
        raise InputError(
            f"{problem}. Name one of {', '.join(map(repr, causes))} with cause= "
            "(--cause on the command line)."
        )
    return code + 1
