"""Which rows train and which are scored, in each resample of a comparison."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survforest.dtypes import Ints, Ints32

RESAMPLINGS = ("kfold", "bootstrap", "apparent")


class Split(NamedTuple):
    """Row numbers. A bootstrap sample repeats some."""

    train: Ints
    test: Ints
    seed: int  # for the models that have none of their own


@dataclass(frozen=True)
class Splits:
    """Every resample of a comparison. Each is made from the seed when it is asked for."""

    resampling: str
    folds: int  # 1 unless resampling is "kfold"
    repeats: int
    seed: int
    patient: Ints  # by row, numbered from 0 with no gaps
    stratum: Ints32  # by patient: the cause of their event, or 0

    @staticmethod
    def of(
        resampling: str, folds: int, repeats: int, seed: int, status: Ints32, patient: Ints
    ) -> "Splits":
        stratum = np.zeros(patient.max() + 1, np.int32)
        np.maximum.at(stratum, patient, status)
        return Splits(resampling, folds, repeats, seed, patient, stratum)

    @property
    def widening(self) -> float:
        """The factor on the standard error of a score that sets models or patients against others.

        Two patients meet twice, since each trains fits that score the other. The spread over
        scored patients counts the two meetings as independent, and at worst they are one and the
        same, which doubles the variance. Near that bound lie C on noise and a forest's gain.
        """
        return 1.0 if self.resampling == "apparent" else math.sqrt(2)

    def __len__(self) -> int:
        return self.repeats * self.folds

    def __getitem__(self, number: int) -> Split:
        if not 0 <= number < len(self):
            raise IndexError(number)
        repeat, fold = divmod(number, self.folds)
        stream = np.random.SeedSequence(self.seed, spawn_key=(repeat, fold))
        seed, rows = int(stream.generate_state(1)[0]), np.arange(self.patient.size)
        if self.resampling == "apparent":
            return Split(rows, rows, seed)
        if self.resampling == "bootstrap":
            counts = bootstrap_counts(self.patient, self.seed, repeat)
            return Split(np.repeat(rows, counts), rows[counts == 0], seed)
        shuffled = _generator(self.seed, repeat).permutation(self.stratum.size)
        dealt = shuffled[np.argsort(self.stratum[shuffled], kind="stable")]
        held_out = np.zeros(self.stratum.size, bool)
        held_out[dealt[fold :: self.folds]] = True
        return Split(rows[~held_out[self.patient]], rows[held_out[self.patient]], seed)


def bootstrap_counts(patient: Ints, seed: int, repeat: int) -> Ints:
    """Draw the patients with replacement, and return how often each row was drawn."""
    n_patients = int(patient.max()) + 1
    drawn = _generator(seed, repeat).integers(n_patients, size=n_patients)
    return np.bincount(drawn, minlength=n_patients)[patient]


def _generator(seed: int, repeat: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(repeat,)))
