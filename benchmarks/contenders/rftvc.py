"""rftvc's calls."""

import numpy as np
import rftvc

from benchmarks.job import LEAF_ROWS, Job, Rows, Task, fitted_once


def _outcome(rows: Rows) -> np.ndarray:
    return rftvc.make_survival_y(rows.time, rows.event, start=rows.entry)


def fit(job: Job) -> Task:
    x, y, patient = job.train.x, _outcome(job.train), job.train.patient
    settings = {
        "n_estimators": job.trees,
        "max_features": job.mtry,
        "min_ids_leaf": LEAF_ROWS,
        "min_events_leaf": 1,
        "bootstrap": True,
        "max_samples": 1.0,
        "n_jobs": job.threads,
        "random_state": 1,
    }
    return Task(
        lambda: rftvc.SurvivalForestTV(**settings).fit(x, y, patient),
        lambda forest: {
            "risk": forest.predict(job.test.x),
            "leaves": np.mean([forest.export_tree(tree).n_leaves for tree in range(job.trees)]),
        },
    )


_forest = fitted_once(fit)


def risk(job: Job) -> Task:
    forest, x = _forest(job), job.new_rows()
    return Task(lambda: forest.predict(x))


def curves(job: Job) -> Task:
    forest, x, times = _forest(job), job.new_rows(), job.train.times(job.options["times"])
    return Task(lambda: forest.predict_survival_function(x, times))


def importance(job: Job) -> Task:
    forest, y = _forest(job), _outcome(job.train)
    once = {"oob": True, "n_repeats": 1, "n_bootstrap": 0, "n_jobs": job.threads}
    return Task(lambda: rftvc.inspection.permutation_importance(forest, job.train.x, y, **once))


def dependence(job: Job) -> Task:
    forest, x, y = _forest(job), job.train.x, _outcome(job.train)
    column = job.options["column"]
    values = np.linspace(x[:, column].min(), x[:, column].max(), job.options["points"])
    return Task(
        lambda: rftvc.inspection.hazard_effect(
            forest, x, y, feature=column, values=values, windows=1
        )
    )


def concordance(job: Job) -> Task:
    y, scores = _outcome(job.train), job.train.x[:, 0].copy()
    return Task(lambda: rftvc.metrics.concordance_index_cp(y, scores), lambda c: {"C": c})


def brier(job: Job) -> Task:
    y, (times, survival) = _outcome(job.train), job.made_up_curves()
    return Task(
        lambda: rftvc.metrics.integrated_brier(y, survival, times, y_censor=y),
        lambda mean: {"Brier": mean},
    )
