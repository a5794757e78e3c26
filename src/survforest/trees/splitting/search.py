"""The search of one node: draw candidates, propose their cuts, and let the rule score them."""

from typing import NamedTuple

import numpy as np

from survforest.dtypes import Array, Bools, Floats, Ints, Ints32, Seeds
from survforest.jit import inlined
from survforest.resampling import below
from survforest.trees.lanes import LANES
from survforest.trees.sorting import Sorter, key_of, make_sorter
from survforest.trees.splitting.association import log_p_of_factor, log_p_of_number
from survforest.trees.splitting.candidates import Urn, draw_predictor, make_urn, put_back
from survforest.trees.splitting.conserve import make_conserve_counts, scan_conserve
from survforest.trees.splitting.divisions import (
    MOST_LEVELS,
    best_division,
    division_keys,
    make_level_sums,
)
from survforest.trees.splitting.keys import (
    Distinct,
    count_orders,
    fill_gaps,
    make_distinct,
    number_levels,
    random_order_keys,
    read_ranks,
    thin_cuts,
)
from survforest.trees.splitting.leaf_size import list_cuts
from survforest.trees.splitting.logrank import Stretch, make_stretch, scan_survivors
from survforest.trees.splitting.screen import (
    TRIALS,
    Ceilings,
    Profiles,
    Tallies,
    assign_buckets,
    fill_profiles,
    make_ceilings,
    make_profiles,
    make_tallies,
    screen,
    worth_scanning,
)
from survforest.trees.splitting.settings import (
    CONDITIONAL,
    CONSERVE,
    RANDOM,
    TIE_MARGIN,
    Cut,
    Settings,
    no_cut,
)
from survforest.trees.splitting.terms import Terms, fill_terms, join_residuals, make_terms
from survforest.trees.table import Table


class Shelves(NamedTuple):
    """The trials that wait for their scan."""

    keys: Ints32  # shelves × items
    predictor: Ints
    n_buckets: Ints
    highest: Floats


class Search(NamedTuple):
    """The work space of one thread."""

    goes_left: Bools  # by item: the result
    urn: Urn
    shelves: Shelves
    terms: Terms
    profiles: Profiles
    tallies: Tallies
    ceilings: Ceilings
    stretch: Stretch
    sorter: Sorter
    distinct: Distinct
    donor_of: Ints32
    level_of: Ints32
    level_sums: Floats
    conserve_counts: Floats


def make_search(table: Table, settings: Settings, predictor_weights: Floats | None) -> Search:
    n_predictors, n_items = table.ranks.shape
    n_keys = max(table.columns.shape[1], int(table.ranks[table.unordered].max(initial=0))) + 1
    keys = np.empty((TRIALS, n_items + LANES), np.int32)
    return Search(
        goes_left=np.empty(n_items, np.bool_),
        urn=make_urn(n_predictors, predictor_weights),
        shelves=Shelves(keys, np.empty(TRIALS, int), np.empty(TRIALS, int), np.empty(TRIALS)),
        terms=make_terms(max(n_items, table.columns.shape[1]), table.n_causes),
        profiles=make_profiles(n_items, table.n_causes),
        tallies=make_tallies(n_items),
        ceilings=make_ceilings(),
        stretch=make_stretch(n_items),
        sorter=make_sorter(n_items),
        distinct=make_distinct(n_items, n_keys),
        donor_of=np.empty(n_items, np.int32),
        level_of=np.empty(n_items, np.int32),
        level_sums=make_level_sums(table.n_causes),
        conserve_counts=make_conserve_counts(n_items if settings.rule == CONSERVE else 0),
    )


