"""The public tables, their folds, and the part that each played in designing the blend."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd

import survforest as sf
from benchmarks.tables import survset

FOLDS = 5
MOST_ROWS = 600
MOST_PREDICTORS = 200

DEVELOPMENT = (
    "actg", "colon", "cost", "GBSG2", "nki70", "pbc", "rott2", "TRACE", "veteran", "whas500",
)  # fmt: skip
# Forty more, in alphabetical order, were dealt in turn to these two lists before any was scored.
HELD_OUT = (
    "Aids2", "burn", "cgd", "d.oropha.rec", "dataDIVAT2", "dataOvarian1", "Dialysis", "DLBCL",
    "flchain", "grace", "LeukSurv", "mgus", "ova", "pharmacoSmoking", "prostate", "rhc", "smarto",
    "support2", "UnempDur", "wpbc",
)  # fmt: skip
FURTHER_DEVELOPMENT = (
    "AML_Bull", "cancer", "chop", "dataDIVAT1", "dataDIVAT3", "DBCD", "divorce", "e1684",
    "Framingham", "hepatoCellular", "Melanoma", "nwtco", "Pbc3", "phpl04K8a", "rdata", "scania",
    "stagec", "uis", "vlbw", "zinc",
)  # fmt: skip

# Recorded after follow-up began, or made from the outcome.
LEAKS = {
    "flchain": ["fac_chapter"],
    "grace": ["num_los", "fac_revasc"],
    "mgus": ["num_pctime", "fac_pcdx"],
    "nwtco": ["fac_in_subcohort"],
    "rhc": ["num_surv2md1", "num_adld3p"],
    "support2": ["num_surv2m", "num_surv6m", "fac_sfdm2", "fac_dnr"],
    "vlbw": ["fac_pvh", "fac_ivh", "fac_ipe", "fac_pneumo", "fac_pda", "fac_cld"],
    "whas500": ["num_los", "num_week"],
}


class Study(NamedTuple):
    predictors: pd.DataFrame  # factors are categorical, and gaps are left in
    time: np.ndarray
    event: np.ndarray
    fold: np.ndarray

    @property
    def y(self) -> np.ndarray:
        return sf.Surv(self.time, self.event)

    @property
    def times(self) -> np.ndarray:
        """Fifty even times up to the upper quartile of follow-up."""
        return np.quantile(self.time, 0.75) * np.arange(1, 51) / 50


@functools.cache
def load(name: str) -> Study:
    frame = _pbc() if name == "pbc" else survset(name).drop(columns=LEAKS.get(name, []))
    if not frame["event"].isin([0, 1]).all():
        raise ValueError(f"The event of {name} is not 0/1.")
    rng = np.random.default_rng(0)
    frame = frame[frame["time"] > 0]
    frame = frame.iloc[rng.permutation(len(frame))[:MOST_ROWS]].reset_index(drop=True)
    predictors = frame.filter(regex="^(num|fac)_")
    predictors = predictors.iloc[:, np.sort(rng.permutation(predictors.shape[1])[:MOST_PREDICTORS])]
    predictors = predictors.loc[:, predictors.nunique() > 1]
    factors = predictors.filter(regex="^fac_")
    predictors = predictors.assign(**{k: pd.Categorical(v.astype(str)) for k, v in factors.items()})
    event = frame["event"].to_numpy(dtype=bool)
    fold = np.argsort(np.argsort(event, kind="stable")) % FOLDS
    return Study(predictors, frame["time"].to_numpy(dtype=float), event, fold)


def _pbc() -> pd.DataFrame:
    """The trial's patients, with death as the event. SurvSet's copy has only 6 predictors."""
    trial = sf.datasets.load_pbc().dropna(subset="trt")
    numbers = trial.drop(columns=["id", "time", "status", "sex"]).add_prefix("num_")
    return numbers.assign(fac_sex=trial["sex"], time=trial["time"], event=trial["status"] == 2)
