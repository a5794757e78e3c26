"""The search of one node: draw candidates, propose their cuts, and let the rule score them."""

import numpy as np

from survforest.dtypes import Array, Seeds
from survforest.jit import inlined
from survforest.trees.layout import LEAF
from survforest.trees.splitting.candidates import draw_predictor, put_back
from survforest.trees.splitting.extras import Extras
from survforest.trees.splitting.settings import (
    CONDITIONAL,
    RANDOM,
    TIE_MARGIN,
    TRIALS,
    Settings,
    is_screened,
    no_cut,
)
from survforest.trees.splitting.shelves import scan_shelves, set_ceiling
from survforest.trees.splitting.terms import fill_terms, join_residuals
from survforest.trees.splitting.trials import Candidate, log_p_of, propose, read_candidate
from survforest.trees.splitting.workspace import Search
from survforest.trees.table import Table


@inlined
def find_split(
    items: Array,
    draws: int,
    table: Table,
    settings: Settings,
    search: Search,
    extras: Extras | None,
    stream: Seeds,
) -> int:
    """Return the predictor to split on and fill `search.goes_left`, or return LEAF.

    Each round puts one trial on a shelf. The shelves are scanned when they are full, or when the
    candidates run out.
    """
    rule, shelves = settings.rule, search.shelves
    if fill_terms(items, rule, search.terms) < max(1, settings.nodesize):
        return LEAF
    if extras is not None and extras.has_entry:
        join_residuals(items, table.row_of, search.terms.residual, extras.carried)

    best, chosen = no_cut(), LEAF
    log_p = least_log_p = np.inf
    candidate = Candidate(0, 0, 0, 0, False, 0)
    n_drawn = n_tried = n_scanned = n_waiting = trials_left = filled = 0
    while True:
        keys = search.keys[n_waiting]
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
            trial = shelves[n_waiting]
            trial.predictor, trial.highest, trial.surest = candidate.predictor, np.inf, -1.0
            if is_screened(rule):
                filled = set_ceiling(
                    items, draws, n_waiting, low, high, filled, settings, search, extras
                )
            n_waiting += 1

        if exhausted or n_waiting == TRIALS or rule in (CONDITIONAL, RANDOM):
            # The conditional forest never compares the scores of two candidates.
            rivals_follow = trials_left > 0 or not (exhausted or rule == CONDITIONAL)
            best = scan_shelves(
                items,
                draws,
                n_scanned,
                n_waiting,
                best,
                rivals_follow,
                settings,
                search,
                extras,
                stream,
            )
            shelf = best.trial - n_scanned
            if shelf >= 0:
                chosen, least_log_p = shelves[shelf].predictor, log_p
                for index in range(items.size):
                    search.goes_left[index] = search.keys[shelf, index] <= best.key
            n_scanned, n_waiting = n_scanned + n_waiting, 0
            if exhausted or (rule == RANDOM and chosen >= 0):
                put_back(search.urn, n_drawn)
                return chosen
