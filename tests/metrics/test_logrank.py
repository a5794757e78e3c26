import numpy as np
import pytest

import survforest as sf


def test_statistics_match_r(veteran, reference):
    y, expected = sf.Surv(veteran.time, veteran.status), reference("splits")["logrank_chisq"]
    for name, statistic in expected.items():
        test = sf.metrics.logrank_test(y, veteran.eval(name, engine="python"))
        assert test.statistic == pytest.approx(statistic)
        assert test.df == len(test.table) - 1
        assert test.table.observed.sum() == pytest.approx(test.table.expected.sum())


def test_entry_times_match_r(pbc312, reference):
    entry = np.round(pbc312.age * 365.25)
    y = sf.Surv(entry + pbc312.time, pbc312.status == 2, entry=entry)
    expected = reference("pbc312_beyond")["delayed_entry"]["logrank_chisq_bili_le_2"]
    assert sf.metrics.logrank_test(y, pbc312.bili <= 2).statistic == pytest.approx(expected)


def test_other_causes_count_as_censored(pbc312):
    y = sf.Surv(pbc312.time, pbc312.status, censored=0)
    plain = sf.metrics.logrank_test(sf.Surv(pbc312.time, pbc312.status == 2), pbc312.sex)
    assert sf.metrics.logrank_test(y, pbc312.sex, cause=2).p_value == pytest.approx(plain.p_value)


def test_a_group_that_is_never_at_risk_adds_no_degree_of_freedom():
    test = sf.metrics.logrank_test(sf.Surv([1, 3, 4, 2, 5, 0], [1, 1, 0, 1, 1, 0]), list("aaabbc"))
    assert (test.statistic**0.5, test.df) == pytest.approx((0.27648, 1), abs=1e-5)
