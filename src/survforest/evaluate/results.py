"""What `compare` and `validate` return. None of it holds patient rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survforest.dtypes import Floats
from survforest.models.summary import Summary, format_interval, format_p

_LABELS = {
    "ibs": "IBS",
    "ipa": "IPA",
    "c_index": "C",
    "brier": "Brier score",
    "auc": "AUC",
    "oe_ratio": "Observed / expected",
    "slope": "Calibration slope",
}
_MOST_ROWS_SHOWN = 30


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """Scores of one or more models. Columns ending in `_lower` and `_upper` are 95% intervals.

    With entry times only `c_index` is scored: `horizon` is None and the other tables are empty.
    """

    table: pd.DataFrame  # by model: ibs, ipa, c_index
    brier: pd.DataFrame  # by time, a column per model
    null_brier: pd.Series  # by time, for Kaplan-Meier (Aalen-Johansen with competing risks)
    auc: pd.DataFrame  # by time, a column per model
    at_times: pd.DataFrame  # model, time, brier, ipa, auc, oe_ratio, slope, observed, expected
    calibration: pd.DataFrame  # model, time, group, n, predicted, observed, lower, upper
    calibration_curve: pd.DataFrame  # model, time, predicted, observed
    net_benefit: pd.DataFrame  # model, time, threshold, net_benefit, treat_all
    horizon: float | None
    times: Floats
    cause: str | None
    n_samples: int
    n_events: int
    notes: tuple[str, ...]

    def summary(self) -> Summary:
        """Return the main findings, for a terminal or a notebook."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _facts(self) -> dict[str, Any]:
        facts = {"Rows": self.n_samples, "Events": self.n_events, "Cause": self.cause}
        facts["Horizon"] = None if self.horizon is None else f"{self.horizon:.7g}"
        return {label: value for label, value in facts.items() if value is not None}

    def _scores(self) -> pd.DataFrame:
        names = ("c_index",) if self.horizon is None else ("ibs", "ipa", "c_index")
        return _with_intervals(self.table, names)

    def _legend(self) -> str:
        if self.horizon is None:
            return "C is Harrell's concordance: higher is better."
        return (
            "IBS is the integrated Brier score: lower is better. IPA is the share of "
            "Kaplan-Meier's score that a model saves, and C is Harrell's concordance: higher is "
            "better."
        )


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Assessment):
    """Models scored on the same resamples. `table` also counts each model's `failed` fits."""

    differences: pd.DataFrame  # by (model, against): ibs, c_index, and a p-value for each
    failures: pd.DataFrame  # model, reason, count
    resampling: str
    folds: int
    repeats: int
    n_fits: int  # per model
    seed: int

    @property
    def best(self) -> Any:
        """The name of the model with the highest IPA, or C where there is no IPA, or else None.

        That is the lowest IBS, unless failed fits left the models with different patients.
        """
        scores = self.table["ipa" if self.table["ipa"].notna().any() else "c_index"].dropna()
        return scores.idxmax() if len(scores) else None

    def summary(self) -> Summary:
        how = {
            "kfold": f"{self.folds}-fold cross-validation, repeats: {self.repeats:,}",
            "bootstrap": f"bootstrap cross-validation, repeats: {self.repeats:,}",
            "apparent": "none: the models are scored on their own training rows",
        }
        facts = {**self._facts(), "Resampling": how[self.resampling], "Seed": str(self.seed)}
        tables = {"Scores, with 95% intervals": self._scores().assign(Failed=self.table["failed"])}
        notes = [self._legend()]
        if (best := self.best) is not None and len(self.table) > 1:
            facts["Best"] = str(best)
            tables[f"Each model minus {best}, paired by patient"] = self._behind(best)
            notes.append("The best score is somewhat optimistic, since it was picked as the best.")
        notes += [
            f"{model} failed in {count:,} of {self.n_fits:,} fits: {reason}"
            for model, reason, count in self.failures.head(_MOST_ROWS_SHOWN).itertuples(index=False)
        ]
        return Summary("Model comparison", facts, tables, (*notes, *self.notes))

    def _behind(self, best: Any) -> pd.DataFrame:
        differences, columns = self.differences.xs(best, level="against"), {}
        for name in ("c_index",) if self.horizon is None else ("ibs", "c_index"):
            columns[_LABELS[name]] = _with_intervals(differences, (name,), "+").iloc[:, 0]
            columns[f"p for {_LABELS[name]}"] = differences[f"{name}_p"].map(format_p)
        return pd.DataFrame(columns)


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Assessment):
    """One fitted model on another cohort. `net_benefit` also has `lower` and `upper`."""

    cohorts: pd.DataFrame  # see `cohort_table`
    repeats: int
    seed: int

    def summary(self) -> Summary:
        facts = {"Model": self.table.index[0], **self._facts()}
        facts["Intervals"] = f"95%, from {self.repeats:,} bootstrap samples (seed {self.seed})"
        tables = {"Scores": self._scores()}
        if len(self.at_times):
            names = ("brier", "ipa", "auc", "oe_ratio", "slope")
            by_time = self.at_times.set_index(self.at_times["time"].map("{:.7g}".format))
            tables["At each time"] = _with_intervals(by_time, names).T.rename_axis(columns=None)
        if len(self.cohorts):
            largest = self.cohorts["difference"].abs().sort_values(ascending=False, kind="stable")
            shown = self.cohorts.loc[largest.index[:_MOST_ROWS_SHOWN]]
            labels = shown["predictor"] + shown["level"].map(lambda level: level and f" = {level}")
            columns = ["training", "validation", "difference", "missing_validation", "outside"]
            caption = "Predictors' means or shares, largest standardised difference first"
            tables[caption] = (
                shown[columns].set_axis(labels).rename(columns={"missing_validation": "missing"})
            )
        return Summary("External validation", facts, tables, (self._legend(), *self.notes))


def _with_intervals(table: pd.DataFrame, names: tuple[str, ...], sign: str = "") -> pd.DataFrame:
    columns = {}
    for name in names:
        # "z" keeps a rounding error below zero from printing as a negative number.
        form = f"{sign}z.{4 if name in ('ibs', 'brier') else 3}f"
        rows = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(float)
        columns[_LABELS[name]] = [
            "-" if np.isnan(value) else format_interval(value, lower, upper, form)
            for value, lower, upper in rows
        ]
    return pd.DataFrame(columns, table.index)
