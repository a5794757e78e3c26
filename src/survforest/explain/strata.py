"""Kaplan-Meier or Aalen-Johansen curves for each group of a cohort."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survforest.curves.risk_sets import risk_sets, weight_at_risk
from survforest.curves.robust import curve_error
from survforest.data.cohort import Cohort
from survforest.data.outcome import Outcome, cause_code
from survforest.data.wording import listing
from survforest.dtypes import Floats
from survforest.errors import InputError, warn
from survforest.metrics.logrank import logrank_test
from survforest.models.intervals import log_interval
from survforest.models.rows import describe_left_out, usable_rows

_MOST_GROUPS = 12


@dataclass(frozen=True)
class Stratum:
    """The rows that share a value of every predictor."""

    label: str
    outcome: Outcome
    weights: Floats | None

    def curve(self, cause: Any, level: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Return times, and survival (incidence with causes) with its lower and upper limits."""
        outcome, sets = self.outcome, risk_sets(self.outcome, self.weights)
        code = cause_code(outcome.causes, cause)
        estimate = sets.aalen_johansen(code) if outcome.causes else sets.kaplan_meier()
        error = curve_error(outcome, self.weights, None, code if outcome.causes else None)
        start = 0.0 if outcome.entry is None else outcome.entry.min()
        times = np.union1d(sets.times, [outcome.time.max()])
        values = np.r_[estimate.start, estimate.at(times)]
        limits = log_interval(values, np.r_[0, error.at(times)], level)
        return np.r_[start, times], values, *limits

    def at_risk(self, times: Floats) -> Floats:
        return weight_at_risk(self.outcome, self.weights, times)


def strata(cohort: Cohort) -> tuple[list[Stratum], float | None]:
    """Return the groups, of which missing values form their own, and the log-rank p-value.

    There is none for one group, with weights, or with competing risks, where the test would not
    be one of the curves.
    """
    kept, left_out, _ = usable_rows(cohort, "impute", uses_predictors=False)
    if left_out:
        warn(f"Rows left out of the curves: {describe_left_out(left_out)}.")
    rows, predictors = cohort.take(kept), cohort.schema.predictors
    group = np.zeros(len(rows), np.int64)
    for column in rows.x.T:
        values, codes = np.unique(column, return_inverse=True)
        group = np.unique(group * values.size + codes, return_inverse=True)[1]
        if group.max() >= _MOST_GROUPS:
            raise InputError(
                f"Grouping by {listing(cohort.schema.names)} gives more than {_MOST_GROUPS} "
                "curves. Use fewer columns, or cut a number into ranges, as in ~ I(age > 60)."
            )
    found = []
    for code in range(group.max() + 1):
        part = rows.take(group == code)
        words = [f"{p.name} = {p.show(v)}" for p, v in zip(predictors, part.x[0], strict=True)]
        found.append(Stratum(", ".join(words) or "All", part.outcome, part.weights))
    testable = len(found) > 1 and rows.weights is None and not rows.outcome.causes
    return found, logrank_test(rows.outcome, group).p_value if testable else None
