"""Imputing missing times and statuses within a node."""

from survforest.dtypes import Array, Ints32, Seeds
from survforest.jit import subkernel
from survforest.resampling import below, first_above
from survforest.trees.sorting import Sorter, pair, position_of, sort_pairs
from survforest.trees.table import STATUS_UNKNOWN, TIME_UNKNOWN, Table


@subkernel
def redraw_outcomes(
    items: Array, spare: Array, table: Table, stream: Seeds, sorter: Sorter, draws_through: Ints32
) -> bool:
    """Draw each unknown time and status from the node's observed ones, and restore the order.

    Return False where one of the two has no donor. Those gaps keep the parent's draws.
    """
    complete, changed = True, False
    for gap in (TIME_UNKNOWN, STATUS_UNKNOWN):
        draws = 0
        for index in range(items.size):
            draws += items[index].weight * (not table.unknown[items[index].place] & gap)
            draws_through[index] = draws
        complete &= draws > 0
        for index in range(items.size if draws else 0):
            item = items[index]
            if table.unknown[item.place] & gap:
                donor = items[first_above(draws_through, items.size, below(stream, draws))]
                if gap == TIME_UNKNOWN:
                    item.slot = donor.slot
                else:
                    item.status = donor.status
                changed = True
    if changed:
        kinds = table.n_causes + 1
        for index in range(items.size):
            item = spare[index] = items[index]
            sorter.pairs[index] = pair(item.slot * kinds + (item.status or kinds) - 1, index)
        sort_pairs(sorter, items.size)
        for index in range(items.size):
            items[index] = spare[position_of(sorter.pairs[index])]
    return complete
