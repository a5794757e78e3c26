"""The random survival forest."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from survforest.data.cohort import Cohort
from survforest.dtypes import Floats, Ints32
from survforest.errors import InputError
from survforest.models.ensemble.base import Reader
from survforest.models.ensemble.description import describe_forest
from survforest.models.ensemble.out_of_bag import Forest
from survforest.models.fitting import fit
from survforest.models.settings import one_of
from survforest.models.state import State, require
from survforest.models.summary import Summary
from survforest.parallel import Progress
from survforest.trees.reading.leaf_values import (
    add_values,
    mean_value,
    weighted_hazard,
    weighted_incidence,
)
from survforest.trees.reading.mean_curves import HAZARD, SURVIVAL, mean_curves
from survforest.trees.reading.route import find_leaves
from survforest.trees.splitting.settings import SPLIT_RULES
from survforest.trees.table import as_columns

_SURVIVALS = ("kaplan-meier", "nelson-aalen")


class RandomSurvivalForest(Forest):
    """A random survival forest with exact splits.

    Parameters
    ----------
    ntree
        The number of trees.
    mtry
        The predictors tried at each split. None is the square root of their number, rounded down.
    nodesize
        The fewest distinct event times in a leaf.
    splitrule
        "logrank", "logrankscore", "conserve" or "random".
    nsplit
        The random cuts tried for each predictor. 0 tries every cut.
    min_leaf_rows
        The fewest in-bag draws in a leaf.
    max_depth
        The most splits from the root to a leaf. None sets no limit.
    sampling
        How a tree gets its rows: "bootstrap", "subsample" (without replacement) or "none" (all).
    sample_fraction
        The size of that sample. None is 1 for the bootstrap and 0.632 for a subsample.
    survival
        "kaplan-meier" averages the leaves' curves. "nelson-aalen" gives exp(−H).
    predictor_weights
        Each predictor's chance of being tried: a list, or a dict in which the others weigh 1.
    na_action
        "impute" fills missing predictors in the trees, "impute_all" also missing outcomes, and
        "omit" leaves incomplete rows out.
    nimpute
        The rounds of growing and imputing.
    random_state
        A seed. It gives the same bits on any number of threads.
    n_jobs
        The threads to use. -1 is every core.
    progress
        True, False, or "auto" for a bar on long work in a terminal or a notebook.
    """

    takes_entry: ClassVar[bool] = True
    takes_causes: ClassVar[bool] = True

    leaf_risks_: Floats  # causes × leaves

    def __init__(
        self,
        ntree: int = 1000,
        mtry: int | None = None,
        nodesize: int = 0,
        splitrule: str = "logrank",
        nsplit: int = 0,
        min_leaf_rows: int = 10,
        max_depth: int | None = None,
        sampling: str = "bootstrap",
        sample_fraction: float | None = None,
        survival: str = "kaplan-meier",
        predictor_weights: Any = None,
        na_action: str = "impute",
        nimpute: int = 1,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: Progress = "auto",
    ) -> None:
        self.ntree = ntree
        self.mtry = mtry
        self.nodesize = nodesize
        self.splitrule = splitrule
        self.nsplit = nsplit
        self.min_leaf_rows = min_leaf_rows
        self.max_depth = max_depth
        self.sampling = sampling
        self.sample_fraction = sample_fraction
        self.survival = survival
        self.predictor_weights = predictor_weights
        self.na_action = na_action
        self.nimpute = nimpute
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def summary(self) -> Summary:
        """Describe the data, the trees and the out-of-bag error."""
        self.check_fitted()
        facts, notes = describe_forest(self, str(self.params_["splitrule"]))
        return self._summarise("Random survival forest", facts, notes=notes)

    def risk_reader(self, cause: int = 1) -> Reader:
        return partial(mean_value, self.leaves_, self.leaf_risks_[cause - 1])

    def curve_reader(self, times: Floats, kind: int) -> Reader:
        if kind == SURVIVAL and self.params_["survival"] == "nelson-aalen":
            return partial(_survival_from_hazard, self.curve_reader(times, HAZARD))
        columns = self._columns_for(times)
        return partial(
            mean_curves, self.leaves_, self._most_jumps, columns, n_times=times.size, kind=kind
        )

    def running_risks(self, cause: int) -> Iterator[Floats]:
        columns, rows = as_columns(self.cohort_.x), range(self.n_samples_)
        sums, counts = np.zeros((2, len(rows)))
        for tree in range(self.nodes_.n_trees):
            only = range(tree, tree + 1)
            found = find_leaves(self.nodes_, columns, rows, self.out_of_bag_bits_, only)
            add_values(self.leaves_.start[tree:], self.leaf_risks_[cause - 1], found, sums, counts)
            yield sums / np.where(counts, counts, np.nan)

    @cached_property
    def _most_jumps(self) -> int:
        return int(np.diff(self.leaves_.jump_start).max())

    def _rule(self, cohort: Cohort) -> int:
        splitrule = one_of("splitrule", self.splitrule, SPLIT_RULES)
        survival = one_of("survival", self.survival, _SURVIVALS)
        has_entry, has_causes = self.has_entry_, bool(self.causes_)
        if splitrule in ("logrankscore", "conserve") and (has_entry or has_causes):
            what = "entry times" if has_entry else "competing risks"
            raise InputError(f"splitrule={splitrule!r} cannot honour {what}. Use 'logrank'.")
        if survival == "nelson-aalen" and has_causes:
            raise InputError("survival='nelson-aalen' cannot honour competing risks.")
        if self.na_action == "impute_all" and has_entry:
            raise InputError("na_action='impute_all' cannot honour entry times. Use 'impute'.")
        return SPLIT_RULES[splitrule]

    def _grow(self, cohort: Cohort) -> None:
        super()._grow(cohort)
        if self.causes_:
            # Followed to the last time, so that an event at the last event time has some area too.
            time_left = self.last_time_ - self.times_
            risks = self._each_cause(partial(weighted_incidence, self.leaves_, time_left))
        else:
            risks = [weighted_hazard(self.leaves_, self._rows_at_risk(cohort))]
        self.leaf_risks_ = np.array(risks)

    def _state(self, include_data: bool) -> dict[str, Any]:
        return {**super()._state(include_data), "leaf_risks": self.leaf_risks_}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        one_of("survival", self.survival, _SURVIVALS)
        require(self.leaves_.at_risk.all(), "a leaf has an event with no one at risk")
        shape = (self.events_by_cause_.size, int(self.leaves_.start[-1]))
        self.leaf_risks_ = state.array("leaf_risks", np.float64, shape)


def rsf(
    formula: str, data: Any, *, groups: str | None = None, weights: str | None = None, **params: Any
) -> RandomSurvivalForest:
    """Fit a random survival forest from a formula. `params` are those of RandomSurvivalForest."""
    forest = RandomSurvivalForest()
    if unknown := params.keys() - forest.get_params().keys():
        raise InputError(
            f"A forest has no parameter {min(unknown)!r}. It has {', '.join(forest.get_params())}."
        )
    return fit(forest.set_params(**params), formula, data, groups=groups, weights=weights)


def _survival_from_hazard(read_hazard: Reader, found: Ints32) -> Floats:
    return np.exp(-read_hazard(found))
