"""How the blend divides its own rows. Groups stay whole."""

from typing import NamedTuple

import numpy as np

from survforest.data.cohort import Cohort
from survforest.dtypes import Floats, Ints

FOLDS = 5
_ENOUGH_ROWS, _ENOUGH_EVENTS = 3000, 750  # to choose three numbers by


class Folds(NamedTuple):
    fold: Ints  # by row, with the events spread evenly
    sample: Ints  # the rows that settings are chosen on: all, unless the table is large

    @staticmethod
    def deal(cohort: Cohort, seed: np.uint64) -> "Folds":
        units = cohort.patients()
        has_event = np.bincount(units, cohort.outcome.event) > 0
        place = np.random.default_rng(seed).permutation(has_event.size)
        fold = np.empty_like(place)
        fold[np.lexsort((place, has_event))] = np.arange(place.size) % FOLDS
        share = max(_ENOUGH_ROWS / place.size, _ENOUGH_EVENTS / has_event.sum())
        return Folds(fold[units], np.flatnonzero(place[units] < share * place.size))

    def training_weights(self, weights: Floats) -> Floats:
        """Return folds × rows: the weights, with 0 for the rows that each fold holds out."""
        return np.asarray(weights * (self.fold != np.arange(FOLDS)[:, None]))


def unit_weights(cohort: Cohort) -> Floats:
    """Return weights that add up to the effective number of rows, whatever their scale was."""
    if cohort.weights is None:
        return np.ones(len(cohort))
    weights = cohort.weights / cohort.weights.max()
    return np.asarray(weights * (weights.sum() / np.square(weights).sum()))
