"""One scorer for every contender's held-out curves, and the tables of results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import survforest as sf
from benchmarks.accuracy import tables
from benchmarks.accuracy.predictions import PEERS, Predictions
from benchmarks.accuracy.tables import FOLDS, Study
from benchmarks.markdown import table as markdown_table

_PARTS = {
    "held-out": tables.HELD_OUT,
    "development": (*tables.DEVELOPMENT, *tables.FURTHER_DEVELOPMENT),
}
_DECIMALS = {"IPA": 1, "C": 3, "Calibration slope": 2}


def score(study: Study, survival: np.ndarray) -> dict[str, float]:
    """Return IPA in percent, C within the folds, and the slope at the middle of the times."""
    y, times, overall = study.y, study.times, np.empty_like(survival)
    concordances = []
    for fold in range(FOLDS):
        test = study.fold == fold
        km = sf.KaplanMeier().fit(None, y[~test])
        overall[test] = km.survival_table(times)["survival"]
        concordances.append(sf.metrics.concordance(y[test], -survival[test].mean(axis=1)))
    brier, null = (sf.metrics.brier_score(y, each, times).mean() for each in (survival, overall))
    middle = times.size // 2 - 1
    return {
        "IPA": 100 * (1 - brier / null),
        "C": float(np.mean(concordances)),
        "Calibration slope": sf.metrics.calibration(y, survival[:, middle], times[middle]).slope,
    }


def report(predictions: Predictions, names: Sequence[str], contenders: Sequence[str]) -> str:
    scores, versions = {}, {}
    for name in names:
        study = tables.load(name)
        for contender in contenders:
            survival, versions[contender] = predictions.read(name, study, contender)
            scores[name, contender] = score(study, survival)
    results = pd.DataFrame(scores).T
    sections = []
    for measure in _DECIMALS:
        by_table = results[measure].unstack()[list(contenders)]
        for part, members in _PARTS.items():
            if chosen := [name for name in names if name in members]:
                text = _results_table(by_table.loc[chosen], measure)
                sections.append(f"### {measure}, {part} tables\n\n{text}")
    listed = ", ".join(f"{contender} {version}" for contender, version in versions.items())
    return "\n".join([*sections, f"Versions: {listed}."])


def _results_table(values: pd.DataFrame, measure: str) -> str:
    """The best of each row is bold: the highest score, or the slope nearest to 1."""
    is_slope, peers = measure == "Calibration slope", [name for name in values if name in PEERS]
    merit = -(values - 1).abs() if is_slope else values
    best = values.mask(merit.lt(merit.max(axis=1), axis=0)).notna()
    if peers and not is_slope:
        values = values.assign(**{"best peer": values[peers].max(axis=1)})
    text = values.map(f"{{:.{_DECIMALS[measure]}f}}".format)
    text = text.mask(best.reindex(columns=text.columns, fill_value=False), "**" + text + "**")
    overall = {"median": values.median(), "mean": values.mean()}
    if is_slope:
        overall = {"median": values.median(), "mean distance from 1": -merit.mean()}
    rows = [[_describe(name, measure), *cells] for name, cells in text.iterrows()]
    for label, figures in overall.items():
        rows.append([f"*{label}*", *(f"{value:.{_DECIMALS[measure]}f}" for value in figures)])
    return markdown_table(["table", *text.columns], rows)


def _describe(name: str, measure: str) -> str:
    study = tables.load(name)
    n_rows, n_predictors = study.predictors.shape
    return f"{name} ({n_rows} × {n_predictors}, {study.event.sum()})" if measure == "IPA" else name
