"""Sentences, tables and pictures about scores, shared by the report and the validation page."""

import math
from typing import Any

import pandas as pd

from survforest.data.wording import capital, counted
from survforest.evaluate.plan import FEW_EVENTS
from survforest.evaluate.results import Assessment
from survforest.report import figures
from survforest.report.blocks import Block, Caution, Cell, Gallery, Heading, Picture, Row, Table
from survforest.report.study import middle
from survforest.report.wording.voice import (
    Voice,
    decimals,
    estimate,
    fine_percent,
    inline,
    joined,
    percent,
)

ENTRY_LIMITS = (
    "With entry times, only the ordering of patients (C) can be scored. Prediction error, "
    "calibration and net benefit are not shown, so nothing here checks the predicted risks."
)
_MOST_TIMES_DRAWN = 6


def saving_words(row: Any) -> str:
    if math.isnan(row["ipa"]):
        return ""
    saving = estimate(row, "ipa", percent)
    if row["ipa"] <= 0:
        return (
            "Its prediction error was no lower than that of giving everyone the same risk: the "
            f"share saved was {inline(saving)}."
        )
    interval = f" (95% interval {saving.detail})" if saving.detail else ""
    return (
        f"Its prediction error was {saving.text} lower than that of giving everyone the same "
        f"risk{interval}."
    )


def ranking_words(row: Any) -> str:
    if math.isnan(row["c_index"]):
        return ""
    return (
        f"Of two patients, it picked the one who had the event sooner {percent(row['c_index'])} "
        "of the time, where a coin would get 50%."
    )


def times_off(result: Assessment, model: str) -> list[float]:
    """Return the times at which the level or the spread of the risks is clearly wrong."""
    rows = result.at_times[result.at_times["model"] == model]
    above = (rows[["oe_ratio_lower", "slope_lower"]] > 1).any(axis=1)
    below = (rows[["oe_ratio_upper", "slope_upper"]] < 1).any(axis=1)
    return list(rows["time"][above | below])


def calibration_words(result: Assessment, model: str, voice: Voice) -> str:
    time = middle(result.times)
    row = result.at_times.set_index(["model", "time"]).loc[model, time]
    average = (
        f"The average predicted {voice.risk_by(time)} was {percent(row['expected'])}, and the "
        f"observed risk was {percent(row['observed'])}."
    )
    faults = []
    if row["oe_ratio_lower"] > 1 or row["oe_ratio_upper"] < 1:
        faults.append(f"Risks were too {'low' if row['oe_ratio'] > 1 else 'high'} overall.")
    slope = estimate(row, "slope", decimals(2))
    about = f"calibration slope {slope.text}, 95% interval {slope.detail}; 1 is ideal"
    if not math.isfinite(row["slope_lower"] + row["slope_upper"]):
        faults.append("Whether the spread of risks is right could not be judged.")
    elif row["slope_lower"] > 1:
        faults.append(f"Patients differed more than predicted: risks were too timid ({about}).")
    elif row["slope_upper"] < 1:
        faults.append(f"Patients differed less than predicted: risks were too extreme ({about}).")
    else:
        faults.append(f"The spread from low to high risk showed no clear fault ({about}).")
    if others := [voice.time(other) for other in times_off(result, model) if other != time]:
        faults.append(f"At {joined(others)}, the risks showed signs of being off.")
    return " ".join([average, *faults])


def few_events(result: Assessment) -> list[Caution]:
    if result.n_events >= FEW_EVENTS:
        return []
    text = f"With only {counted(result.n_events, 'event')}, every figure on this page is unstable."
    return [Caution("Few events.", text)]


def other_notes(result: Assessment) -> list[str]:
    """Return the library's notes, less those that the page words for itself."""
    said = ("With only ", "Only concordance is scored", "Apparent scores")
    return [note for note in result.notes if not note.startswith(said)]


