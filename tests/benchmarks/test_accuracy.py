import numpy as np
import pandas as pd
import pytest

from benchmarks import stability
from benchmarks.accuracy import scores, tables
from benchmarks.accuracy.__main__ import UNFINISHED, main


def test_no_table_is_both_developed_on_and_held_out():
    names = [*tables.DEVELOPMENT, *tables.FURTHER_DEVELOPMENT, *tables.HELD_OUT]
    assert len(set(names)) == len(names)
    assert set(tables.LEAKS) <= set(names)


def test_scores_match_their_definitions_without_censoring():
    rng = np.random.default_rng(0)
    rate, fold = np.exp(rng.standard_normal(2000)), np.arange(2000) % tables.FOLDS
    study = tables.Study(pd.DataFrame(), rng.exponential(1 / rate), np.ones(2000, bool), fold)
    truth, alive = np.exp(-np.outer(rate, study.times)), study.time[:, None] > study.times
    overall = np.array([alive[fold != k].mean(axis=0) for k in range(tables.FOLDS)])[fold]

    result = scores.score(study, truth)

    ratio = np.mean((alive - truth) ** 2) / np.mean((alive - overall) ** 2)
    earlier = (study.time[:, None] < study.time) & (fold[:, None] == fold)
    assert result["IPA"] == pytest.approx(100 * (1 - ratio))
    assert result["C"] == pytest.approx((rate[:, None] > rate)[earlier].mean())
    assert result["Calibration slope"] == pytest.approx(1, abs=0.08)


def test_a_run_resumes_and_scores_a_peer_in_its_own_process(tmp_path, capsys):
    pytest.importorskip("sksurv")
    run = ["--table", "pbc", "--contender", "blend", "sksurv Coxnet", "--folder", str(tmp_path)]
    assert main([*run, "--seconds", "-1"]) == UNFINISHED
    assert main(run) == 0
    printed = capsys.readouterr().out
    row = next(line for line in printed.splitlines() if line.startswith("| pbc (312 × 17, 125)"))
    blend, coxnet, best_peer = (float(cell.strip(" *")) for cell in row.split("|")[2:5])
    assert blend > coxnet == best_peer > 30
    assert main([*run, "--seconds", "-1"]) == 0
    assert capsys.readouterr().out == printed


def test_coverage_counts_the_long_run_mean_and_the_truth_apart():
    truth = np.exp(-np.outer(stability.hazard(stability.patients()), stability.TIMES))
    limits = np.array([[truth + 0.1, truth + 0.3]] * 2)
    assert "| all | 100% ± 0 | 0% ± 0 | 0.20 |" in stability.coverage_table(limits, truth + 0.2)
