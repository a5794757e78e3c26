"""Loading must notice any change to an index that a kernel would follow."""

import numpy as np
import pytest

import survforest as sf
from survforest.models.state import State


@pytest.fixture
def state(veteran):
    return sf.rsf("Surv(time, status) ~ .", veteran, ntree=3, mtry=6, random_state=1).to_state()


def assert_refused(state, values, place, wrong):
    right, values[place] = values[place], wrong
    with pytest.raises(sf.InputError, match="damaged"):
        sf.RandomSurvivalForest().from_state(State(state))
    values[place] = right


def test_every_link_between_nodes_is_checked(state):
    nodes = state["fit"]["nodes"]
    for node, predictor in enumerate(nodes["predictor"]):
        for step in (-1, 1, 2):
            assert_refused(state, nodes["right"], node, nodes["right"][node] + step)
        assert_refused(state, nodes["predictor"], node, 0 if predictor < 0 else -1)
        assert_refused(state, nodes["predictor"], node, 6)
    for tree, start in enumerate(nodes["start"]):
        assert_refused(state, nodes["start"], tree, start + 2)
    sf.RandomSurvivalForest().from_state(State(state))


def test_level_lists_and_leaves_are_checked(state):
    nodes, leaves = state["fit"]["nodes"], state["fit"]["leaves"]
    on_celltype = np.flatnonzero(nodes["predictor"] == 1)[0]
    for offset in (-1, 0.5, nodes["levels"].size, np.nan):
        assert_refused(state, nodes["cut"], on_celltype, offset)
    assert_refused(state, nodes["levels"], 0, nodes["levels"].size)
    assert_refused(state, leaves["jump_start"], 1, leaves["time"].size + 1)
    assert_refused(state, leaves["time"], -1, state["fit"]["times"].size)
    assert_refused(state, leaves["at_risk"], 0, 0)
    assert_refused(state, leaves["deaths"], 0, 1000)
