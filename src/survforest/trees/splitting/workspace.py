"""The arrays that one thread's split search works in. Nothing is allocated for a node."""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Array, Bools, Floats, Ints32
from survforest.jit.lanes import WIDE
from survforest.trees.sorting import Sorter, make_sorter
from survforest.trees.splitting.candidates import Urn, make_urn
from survforest.trees.splitting.divisions import make_level_sums
from survforest.trees.splitting.keys import Distinct, make_distinct
from survforest.trees.splitting.logrank import Stretch, make_stretch
from survforest.trees.splitting.screen import (
    Ceilings,
    Profiles,
    Tallies,
    make_ceilings,
    make_profiles,
    make_tallies,
)
from survforest.trees.splitting.settings import TRIALS
from survforest.trees.splitting.sweep import Sweep, make_sweep
from survforest.trees.splitting.terms import Terms, make_terms
from survforest.trees.table import Table

_SHELF = np.dtype(
    [
        ("predictor", np.int64),
        ("width", np.int64),  # its cuts if it was swept, and else its buckets
        ("highest", np.float64),  # no cut scores more
        ("surest", np.float64),  # some cut scores this much; negative unless it was swept
    ]
)


class Search(NamedTuple):
    goes_left: Bools  # by item: the result
    urn: Urn
    shelves: Array  # the trials that wait for their scan
    keys: Ints32  # shelves × items
    terms: Terms
    sweep: Sweep
    profiles: Profiles
    tallies: Tallies
    ceilings: Ceilings
    stretch: Stretch
    sorter: Sorter
    distinct: Distinct
    donor_of: Ints32
    level_of: Ints32
    level_sums: Floats


def make_search(table: Table, predictor_weights: Floats | None) -> Search:
    n_predictors, n_items = table.ranks.shape
    n_keys = max(table.columns.shape[1], int(table.ranks[table.unordered].max(initial=0))) + 1
    return Search(
        goes_left=np.empty(n_items, np.bool_),
        urn=make_urn(n_predictors, predictor_weights),
        shelves=np.empty(TRIALS, _SHELF),
        keys=np.empty((TRIALS, n_items + WIDE), np.int32),
        terms=make_terms(n_items, table.n_causes),
        sweep=make_sweep(n_items, table.n_causes),
        profiles=make_profiles(n_items, table.n_causes),
        tallies=make_tallies(n_items),
        ceilings=make_ceilings(),
        stretch=make_stretch(n_items),
        sorter=make_sorter(n_items),
        distinct=make_distinct(n_items, n_keys),
        donor_of=np.empty(n_items, np.int32),
        level_of=np.empty(n_items, np.int32),
        level_sums=make_level_sums(table.n_causes),
    )
