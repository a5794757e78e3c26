"""Growing a batch of trees, node by node."""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Array, Bools, Bytes, Floats, Ints, Ints32, Seeds
from survforest.jit import inlined, kernel, subkernel
from survforest.resampling import Sampler, draw_units, next_bits, uniform
from survforest.trees.growing.guide import UNGUIDED, Guide, copy_split, still_stands
from survforest.trees.growing.outcome_gaps import redraw_outcomes
from survforest.trees.lanes import pick
from survforest.trees.layout import LEAF
from survforest.trees.sorting import Sorter, key_of, pair, position_of, sort_pairs
from survforest.trees.splitting.extras import Extras
from survforest.trees.splitting.search import find_split
from survforest.trees.splitting.settings import Settings
from survforest.trees.splitting.workspace import Search
from survforest.trees.table import ITEM, MISSING, Table

_WAITING = np.dtype(
    [
        ("seed", np.uint64),  # of the node's own stream
        ("guide", np.int64),  # the same node in the guide
        ("start", np.int32),  # of its items
        ("end", np.int32),
        ("draws", np.int32),
        ("depth", np.int32),
        ("parent", np.int64),  # -1 except for a right daughter, whose number its parent needs
    ]
)


class Work(NamedTuple):
    """The work space of one thread."""

    stream: Seeds
    unit_counts: Ints32
    items: Array  # two copies: a node's daughters are written to the one that it is not in
    waiting: Array  # the stack of nodes still to be split


class Grown(NamedTuple):
    """A batch of trees: the arrays of `layout`, with counts in place of starts."""

    n_nodes: Ints  # by tree; 0 where its sample could not be used
    n_levels: Ints
    predictor: Ints32
    cut: Floats
    right: Ints32
    missing_left: Bools
    size: Ints32
    levels: Ints32
    n_jumps: Ints32  # by leaf
    time: Ints32
    cause: Bytes
    deaths: Ints32
    at_risk: Ints32


def make_work(n_items: int, n_units: int) -> Work:
    items, waiting = np.empty((2, n_items + 1), ITEM), np.empty(n_items + 1, _WAITING)
    return Work(np.empty(1, np.uint64), np.empty(n_units, np.int32), items, waiting)


def make_grown(n_trees: int, n_items: int, level_room: int) -> Grown:
    """Make room for the largest trees possible. Memory that is never written costs nothing."""
    by_item, by_node = n_trees * n_items + 1, 2 * n_trees * n_items
    return Grown(
        n_nodes=np.empty(n_trees, np.int64),
        n_levels=np.empty(n_trees, np.int64),
        predictor=np.empty(by_node, np.int32),
        cut=np.empty(by_node),
        right=np.empty(by_node, np.int32),
        missing_left=np.empty(by_node, np.bool_),
        size=np.empty(by_node, np.int32),
        levels=np.empty(level_room, np.int32),
        n_jumps=np.empty(by_item, np.int32),
        time=np.empty(by_item, np.int32),
        cause=np.empty(by_item, np.uint8),
        deaths=np.empty(by_item, np.int32),
        at_risk=np.empty(by_item, np.int32),
    )


@kernel
def grow_trees(
    table: Table,
    sampler: Sampler,
    settings: Settings,
    seeds: Seeds,
    guide: Guide,
    search: Search,
    extras: Extras | None,
    work: Work,
    out: Grown,
) -> bool:
    """Grow a tree from each seed. Return False if `out.levels` runs out of room."""
    stream, waiting = work.stream, work.waiting
    node = leaf = jump = level = 0
    for tree in range(seeds.size):
        root, first_leaf, first_level = node, leaf, level
        stream[0] = seeds[tree]
        count, draws = _draw_sample(table, sampler, work)
        _set_waiting(waiting[0], stream[0], guide.root[tree], 0, count, draws, 0, -1)
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            own = waiting[n_waiting]
            start, end, draws, depth = own.start, own.end, own.draws, own.depth
            stream[0] = own.seed
            left_seed, right_seed, toss = next_bits(stream), next_bits(stream), uniform(stream)
            items = work.items[depth & 1][start:end]
            daughters = work.items[~depth & 1][start:end]
            if extras is not None and table.unknown.size:
                spare = search.donor_of
                usable = redraw_outcomes(items, daughters, table, stream, search.sorter, spare)
                if depth == 0 and not usable:
                    break
            if own.parent >= 0:
                out.right[root + own.parent] = node - root

            guided = still_stands(guide, own.guide, settings.min_leaf_rows)
            if draws < 2 * settings.min_leaf_rows or depth == settings.max_depth:
                predictor = LEAF
            elif guided and copy_split(guide, own.guide, items, table, search.goes_left):
                predictor = guide.predictor[own.guide]
            else:
                predictor = find_split(items, draws, table, settings, search, extras, stream)
            out.predictor[node], out.size[node] = predictor, draws
            if predictor == LEAF:
                out.n_jumps[leaf] = _write_leaf(items, settings.pooled, out, jump)
                out.right[node], out.cut[node], out.missing_left[node] = leaf - first_leaf, 0, False
                jump += out.n_jumps[leaf]
                leaf += 1
            else:
                n_left, left_draws = _partition(items, search.goes_left, daughters)
                missing_left = out.missing_left[node] = toss * draws < left_draws
                middle = start + n_left
                left, right = daughters[:n_left], daughters[n_left:]
                if table.unordered[predictor]:
                    if level + items.size >= out.levels.size:
                        return False
                    out.cut[node] = level - first_level
                    against, ranks = right if missing_left else left, table.ranks[predictor]
                    seen = search.distinct.seen
                    level += _write_levels(against, ranks, seen, search.sorter, out.levels[level:])
                else:
                    out.cut[node] = _cut_between(left, right, table, predictor)
                left_guide = own.guide + 1 if guided else UNGUIDED
                right_guide = guide.root[tree] + guide.right[own.guide] if guided else UNGUIDED
                _set_waiting(
                    own,
                    right_seed,
                    right_guide,
                    middle,
                    end,
                    draws - left_draws,
                    depth + 1,
                    node - root,
                )
                _set_waiting(
                    waiting[n_waiting + 1],
                    left_seed,
                    left_guide,
                    start,
                    middle,
                    left_draws,
                    depth + 1,
                    -1,
                )
                n_waiting += 2
            node += 1
        out.n_nodes[tree], out.n_levels[tree] = node - root, level - first_level
    return True


