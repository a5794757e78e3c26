"""The four kinds of prediction that dependence shows, each as one number for a row."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from survforest.curves.steps import restricted_mean
from survforest.curves.times import one_time
from survforest.data.outcome import cause_code
from survforest.data.settings import one_of
from survforest.dtypes import Floats, Ints32
from survforest.errors import InputError
from survforest.models.ensemble.out_of_bag import Forest
from survforest.models.predictions import reduce_curves
from survforest.trees.reading.leaf_values import leaf_risks, mean_value
from survforest.trees.reading.mean_curves import SURVIVAL

KINDS = ("mortality", "relative", "survival", "time")

_CURVE_CELLS = 1 << 18


@dataclass(frozen=True)
class Measure:
    """With a cause, "survival" and "time" count only that cause as an event."""

    model: Any  # a forest or a blend
    forest: Forest
    kind: str
    time: float  # NaN for a kind of risk
    cause: int  # a status code, or 0 for any event

    @staticmethod
    def checked(model: Any, forest: Forest, kind: Any, time: Any, cause: Any) -> "Measure":
        of_risk = one_of("kind", kind, KINDS) in ("mortality", "relative")
        code = cause_code(forest.causes_, cause) if of_risk or cause is not None else 0
        if kind == "relative" and model is not forest:
            raise InputError(
                f"A {type(model).__name__} has no mortality to make relative. Use another kind."
            )
        if of_risk:
            if time is not None:
                raise InputError(f'kind="{kind}" has no time. Leave it out, or use "survival".')
            return Measure(model, forest, kind, np.nan, code)
        if time is None:
            times = forest.unique_times_
            time = times[-1] if kind == "time" else times[(times.size - 1) // 2]
        time = one_time(time, "time")
        forest._warn_past_follow_up(time)
        return Measure(model, forest, kind, time, code if forest.causes_ else 0)

    @property
    def label(self) -> str:
        cause = f"cause {self.forest.causes_[self.cause - 1]}" if self._one_cause else ""
        if self.kind == "survival":
            what = f"Chance of no event of {cause} by" if cause else "Survival at"
            return f"{what} time {self.time:g}"
        if self.kind == "time":
            what = f"time free of {cause}" if cause else "survival time"
            return f"Mean {what}, up to {self.time:g}"
        if self.model is not self.forest:
            return "Risk score (minus the restricted mean)"
        what, whole = (f"Time lost to {cause}", "follow-up") if cause else ("Mortality", "rows")
        return what + (f" (% of {whole})" if self.kind == "relative" else "")

    def leaf_values(self) -> Floats | None:
        """Return the number for each leaf, where the prediction is their mean over trees."""
        forest = self.forest
        if self.model is not forest or forest.pools_leaves_:
            return None
        if np.isnan(self.time):
            return np.asarray(forest.leaf_risks_[self.cause - 1] * self._scale)
        if forest.params_["survival"] == "nelson-aalen":
            return None
        if self.kind == "survival":
            whole, loss = 1.0, (forest.times_ <= self.time).astype(np.float64)
        else:
            whole, loss = self.time, np.maximum(self.time - forest.times_, 0.0)
        lost = leaf_risks(forest.leaves_, loss, forest.events_by_cause_.size)
        lost = lost[self.cause - 1] if self.cause else lost.sum(axis=0)
        return np.asarray(np.maximum(whole - lost, 0.0))

    def of(self, x: Floats) -> Floats:
        """Return the number for each of some rows, from all trees."""
        if np.isnan(self.time):
            return np.asarray(self.model.risk_of(x, self.cause) * self._scale)
        if self.kind == "time" and not self.cause:
            return np.asarray(self.model.rmst_of(x, self.time))
        return reduce_curves(self._free, x, self._times, self._reduce)

    def out_of_bag(self) -> Floats:
        """Return the number for each training row, from the trees that left it out."""
        if np.isnan(self.time):
            return np.asarray(self.model.oob_risk_of(self.cause) * self._scale)
        model, forest, times = self.model, self.forest, self._times
        if model is not forest and self.kind == "time":
            return np.asarray(model.oob_rmst_of(self.time))
        if model is not forest:
            return self._reduce(times, model.oob_survival_of(times))
        x, bits = forest.cohort_.x, forest.out_of_bag_bits_
        if (values := self.leaf_values()) is not None:
            return np.asarray(
                forest.read_rows(x, partial(mean_value, forest.leaves_, values), bits)
            )
        curves = forest.curve_reader(times, self.cause or SURVIVAL)

        def read(found: Ints32) -> Floats:
            return self._reduce(times, 1 - curves(found) if self.cause else curves(found))

        return np.asarray(forest.read_rows(x, read, bits, max(16, _CURVE_CELLS // times.size)))

    @property
    def _one_cause(self) -> bool:
        return bool(self.forest.causes_ and self.cause)

    @property
    def _scale(self) -> float:
        whole = self.forest.last_time_ if self._one_cause else self.forest.n_samples_
        return 100 / (whole or 1) if self.kind == "relative" else 1.0

    @property
    def _times(self) -> Floats:
        jumps = self.forest.times_
        return np.append(jumps[jumps < self.time] if self.kind == "time" else [], self.time)

    def _free(self, x: Floats, times: Floats) -> Floats:
        if self.cause:
            return np.asarray(1 - self.model.incidence_of(x, times, self.cause))
        return np.asarray(self.model.survival_of(x, times))

    def _reduce(self, times: Floats, free: Floats) -> Floats:
        return restricted_mean(times, free, self.time) if self.kind == "time" else free[:, 0]
