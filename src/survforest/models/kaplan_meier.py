"""The curve of the whole cohort: Kaplan-Meier, or Aalen-Johansen with competing risks."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survforest.curves.risk_sets import RiskSets, risk_sets, weight_at_risk
from survforest.curves.robust import FEWEST_GROUPS, curve_error, needs_robust_errors
from survforest.curves.steps import StepCurve, median_time, restricted_mean
from survforest.data.cohort import Cohort
from survforest.data.outcome import cause_code
from survforest.dtypes import Floats
from survforest.models.base import SurvivalModel
from survforest.models.intervals import log_interval
from survforest.models.state import State, cohort_state, require, restore_cohort
from survforest.models.summary import Summary, format_value

_THIN_RISK_SET = 5


class KaplanMeier(SurvivalModel):
    """One curve for everybody, with its intervals. It ignores any predictors.

    Fit it with the formula `Surv(time, status) ~ 1`, or with `fit(None, y)`.
    """

    takes_entry = True
    takes_causes = True
    uses_predictors = False

    def survival_table(self, times: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Return at_risk, events (so far), survival, se, lower and upper at each time.

        As in R's `survfit`, the interval is on the log scale, and the error is Greenwood's or,
        with groups or fractional weights, robust.
        """
        self.check_fitted()
        times, sets = self._asked_times(times), self.risk_sets_
        survival, se = sets.kaplan_meier().at(times), self._error(None).at(times)
        lower, upper = log_interval(survival, se, level)
        columns = {"survival": survival, "se": se, "lower": lower, "upper": upper}
        return self._table(times, sets.events, columns)

    def incidence_table(
        self, times: Any = None, *, cause: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return at_risk, events (so far), incidence, se, lower and upper for one cause."""
        self.check_fitted()
        code, sets = cause_code(self.causes_, cause), self.risk_sets_
        times = self._asked_times(times)
        incidence, se = sets.aalen_johansen(code).at(times), self._error(code).at(times)
        lower, upper = log_interval(incidence, se, level)
        columns = {"incidence": incidence, "se": se, "lower": lower, "upper": upper}
        return self._table(times, sets.events_by_cause[code - 1], columns)

    def median_survival(self, level: float = 0.95) -> pd.Series:
        """Return the median and where the interval's ends reach one half: inf if they never do."""
        table = self.survival_table(level=level)
        curves = table[["survival", "lower", "upper"]].copy()
        curves[table["survival"] == 0] = [0.0, 0.0, 1.0]
        times = median_time(self.unique_times_, np.minimum.accumulate(curves.to_numpy().T, axis=1))
        return pd.Series(times, ["median", "lower", "upper"])

    def risk_of(self, x: Floats, cause: int = 1) -> Floats:
        return np.zeros(len(x))

    def survival_of(self, x: Floats, times: Floats) -> Floats:
        return np.tile(self.risk_sets_.kaplan_meier().at(times), (len(x), 1))

    def hazard_of(self, x: Floats, times: Floats) -> Floats:
        return np.tile(self.risk_sets_.nelson_aalen().at(times), (len(x), 1))

    def incidence_of(self, x: Floats, times: Floats, cause: int = 1) -> Floats:
        return np.tile(self.risk_sets_.aalen_johansen(cause).at(times), (len(x), 1))

    def median_of(self, x: Floats) -> Floats:
        curve = self.risk_sets_.kaplan_meier()
        return np.full(len(x), median_time(curve.times, curve.values))

    def rmst_of(self, x: Floats, horizon: float) -> Floats:
        curve = self.risk_sets_.kaplan_meier()
        return np.full(len(x), restricted_mean(curve.times, curve.values, horizon))

    def summary(self) -> Summary:
        """Describe the data, the median and the curve at a few round times."""
        medians = self.median_survival()
        median, lower, upper = ("not reached" if np.isinf(t) else format_value(t) for t in medians)
        interval = "" if medians.hasnans else f" (95% interval: {lower} to {upper})"
        facts = {"Median time to an event": median + interval}
        times = self._summary_times()
        tables = {"Free of every cause" if self.causes_ else "Survival": self.survival_table(times)}
        for cause in self.causes_:
            tables[f"Incidence of cause {cause}"] = self.incidence_table(times, cause=cause)
        names = {"at_risk": "at risk", "lower": "95% from", "upper": "to"}
        tables = {
            caption: table.drop(columns="se")
            .rename(columns=names)
            .rename(index=lambda time: f"time {time:g}")
            for caption, table in tables.items()
        }
        notes = []
        if self._robust_errors is not None:
            notes.append(_robust_note(self.n_groups_))
        elif self.has_weights_:
            notes.append("Intervals read each weight as a number of identical patients.")
        early = self.risk_sets_.at_risk[: self.unique_times_.size // 2 + 1]
        if self.has_entry_ and not self.has_weights_ and early.min() < _THIN_RISK_SET:
            notes.append(
                f"Only {early.min():g} at risk at time {self.unique_times_[early.argmin()]:g}, so "
                "one early event moves the whole curve. Consider predict_survival(..., given=)."
            )
        title = "Aalen-Johansen estimate" if self.causes_ else "Kaplan-Meier estimate"
        return self._summarise(title, facts, tables, notes)

    def _fit(self, cohort: Cohort) -> None:
        self._cohort: Cohort | None = cohort
        self.risk_sets_ = risk_sets(cohort.outcome, cohort.weights, self.unique_times_)

    def _error(self, cause: int | None) -> StepCurve:
        """Return the standard error of survival, or of a cause's incidence."""
        if self._robust_errors is not None:
            which = cause if cause and self.causes_ else 0  # a lone cause errs as survival does
            return StepCurve(self.unique_times_, self._robust_errors[which], 0.0)
        sets = self.risk_sets_
        return sets.greenwood_error() if cause is None else sets.incidence_error(cause)

    @cached_property
    def _robust_errors(self) -> Floats | None:
        """For survival and then each cause, by time. None where the counts give the errors."""
        rows = self._cohort
        if rows is None or not needs_robust_errors(rows.weights, rows.groups):
            return None
        causes = (None, *range(1, len(self.causes_) + 1))
        return np.array(
            [curve_error(rows.outcome, rows.weights, rows.groups, c).values for c in causes]
        )

    def _table(self, times: Floats, events: Floats, columns: dict[str, Floats]) -> pd.DataFrame:
        counts = {
            "at_risk": self._at_risk(times),
            "events": StepCurve(self.unique_times_, np.cumsum(events), 0.0).at(times),
        }
        return pd.DataFrame(counts | columns, pd.Index(times, name="time"))

    def _at_risk(self, times: Floats) -> Floats:
        """Return the weight at risk. Without the rows, it is NaN except at the times saved."""
        if self._cohort is None:
            return np.asarray(self._saved_at_risk.reindex(times))
        return weight_at_risk(self._cohort.outcome, self._cohort.weights, times)

    def _summary_times(self) -> Floats:
        return round_times(self.unique_times_[0] if self.has_entry_ else 0.0, self.last_time_)

    def _state(self, include_data: bool) -> dict[str, Any]:
        shown = np.union1d(self._summary_times(), self.unique_times_)
        cohort = self._cohort if include_data else None
        return {
            "at_risk": self.risk_sets_.at_risk,
            "events": self.risk_sets_.events_by_cause,
            "shown_times": shown,
            "shown_at_risk": self._at_risk(shown),
            "robust_errors": self._robust_errors,
            "rows": None if cohort is None else cohort_state(cohort),
        }

    def _restore(self, state: State) -> None:
        times = self.unique_times_
        at_risk = state.array("at_risk", np.float64, times.shape, low=1e-320)
        events = state.array("events", np.float64, (self.events_by_cause_.size, times.size), low=0)
        require((events.sum(axis=0) <= at_risk).all(), "it has more events than rows at risk")
        self.risk_sets_ = RiskSets(times, at_risk, events)
        shown = state.ascending("shown_times")
        counts = state.array("shown_at_risk", np.float64, shown.shape, low=0, finite=False)
        self._saved_at_risk, self._cohort = pd.Series(counts, shown), None
        if state.has("robust_errors"):
            shape = (1 + len(self.causes_), times.size)
            self._robust_errors = state.array(
                "robust_errors", np.float64, shape, low=0, finite=False
            )
        if state.has("rows"):
            self._cohort = restore_cohort(state.section("rows"), self.schema_, self.causes_)
            outcome = self._cohort.outcome
            fitted = outcome.known.all() and np.isin(outcome.time[outcome.event], times).all()
            require(fitted, "its rows are not those it was fitted to")


def _robust_note(n_groups: int | None) -> str:
    if n_groups is not None and n_groups < FEWEST_GROUPS:
        return f"Robust errors need at least {FEWEST_GROUPS} groups, so there are no intervals."
    unit = "row" if n_groups is None else "group"
    return f"Standard errors are robust, with each {unit} as one independent unit."


def round_times(start: float, end: float) -> Floats:
    """Return up to six evenly spaced round times after `start`, or `end` if there is no room."""
    if end - start <= max(1e-9 * end, 1e-300):
        return np.array([end])
    rough = (end - start) / 6
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
    step = steps[np.argmax(steps >= rough)]
    return np.asarray(np.minimum(np.arange(start // step + 1, end // step + 1) * step, end))
