"""Prints how often the intervals of `compare` cover: python -m tests.evaluate.coverage.

An interval describes the method, so its target is the score's mean over all the tables.
"""

import numpy as np
import pandas as pd

import survforest as sf

TABLES, ROWS = 300, 120
EFFECTS = {"none": 0.0, "weak": 0.25, "strong": 0.9}  # log hazard ratios of two of four predictors
RESAMPLINGS = {"kfold": 5, "bootstrap": 25}  # repeats
MODELS = {"Cox": sf.CoxPH(), "forest": sf.RandomSurvivalForest(ntree=50)}


def simulated(seed, effect):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, 4))
    time, end = rng.exponential(np.exp(-effect * (x[:, 0] + x[:, 1]))), rng.exponential(2.3, ROWS)
    return pd.DataFrame(x).add_prefix("x").assign(time=np.minimum(time, end), status=time <= end)


def intervals(seed, effect, resampling):
    """Return the estimate and the limits of each score."""
    options = {"resampling": resampling, "repeats": RESAMPLINGS[resampling], "random_state": seed}
    table = simulated(seed, effect)
    result = sf.compare(MODELS, "Surv(time, status) ~ .", table, horizon=1.5, **options)
    rows = {name: result.table.loc[name] for name in MODELS}
    rows["difference"] = result.differences.loc["forest", "Cox"]
    return {
        f"{name} {score}": row[[score, f"{score}_lower", f"{score}_upper"]].to_numpy(float)
        for score in ("c_index", "ibs", "ipa")
        for name, row in rows.items()
        if score in row
    }


def coverage(effect, resampling):
    found = [intervals(seed, effect, resampling) for seed in range(TABLES)]
    percent = {}
    for name in found[0]:
        estimate, lower, upper = np.transpose([each[name] for each in found])
        percent[name] = round(
            100 * np.mean((lower <= estimate.mean()) & (estimate.mean() <= upper))
        )
    return percent


if __name__ == "__main__":
    for resampling in RESAMPLINGS:
        for signal, effect in EFFECTS.items():
            print(resampling, signal, coverage(effect, resampling))
