"""A smooth curve through a cloud of points."""

import numpy as np

from survforest.dtypes import Floats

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
    x, anchors = x / scale, spread_over(distinct, _ANCHORS) / scale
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
        spread = (weight * (u - u_mean) ** 2).sum()
        slope = (weight * (u - u_mean) * y[near]).sum() / spread if spread > 0 else 0.0
        fits.append(y_mean - slope * u_mean)
    return np.asarray(np.interp(x, anchors, fits).clip(y.min(), y.max()))


def spread_over(distinct: Floats, count: int) -> Floats:
    """Return at most `count` of the ascending values, evenly spaced by rank, with both ends."""
    places = np.linspace(0, distinct.size - 1, min(count, distinct.size))
    return distinct[np.rint(places).astype(np.int64)]
