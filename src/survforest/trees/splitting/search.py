"""The search of one node: draw candidates, propose their cuts, and let the rule score them."""

import numpy as np

from survforest.dtypes import Array, Seeds
from survforest.jit import inlined
from survforest.resampling import below
from survforest.trees.sorting import key_of
from survforest.trees.splitting.candidates import draw_predictor, put_back
from survforest.trees.splitting.conserve import scan_conserve
from survforest.trees.splitting.leaf_size import list_cuts
from survforest.trees.splitting.logrank import scan_survivors
from survforest.trees.splitting.screen import (
    TRIALS,
    assign_buckets,
    fill_profiles,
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
    is_screened,
    no_cut,
)
from survforest.trees.splitting.terms import fill_terms, join_residuals
from survforest.trees.splitting.trials import Candidate, log_p_of, propose, read_candidate
from survforest.trees.splitting.workspace import Search
from survforest.trees.table import Table


@inlined
def find_split(
    items: Array, draws: int, table: Table, settings: Settings, search: Search, stream: Seeds
) -> int:
    """Return the predictor to split on and fill `search.goes_left`, or return -1.

    Each round puts one trial on a shelf. The shelves are scanned when they are full, or when the
    candidates run out.
    """
    rule, shelves = settings.rule, search.shelves
    n_times = fill_terms(items, rule, search.terms)
    if n_times < max(1, settings.nodesize):
        return -1
    if table.has_entry:
        join_residuals(items, table.row_of, search.terms)
    if is_screened(rule):
        fill_profiles(items, draws, n_times, search.terms, search.profiles)

    best, chosen = no_cut(), -1
    log_p = least_log_p = np.inf
    candidate = Candidate(0, 0, 0, 0, False, 0)
    n_drawn = n_tried = n_scanned = n_waiting = trials_left = 0
    while True:
        keys = shelves.keys[n_waiting]
        while trials_left == 0 and n_tried < settings.mtry and n_drawn < search.urn.n_usable:
            predictor = draw_predictor(search.urn, n_drawn, stream)
            candidate = read_candidate(
                items, keys, draws, predictor, table, settings, search, stream
            )
            n_drawn, trials_left = n_drawn + 1, candidate.n_trials
            n_tried += trials_left > 0  # a constant does not use up a draw
            if rule == CONDITIONAL and trials_left:
                log_p = log_p_of(items, candidate, table, search)
                if log_p < least_log_p - TIE_MARGIN * max(1.0, -log_p):
                    best = no_cut()  # any allowed cut of this candidate wins
                else:
                    trials_left = 0

        exhausted = trials_left == 0
        if not exhausted:
            trials_left -= 1
            number = candidate.n_trials - trials_left
            low, high = propose(items, keys, draws, candidate, number, settings, search, stream)
            shelves.predictor[n_waiting], shelves.highest[n_waiting] = candidate.predictor, np.inf
            if is_screened(rule):
                _screen_shelf(items, n_waiting, low, high, table.has_entry, settings, search)
            n_waiting += 1

        if exhausted or n_waiting == TRIALS or rule in (CONDITIONAL, RANDOM):
            best = _scan_shelves(items, draws, n_scanned, n_waiting, best, settings, search, stream)
            shelf = best.trial - n_scanned
            if shelf >= 0:
                chosen, least_log_p = shelves.predictor[shelf], log_p
                for index in range(items.size):
                    search.goes_left[index] = shelves.keys[shelf, index] <= best.key
            n_scanned, n_waiting = n_scanned + n_waiting, 0
            if exhausted or (rule == RANDOM and chosen >= 0):
                put_back(search.urn, n_drawn)
                return chosen


@inlined
def _screen_shelf(
    items: Array,
    shelf: int,
    low: int,
    high: int,
    has_entry: bool,
    settings: Settings,
    search: Search,
) -> None:
    shelves, keys = search.shelves, search.shelves.keys[shelf]
    n_buckets = assign_buckets(keys, items.size, low, high, search.tallies.bucket_of)
    shelves.n_buckets[shelf] = n_buckets
    shelves.highest[shelf] = screen(
        items,
        keys,
        n_buckets,
        has_entry,
        settings,
        search.terms,
        search.profiles,
        search.tallies,
        search.ceilings,
        shelf,
    )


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
