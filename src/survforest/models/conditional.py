"""The conditional inference forest."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from survforest.data.cohort import Cohort
from survforest.dtypes import Floats, Ints32
from survforest.models.ensemble.base import Reader
from survforest.models.ensemble.description import describe_forest
from survforest.models.ensemble.out_of_bag import Forest
from survforest.models.state import State
from survforest.models.summary import Summary
from survforest.parallel import Progress, batches_of
from survforest.trees.layout import Leaves
from survforest.trees.reading.pooled_curves import pooled_curves, pooled_mortality
from survforest.trees.splitting.settings import CONDITIONAL

_RUNNING_CELLS = 1 << 24  # rows × trees of running mortality held at once


class ConditionalForest(Forest):
    """A forest that picks each split's predictor by a test, and pools its leaves into one curve.

    The test does not favour predictors that offer many cuts. The parameters are those of
    `RandomSurvivalForest`.
    """

    na_actions: ClassVar[tuple[str, ...]] = ("impute", "omit")

    at_risk_: Floats  # training rows, by time

    def __init__(
        self,
        ntree: int = 1000,
        mtry: int | None = None,
        min_leaf_rows: int = 7,
        nodesize: int = 0,
        nsplit: int = 0,
        max_depth: int | None = None,
        sampling: str = "subsample",
        sample_fraction: float | None = None,
        predictor_weights: Any = None,
        na_action: str = "impute",
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: Progress = "auto",
    ) -> None:
        self.ntree = ntree
        self.mtry = mtry
        self.min_leaf_rows = min_leaf_rows
        self.nodesize = nodesize
        self.nsplit = nsplit
        self.max_depth = max_depth
        self.sampling = sampling
        self.sample_fraction = sample_fraction
        self.predictor_weights = predictor_weights
        self.na_action = na_action
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def summary(self) -> Summary:
        """Describe the data, the trees and the out-of-bag error."""
        self.check_fitted()
        facts, notes = describe_forest(self, "smallest p-value, then logrankscore")
        return self._summarise("Conditional inference forest", facts, notes=notes)

    def risk_reader(self, cause: int = 1) -> Reader:
        return partial(_mortality, self.leaves_, self.at_risk_)

    def curve_reader(self, times: Floats, kind: int) -> Reader:
        columns = self._columns_for(times)
        return partial(pooled_curves, self.leaves_, columns, n_times=times.size, kind=kind)

    def running_risks(self, cause: int) -> Iterator[Floats]:
        for trees in batches_of(self.nodes_.n_trees, _RUNNING_CELLS // self.n_samples_):
            read = partial(_running_mortality, self.leaves_, self.at_risk_, trees)
            yield from self.read_rows(self.cohort_.x, read, self.out_of_bag_bits_).T

    def _rule(self, cohort: Cohort) -> int:
        return CONDITIONAL

    def _grow(self, cohort: Cohort) -> None:
        super()._grow(cohort)
        self.at_risk_ = self._rows_at_risk(cohort)

    def _state(self, include_data: bool) -> dict[str, Any]:
        return {**super()._state(include_data), "at_risk": self.at_risk_}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.at_risk_ = state.array("at_risk", np.float64, self.times_.shape, low=0)


def _mortality(leaves: Leaves, at_risk: Floats, found: Ints32) -> Floats:
    return pooled_mortality(leaves, at_risk, found, len(found) - 1)[:, 0]


def _running_mortality(leaves: Leaves, at_risk: Floats, trees: range, found: Ints32) -> Floats:
    return pooled_mortality(leaves, at_risk, found[: trees.stop], trees.start)
