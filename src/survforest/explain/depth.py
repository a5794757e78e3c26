"""Ranking and selecting predictors by how near the root they split."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survforest.data.cohort import Cohort
from survforest.data.limits import require_memory
from survforest.dtypes import Bools
from survforest.models.ensemble.out_of_bag import Forest
from survforest.models.ensemble.plan import plan_predictor_weights
from survforest.models.unwrap import forest_of
from survforest.parallel import batches_of, run_batches
from survforest.resampling import spawn_seeds
from survforest.trees.inspecting.depths import mean_minimal_depths

_REFITS = 19  # noise beats all of its copies about once in 20


def minimal_depth(forest: Any, *, select: bool = False) -> pd.DataFrame:
    """Return each predictor's mean depth of first split, smallest first. The root has depth 0.

    `select` refits 19 times with a shuffled copy of every column. `wins` counts the refits in
    which a predictor split sooner than its own copy, and it is `selected` if it won them all.
    """
    trees = forest_of(forest, "sf.minimal_depth")
    index = pd.Index(trees.schema_.names, name="predictor")
    table = pd.DataFrame({"depth": mean_minimal_depths(trees.nodes_)}, index)
    if select:
        require_memory(
            4 * trees.cohort_.x.nbytes,
            "A refit with a shuffled copy of each column",
            "Select on a forest of fewer rows.",
        )
        refits = batches_of(_REFITS, 1)  # one at a time, each on all threads
        wins = run_batches(
            _beats_copy, trees, refits, n_jobs=1, progress=trees.progress, label="Refitting"
        )
        table["wins"] = np.sum(list(wins), axis=0)
        table["selected"] = table["wins"] == _REFITS
    return table.sort_values("depth", kind="stable")


def _beats_copy(forest: Forest, refit: range) -> Bools:
    rows, names = forest.cohort_, forest.schema_.names
    seeds = spawn_seeds(int(forest.seeds_[0]), 2 * _REFITS)[2 * refit.start :]
    params = forest.params_ | {"random_state": int(seeds[0])}
    params |= {"n_jobs": forest.n_jobs, "progress": False}
    if (weights := plan_predictor_weights(params["predictor_weights"], names)) is not None:
        params["predictor_weights"] = np.tile(weights, 2)
    doubled = type(forest)(**params).fit_cohort(_with_copies(rows, int(seeds[1])))
    own, copy = np.split(mean_minimal_depths(doubled.nodes_), 2)
    return np.asarray(own < copy)


def _with_copies(rows: Cohort, seed: int) -> Cohort:
    order = spawn_seeds(seed, len(rows)).argsort(kind="stable")
    x = np.concatenate([rows.x.T, rows.x.T[:, order]]).T
    schema = replace(rows.schema, predictors=rows.schema.predictors * 2)
    return replace(rows, x=np.asfortranarray(x), schema=schema)
