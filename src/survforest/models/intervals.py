"""Tables of intervals and p-values from estimates and their standard errors."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from survforest.data.settings import real_number
from survforest.dtypes import Array, Bools, Floats


def normal_quantile(level: float) -> float:
    """Return how many standard errors a two-sided interval reaches: 1.96 for a level of 0.95."""
    return -NormalDist().inv_cdf((1 - real_number("level", level, 0, 1, strict=True)) / 2)


def log_interval(chance: Floats, se: Floats, level: float) -> tuple[Floats, Floats]:
    """Return the limits of a chance, from a normal interval for its logarithm."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        factor = np.exp(normal_quantile(level) * np.where(se == 0, 0.0, se / chance))
    return chance / factor, np.minimum(chance * factor, 1.0)


def ratio_table(
    names: Sequence[str], coef: Floats, se: Floats, infinite: Bools, level: float, *, tested: bool
) -> pd.DataFrame:
    """Return exp(coef) with Wald intervals and p-values, which are NaN unless they are valid."""
    valid = np.where(~infinite & (se > 0) & tested, se, np.nan)
    reach = normal_quantile(level) * valid
    with np.errstate(over="ignore"):
        columns = {
            "coef": coef,
            "se": se,
            "ratio": np.exp(coef),
            "lower": np.exp(coef - reach),
            "upper": np.exp(coef + reach),
            "p": 2 * ndtr(-np.abs(coef / valid)),
            "infinite": infinite,
        }
    return pd.DataFrame(columns, pd.Index(names, name="column"))


def chi_square_table(names: Sequence[str], chisq: Floats, df: Array) -> pd.DataFrame:
    """Return chisq, df and p for each name that has any degrees of freedom."""
    columns = {"chisq": chisq, "df": df, "p": chdtrc(df, chisq)}
    return pd.DataFrame(columns, pd.Index(names, name="predictor"))[df > 0]
