"""Predictions must equal the curves of the twins' leaves, worked out row by row."""

import numpy as np
import pytest

import survforest as sf
from tests.naive import trees as naive
from tests.trees.twins import random_table, twin_trees


def leaves_by_row(forest, out_of_bag):
    twins = list(twin_trees(forest))
    return [
        [
            naive.leaf_of(tree, values)["rows"]
            for tree, counts in twins
            if not out_of_bag * counts[row]
        ]
        for row, values in enumerate(forest.cohort_.x)
    ]


def expected_curves(forest, out_of_bag, times, cause=1):
    """Return (hazard, survival, incidence) × rows × times."""
    pooled, results = isinstance(forest, sf.ConditionalForest) or forest.has_entry_, []
    for leaves in leaves_by_row(forest, out_of_bag):
        leaves = [naive.pooled(leaves)] if pooled and leaves else leaves
        each = [naive.curves(leaf, times, cause) for leaf in leaves]
        results.append(np.mean(each, axis=0) if each else np.full((3, len(times)), np.nan))
    return np.swapaxes(results, 0, 1)


@pytest.mark.parametrize("kind", [sf.RandomSurvivalForest, sf.ConditionalForest])
@pytest.mark.parametrize("seed", range(4))
def test_curves_and_mortality(kind, seed):
    X, time, status = random_table(np.random.default_rng(seed), 40, gaps=0.1)
    forest = kind(ntree=4, min_leaf_rows=4, random_state=seed).fit(X, sf.Surv(time, status))
    hazard, survival, _ = expected_curves(forest, False, time)
    np.testing.assert_allclose(forest.predict_cumulative_hazard(X, time), hazard, atol=1e-12)
    np.testing.assert_allclose(forest.predict_survival(X, time), survival, atol=1e-12)
    np.testing.assert_allclose(forest.predict_survival(X, time[:3]), survival[:, :3], atol=1e-12)
    np.testing.assert_allclose(forest.mortality_, hazard.sum(axis=1), atol=1e-10)
    np.testing.assert_array_equal(forest.predict(X), forest.mortality_)

    hazard, survival, _ = expected_curves(forest, True, time)
    assert np.isnan(hazard).any(), "some row should be in every tree"
    np.testing.assert_allclose(forest.oob_cumulative_hazard(time), hazard, atol=1e-12)
    np.testing.assert_allclose(forest.oob_survival(time), survival, atol=1e-12)
    np.testing.assert_allclose(forest.oob_mortality_, hazard.sum(axis=1), atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_late_entry(seed):
    rng = np.random.default_rng(seed)
    X, time, status = random_table(rng, 40)
    entry = time * rng.random(40)
    forest = sf.RandomSurvivalForest(ntree=4, min_leaf_rows=4, random_state=seed)
    forest.fit(X, sf.Surv(time, status, entry=entry))
    at_exit, survival, _ = expected_curves(forest, False, time)
    at_entry, _, _ = expected_curves(forest, False, entry)
    np.testing.assert_allclose(forest.predict_survival(X, time), survival, atol=1e-12)
    np.testing.assert_allclose(forest.predict(X), (at_exit - at_entry).sum(axis=1), atol=1e-10)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_incidence(seed, late):
    rng = np.random.default_rng(seed)
    X, time, status = random_table(rng, 40)
    causes = np.r_[1, 2, 3, (status * rng.integers(1, 4, 40))[3:]]
    y = sf.Surv(time, causes, censored=0, entry=time * rng.random(40) if late else None)
    forest = sf.RandomSurvivalForest(ntree=4, min_leaf_rows=4, random_state=seed).fit(X, y)
    times = np.unique(time)
    total = forest.predict_survival(X, times)
    for cause in (1, 2, 3):
        _, _, expected = expected_curves(forest, False, times, cause)
        incidence = forest.predict_incidence(X, times, cause=cause)
        np.testing.assert_allclose(incidence, expected, atol=1e-12)
        assert (np.diff(incidence) >= 0).all()
        area = expected[:, :-1] @ np.diff(times)
        np.testing.assert_allclose(forest.predict(X, cause=cause), area, atol=1e-10)
        total += incidence
    np.testing.assert_allclose(total, 1, atol=1e-14)


def test_nelson_aalen_survival(veteran):
    forest = sf.rsf("Surv(time, status) ~ .", veteran, ntree=10, survival="nelson-aalen")
    hazard = forest.predict_cumulative_hazard(veteran)
    np.testing.assert_array_equal(forest.predict_survival(veteran), np.exp(-hazard))


@pytest.mark.parametrize("n_rows", [1, 7, 8, 45, 203])
@pytest.mark.parametrize("leaf_size", [1, 12, 40, 300])
def test_small_and_large_trees_route_any_number_of_rows(n_rows, leaf_size):
    X, time, status = random_table(np.random.default_rng(3), 203, gaps=0.1)
    forest = sf.RandomSurvivalForest(2, min_leaf_rows=leaf_size, random_state=0)
    found = forest.fit(X, sf.Surv(time, status)).apply(X[:n_rows])
    for (tree, _), numbers in zip(twin_trees(forest), found.T, strict=True):
        leaves = [node for node in tree if node["predictor"] < 0]
        for number, values in zip(numbers, forest.cohort_.x, strict=False):
            assert leaves[number] is naive.leaf_of(tree, values)


def test_the_same_times_are_read_afresh_after_another_fit():
    X, time, status = random_table(np.random.default_rng(4), 60)
    forest, y = sf.RandomSurvivalForest(5, random_state=0), sf.Surv(time, status)
    expected = forest.fit(X, y).predict_survival(X, [0.5, 1])
    forest.fit(X, sf.Surv(2 * time, status)).predict_survival(X, [0.5, 1])
    assert forest.fit(X, y).predict_survival(X, [0.5, 1]).equals(expected)
