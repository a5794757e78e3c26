"""A table made ready for fitting."""

from dataclasses import dataclass

import pandas as pd

from survforest.data.outcome import Outcome
from survforest.data.schema import Schema
from survforest.dtypes import Floats, Ints


@dataclass(frozen=True)
class Cohort:
    x: Floats
    outcome: Outcome
    schema: Schema
    weights: Floats | None
    groups: Ints | None
    index: pd.Index
    notes: tuple[str, ...] = ()
