"""The log-rank test of two or more groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survforest.curves.risk_sets import risk_sets
from survforest.data.limits import require_memory
from survforest.errors import InputError
from survforest.metrics.arguments import scored_rows


@dataclass(frozen=True)
class LogRankTest:
    """The chi-squared statistic, and a table of each group's rows and events."""

    statistic: float
    df: int
    p_value: float
    table: pd.DataFrame  # n, observed, expected


def logrank_test(y: Any, by: Any, *, cause: Any = None) -> LogRankTest:
    """Test whether the groups labelled by `by` share one hazard. Entry times are honoured.

    With competing risks it compares the hazards of `cause`, which is not a test of incidence.
    """
    from scipy.special import chdtrc

    rows = scored_rows(y, None, cause)
    group, labels = rows.codes(by, "by")
    if len(labels) < 2:
        raise InputError("by has one value among the rows scored. The test needs two groups.")
    times = np.unique(rows.outcome.time[rows.outcome.event])
    require_memory(
        24 * len(labels) * (times.size + len(labels)),
        f"A log-rank test of {len(labels):,} groups at {times.size:,} event times",
        "Merge the groups, or round the times.",
    )
    at_risk, observed = np.empty((len(labels), times.size)), np.empty(len(labels))
    events = np.zeros(times.size)
    for code in range(len(labels)):
        sets = risk_sets(rows.outcome.take(group == code), times=times)
        at_risk[code], observed[code] = sets.at_risk, sets.events_by_cause[rows.cause - 1].sum()
        events += sets.events_by_cause[rows.cause - 1]
    total = at_risk.sum(axis=0)
    share = at_risk / total
    expected = share @ events
    spread = events * (total - events) / np.maximum(total - 1, 1)
    covariance = np.diag(share @ spread) - (share * spread) @ share.T
    # Groups that are never at risk together cost degrees of freedom.
    sizes, directions = np.linalg.eigh(covariance)
    informative = sizes > 1e-10 * max(spread.sum(), 1)
    excess = (observed - expected) @ directions[:, informative]
    statistic, df = float((excess**2 / sizes[informative]).sum()), int(informative.sum())
    table = pd.DataFrame(
        {"n": np.bincount(group), "observed": observed.astype(np.int64), "expected": expected},
        labels,
    )
    return LogRankTest(statistic, df, float(chdtrc(df, statistic)) if df else 1.0, table)