@inlined
def find_split(
    items: Array, draws: int, table: Table, settings: Settings, search: Search, stream: Seeds
) -> int:
    """Return the predictor to split on and fill `search.goes_left`, or return -1."""
    count, rule, shelves = items.size, settings.rule, search.shelves
    n_times = fill_terms(items, rule, search.terms)
    if n_times < max(1, settings.nodesize):
        return -1
    if table.has_entry:
        join_residuals(items, table.row_of, search.terms)
    screened = rule != CONSERVE and rule != RANDOM
    if screened:
        fill_profiles(items, draws, n_times, search.terms, search.profiles)

    best, chosen = no_cut(), -1
    log_p = least_log_p = np.inf
    n_drawn = n_tried = n_trials = n_waiting = 0
    n_levels = trials_left = predictor = low = high = 0
    every_division = False
    while True:
        keys = shelves.keys[n_waiting]
        while trials_left == 0 and n_tried < settings.mtry and n_drawn < search.urn.n_usable:
            predictor = draw_predictor(search.urn, n_drawn, stream)
            n_drawn += 1
            low, high, has_gaps = read_ranks(items, table.ranks[predictor], keys)
            if low >= high:  # a constant does not use up a draw
                continue
            n_tried += 1
            if has_gaps:
                fill_gaps(items, keys, table.row_of, stream, search.donor_of, search.level_of)
            n_levels, trials_left = 0, 1
            if table.unordered[predictor]:
                n_levels = number_levels(keys, count, search.distinct, search.level_of)
                most = min(draws, settings.nsplit or draws)
                every_division = n_levels <= MOST_LEVELS and 1 << (n_levels - 1) <= most + 1
                every_division &= rule != RANDOM
                if every_division and rule == CONSERVE:
                    trials_left = (1 << (n_levels - 1)) - 1
                elif not every_division and rule != RANDOM:
                    trials_left = count_orders(n_levels, most)
            if rule == CONDITIONAL:
                log_p = _log_p(items, table, predictor, n_levels, search)
                if log_p < least_log_p - TIE_MARGIN * max(1.0, -log_p):
                    best = no_cut()
                else:
                    trials_left = 0

        exhausted = trials_left == 0
        if not exhausted:
            if n_levels and every_division:
                number = (1 << (n_levels - 1)) - trials_left
                if screened and n_levels > 2:
                    number = best_division(
                        items,
                        search.level_of,
                        n_levels,
                        draws,
                        settings,
                        search.terms,
                        search.level_sums,
                        keys,
                        search.sorter.spare,
                    )
                division_keys(search.level_of, count, number, keys)
                low, high = 0, 1
            elif n_levels:
                random_order_keys(
                    search.level_of, count, n_levels, stream, search.distinct.number, keys
                )
                low, high = 0, n_levels - 1
            if 0 < settings.nsplit < high - low and thin_cuts(
                keys, count, high, settings.nsplit, search.distinct, stream
            ):
                low, high = 0, settings.nsplit
            shelves.predictor[n_waiting], shelves.highest[n_waiting] = predictor, np.inf
            if screened:
                n_buckets = assign_buckets(keys, count, low, high, search.tallies.bucket_of)
                shelves.n_buckets[n_waiting] = n_buckets
                shelves.highest[n_waiting] = screen(
                    items,
                    keys,
                    n_buckets,
                    table.has_entry,
                    settings,
                    search.terms,
                    search.profiles,
                    search.tallies,
                    search.ceilings,
                    n_waiting,
                )
            trials_left -= 1
            n_waiting += 1

        if exhausted or n_waiting == TRIALS or rule in (CONDITIONAL, RANDOM):
            best = _scan_shelves(items, draws, n_trials, n_waiting, best, settings, search, stream)
            shelf = best.trial - n_trials
            if shelf >= 0:
                chosen, least_log_p = shelves.predictor[shelf], log_p
                for index in range(count):
                    search.goes_left[index] = shelves.keys[shelf, index] <= best.key
            n_trials, n_waiting = n_trials + n_waiting, 0
            if exhausted or (rule == RANDOM and chosen >= 0):
                put_back(search.urn, n_drawn)
                return chosen


@inlined
def _scan_shelves(
    items: Array,
    draws: int,
    first_trial: int,
    n_waiting: int,
    best: Cut,
    settings: Settings,
    search: Search,
    stream: Seeds,
) -> Cut:
    """Scan the waiting trials, highest ceiling first, until none can beat the best cut."""
    shelves, sorter = search.shelves, search.sorter
    while True:
        shelf, highest = 0, -np.inf
        for other in range(n_waiting):
            if shelves.highest[other] > highest:
                shelf, highest = other, shelves.highest[other]
        if highest < worth_scanning(best):
            return best
        shelves.highest[shelf] = -np.inf
        keys, trial = shelves.keys[shelf], first_trial + shelf
        if settings.rule == RANDOM:
            n_cuts = list_cuts(items, keys, draws, settings, sorter)
            if n_cuts:
                n_left = sorter.spare[below(stream, n_cuts)]
                best = Cut(0.0, trial, key_of(sorter.pairs[n_left - 1]))
        elif settings.rule == CONSERVE:
            time_of, counts = search.terms.time_of, search.conserve_counts
            best = scan_conserve(items, keys, draws, trial, best, settings, time_of, counts, sorter)
        else:
            best = scan_survivors(
                items,
                keys,
                draws,
                trial,
                shelf,
                shelves.n_buckets[shelf],
                highest,
                best,
                settings,
                search.terms,
                search.ceilings,
                search.stretch,
                sorter,
            )


@inlined
def _log_p(items: Array, table: Table, predictor: int, n_levels: int, search: Search) -> float:
    residual, variance = search.terms.residual[0], search.terms.linear[0, 0]
    spare = search.stretch.sums
    if n_levels:
        return log_p_of_factor(items, search.level_of, n_levels, residual, variance, spare)
    column = table.columns[predictor]
    for index in range(items.size):
        spare[index] = column[table.row_of[items[index].place]]
        if np.isnan(spare[index]):
            spare[index] = column[table.row_of[items[search.donor_of[index]].place]]
    return log_p_of_number(items, spare, residual, variance)
