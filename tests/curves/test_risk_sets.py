import numpy as np
import pytest

from survforest.curves.risk_sets import censoring_curve, risk_sets
from survforest.curves.steps import StepCurve, median_time, restricted_mean
from survforest.data.outcome import Surv, as_outcome
from tests.naive import stats


@pytest.mark.parametrize("seed", range(60))
def test_curves_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    outcome, weights = stats.random_outcome(rng, causes=1 + seed % 3, entry=seed % 2)
    sets, times = risk_sets(outcome, weights), np.arange(10.0)

    found = [sets.kaplan_meier(), sets.nelson_aalen(), sets.aalen_johansen(1)]

    expected = np.transpose([stats.curves(outcome, weights, t) for t in times])
    np.testing.assert_allclose([curve.at(times) for curve in found], expected, atol=1e-12)
    if outcome.entry is None:
        followed = [stats.followed(outcome, weights, t) for t in times]
        np.testing.assert_allclose(censoring_curve(outcome, weights).at(times), followed)


@pytest.mark.parametrize(("name", "cycle"), [("veteran", 1), ("veteran_weights_1_2_3", 3)])
def test_kaplan_meier_matches_r(name, cycle, veteran, reference):
    expected = reference(name)
    outcome = as_outcome(Surv(veteran.time, veteran.status))
    sets = risk_sets(outcome, 1.0 + np.arange(len(veteran)) % cycle)
    found = {
        "survival": sets.kaplan_meier(),
        "greenwood_se": sets.greenwood_error(),
        "nelson_aalen": sets.nelson_aalen(),
    }
    for key, curve in found.items():
        np.testing.assert_allclose(curve.at(expected["times"]), expected["kaplan_meier"][key])


def test_causes_and_entry_match_r(pbc312, reference):
    competing, delayed = reference("pbc312_beyond").values()
    sets = risk_sets(as_outcome(Surv(pbc312.time, pbc312.status, censored=0)))
    for cause in (1, 2):
        found = sets.aalen_johansen(cause).at(competing["times"])
        np.testing.assert_allclose(found, competing[f"incidence_{cause}"])
    entry = np.round(pbc312.age * 365.25)
    sets = risk_sets(as_outcome(Surv(entry + pbc312.time, pbc312.status == 2, entry=entry)))
    np.testing.assert_allclose(sets.kaplan_meier().at(delayed["times"]), delayed["survival"])
    np.testing.assert_allclose(sets.nelson_aalen().at(delayed["times"]), delayed["nelson_aalen"])


def test_reading_steps():
    times, survival = np.array([2.0, 5.0]), np.array([[0.5, 0.25], [0.9, 0.8]])
    curve = StepCurve(times, survival, 1.0)
    assert curve.at(np.array([9.0, 0.0, 2.0])).tolist() == [[0.25, 1, 0.5], [0.8, 1, 0.9]]
    assert curve.before(5.0).tolist() == [0.5, 0.9]
    assert median_time(times, survival).tolist() == [2, np.inf]
    for horizon, area in [(1, 1), (4, 2 + 2 / 2), (9, 2 + 3 / 2 + 4 / 4)]:
        assert restricted_mean(times, survival, horizon)[0] == area
