"""Cells as people and other programs leave them."""

import numpy as np
import pytest

import survforest as sf
from survforest.data.cohort import cohort_from_formula

FORMULA = "Surv(time, status) ~ trt + celltype"


@pytest.fixture
def table(veteran):
    words = veteran["celltype"].replace(
        {"smallcell": "small cell", "large": "II", "squamous": "stage 2"}
    )
    return veteran.assign(trt=veteran["trt"].astype(str), celltype=words)


def retyped(table, column, old, new):
    changed = table.copy()
    changed.loc[(table[column] == old).idxmax(), column] = new
    return changed


@pytest.mark.parametrize(
    ("column", "old", "new"),
    [
        ("celltype", "small cell", "small\u00a0cell"),
        ("celltype", "small cell", "small \n cell"),
        ("celltype", "small cell", "small cell\0"),
        ("celltype", "small cell", "Small cell."),
        ("celltype", "adeno", "ａｄｅｎｏ"),
        ("celltype", "II", "II."),
        ("celltype", "stage 2", "Stage 2."),
        ("trt", "1", "１"),
    ],
)
def test_another_spelling_is_the_same_value_in_fitting_and_prediction(table, column, old, new):
    clean, changed = cohort_from_formula(FORMULA, table), retyped(table, column, old, new)
    np.testing.assert_array_equal(cohort_from_formula(FORMULA, changed).x, clean.x)
    np.testing.assert_array_equal(clean.schema.encode(changed).x, clean.x)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#NAME?", "about 1", "ca. 2"])
def test_a_slip_does_not_turn_a_column_of_few_numbers_into_a_factor(table, cell):
    with pytest.raises(sf.InputError, match="'trt' must hold numbers"):
        cohort_from_formula(FORMULA, retyped(table, "trt", "1", cell))


def test_numbered_words_are_still_levels(table):
    table["trt"] = [f"Ward {row % 40}" for row in range(len(table))]
    assert len(cohort_from_formula(FORMULA, table).schema.predictors[0].levels) == 40
