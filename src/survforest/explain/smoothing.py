"""Thinning a cloud of points, and drawing a smooth curve through it."""

import numpy as np

from survforest.dtypes import Floats, Ints

_SPAN = 0.5  # the share of the points in each local fit
_ANCHORS = 60
_FEW_VALUES = 6


def means_by_value(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return, for each point, the weighted mean of the points with its x."""
    codes = np.unique(x, return_inverse=True)[1]
    return np.asarray((np.bincount(codes, y * weights) / np.bincount(codes, weights))[codes])


def smooth(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return local straight-line fits with tricube weights, at each of the ascending `x`."""
    distinct = np.unique(x)
    if distinct.size <= _FEW_VALUES:
        return means_by_value(x, y, weights)
    scale = np.abs(distinct).max()  # so that squares stay finite
    x, anchors = x / scale, distinct[spread(distinct.size, _ANCHORS)] / scale
    count = max(_FEW_VALUES, int(_SPAN * x.size)) - 1
    fits = []
    for anchor in anchors:
        offset = x - anchor
        distance = np.abs(offset)
        # A heavily tied value must not have the whole window to itself.
        reach = 1.001 * max(np.partition(distance, count)[count], distance[distance > 0].min())
        near = slice(*np.searchsorted(offset, [-reach, reach]))
        u = offset[near] / reach
        weight = weights[near] * (1 - np.abs(u) ** 3) ** 3
        u_mean, y_mean = np.average(u, weights=weight), np.average(y[near], weights=weight)
        squares = (weight * (u - u_mean) ** 2).sum()
        slope = (weight * (u - u_mean) * y[near]).sum() / squares if squares > 0 else 0.0
        fits.append(y_mean - slope * u_mean)
    return np.asarray(np.interp(x, anchors, fits).clip(y.min(), y.max()))


def spread(total: int, most: int) -> Ints:
    """Return every position below `total`, or `most` of them evenly spaced from first to last."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.int64)
