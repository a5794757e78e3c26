"""One scorer for every contender's predictions."""

from typing import Any

import numpy as np

import survforest as sf
from benchmarks.job import Rows
from benchmarks.tables import Table


def outcome_of(rows: Rows) -> np.ndarray:
    if rows.has_causes:
        return sf.Surv(rows.time, rows.status, censored=0)
    return sf.Surv(rows.time, rows.event, entry=rows.entry)


def score(described: dict[str, Any], table: Table) -> dict[str, float]:
    """Replace predictions by their scores, and pass the other figures on."""
    figures = {name: value for name, value in described.items() if name not in _SCORERS}
    for name, (figure, scorer) in _SCORERS.items():
        if name in described:
            figures[figure] = float(scorer(np.array(described[name], dtype=float), table))
    return figures


def _concordance(risk: np.ndarray, table: Table) -> float:
    return sf.metrics.concordance(outcome_of(table.test), risk)


def _incidence_brier(incidence: np.ndarray, table: Table) -> float:
    """The mean Brier score of the first cause over evenly spaced times."""
    times = table.train.times(incidence.shape[1])
    return np.mean(sf.metrics.brier_score(outcome_of(table.test), incidence, times, cause=1))


def _filling_error(filled: np.ndarray, table: Table) -> float:
    """The root mean square error of the hidden cells, in standard deviations of their column."""
    truth = table.test.x
    errors = ((filled - truth) / truth.std(axis=0))[np.isnan(table.train.x)]
    return np.sqrt(np.mean(errors**2))


_SCORERS = {
    "risk": ("held-out C", _concordance),
    "incidence": ("held-out Brier", _incidence_brier),
    "filled": ("filling error", _filling_error),
}