@inlined
def _set_waiting(
    record: Array,
    seed: np.uint64,
    guide: int,
    start: int,
    end: int,
    draws: int,
    depth: int,
    parent: int,
) -> None:
    record["seed"], record["guide"] = seed, guide
    record["start"], record["end"], record["draws"] = start, end, draws
    record["depth"], record["parent"] = depth, parent


@inlined
def _draw_sample(table: Table, sampler: Sampler, work: Work) -> tuple[int, int]:
    """List the in-bag items, and return their number and their draws."""
    draw_units(sampler, work.stream, work.unit_counts)
    items, count, draws = work.items[0], 0, 0
    for place in range(table.items.size):
        times_drawn = work.unit_counts[sampler.unit_of_row[table.row_of[place]]]
        items[count] = table.items[place]
        items[count].weight *= times_drawn
        draws += max(items[count].weight, 0)
        count += times_drawn > 0
    return count, draws


@inlined
def _partition(items: Array, goes_left: Bools, daughters: Array) -> tuple[int, int]:
    """Copy the left items, then the right, each in time order. Return the left's size and draws."""
    n_left = left_draws = 0
    for index in range(items.size):
        n_left += goes_left[index]
        left_draws += max(items[index].weight, 0) * goes_left[index]
    left, right = 0, n_left
    for index in range(items.size):
        to_left = goes_left[index]
        daughters[np.uint64(pick(to_left, left, right))] = items[index]
        left, right = left + to_left, right + 1 - to_left
    return n_left, left_draws


@inlined
def _cut_between(left: Array, right: Array, table: Table, predictor: int) -> float:
    """Return the midpoint of the left's highest observed value and the right's lowest."""
    ranks, values = table.ranks[predictor], table.columns[predictor]
    highest, lowest = -1, np.uint64(2**64 - 1)  # unsigned, a gap's rank is the highest of all
    for index in range(left.size):
        highest = max(highest, pair(ranks[left[index].place], left[index].place))
    for index in range(right.size):
        lowest = min(lowest, np.uint64(pair(ranks[right[index].place], right[index].place)))
    low = values[table.row_of[position_of(highest)]]
    high = values[table.row_of[position_of(np.int64(lowest))]]  # type: ignore[arg-type]
    middle = low / 2 + high / 2  # the sum could overflow
    return float(middle if low <= middle < high else low)


@subkernel
def _write_levels(items: Array, ranks: Ints32, seen: Bools, sorter: Sorter, levels: Ints32) -> int:
    """Write the list of these items' observed levels, and return the room that it takes."""
    count = 0
    for index in range(items.size):
        level = ranks[items[index].place]
        if level != MISSING and not seen[level]:
            seen[level], sorter.pairs[count] = True, pair(level, count)
            count += 1
    sort_pairs(sorter, count)
    levels[0] = count
    for index in range(count):
        levels[index + 1] = key_of(sorter.pairs[index])
        seen[levels[index + 1]] = False
    return count + 1


@inlined
def _write_leaf(items: Array, pooled: bool, out: Grown, first: int) -> int:
    """Write a leaf's jumps from `first`, and return their number."""
    remaining = 0
    for index in range(items.size):
        remaining += items[index].weight
    end, at_risk, slot, status = first, 0, 0, 0
    for index in range(items.size):
        item = items[index]
        new_time = item.slot != slot
        at_risk = remaining if new_time else at_risk
        # Written ahead, and kept only if this item opens a jump: that saves a hard branch.
        out.time[end], out.cause[end] = item.slot - 1, item.status
        out.deaths[end], out.at_risk[end] = 0, at_risk
        died = item.status > 0
        end += (died & (new_time | (item.status != status))) | (new_time & pooled)
        out.deaths[end - died] += item.weight * died
        remaining -= item.weight
        slot, status = item.slot, item.status
    return end - first