def score_legend(result: Assessment, voice: Voice) -> str:
    concordance = "C is the share of pairs of patients put in the right order: 0.5 is chance."
    if result.horizon is None:
        return f"{concordance} Small figures are 95% intervals."
    return (
        f"Error is the integrated Brier score (IBS) up to {voice.time(result.horizon)}: lower is "
        "better. Error saved (IPA) is the share of it removed, against using no predictors. "
        f"{concordance} Small figures are 95% intervals."
    )


def score_header(result: Assessment) -> list[Cell]:
    errors = [] if result.horizon is None else [Cell("Error", "IBS"), Cell("Error saved", "IPA")]
    return [*errors, Cell("Ordering", "Harrell's C")]


def score_cells(result: Assessment, model: str) -> list[Cell]:
    row = result.table.loc[model]
    errors = [estimate(row, "ibs", decimals(3)), estimate(row, "ipa", fine_percent)]
    return [*([] if result.horizon is None else errors), estimate(row, "c_index", decimals(3))]


def curves_over_time(result: Assessment, models: list[str], voice: Voice) -> list[Picture]:
    return [
        Picture(
            figures.prediction_error(result, models, voice.axis),
            "Prediction error at each time. The further below the grey line, the better.",
        ),
        Picture(
            figures.auc(result, models, voice.axis),
            f"How well the risks separate patients with and without {voice.event} by each time.",
        ),
    ]


def calibration_blocks(result: Assessment, models: list[str], voice: Voice) -> list[Block]:
    """Return the pictures and the table at the clinical times. The first model is the main one."""
    drawn = result.times[:_MOST_TIMES_DRAWN]
    pictures = [
        Picture(figures.calibration(result, time, models[:1]), f"By {voice.time(time)}")
        for time in drawn
    ]
    caption = (
        "Each point is a group of patients, with its 95% interval, and the curve is a smooth "
        "trend. On the diagonal, prediction and outcome agree. Above it, risk was underestimated."
    )
    if drawn.size < result.times.size:
        caption += f" Only the first {drawn.size} times are drawn."
    time = middle(result.times)
    decision = Picture(
        figures.decision_curve(result, time, models),
        f"Net benefit of treating each patient whose {voice.risk_by(time)} is above a threshold.",
    )
    return [
        Gallery(pictures, caption, small=True),
        _at_times(result, models, voice),
        Heading("Would it help a decision?"),
        "Choose the risk at which you would act, and find it along the bottom. A model is of use "
        "there only if its line lies above both “Treat all” and “Treat none”.",
        Gallery([decision]),
    ]


def saved_curves(result: Assessment) -> dict[str, pd.DataFrame]:
    if result.horizon is None:
        return {}
    return {
        "brier_by_time": result.brier.reset_index(),
        "auc_by_time": result.auc.reset_index(),
        "calibration_groups": result.calibration,
        "net_benefit": result.net_benefit,
    }


def _at_times(result: Assessment, models: list[str], voice: Voice) -> Table:
    table = result.at_times.set_index(["model", "time"])
    rows: list[Row] = [
        [
            Cell(capital(voice.time(time)), model if len(models) > 1 else ""),
            fine_percent(row["expected"]),
            fine_percent(row["observed"]),
            *(estimate(row, name, decimals(2)) for name in ("oe_ratio", "slope", "auc")),
        ]
        for model in models
        for time, row in table.loc[model].iterrows()
    ]
    header: Row = [
        "By",
        Cell("Predicted", "mean risk"),
        Cell("Observed", "risk"),
        Cell("Ratio", "ideal: 1"),
        Cell("Slope", "ideal: 1"),
        Cell("AUC", "chance: 0.5"),
    ]
    note = (
        "The ratio is observed over predicted. A slope below 1 means risks that are too extreme, "
        "and above 1 too timid. Small figures are 95% intervals."
    )
    return Table(
        "at_times", "Predicted and observed risk", header, rows, result.at_times, note, stacked=True
    )
