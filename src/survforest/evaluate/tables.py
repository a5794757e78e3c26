"""From running totals to the tables of an assessment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survforest.dtypes import Ints
from survforest.evaluate.plan import Plan
from survforest.evaluate.tally import Tally
from survforest.metrics.agreement import THRESHOLDS, Agreement
from survforest.metrics.paired import Score, loss_gain, mean_loss


def with_limits(*names: str) -> list[str]:
    """Return the columns that hold these scores and their intervals."""
    return [name + suffix for name in names for suffix in ("", "_lower", "_upper")]


OVERALL = ("ibs", "ipa", "c_index")
AT_A_TIME = ("brier", "ipa", "auc", "oe_ratio", "slope")
_BY_TIME_COLUMNS = {
    "at_times": [*with_limits(*AT_A_TIME), "observed", "expected"],
    "calibration": ["group", "n", "predicted", "observed", "lower", "upper"],
    "calibration_curve": ["predicted", "observed"],
    "net_benefit": ["threshold", "net_benefit", "treat_all"],
}


def assessment_tables(plan: Plan, tallies: Mapping[Any, Tally], null: Tally) -> dict[str, Any]:
    """Return the tables of an `Assessment`, by field."""
    models = pd.Index(list(tallies), name="model", tupleize_cols=False)
    overall = [_scores(plan, tally, null, 0) for tally in tallies.values()]
    times = pd.Index(plan.grid.times, name="time")
    brier = np.column_stack([tally.brier_curve() for tally in tallies.values()])
    auc = np.column_stack([tally.auc_curve() for tally in tallies.values()])
    rows: dict[str, list[list[Any]]] = {field: [] for field in _BY_TIME_COLUMNS}
    for name, tally in tallies.items():
        for place, time in enumerate(plan.times if tally.turns.any() else ()):
            for field, found in _at_time(plan, tally, null, place).items():
                rows[field] += [[name, time, *row] for row in found]
    return {
        "table": pd.DataFrame(overall, models, with_limits(*OVERALL)),
        "brier": pd.DataFrame(brier, times, models),
        "null_brier": pd.Series(null.brier_curve(), times, name="Kaplan-Meier"),
        "auc": pd.DataFrame(auc, times[plan.auc_columns], models),
        **{
            field: pd.DataFrame(rows[field], columns=["model", "time", *columns])
            for field, columns in _BY_TIME_COLUMNS.items()
        },
    }


def paired_differences(plan: Plan, tallies: Mapping[Any, Tally]) -> pd.DataFrame:
    """Return each model minus each other one, on the patients that both were scored on."""
    weights, groups = plan.cohort.weights, plan.cohort.groups
    pairs = [(name, other) for name in tallies for other in tallies if name != other]
    rows = []
    for name, other in pairs:
        ibs = mean_loss(tallies[name].mean_losses() - tallies[other].mean_losses(), weights)
        c_index = tallies[name].concordance() - tallies[other].concordance()
        intervals = [score.interval(groups) for score in (ibs, c_index)]
        rows.append([value for i in intervals for value in (i.estimate, i.lower, i.upper, i.p)])
    columns = [*with_limits("ibs"), "ibs_p", *with_limits("c_index"), "c_index_p"]
    index = pd.MultiIndex.from_tuples(pairs, names=["model", "against"])
    return pd.DataFrame(rows, index, columns, dtype=float)


def _scores(plan: Plan, tally: Tally, null: Tally, place: int) -> list[float]:
    """Return the loss, the share of it saved and the concordance, each with its interval."""
    losses, weights, groups = tally.mean_losses(place), plan.cohort.weights, plan.cohort.groups
    return [
        *_limits(mean_loss(losses, weights), groups, 0.0, np.inf),
        *_limits(loss_gain(losses, null.mean_losses(place), weights), groups, -np.inf, 1.0),
        *_limits(tally.concordance(place), groups, 0.0, 1.0),
    ]


def _limits(score: Score, groups: Ints | None, least: float, most: float) -> list[float]:
    interval = score.interval(groups)
    return [score.value, *np.clip([interval.lower, interval.upper], least, most)]


def _at_time(plan: Plan, tally: Tally, null: Tally, place: int) -> dict[str, Any]:
    cohort, scored = plan.cohort, tally.turns > 0
    agreement = Agreement.of(
        cohort.outcome.take(scored),
        np.clip(tally.mean_survival(place)[scored], 0, 1),
        plan.times[place],
        None if cohort.weights is None else cohort.weights[scored],
        plan.cause,
    )
    found = agreement.calibration()
    scores = [
        *_scores(plan, tally, null, 1 + place),
        *(found.oe_ratio, *found.oe_ratio_interval),
        *(found.slope, *found.slope_interval),
        *(found.observed, found.expected),
    ]
    return {
        "at_times": [scores],
        "calibration": found.groups.itertuples(),
        "calibration_curve": found.curve.itertuples(index=False),
        "net_benefit": zip(THRESHOLDS, *agreement.net_benefit(THRESHOLDS), strict=True),
    }
