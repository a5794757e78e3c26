"""Awkward tables, from the formula to the predictions, with every model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survforest as sf
from tests.models.every_model import MODELS, make
from tests.tables import with_cell

FORMULA = "Surv(time, status) ~ karno + age + celltype"
TIMES = [0.0, 30.0, 90.0, 200.0]
WITH_PREDICTORS = [name for name in MODELS if name != "KaplanMeier"]

every_model = pytest.mark.parametrize("name", MODELS)
with_predictors = pytest.mark.parametrize("name", WITH_PREDICTORS)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*end of follow-up")


def fit(name, table, formula=FORMULA, **options):
    return sf.fit(make(name), formula, table, **options)


def curves(model, table):
    """Return survival at TIMES, having checked that it and the risk score are well formed."""
    survival = model.predict_survival(table, TIMES).to_numpy()
    assert ((survival >= 0) & (survival <= 1)).all()
    assert (np.diff(survival) <= 0).all()
    assert np.isfinite(model.predict(table)).all()
    return survival


def reloaded(model, folder):
    sf.save(model, folder / "model")
    return sf.load(folder / "model")


REFUSED = {
    "status 1 and 2": (lambda t: t.assign(status=t.status + 1), FORMULA, "status == "),
    "absent event": (lambda t: t, "Surv(time, status == 7) ~ age", "7"),
    "no events": (lambda t: t.assign(status=0), FORMULA, "(?i)no events"),
    "negative time": (lambda t: with_cell(t, "time", -3), FORMULA, "'time'.*-3.*5"),
    "endless time": (lambda t: with_cell(t, "time", np.inf), FORMULA, "'time'.*(?i:inf).*5"),
    "exit at entry": (lambda t: t.assign(s=t.time), "Surv(s, time, status) ~ age", "entry"),
    "unknown name": (lambda t: t, "Surv(time, status) ~ . - agee", "'age'"),
    "outcome on the right": (lambda t: t, "Surv(time, status) ~ age + time", "'time'"),
    "log of zero": (lambda t: t, "Surv(time, status) ~ log(prior)", "log.*prior"),
    "infinity": (lambda t: with_cell(t, "age", np.inf), FORMULA, "'age'.*5"),
    "odd cell": (lambda t: with_cell(t, "age", "<0.5"), FORMULA, "'age'.*<0.5.*5"),
    "repeated name": (lambda t: t.rename(columns={"prior": "age"}), FORMULA, "'age'"),
    "no rows": (lambda t: t.head(0), FORMULA, "no rows"),
}


@every_model
@pytest.mark.parametrize("case", REFUSED)
def test_an_unusable_table_is_refused(name, case, veteran):
    change, formula, words = REFUSED[case]
    with pytest.raises(sf.InputError, match=words):
        fit(name, change(veteran), formula)


@every_model
def test_unusable_arrays_are_refused(name, veteran):
    X, y = veteran[["age"]], sf.Surv(veteran.time, veteran.status)
    with pytest.raises(sf.InputError, match=r"136.*137"):
        make(name).fit(X.head(136), y)
    with pytest.raises(sf.InputError, match="-1"):
        make(name).fit(X, y, sample_weight=[-1] + [1] * 136)


def in_days(table):
    first = pd.Timestamp("2020-01-13") + pd.to_timedelta(table.index, "D")
    last = (first + pd.to_timedelta(table.time, "D")).dt.strftime("%d/%m/%Y")
    return table.assign(first=first, last=last).drop(columns="time")


def sloppy(table):
    words = table.celltype.astype(str)
    return table.assign(celltype=words.mask(table.index % 9 == 4, " " + words.str.upper()))


RESPELT = {
    "yes and no": (lambda t: t.assign(status=t.status.map({1: "YES", 0: "no"})), FORMULA),
    "booleans": (lambda t: t.assign(status=t.status == 1), FORMULA),
    "dates": (in_days, FORMULA.replace("time", "last - first")),
    "spaces and case": (sloppy, FORMULA),
    "nullable types": (lambda t: t.convert_dtypes(), FORMULA),
    "repeated index": (lambda t: t.set_axis(t.index[::-1] // 2), FORMULA),
    "odd name": (
        lambda t: t.rename(columns={"age": "Age (years)"}),
        FORMULA.replace("age", "`Age (years)`"),
    ),
    "identifiers": (
        lambda t: t[["time", "status", "karno", "age", "celltype"]].assign(
            id=t.index.map("p{}".format)
        ),
        "Surv(time, status) ~ .",
    ),
}


@every_model
@pytest.mark.parametrize("case", RESPELT)
def test_another_spelling_of_a_table_gives_the_same_bits(name, case, veteran):
    change, formula = RESPELT[case]
    plain = veteran.astype({"celltype": str})
    other = change(plain)
    assert_array_equal(curves(fit(name, other, formula), other), curves(fit(name, plain), plain))


@every_model
def test_a_missing_status_is_left_out_and_not_censored(name, veteran):
    formula = FORMULA.replace("status", "status == 1")
    model = fit(name, with_cell(veteran, "status", np.nan), formula)
    without = fit(name, veteran.drop(index=5), formula)
    assert_array_equal(curves(model, veteran), curves(without, veteran))


@every_model
@pytest.mark.parametrize("column", ["age", "karno", "time", "status"])
def test_the_na_of_r_is_an_ordinary_gap(name, column, veteran):
    plain = with_cell(veteran, column, np.nan)
    values = plain[column].to_numpy(copy=True)
    values.view(np.uint64)[5] = 0x7FF00000000007A2
    from_r, formula = plain.assign(**{column: values}), FORMULA.replace("age", "log(age)")
    expected = curves(fit(name, plain, formula), plain)
    assert_array_equal(curves(fit(name, from_r, formula), from_r), expected)


THIN = {
    "time zero": lambda t: t.assign(time=t.time.mask(t.index < 9, 0)),
    "all times tied": lambda t: t.assign(time=50),
    "tied and uncensored": lambda t: t.assign(time=50, status=1),
    "one event": lambda t: t.assign(status=t.index == 7),
    "the last row's event": lambda t: t.assign(status=t.time == t.time.max()),
    "no censoring": lambda t: t.assign(status=1),
    "two rows": lambda t: t.head(2),
    "constant predictors": lambda t: t.assign(karno=1, age=1, celltype="large"),
}


@every_model
@pytest.mark.parametrize("case", THIN)
def test_a_thin_outcome_fits_describes_itself_and_saves(name, case, veteran, tmp_path):
    table = THIN[case](veteran)
    model = fit(name, table)
    survival = curves(model, table)
    assert model.summary()["Rows used"] == len(table)
    assert_array_equal(curves(reloaded(model, tmp_path), table), survival)
    if table.time.min() > 0:
        assert (survival[:, 0] == 1).all()
    elif name != "AFT":  # its curves are continuous, and start at 1
        assert survival[:, 0].mean() < 1


@with_predictors
def test_a_subgroup_without_events_gets_a_low_risk(name, veteran):
    spared = veteran.head(60).assign(status=0, time=np.linspace(300, 900, 60), cured=True)
    table = pd.concat([veteran.assign(cured=False), spared], ignore_index=True)
    model = fit(name, table, "Surv(time, status) ~ cured + age")
    survival = curves(model, table)[:, -1]
    assert survival[table.cured].mean() > 0.9 > 0.5 > survival[~table.cured].mean()


@with_predictors
@pytest.mark.parametrize(
    "values",
    [(1 + 2**-52, 1 + 2**-51), (1.6e308, 1.7e308), (-1.7e308, 1.7e308), (2**24, 2**24 + 1)],
    ids=str,
)
def test_two_extreme_values_are_told_apart(name, values, tmp_path):
    rng = np.random.default_rng(0)
    high = np.arange(200) % 2
    time = rng.exponential(np.where(high, 20, 400))
    table = pd.DataFrame({"x": np.take(values, high), "time": time, "status": 1})
    model = fit(name, table, "Surv(time, status) ~ x")
    survival = curves(model, table.head(2))
    assert survival[0, 2] > survival[1, 2] + 0.5
    assert_array_equal(curves(reloaded(model, tmp_path), table.head(2)), survival)


@with_predictors
def test_a_factor_with_200_levels_of_noise_leaves_the_signal(name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=4000), "site": rng.integers(200, size=4000)})
    table = table.assign(time=rng.exponential(np.exp(-table.x)), status=1)
    train, test = table.head(3000), table.tail(1000)
    with_noise = fit(name, train, "Surv(time, status) ~ x + factor(site)").score(test)
    assert with_noise > fit(name, train, "Surv(time, status) ~ x").score(test) - 0.03


@with_predictors
def test_a_duplicated_column_and_a_level_without_rows_do_no_harm(name, veteran):
    table = veteran.assign(again=veteran.karno, celltype=pd.Categorical(veteran.celltype))
    train = table[table.celltype != "adeno"]
    model = fit(name, train, FORMULA + " + again")
    with pytest.warns(sf.DataWarning, match="adeno"):
        survival = curves(model, table)
    assert_allclose(survival.mean(axis=0)[2], 0.5, atol=0.1)


@with_predictors
def test_booleans_dates_and_a_level_that_looks_like_a_number(name, veteran):
    table = veteran.assign(
        treated=pd.array(veteran.trt == 2, "boolean"),
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(veteran.karno, "D"),
        ward=np.resize(["7", "east", "west"], len(veteran)),
    )
    model = fit(name, table, "Surv(time, status) ~ treated + seen + ward")
    assert model.score(table) > 0.65
    alone = pd.DataFrame({"treated": [False], "seen": ["2020-03-01"], "ward": [7]})
    assert_array_equal(curves(model, alone), curves(model, table)[:1])


@every_model
def test_follow_up_longer_than_in_training_is_scored(name, veteran):
    short = veteran.assign(
        time=veteran.time.clip(upper=100), status=veteran.status * (veteran.time < 100)
    )
    result = sf.validate(fit(name, short), veteran, repeats=20)
    assert result.horizon <= 100
    assert np.isfinite(result.table[["ibs", "ipa", "c_index"]]).all(axis=None)
