"""Reusing the splits of a forest that was grown in the same way, but with smaller leaves.

A larger leaf size only takes cuts away, and a node's draws follow from its path. So from the root
down, the guide's best cut is still the best wherever it is still allowed.
"""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Array, Bools, Floats, Ints, Ints32
from survforest.jit import inlined
from survforest.trees.layout import LEAF, Nodes
from survforest.trees.table import Table

UNGUIDED = -1  # in place of a node of the guide


class Guide(NamedTuple):
    root: Ints  # by seed
    predictor: Ints32  # this and the rest are as in `Nodes`
    cut: Floats
    right: Ints32
    size: Ints32


def make_guide(nodes: Nodes, usable: Bools) -> Guide:
    root = np.full(usable.size, UNGUIDED)
    root[usable] = nodes.start[:-1]
    return Guide(root, nodes.predictor, nodes.cut, nodes.right, nodes.size)


def no_guide(n_seeds: int) -> Guide:
    none = np.empty(0, np.int32)
    return Guide(np.full(n_seeds, UNGUIDED), none, np.empty(0), none, none)


@inlined
def still_stands(guide: Guide, node: int, min_leaf_rows: int) -> bool:
    """Tell whether a search would do what the guide did at this node."""
    if node == UNGUIDED or guide.predictor[node] == LEAF:
        return node != UNGUIDED
    left = guide.size[node + 1]
    return bool(min(left, guide.size[node] - left) >= min_leaf_rows)


@inlined
def copy_split(guide: Guide, node: int, items: Array, table: Table, goes_left: Bools) -> bool:
    """Fill `goes_left` as the guide did. Return False for gaps and levels, which need a search."""
    predictor = guide.predictor[node]
    if predictor == LEAF:
        return True
    values, cut, has_gaps = table.columns[predictor], guide.cut[node], False
    for index in range(items.size):
        value = values[np.uint32(table.row_of[items[index].place])]
        goes_left[index] = value <= cut
        has_gaps |= np.isnan(value)
    return not (has_gaps or table.unordered[predictor])
