"""A model made of trees: growing them, routing rows through them, and saving them."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from survforest.data.cohort import Cohort
from survforest.data.limits import require_memory
from survforest.data.settings import fixed_seed, whole_number
from survforest.dtypes import Array, Bools, Bytes, Floats, Ints, Ints32, Seeds
from survforest.errors import InputError
from survforest.models.base import SurvivalModel
from survforest.models.ensemble.plan import (
    MOST_TREES,
    plan_predictor_weights,
    plan_sampler,
    plan_settings,
    require_room_for_trees,
)
from survforest.models.ensemble.storage import restore_leaves, restore_nodes, unordered_predictors
from survforest.models.state import State, cohort_state, require, restore_cohort
from survforest.parallel import Progress, batches_of, run_batches, stack_batches, thread_count
from survforest.resampling import Sampler, spawn_seeds
from survforest.trees.growing.forest import grow_forest
from survforest.trees.growing.guide import Guide, no_guide
from survforest.trees.layout import Leaves, Nodes
from survforest.trees.reading.mean_curves import HAZARD, SURVIVAL
from survforest.trees.reading.route import EVERY_ROW, SKIPPED, find_leaves
from survforest.trees.table import as_columns, make_table, time_grid

Reader = Callable[[Ints32], Array]  # from trees × rows of leaf numbers to a result for each row

_MOST_LEAF_CELLS = 1 << 22  # trees × rows in one block
_LEAST_LEAF_CELLS = 1 << 16  # a smaller block is not worth a thread
_CURVE_CELLS = 1 << 16  # rows × times that stay in the processor's cache


class TreeEnsemble(SurvivalModel):
    """Every prediction takes two steps: find each row's leaves, then read them.

    A subclass supplies its split rule and the two readers.
    """

    n_jobs: int | None
    progress: Progress

    nodes_: Nodes
    leaves_: Leaves
    times_: Floats  # where curves can jump
    seeds_: Seeds
    usable_: Bools  # by seed: whether its sample gave a tree
    mtry_: int
    min_leaf_rows_: int
    pools_leaves_: bool
    rows_: Cohort | None  # None in a model saved without its data
    _guide: Guide | None = None

    def fit_guided(self, cohort: Cohort, guide: Guide | None) -> Self:
        """Give the result of `fit_cohort`, but sooner.

        The guide is that of a forest with the same rows, seed and settings, but smaller leaves.
        """
        self._guide = guide
        try:
            return self.fit_cohort(cohort)
        finally:
            del self._guide

    def as_guide(self) -> Guide | None:
        """Return None unless larger leaves would keep those of its splits that they allow."""
        return None

    def risk_reader(self, cause: int = 1) -> Reader:
        raise NotImplementedError

    def curve_reader(self, times: Floats, kind: int) -> Reader:
        """`kind` is HAZARD, SURVIVAL, or a cause's code for its incidence."""
        raise NotImplementedError

    def _rule(self, cohort: Cohort) -> int:
        raise NotImplementedError

    def _fit(self, cohort: Cohort) -> None:
        self.rows_ = cohort
        self._grow(cohort)

    def _grow(self, cohort: Cohort) -> None:
        params = self.params_
        ntree = whole_number("ntree", params["ntree"], 1, MOST_TREES)
        settings = plan_settings(params, self._rule(cohort), cohort)
        sampler = plan_sampler(params, cohort)
        weights = plan_predictor_weights(params["predictor_weights"], cohort.schema.names)
        require_room_for_trees(ntree, cohort, sampler, settings)

        self.mtry_, self.min_leaf_rows_ = settings.mtry, settings.min_leaf_rows
        self.pools_leaves_ = settings.pooled
        self.times_ = time_grid(cohort.outcome)
        self.seeds_ = spawn_seeds(fixed_seed(params["random_state"]), ntree)
        unordered = unordered_predictors(cohort.schema)
        table = make_table(
            cohort.x, unordered, cohort.outcome, cohort.groups, self.times_, self.n_jobs
        )
        self.nodes_, self.leaves_, self.usable_ = grow_forest(
            table,
            sampler,
            settings,
            weights,
            self.seeds_,
            self._guide or no_guide(ntree),
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        if not self.usable_.any():
            raise InputError("No tree drew a known time and status. Raise sample_fraction.")

    @property
    def cohort_(self) -> Cohort:
        """The training rows."""
        self.check_fitted()
        if self.rows_ is None:
            raise InputError(
                "This needs the training rows, and the model was saved without them. Fit it again "
                "and save it with include_data=True (--include-data on the command line)."
            )
        return self.rows_

    @property
    def sampler_(self) -> Sampler:
        return plan_sampler(self.params_, self.cohort_)

    @property
    def leaf_counts_(self) -> Ints:
        """The leaves of each tree: 1 for a stump, and 0 where its sample could not be used."""
        self.check_fitted()
        counts = np.zeros(self.usable_.size, np.int64)
        counts[self.usable_] = np.diff(self.leaves_.start)
        return counts

    def apply(self, X: Any) -> Ints32:
        """Return rows × trees of leaf numbers. Each tree numbers its leaves from 0."""
        x = self._encode(X).x
        require_memory(
            8 * len(x) * self.usable_.size,
            f"The leaves of {len(x):,} rows in {self.usable_.size:,} trees",
            "Apply the forest to a part of the rows at a time.",
        )
        found = np.full((len(x), self.usable_.size), SKIPPED, np.int32)
        found[:, self.usable_] = self.read_rows(x, np.transpose)
        return found

    def risk_of(self, x: Floats, cause: int = 1) -> Floats:
        return self.read_rows(x, self.risk_reader(cause))

    def survival_of(self, x: Floats, times: Floats) -> Floats:
        return self.curves_of(x, times, SURVIVAL)

    def hazard_of(self, x: Floats, times: Floats) -> Floats:
        return self.curves_of(x, times, HAZARD)

    def incidence_of(self, x: Floats, times: Floats, cause: int = 1) -> Floats:
        if not self.causes_:
            return super().incidence_of(x, times)
        return self.curves_of(x, times, cause)

    def curves_of(self, x: Floats, times: Floats, kind: int, bits: Bytes = EVERY_ROW) -> Floats:
        most_rows = max(64, _CURVE_CELLS // max(1, times.size))
        return self.read_rows(x, self.curve_reader(times, kind), bits, most_rows)

    def read_rows(
        self, x: Floats, read: Reader, bits: Bytes = EVERY_ROW, most_rows: int | None = None
    ) -> Array:
        """Return `read` of every row's leaves, or of those in the trees that `bits` marks."""
        blocks = self.row_blocks(len(x), most_rows) if len(x) > 1 else []
        job = partial(find_leaves, self.nodes_, as_columns(x), out_of_bag=bits), read
        if len(blocks) <= 1:
            return _read_block(job, range(len(x)))
        parts = run_batches(
            _read_block, job, blocks, n_jobs=self.n_jobs, progress=self.progress, label="Predicting"
        )
        return stack_batches(blocks, parts)

    def row_blocks(self, n_rows: int, most_rows: int | None = None) -> list[range]:
        """Cut rows into blocks that are long enough to repay loading each tree into the cache."""
        n_trees, threads = self.nodes_.n_trees, thread_count(self.n_jobs)
        size = min(max(1024, self.nodes_.predictor.size // n_trees), _MOST_LEAF_CELLS // n_trees)
        share = max(-(-n_rows // threads), _LEAST_LEAF_CELLS // n_trees)
        return batches_of(n_rows, min(size, share, most_rows or size))

    def _state(self, include_data: bool) -> dict[str, Any]:
        nodes, leaves = self.nodes_._asdict(), self.leaves_._asdict()
        del nodes["unordered"], leaves["start"]  # they follow from the schema and the nodes
        return {
            "nodes": nodes,
            "leaves": leaves,
            "times": self.times_,
            "seeds": self.seeds_,
            "usable": self.usable_,
            "mtry": self.mtry_,
            "min_leaf_rows": self.min_leaf_rows_,
            "rows": cohort_state(self.cohort_) if include_data else None,
        }

    def _restore(self, state: State) -> None:
        self.times_ = state.ascending("times")
        self.nodes_ = restore_nodes(state.section("nodes"), self.schema_)
        self.leaves_ = restore_leaves(
            state.section("leaves"), self.nodes_, self.times_.size, self.events_by_cause_.size
        )
        self.seeds_ = state.array("seeds", np.uint64)
        self.usable_ = state.array("usable", np.bool_, self.seeds_.shape).view(np.uint8) > 0
        require(self.usable_.sum() == self.nodes_.n_trees, "its seeds do not match its trees")
        self.mtry_ = state.whole("mtry", 0, len(self.schema_.names))
        self.min_leaf_rows_ = state.whole("min_leaf_rows", 1)
        self.rows_ = None
        if state.has("rows"):
            self.rows_ = restore_cohort(state.section("rows"), self.schema_, self.causes_)
            require(len(self.rows_) == self.n_samples_, "its rows do not match their count")


def _read_block(job: tuple[Callable[[range], Ints32], Reader], block: range) -> Array:
    find, read = job
    return read(find(block))
