"""The work space of what few fits use: late entry, missing outcomes, `conserve` and `random`.

Any other fit passes None in its place. Numba then compiles nothing under `extras is not None`.
"""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Floats
from survforest.trees.splitting.conserve import make_conserve_counts
from survforest.trees.splitting.settings import CONSERVE, MOST_BUCKETS, RANDOM
from survforest.trees.table import Table


class Extras(NamedTuple):
    has_entry: bool
    carried: Floats  # by row, for `join_residuals`; all zero between calls
    floor: Floats  # this and the next are by bucket, for `fill_floors`
    slack: Floats
    conserve_counts: Floats


def make_extras(table: Table, rule: int) -> Extras | None:
    if not (table.has_entry or table.unknown.size or rule in (CONSERVE, RANDOM)):
        return None
    carried, (floor, slack) = np.zeros(table.columns.shape[1]), np.empty((2, MOST_BUCKETS))
    counts = make_conserve_counts(table.items.size if rule == CONSERVE else 0)
    return Extras(table.has_entry, carried, floor, slack, counts)
