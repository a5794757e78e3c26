import ast
import contextlib
import json
import re
import sys

import numpy as np
import pytest

from benchmarks import markdown, tables
from benchmarks.__main__ import main
from benchmarks.job import Rows
from benchmarks.plan import OURS, Contender, Goal, Race
from benchmarks.pool import Pool
from benchmarks.process import HERE, R_PACKAGES, Capped, Failed, Interpreters, Process
from benchmarks.runner import Result, Settings, run_race
from benchmarks.suites import SUITES
from benchmarks.verdicts import judge


def timed(label, seconds, capped=False):
    return Result(label, figures={"seconds": seconds}, capped=capped)


@pytest.mark.parametrize(
    ("peers", "value", "lower_bound", "outcome"),
    [
        ([timed("a", 8), timed("b", 7)], 3.5, False, "met"),
        ([timed("a", 4), timed("b", 30, capped=True)], 2, False, "missed"),
        ([timed("a", 40), timed("b", 30, capped=True)], 15, True, "met"),
        ([timed("a", 40), timed("b", 5, capped=True)], 2.5, True, "open"),
        ([timed("a", 8), Result("b")], 4, False, "met (without b)"),
        ([Result("a"), Result("b")], None, False, "not measured"),
    ],
)
def test_a_ratio_is_against_the_fastest_peer(peers, value, lower_bound, outcome):
    verdict = judge(Goal(("a", "b"), at_least=3), [timed(OURS, 2), *peers])
    assert (verdict.value, verdict.lower_bound, verdict.outcome) == (value, lower_bound, outcome)


@pytest.mark.parametrize(("seconds", "outcome"), [(14, "met"), (16, "missed")])
def test_a_ceiling(seconds, outcome):
    assert judge(Goal((OURS,), None, at_most=15), [timed(OURS, seconds)]).outcome == outcome


def test_a_capped_time_prints_as_a_lower_bound():
    text = markdown.results_table([timed(OURS, 0.012345), timed("slow", 30, capped=True)])
    assert "| survforest | 0.0123 |" in text
    assert "| slow | > 30 |" in text


def task_names(package):
    if package in R_PACKAGES:
        return re.findall(r"^  (\w+) = ", (HERE / "r" / f"{package}.R").read_text(), re.MULTILINE)
    source = (HERE / "contenders" / f"{package.replace('-', '_')}.py").read_text()
    return [node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]


def test_every_race_names_tasks_tables_and_contenders_that_exist():
    for race in (race for suite in SUITES.values() for race in suite):
        labels = [each.label for each in race.contenders]
        assert len(set(labels)) == len(labels), race.name
        for each in race.contenders:
            assert (each.task or race.task) in task_names(each.package), race.name
            assert (each.table or race.table) in tables.TABLES, race.name
        for goal in race.goals:
            assert {*goal.top, goal.bottom} <= {*labels, None}, race.name


def test_rows_survive_their_file(tmp_path):
    rows = tables.load("pbc-masked").train
    rows.write(tmp_path / "rows")
    back = Rows.read(tmp_path / "rows")
    np.testing.assert_array_equal(back.x, rows.x)
    np.testing.assert_array_equal(back.outcome, rows.outcome)


def test_visits_are_held_out_by_patient_and_end_at_an_event():
    train, test = tables.load("sim-visits")
    assert not set(train.patient) & set(test.patient)
    goes_on = train.patient[:-1] == train.patient[1:]
    np.testing.assert_array_equal(train.time[:-1][goes_on], train.entry[1:][goes_on])
    assert not train.event[:-1][goes_on].any()


@pytest.mark.parametrize(
    ("cap", "memory_cap", "reason"), [(0.2, np.inf, "time"), (np.inf, 1, "memory")]
)
def test_a_process_is_killed_at_a_cap(cap, memory_cap, reason):
    process = Process([sys.executable, "-c", "import sys; sys.stdin.read()"], 1, memory_cap)
    with pytest.raises(Capped, match=reason):
        process.ask("run", cap)
    assert not process.alive


def test_a_crash_is_reported_with_its_output():
    process = Process([sys.executable, "-c", "raise SystemExit('out of luck')"], 1, np.inf)
    with pytest.raises(Failed, match="out of luck"):
        process.ask("run", 60)


def test_a_race_goes_on_past_absent_and_failing_contenders():
    contenders = (
        Contender("broken", "pandas", "no_such_task"),
        Contender("absent", "no-such-package"),
        Contender("no R", "grf"),
        Contender("median", "pandas"),
    )
    race = Race("filling", "impute", "pbc-masked", contenders=contenders)
    with contextlib.closing(Pool(Interpreters(rscript="no-such-program"))) as pool:
        broken, absent, no_r, median = run_race(race, pool, Settings(runs=3, budget=np.inf))

    assert broken.failed
    assert absent.note == "skipped: not installed"
    assert no_r.note == "skipped: no-such-program was not found"
    assert len(median.runs) == 3
    masked, whole = (rows.x for rows in tables.load("pbc-masked"))
    errors = (np.nanmedian(masked, axis=0) - whole) / whole.std(axis=0)
    expected = np.sqrt(np.mean(errors[np.isnan(masked)] ** 2))
    assert median.figures["filling error"] == pytest.approx(expected)


def test_the_command_prints_and_saves_a_fit(tmp_path, capsys):
    path = tmp_path / "results.json"
    choice = ["fit", "--table", "pbc", "--contender", "survforest", "--trees", "30"]
    assert main([*choice, "--runs", "1", "--output", str(path)]) == 0

    assert "| survforest nsplit=16 |" in capsys.readouterr().out
    exact, _ = json.loads(path.read_text())["races"][0]["results"]
    assert exact["figures"]["held-out C"] > 0.75
    assert 5 < exact["figures"]["leaves"] < 220 / 15
