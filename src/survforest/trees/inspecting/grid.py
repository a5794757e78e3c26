"""The mean leaf value over rows, with one predictor set to each point of a grid.

Rows and points go down a tree together. A split on that predictor divides the points and any
other split divides the rows, so no row is walked once for each point.
"""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Array, Floats, Ints
from survforest.jit import kernel, subkernel
from survforest.trees.layout import LEAF, Nodes
from survforest.trees.reading.route import goes_left


class Grid(NamedTuple):
    columns: Floats  # predictors × rows
    weights: Floats  # by row; empty where each weighs 1
    predictor: int
    points: Floats
    leaf_start: Ints  # by tree
    values: Floats  # by leaf


def grid_sums(job: tuple[Nodes, Grid], trees: range) -> Floats:
    """Return trees × points: the weighted sum over rows of the value of the leaf reached."""
    nodes, grid = job
    sums = np.zeros((len(trees), grid.points.size))
    rows, points = np.empty(grid.columns.shape[1], np.uint32), np.empty(grid.points.size, np.uint32)
    waiting = np.empty((np.diff(nodes.start[trees.start : trees.stop + 1]).max(), 5), np.int64)
    _grid_sums(nodes, grid, trees.start, rows, points, waiting, sums)
    return sums


@kernel
def _grid_sums(
    nodes: Nodes,
    grid: Grid,
    first_tree: int,
    rows: Array,
    points: Array,
    waiting: Ints,
    sums: Floats,
) -> None:
    """A node holds a run of `rows` and one of `points`. Its subtree only reorders within them."""
    for index in range(sums.shape[0]):
        tree = first_tree + index
        for row in range(rows.size):
            rows[row] = row
        for point in range(points.size):
            points[point] = point
        node = root = nodes.start[tree]
        first_row, end_row, first_point, end_point, n_waiting = 0, rows.size, 0, points.size, 0
        while True:
            predictor, reached = nodes.predictor[node], first_row < end_row
            reached &= first_point < end_point
            if reached and predictor != LEAF:
                right = waiting[n_waiting]
                right[0], right[1], right[2] = root + nodes.right[node], first_row, end_row
                right[3], right[4] = first_point, end_point
                if predictor == grid.predictor:
                    n_left = _divide(nodes, tree, node, grid.points, points[first_point:end_point])
                    right[3] = end_point = first_point + n_left
                else:
                    column = grid.columns[predictor]
                    n_left = _divide(nodes, tree, node, column, rows[first_row:end_row])
                    right[1] = end_row = first_row + n_left
                node, n_waiting = node + 1, n_waiting + 1
                continue
            if reached:
                weight = 0.0 if grid.weights.size else float(end_row - first_row)
                for place in range(first_row, end_row if grid.weights.size else 0):
                    weight += grid.weights[rows[place]]
                value = weight * grid.values[grid.leaf_start[tree] + nodes.right[node]]
                for place in range(first_point, end_point):
                    sums[index, points[place]] += value
            if not n_waiting:
                break
            n_waiting -= 1
            own = waiting[n_waiting]
            node, first_row, end_row = own[0], own[1], own[2]
            first_point, end_point = own[3], own[4]


@subkernel
def _divide(nodes: Nodes, tree: int, node: int, values: Floats, places: Array) -> int:
    """Move the places whose value goes left to the front, and return their number."""
    n_left = 0
    for index in range(places.size):
        place = places[index]
        places[index] = places[np.uint64(n_left)]
        places[np.uint64(n_left)] = place
        n_left += goes_left(nodes, tree, node, values[place])
    return n_left
