import json

import pandas as pd
import pytest

import survforest as sf
from tests.tables import PBC_DEATH

QUICK = ("example:pbc", "--ntree", 20, "--seed", 1)


@pytest.fixture
def forest(pbc):
    return sf.rsf(PBC_DEATH, pbc, ntree=20, random_state=1)


def test_importance_writes_the_librarys_table(command, forest):
    result = command("importance", *QUICK, "--method", "permute", "--select")
    expected = sf.importance(forest, method="permute").join(sf.minimal_depth(forest, select=True))
    pd.testing.assert_frame_equal(result.table(index_col=0), expected)
    assert f"out-of-bag error is {forest.oob_error_:.3f}" in result.err


def test_importance_of_groups_and_pairs_and_on_test_rows(command, forest, pbc):
    pbc.head(100).to_csv("test.csv", index=False)
    options = ("--together", "liver=bili,albumin", "--test", "test.csv", "--json")
    printed = json.loads(command("importance", *QUICK, *options).out)
    expected = sf.importance(forest, pbc.head(100), groups={"liver": ["bili", "albumin"]})
    assert printed["importance"] == expected.reset_index().to_dict("records")
    assert printed["rows"] == "test"
    pairs = command("importance", *QUICK, "--pairs").table(index_col=[0, 1])
    pd.testing.assert_frame_equal(pairs, sf.interactions(forest))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--together", "liver"), "liver=bili,albumin"),
        (("--together", "liver=billi"), "Did you mean 'bili'"),
        (("--pairs", "--depth"), "different tables"),
        (("--censored", "0"), "cause"),
        (("--model", "cox"), "forest"),
    ],
)
def test_importance_names_bad_options(command, options, message):
    assert message in command("importance", *QUICK, *options, status=2).err


def test_impute_writes_the_librarys_table(command, forest, pbc):
    result = command("impute", *QUICK, "--mark")
    expected = sf.impute(forest, pbc, mark=True)
    pd.testing.assert_frame_equal(result.table(keep_default_na=False), expected, check_dtype=False)
    assert f"Filled {pbc.isna().sum().sum():,} cells: trt (106)" in result.err
    assert ",261," in result.out.splitlines()[1]


def test_impute_leaves_other_columns_as_typed(command, pbc):
    table = pbc.assign(id=pbc.id.map("{:05}".format), remark="=1+1", dose="1.50")
    table.loc[3, "time"] = None
    table.to_csv("in.csv", index=False)
    formula = "Surv(time, status == 2) ~ bili + log(chol)"
    options = ("--formula", formula, "--ntree", 10, "--na-action", "impute_all")
    command("impute", "in.csv", *options, "-o", "out.csv")
    written = pd.read_csv("out.csv", dtype=str)
    assert list(written.loc[6, ["id", "remark", "dose"]]) == ["00007", "'=1+1", "1.50"]
    assert written[["time", "chol"]].notna().all(axis=None)
    assert written.copper.isna().equals(pbc.copper.isna())
    assert "also an input" in command("impute", "in.csv", *options, "-o", "in.csv", status=2).err
