"""scikit-survival's calls."""

import pickle
from pathlib import Path

import numpy as np
from sksurv.ensemble import RandomSurvivalForest
from sksurv.metrics import brier_score
from sksurv.util import Surv

from benchmarks.job import LEAF_ROWS, Job, Task, fitted_once


def fit(job: Job) -> Task:
    x, y = job.train.x, Surv.from_arrays(job.train.event, job.train.time)
    settings = {
        "n_estimators": job.trees,
        "max_features": job.mtry,
        "min_samples_leaf": LEAF_ROWS,
        "n_jobs": job.threads,
        "random_state": 1,
    }
    return Task(
        lambda: RandomSurvivalForest(**settings).fit(x, y),
        lambda forest: {
            "risk": forest.predict(job.test.x),
            "leaves": np.mean([tree.tree_.n_leaves for tree in forest.estimators_]),
        },
    )


_forest = fitted_once(fit)


def risk(job: Job) -> Task:
    forest, x = _forest(job), job.new_rows()
    return Task(lambda: forest.predict(x))


def curves(job: Job) -> Task:
    forest, x = _forest(job), job.new_rows()
    return Task(lambda: forest.predict_survival_function(x, return_array=True))


def save(job: Job) -> Task:
    forest, path = _forest(job), Path(job.folder, "forest.pickle")
    return Task(
        lambda: path.write_bytes(pickle.dumps(forest)), lambda size: {"file MB": size / 1e6}
    )


def brier(job: Job) -> Task:
    y, (times, survival) = Surv.from_arrays(job.train.event, job.train.time), job.made_up_curves()
    return Task(
        lambda: brier_score(y, y, survival, times)[1], lambda scores: {"Brier": scores.mean()}
    )
