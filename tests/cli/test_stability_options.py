import numpy as np
import pytest

import survforest as sf

SMALL = ("--ntree", 15, "--seed", 1)
LEVEL = ("--level", 0.9, "--refits", 3)


@pytest.mark.parametrize("model", ["forest", "blend"])
def test_predict_writes_the_librarys_band(command, veteran, model):
    command("fit", "example:veteran", "--model", model, *SMALL, "--include-data", "-o", "m")
    result = command("predict", "m", "example:veteran", "--times", "200,30", *LEVEL)
    table = result.table()
    lower, upper = sf.stability_band(sf.load("m"), veteran, [200, 30], 0.9, refits=3)
    assert list(table)[1:4] == ["survival_200", "survival_200_lower", "survival_200_upper"]
    np.testing.assert_allclose(table[["survival_200_lower", "survival_30_lower"]], lower, atol=1e-6)
    np.testing.assert_allclose(table[["survival_200_upper", "survival_30_upper"]], upper, atol=1e-6)
    assert "90% stability band, not a confidence interval" in result.err


def test_each_cause_gets_a_band(command, pbc):
    formula = "Surv(time, status, censored=0) ~ bili + age"
    command("fit", "example:pbc", "--formula", formula, *SMALL, "--include-data", "-o", "m")
    table = command("predict", "m", "example:pbc", "--times", 2000, *LEVEL).table()
    upper = sf.stability_band(sf.load("m"), pbc, [2000], 0.9, cause=2, refits=3).upper
    np.testing.assert_allclose(table.incidence_2_2000_upper, upper[2000], atol=1e-6)


def test_importance_adds_the_interval(command):
    result = command("importance", "example:veteran", *SMALL, *LEVEL)
    assert list(result.table()) == ["predictor", "importance", "lower", "upper"]
    assert "90% stability interval, not a confidence interval" in result.err


def test_options_that_cannot_work_are_refused_before_any_output(command):
    command("fit", "example:veteran", *SMALL, "-o", "m")
    predict, importance = ("predict", "m", "example:veteran"), ("importance", "example:veteran")
    for arguments, advice in [
        ((*predict, "--times", 30, *LEVEL), "--include-data"),
        ((*predict, *LEVEL), "Add --times"),
        ((*predict, "--refits", 5), "Add --level"),
        ((*importance, "--level", 95), "such as 0.95"),
        ((*importance, "--pairs", *LEVEL), "Leave out --level"),
    ]:
        result = command(*arguments, status=2)
        assert advice in result.err
        assert not result.out
