import pandas as pd
import pytest

import survforest as sf
from tests.tables import PBC_DEATH

NEED_ROWS = {
    "importance": sf.importance,
    "permute": lambda forest: sf.importance(forest, method="permute"),
    "interactions": lambda forest: sf.interactions(forest, ["age", "bili", "sex"], repeats=2),
    "proximity": sf.proximity,
    "neighbours": lambda forest: sf.proximity(forest, neighbours=3),
    "partial": lambda forest: sf.dependence(forest, "bili", kind="time", points=3),
    "marginal": lambda forest: sf.dependence(forest, "bili", partial=False),
    "impute": sf.impute,
}
NEED_TREES = {
    "test importance": lambda forest: sf.importance(forest, sf.datasets.load_pbc().head(50)),
    "depth": sf.minimal_depth,
    "use": sf.variable_use,
    "nodes": lambda forest: sf.tree_table(forest, 3),
}


def assert_same(call, forest, *others):
    expected = pd.DataFrame(call(forest))
    for other in others:
        pd.testing.assert_frame_equal(pd.DataFrame(call(other)), expected, check_exact=True)


@pytest.fixture(scope="module")
def forests(tmp_path_factory):
    pbc, folder = sf.datasets.load_pbc(), tmp_path_factory.mktemp("models")
    one, many = (
        sf.rsf(PBC_DEATH, pbc, ntree=400, nimpute=2, random_state=7, n_jobs=n) for n in (1, 3)
    )
    sf.save(one, folder / "with", include_data=True)
    sf.save(one, folder / "without")
    return one, many, sf.load(folder / "with"), sf.load(folder / "without")


@pytest.mark.parametrize("name", NEED_ROWS)
def test_results_repeat_on_any_threads_and_after_saving_with_the_rows(forests, name):
    assert_same(NEED_ROWS[name], *forests[:3])
    with pytest.raises(sf.InputError, match="include_data=True"):
        NEED_ROWS[name](forests[3])


@pytest.mark.parametrize("name", NEED_TREES)
def test_results_from_the_trees_alone_need_no_rows(forests, name):
    assert_same(NEED_TREES[name], *forests)


def test_an_unseeded_forest_still_repeats_itself(veteran, tmp_path):
    forest = sf.rsf("Surv(time, status) ~ .", veteran, ntree=10)
    sf.save(forest, tmp_path / "model", include_data=True)
    loaded = sf.load(tmp_path / "model")
    assert_same(lambda model: sf.minimal_depth(model, select=True), forest, loaded)
    assert_same(sf.importance, forest, loaded)


def test_a_tuned_forest_hands_over_to_its_winner(pbc):
    tuned = sf.TunedForest(sf.RandomSurvivalForest(ntree=15), {"mtry": [2, 4]}, random_state=1)
    sf.fit(tuned, PBC_DEATH, pbc)
    for call in (NEED_ROWS | NEED_TREES).values():
        assert_same(call, tuned.best_forest_, tuned)
