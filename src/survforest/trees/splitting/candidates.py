"""Drawing the predictors that a node may split on, without replacement."""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Floats, Ints32, Seeds
from survforest.jit import inlined
from survforest.jit.lanes import pick
from survforest.resampling import draw_into_place, uniform


class Urn(NamedTuple):
    drawn: Ints32  # starts with the predictors that this node has drawn
    weights: Floats  # empty where all are equal
    sums: Floats  # a binary tree over the weights still in the urn, with its root at 1
    n_usable: int


def make_urn(n_predictors: int, weights: Floats | None) -> Urn:
    drawn = np.arange(n_predictors, dtype=np.int32)
    if weights is None or weights.min() == weights.max():
        return Urn(drawn, np.empty(0), np.empty(0), n_predictors)
    weights = weights / weights.max()
    sums = np.r_[np.zeros(n_predictors), weights]
    for branch in range(n_predictors - 1, 0, -1):
        sums[branch] = sums[2 * branch] + sums[2 * branch + 1]
    return Urn(drawn, weights, sums, int(np.count_nonzero(weights)))


@inlined
def draw_predictor(urn: Urn, n_drawn: int, stream: Seeds) -> int:
    if urn.weights.size:
        target, branch = uniform(stream) * urn.sums[1], 1
        while branch < urn.weights.size:
            branch *= 2
            if target >= urn.sums[branch] and urn.sums[branch + 1] > 0:
                target -= urn.sums[branch]
                branch += 1
        urn.drawn[n_drawn] = branch - urn.weights.size
        _set_weight(urn, urn.drawn[n_drawn], 0.0)
    else:
        draw_into_place(urn.drawn, n_drawn, urn.drawn.size, stream)
    return int(urn.drawn[n_drawn])


@inlined
def put_back(urn: Urn, n_drawn: int) -> None:
    """Leave the urn as it was, so that a node's draws depend on its own seed alone."""
    for place in range(n_drawn):
        predictor = urn.drawn[place]
        if urn.weights.size:
            _set_weight(urn, predictor, urn.weights[predictor])
        urn.drawn[pick(predictor < n_drawn, place, predictor)] = predictor
        urn.drawn[place] = place


@inlined
def _set_weight(urn: Urn, predictor: int, weight: float) -> None:
    branch = urn.weights.size + predictor
    urn.sums[branch] = weight
    while branch > 1:
        branch >>= 1
        urn.sums[branch] = urn.sums[2 * branch] + urn.sums[2 * branch + 1]
