"""The two ways to combine the leaves that a row reaches."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from survforest.curves.risk_sets import risk_sets
from survforest.data.cohort import Cohort
from survforest.data.outcome import Outcome
from survforest.dtypes import Bytes, Floats, Ints32
from survforest.models.ensemble.base import Reader, TreeEnsemble
from survforest.models.state import State, require
from survforest.parallel import batches_of
from survforest.trees.layout import Leaves
from survforest.trees.reading.leaf_values import add_values, leaf_risks, mean_value
from survforest.trees.reading.mean_curves import columns_for, mean_curves
from survforest.trees.reading.pooled_curves import pooled_curves, pooled_risks
from survforest.trees.reading.route import find_leaves
from survforest.trees.table import as_columns

_RUNNING_CELLS = 1 << 24  # rows × trees of pooled running risks held at once


class CombinedTrees(TreeEnsemble):
    """Averages the leaves' own curves or, where `pools_leaves_`, makes one curve of their rows.

    A risk score weighs each jump of a curve by its time. For mortality the curve is the hazard and
    the weight is the training rows at risk. With causes it is the incidence, and the follow-up
    that remains.
    """

    leaf_risks_: Floats  # causes × leaves; only where leaves are averaged
    risk_weights_: Floats  # by time; only where leaves are pooled
    latest_columns_: tuple[bytes, Ints32] | None = None

    def risk_reader(self, cause: int = 1) -> Reader:
        if self.pools_leaves_:
            return partial(_last_pooled_risk, *self._pooled_arguments(cause))
        return partial(mean_value, self.leaves_, self.leaf_risks_[cause - 1])

    def curve_reader(self, times: Floats, kind: int) -> Reader:
        read = pooled_curves if self.pools_leaves_ else partial(mean_curves, most=self._most_jumps)
        return partial(read, self.leaves_, self._columns_for(times), n_times=times.size, kind=kind)

    def running_risks(self, x: Floats, bits: Bytes, cause: int) -> Iterator[Floats]:
        """Yield the rows' risks from the first tree, the first two, and so on."""
        if self.pools_leaves_:
            for trees in batches_of(self.nodes_.n_trees, _RUNNING_CELLS // len(x)):
                read = partial(pooled_risks, *self._pooled_arguments(cause), after=trees)
                yield from self.read_rows(x, read, bits).T
            return
        columns, (sums, counts) = as_columns(x), np.zeros((2, len(x)))
        for tree in range(self.nodes_.n_trees):
            only = range(tree, tree + 1)
            found = find_leaves(self.nodes_, columns, range(len(x)), bits, only)
            add_values(self.leaves_.start[tree:], self.leaf_risks_[cause - 1], found, sums, counts)
            yield sums / np.where(counts, counts, np.nan)

    def _columns_for(self, times: Floats) -> Ints32:
        """Keep the latest answer, since a service asks for the same times row after row."""
        asked, latest = times.tobytes(), self.latest_columns_
        if latest is None or latest[0] != asked:
            latest = self.latest_columns_ = asked, columns_for(self.times_, times)
        return latest[1]

    def _pooled_arguments(self, cause: int) -> tuple[Leaves, Floats, int]:
        return self.leaves_, self.risk_weights_, cause if self.causes_ else 0

    @cached_property
    def _most_jumps(self) -> int:
        return int(np.diff(self.leaves_.jump_start).max())

    def _grow(self, cohort: Cohort) -> None:
        super()._grow(cohort)
        if self.causes_:
            weights = self.last_time_ - self.times_
        else:
            weights = _rows_at_risk(cohort.outcome, self.times_)
        if self.pools_leaves_:
            self.risk_weights_ = weights
        else:
            self.leaf_risks_ = leaf_risks(self.leaves_, weights, len(self.causes_))

    def _state(self, include_data: bool) -> dict[str, Any]:
        if self.pools_leaves_:
            return {**super()._state(include_data), "risk_weights": self.risk_weights_}
        return {**super()._state(include_data), "leaf_risks": self.leaf_risks_}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.pools_leaves_ = state.has("risk_weights")
        if self.pools_leaves_:
            self.risk_weights_ = state.array("risk_weights", np.float64, self.times_.shape)
        else:
            require(self.leaves_.cause.all(), "a leaf has a jump without a cause")
            shape = (self.events_by_cause_.size, int(self.leaves_.start[-1]))
            self.leaf_risks_ = state.array("leaf_risks", np.float64, shape)


def _rows_at_risk(outcome: Outcome, times: Floats) -> Floats:
    """Count every row that has a time, even if its status is missing."""
    timed = Outcome(outcome.time, np.zeros_like(outcome.status), outcome.entry)
    return risk_sets(timed.take(~np.isnan(outcome.time)), times=times).at_risk


def _last_pooled_risk(leaves: Leaves, weights: Floats, cause: int, found: Ints32) -> Floats:
    return pooled_risks(leaves, weights, cause, found, range(len(found) - 1, len(found)))[:, 0]
