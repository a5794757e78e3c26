"""The page's figures: the library's plots, at sizes that read on a phone and on paper."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survforest import plot
from survforest.evaluate.results import Assessment, Comparison
from survforest.models.regression.cox import CoxPH
from survforest.models.tuned import TunedForest
from survforest.plot import effects, rankings, style
from survforest.plot.text import part_shown, plain

MOST_SHAP = 12
_MOST_RANKED, _MOST_RATIOS = 20, 40
_WIDE, _HALF, _THIRD = 5.1, 4.6, 3.1  # inches


def overall_risk(risk: pd.Series, time_label: str, label: str) -> Figure:
    figure, ax = style.panel(None, 2.7, _WIDE)
    ax.plot(risk.index, risk, color=style.BLUE, linewidth=2)
    ax.fill_between(risk.index, risk, color=style.BLUE, alpha=0.08, linewidth=0)
    ax.margins(x=0)
    ax.set_ylim(0, None)
    _as_percent(ax.yaxis)
    style.label_axes(ax, plain(time_label), plain(label, 32))
    return figure


def differences(comparison: Comparison, best: str) -> Figure:
    ax = _rows(len(comparison.table) - 1, _WIDE, 0.25)
    return plot.comparison(comparison, against=best, ax=ax)


def prediction_error(result: Assessment, models: list[str], time_label: str) -> Figure:
    figure = plot.prediction_error(_only(result, models), ax=(ax := _panel(_HALF, 3.3)))
    for line in ax.lines:
        line.set_drawstyle("default")  # round times are points on the curve, and not its steps
    ax.set(xlabel=plain(time_label), ylabel="Brier score (lower is better)")
    return figure


def auc(result: Assessment, models: list[str], time_label: str) -> Figure:
    figure = plot.auc(_only(result, models), ax=(ax := _panel(_HALF, 3.3)))
    ax.set(xlabel=plain(time_label), ylabel="AUC (higher is better)")
    return figure


def calibration(result: Assessment, time: float, models: list[str]) -> Figure:
    figure = plot.calibration(_only(result, models), time, ax=(ax := _panel(_THIRD, 3.0)))
    ax.legend([]).remove()  # the text names the one model
    ax.set_xlabel("Predicted risk")
    _as_percent(ax.xaxis, ax.yaxis)
    return figure


def decision_curve(result: Assessment, time: float, models: list[str]) -> Figure:
    figure = plot.decision_curve(_only(result, models), time, ax=(ax := _panel(_WIDE, 3.3)))
    ax.set_xlabel("Risk at which you would treat")
    _as_percent(ax.xaxis)
    return figure


def tuning(tuned: TunedForest) -> Figure:
    height = 1.3 + 0.45 * max(2, tuned.results_["mtry"].nunique())
    return plot.tuning(tuned, ax=_panel(_WIDE, height))


def hazard_ratios(cox: CoxPH, cause: Any) -> Figure:
    ax = _rows(min(len(cox.hazard_ratios(cause=cause)), _MOST_RATIOS), _WIDE)
    return plot.hazard_ratios(cox, cause=cause, top=_MOST_RATIOS, ax=ax)


def importance(table: pd.DataFrame) -> Figure:
    ax = _rows(min(len(table), _MOST_RANKED), _HALF)
    figure = plot.importance(table, top=_MOST_RANKED, ax=ax)
    ax.set_xlabel("Importance (rise in 1 − C)" + _part(_MOST_RANKED, table))
    return figure


def minimal_depth(table: pd.DataFrame) -> Figure:
    ax = _rows(min(len(table), _MOST_RANKED), _HALF)
    figure = plot.minimal_depth(table, top=_MOST_RANKED, ax=ax)
    ax.set_xlabel("Minimal depth (smaller is stronger)" + _part(_MOST_RANKED, table))
    return figure


def dependence(curve: pd.DataFrame, highest: float) -> Figure:
    figure = plot.dependence(curve, ax=(ax := _panel(_THIRD, 2.4)))
    if not curve.attrs["factor"]:
        ax.lines[0].set(marker="", linewidth=2)  # dots would pass for patients
    effects.make_room_for_levels(figure, [ax])
    ax.set(ylim=(0, min(1.0, 1.1 * highest) or 1.0), ylabel="Predicted risk")
    _as_percent(ax.yaxis)
    return figure


def shap_sizes(table: pd.DataFrame) -> Figure:
    sizes = table["size"].head(MOST_SHAP)
    label = "Mean size of the SHAP value" + _part(MOST_SHAP, table)
    return rankings.bars(_rows(len(sizes), _HALF), sizes, label)[0]


def shap_directions(table: pd.DataFrame) -> Figure:
    shown = table.head(MOST_SHAP).dropna()
    figure, ax = style.row_panel(_rows(len(shown), _HALF), list(shown.index))
    rows = np.arange(len(shown))
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    ax.hlines(rows, shown["low"], shown["high"], style.GREY, lw=1)
    (low,) = ax.plot(shown["low"], rows, "o", color=style.BLUE, markerfacecolor="white")
    (high,) = ax.plot(shown["high"], rows, "o", color=style.RED)
    style.legend(ax, [(low, "Low values"), (high, "High values")])
    style.label_axes(ax, "← lowers risk · raises risk →" + _part(len(shown), table))
    return figure


def _only(result: Assessment, models: list[str]) -> Assessment:
    """Keep these models in this order, so that the first gets the plain blue line."""
    return replace(result, table=result.table.loc[models])


def _panel(width: float, height: float) -> Axes:
    return style.panel(None, height, width)[1]


def _rows(count: int, width: float, pitch: float = 0.21) -> Axes:
    return _panel(width, 1.0 + pitch * max(count, 2))


def _part(most: int, table: pd.DataFrame) -> str:
    return part_shown(min(most, len(table)), len(table), "predictors")


def _as_percent(*axes: Any) -> None:
    for axis in axes:
        axis.get_major_locator().set_params(nbins=6, steps=[1, 2, 5, 10])
        small = max(axis.get_view_interval()) < 0.05
        axis.set_major_formatter(PercentFormatter(1, decimals=None if small else 0))
