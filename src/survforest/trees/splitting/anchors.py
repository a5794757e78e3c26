"""A floor on V where rows enter late, so that risk sets can grow as well as shrink.

V is worked out at 16 anchor cuts, eight side by side in each pass. Moving rows from one daughter to
the other changes V by at most their Σ w A, which gives a floor at every cut in between.
"""

import numpy as np

from survforest.dtypes import Array, Floats, Ints32
from survforest.jit import subkernel
from survforest.trees.lanes import LANES, is_above, lane, splat, to_float32, with_lane

_ANCHORS = 2 * LANES


@subkernel
def fill_floors(
    items: Array,
    bucket_of: Ints32,
    n_buckets: int,
    time_of: Array,
    linear: Floats,
    paired: Floats,
    floor: Floats,
    slack: Floats,
) -> None:
    """For each bucket, fill a floor on V at its end, and how much lower V can be inside it."""
    for bucket in range(n_buckets):
        floor[bucket] = slack[bucket] = 0.0
    for index in range(items.size):
        slack[np.uint32(bucket_of[index])] += items[index].weight * linear[time_of[index]]

    zero = splat(np.int32(0))
    n_times = time_of[items.size - 1]
    n_anchors = LANES if n_buckets <= LANES + 1 else _ANCHORS
    for first in range(0, n_anchors, LANES):
        ends = zero  # an anchor's left daughter holds the buckets before its end
        for anchor in range(LANES):
            end = (first + anchor + 1) * n_buckets // (n_anchors + 1)
            ends = with_lane(ends, anchor, max(end, 1))
        left, both, v, index = zero, zero, splat(np.float32(0)), items.size - 1
        for time in range(n_times, 0, -1):
            while index >= 0 and time_of[index] == time:
                weight = splat(items[index].weight)
                left = left + weight * is_above(ends, splat(bucket_of[index]))
                both, index = both + weight, index - 1
            c = splat(np.float32(paired[time] - paired[time - 1]))
            v = v + c * to_float32(left) * to_float32(both - left)
        for anchor in range(LANES):  # less the most that float32 sums can be out by
            floor[lane(ends, anchor) - 1] = lane(v, anchor) * (1 - 2e-7 * n_times)

    for bucket in range(1, n_buckets):
        floor[bucket] = max(floor[bucket], floor[bucket - 1] - slack[bucket])
    for bucket in range(n_buckets - 1, 0, -1):
        floor[bucket - 1] = max(floor[bucket - 1], floor[bucket] - slack[bucket])
