import datetime

import numpy as np
import pandas as pd
import pytest

import survforest as sf
from survforest.data.cohort import cohort_from_formula

START = pd.Series(pd.to_datetime(["2020-01-25", "2020-02-03", "2019-09-01"]))
END = pd.Series(pd.to_datetime(["2020-03-01", "2021-02-13", None]))
FORMULA = "Surv(last_seen - diagnosed, died) ~ 1"


def follow_up(start, end, formula=FORMULA):
    table = pd.DataFrame({"diagnosed": start, "last_seen": end, "died": 1})
    return cohort_from_formula(formula, table).outcome.time


def visits(cells, right="visit"):
    table = pd.DataFrame({"time": 1, "status": 1, "visit": cells})
    return cohort_from_formula(f"Surv(time, status) ~ {right}", table)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d 00:00:00", "%Y-%m-%dT01:00:00+01:00", "%d/%m/%Y"),
        *("%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y 12:00 AM", "%d %B %Y", "%d-%b-%Y", "%d%b%Y"),
        *("%b %d, %Y", "%B %dth %Y", " %Y-%b-%d "),
    ],
)
def test_every_spelling_gives_days(spelling):
    days = follow_up(START.dt.strftime(spelling), END.dt.strftime(spelling))
    np.testing.assert_array_equal(days, [36, 376, np.nan])
    assert visits(START.dt.strftime(spelling)).x.tolist() == visits(START).x.tolist()


@pytest.mark.parametrize(
    "typed",
    [
        lambda dates: dates,
        lambda dates: dates.astype("datetime64[s]"),
        lambda dates: dates.dt.date,
        lambda dates: dates.astype(object),
        lambda dates: dates.dt.tz_localize("UTC"),
        lambda dates: dates.astype("date32[pyarrow]"),
    ],
)
def test_every_date_type_gives_days(typed):
    np.testing.assert_array_equal(follow_up(typed(START), typed(END)), [36, 376, np.nan])


def test_equal_spans_tie_whatever_the_time_of_day():
    start = pd.Timestamp("2014-11-01") + pd.to_timedelta(np.arange(200) * 4321, unit="s")
    assert set(follow_up(start, start + datetime.timedelta(days=30))) == {30}


def test_where_both_orders_fit_the_formula_must_say_which():
    start, end = ["01/02/2020"], ["01/03/2020"]
    with pytest.raises(sf.InputError, match=r"'01/03/2020' at row 0.*dmy\(last_seen\)"):
        follow_up(start, end)
    assert follow_up(start, end, "Surv(dmy(last_seen) - dmy(diagnosed), died) ~ 1") == [29]
    assert follow_up(start, end, "Surv(mdy(last_seen) - mdy(diagnosed), died) ~ 1") == [1]


def test_two_digit_years_are_read_only_on_request():
    with pytest.raises(sf.InputError, match="two digits"):
        visits(["25/03/99", "26/03/01"])
    fitted = visits(["25/03/99", "26/03/01"], "dmy(visit)")
    assert fitted.x.tolist() == visits(["1999-03-25", "2001-03-26"]).x.tolist()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["25/03/2020", "03/25/2020"], "mixes two orders"),
        (["2020-02-03", "2020-02-30"], "'2020-02-30' at row 1 .* not a date"),
        (["2020-02-03", "2020-02-04", "spring"], "'spring' at row 2 .* not a date"),
    ],
)
def test_bad_dates(cells, message):
    with pytest.raises(sf.InputError, match=message):
        visits(cells)


def test_dates_are_not_multiplied():
    with pytest.raises(sf.InputError, match="treats a date as a number"):
        visits(START, "log(visit)")


def test_dates_stay_on_the_calendar():
    with pytest.raises(sf.InputError, match="row 0"):
        visits(START, "I(visit + 1e300)")


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_one_new_row_is_read_in_the_training_order(spelling):
    fitted = visits(START.dt.strftime(spelling))
    for cell in (START[1].strftime(spelling), "2020-02-03", START[1]):
        assert fitted.schema.encode(pd.DataFrame({"visit": [cell]})).x[0] == fitted.x[1]
    assert np.isnan(fitted.schema.encode(pd.DataFrame({"visit": [np.nan]})).x).all()


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        (["25/01/2020"], ["02/03/2020", "02/25/2020"], "as in training"),
        (["2020-01-25"], ["02/03/2020"], "day or the month"),
        (["2020-01-25"], [43855], "must hold dates"),
        ([43855], START, "must hold numbers"),
    ],
)
def test_new_dates_that_could_be_misread_are_refused(training, new, message):
    with pytest.raises(sf.InputError, match=message):
        visits(training).schema.encode(pd.DataFrame({"visit": new}))


def test_dates_decode_and_show_as_dates():
    fitted = visits(START)
    (visit,) = fitted.schema.predictors
    np.testing.assert_array_equal(visit.decode(fitted.x[:, 0]), START)
    assert np.isnat(visit.decode([np.nan])[0])
    assert visit.show(visit.low) == "2019-09-01"
