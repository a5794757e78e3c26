"""Small tables to report on, and a reader of the finished page."""

import lxml.html
import numpy as np
import pandas as pd

FORMULA = "Surv(time, status) ~ ."
QUICK = {"ntree": 20, "folds": 3, "repeats": 1, "random_state": 1}
SCRIPT = "<script>window.ran=1</script>"
IMAGE = '"><img src=x onerror=ran=1>'
SPREADSHEET = "=1+1"
ODD = "$x^$ {{7*7}} 東京\x07" + "w" * 90


def simulate(n_rows, n_predictors, effect=1.0, seed=0):
    """Only x0 matters, and more of it is worse."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_predictors))
    event = 1000 * rng.exponential(size=n_rows) * np.exp(-effect * x[:, 0])
    censoring = rng.exponential(2000, n_rows)
    table = pd.DataFrame(x).add_prefix("x")
    return table.assign(time=np.minimum(event, censoring), status=event < censoring)


def awkward_table():
    """Markup for names and levels, gaps, and a note that names single patients."""
    rng = np.random.default_rng(1)
    table = simulate(200, 3, 1.6).rename(columns={"x0": SCRIPT, "x1": SPREADSHEET, "x2": ODD})
    table[IMAGE] = rng.choice(["</td></svg>", "@SUM(A1)", "<!--"], len(table))
    table["note"] = rng.choice(["clinic", "ward"], len(table)).astype(object)
    table.loc[:11, "note"] = [f"Private {letter}" for letter in "ABCDEFGHIJKL"]
    table.loc[20:69, SPREADSHEET] = np.nan
    table.loc[197:, "time"] = np.nan
    return table


def parse(path):
    return lxml.html.fromstring(path.read_text(encoding="utf-8"))


def text_of(path, anchor=None):
    page = parse(path)
    part = page.body if anchor is None else page.get_element_by_id(anchor)
    return " ".join(part.text_content().split())
