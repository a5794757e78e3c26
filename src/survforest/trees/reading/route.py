"""Sending rows down trees."""

import numpy as np

from survforest.dtypes import Array, Bytes, Floats, Ints32
from survforest.jit import inlined, kernel, subkernel
from survforest.resampling import first_above, is_out_of_bag
from survforest.trees.lanes import pick
from survforest.trees.layout import LEAF, Nodes

EVERY_ROW = np.empty((0, 0), np.uint8)  # in place of the out-of-bag bits
SKIPPED = -1  # in place of a leaf, where a tree drew the row


def find_leaves(
    nodes: Nodes, columns: Floats, rows: range, out_of_bag: Bytes, trees: range | None = None
) -> Ints32:
    """Return trees × rows of leaf numbers, each counted within its tree."""
    trees = range(nodes.n_trees) if trees is None else trees
    found = np.empty((len(trees), len(rows)), np.int32)
    moving = np.empty((2, len(rows)), np.uint32)
    _find_leaves(nodes, trees.start, columns, rows.start, out_of_bag, moving, found)
    return found


@inlined
def goes_left(nodes: Nodes, tree: int, node: int, value: float) -> bool:
    """Tell which way a value goes at a split. `node` counts from the start of the forest."""
    node = np.uint64(node)  # type: ignore[assignment]
    if nodes.levels.size and nodes.unordered[nodes.predictor[node]]:
        listed = _is_listed(nodes.levels, nodes.level_start[tree] + int(nodes.cut[node]), value)
        return bool(listed != nodes.missing_left[node])
    return bool((value <= nodes.cut[node]) | (np.isnan(value) & nodes.missing_left[node]))


@subkernel
def _is_listed(levels: Ints32, start: int, value: float) -> bool:
    count, listed = levels[start], levels[start + 1 :]
    return bool(count > 0 and listed[first_above(listed, count, value - 0.5)] == value)


@kernel
def _find_leaves(
    nodes: Nodes,
    first_tree: int,
    columns: Floats,
    first_row: int,
    out_of_bag: Bytes,
    moving: Array,
    found: Ints32,
) -> None:
    """All rows take one step at a time, so no step waits for the last or guesses a branch."""
    rows, reached = moving[0], moving[1]
    for index in range(found.shape[0]):
        tree, leaves, count = first_tree + index, found[index], 0
        root = nodes.start[tree]
        predictors, rights = nodes.predictor[root:], nodes.right[root:]
        for row in range(leaves.size):
            wanted = is_out_of_bag(out_of_bag, tree, first_row + row) if out_of_bag.size else 1
            rows[count], reached[count], leaves[row] = row, 0, wanted - 1
            count += wanted
        while count and predictors[0] != LEAF:
            n_moving, count = count, 0
            for place in range(n_moving):
                row, node = rows[place], reached[place]
                value = columns[np.uint32(predictors[node]), np.uint64(first_row + row)]
                left = goes_left(nodes, tree, root + node, value)
                node = np.uint32(pick(left, node + 1, rights[node]))
                rows[count], reached[count], leaves[row] = row, node, rights[node]
                count += predictors[node] != LEAF
