"""scikit-survival's part in the accuracy benchmark: held-out survival at the times asked for."""

import importlib.metadata
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from benchmarks.job import Job, Task


def forest(job: Job) -> Task:
    return _task(job, RandomSurvivalForest(job.trees, n_jobs=1, random_state=1).fit)


def boosting(job: Job) -> Task:
    return _task(job, GradientBoostingSurvivalAnalysis(random_state=1).fit)


def penalised_cox(job: Job) -> Task:
    return _task(job, _elastic_net)


def _elastic_net(x: np.ndarray, y: np.ndarray) -> CoxnetSurvivalAnalysis:
    """Choose the penalty by five-fold cross-validated partial likelihood, as glmnet does."""
    path = CoxnetSurvivalAnalysis(l1_ratio=0.5, n_alphas=20, alpha_min_ratio=0.02).fit(x, y)
    gains = np.zeros(len(path.alphas_))
    for train, _ in StratifiedKFold(5, shuffle=True, random_state=1).split(x, y["event"]):
        inner = CoxnetSurvivalAnalysis(l1_ratio=0.5, alphas=path.alphas_).fit(x[train], y[train])
        linear = x @ inner.coef_
        gains[: linear.shape[1]] += _loglik(linear, y) - _loglik(linear[train], y[train])
        gains[linear.shape[1] :] = -np.inf
    alphas = path.alphas_[: np.nanargmax(gains) + 1]
    return CoxnetSurvivalAnalysis(l1_ratio=0.5, alphas=alphas, fit_baseline_model=True).fit(x, y)


def _loglik(linear: np.ndarray, y: np.ndarray) -> np.ndarray:
    at_risk = y["time"] >= y["time"][y["event"], None]
    return (linear[y["event"]] - np.log(at_risk @ np.exp(linear))).sum(axis=0)


def _task(job: Job, fit: Callable[[np.ndarray, np.ndarray], Any]) -> Task:
    columns = np.vstack([job.train.x, job.test.x]).T
    coded = [
        column[:, None] == np.unique(column)[1:] if is_factor else column[:, None]
        for column, is_factor in zip(columns, job.options["is_factor"], strict=True)
    ]
    train, test = np.split(np.hstack(coded).astype(float), [len(job.train.x)])
    scale = StandardScaler().fit(train).transform

    def run() -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            model = fit(scale(train), Surv.from_arrays(job.train.event, job.train.time))
            curves = model.predict_survival_function(scale(test), return_array=True)
        steps = np.searchsorted(model.unique_times_, job.options["times"], "right")
        return np.pad(curves, [(0, 0), (1, 0)], constant_values=1)[:, steps]

    version = importlib.metadata.version("scikit-survival")
    return Task(run, lambda survival: {"survival": survival, "version": version})
