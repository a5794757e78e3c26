"""Deciding what a column of text holds, and reading it as numbers."""

import re
from typing import Literal

import pandas as pd

from survforest.data.columns import Labels, Numbers
from survforest.data.dates import spell_date
from survforest.data.formula.expression import quote_name
from survforest.data.levels import NUMBER, TRUTHS, case_clash, is_number, plain_text
from survforest.data.wording import counted, listing, place
from survforest.errors import InputError

# A number with a bound, a currency, a unit, commas or an odd minus: <0.5, $12, 12 mg, 1,200, (3).
_is_measurement = re.compile(
    rf"(?:[<>≤≥~$€£]=? ?{NUMBER}.*|{NUMBER}(?:%| [^\W\d][^\s]*)|[-+]?\d[\d.]*,[\d.,]+)"
    rf"|\({NUMBER}\)|[−–]{NUMBER}|{NUMBER}-"
).fullmatch
_has_unit = re.compile(rf"{NUMBER}(?:[a-zµμ][a-zA-Z/]*)").fullmatch  # 12mg, but also stage 3a
# Among plain numbers, these are slips too: "about 12" and a spreadsheet's #DIV/0! or #NAME?.
_is_slip = re.compile(rf"[^\W\d]+\.? {NUMBER}|#[A-Z/0]+[!?]").fullmatch
_INFINITIES = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity"))
_MOST_NUMERIC_LEVELS = 10
_DATE_SAMPLE = 200


def cite(labels: Labels, code: int, index: pd.Index | None) -> str:
    """Return a cell's value with the first row that has it."""
    return f"{labels.names[code][:60]!r} at {place(index, labels.first_row(code))}"


def tally(labels: Labels) -> str:
    """Return the column's values with their counts."""
    counts = labels.counts().tolist()
    shown = [name if is_number(name) else repr(name[:40]) for name in labels.names]
    pairs = zip(shown, counts, strict=True)
    return listing([f"{name} ({counted(count, 'row')})" for name, count in pairs], 10)


def never_occurs(value: str, column: str, labels: Labels) -> InputError:
    return InputError(
        f"The value {value!r} never occurs in {column!r}, which holds "
        f"{tally(labels) or 'no values'}. Name one of those."
    )


def _is_numeric(cell: str) -> bool:
    return bool(is_number(cell)) or cell.lower() in _INFINITIES


def content_of(labels: Labels) -> Literal["number", "boolean", "date", "text"]:
    """Return what the column is meant to hold, even if some cells fail to be that."""
    cells = list(map(plain_text, labels.names))
    numeric = list(map(_is_numeric, cells))
    if all(numeric):
        return "number"
    if all(cell.casefold() in ("true", "false") for cell in cells):
        return "boolean"
    sample = cells[:: 1 + len(cells) // _DATE_SAMPLE]
    if 2 * sum(spell_date(cell) is not None for cell in sample) >= len(sample):
        return "date"

    # Stages 1, 2, 3a and 3b are levels. Many numbers, or one bound or unit among them, are not.
    odd = [cell for cell, plain in zip(cells, numeric, strict=True) if not plain]
    counts = labels.counts()
    mostly_numbers = 2 * counts[numeric].sum() > counts.sum()
    n_numbers = sum(numeric)
    n_amounts = n_numbers + sum(bool(_is_measurement(c) or _has_unit(c)) for c in odd)
    if n_numbers > _MOST_NUMERIC_LEVELS and (mostly_numbers or 4 * n_numbers >= len(odd)):
        return "number"
    if n_amounts > 2 * _MOST_NUMERIC_LEVELS and 2 * n_amounts > len(cells):
        return "number"
    slips = (_is_measurement(cell) or _is_slip(cell) for cell in odd)
    return "number" if mostly_numbers and any(slips) else "text"


def all_truths(labels: Labels) -> bool:
    """Return whether the column holds yes/no or true/false, perhaps among 1 and 0."""
    cells = {name.strip().casefold() for name in labels.names} - {"0", "1"}
    return bool(cells) and cells <= TRUTHS.keys()


def read_numbers(
    labels: Labels, column: str, index: pd.Index | None, *, truths: bool, advice: str = ""
) -> Numbers:
    """Return text as numbers, taking yes and no for 1 and 0 if `truths` is set."""
    words = TRUTHS if truths else {}
    cells = list(map(plain_text, labels.names))
    values = [float(cell) if _is_numeric(cell) else words.get(cell.casefold()) for cell in cells]
    if None in values:
        odd = [value is None for value in values]
        count = labels.counts()[odd].sum()
        raise InputError(
            f"Column {column!r} must hold numbers, but has {cite(labels, odd.index(True), index)}"
            f"{f' and {count - 1:,} more such cells' if count > 1 else ''}. Replace each with a "
            f"plain number, or empty the cell if the value is unknown. {advice}".rstrip()
        )
    return Numbers(labels.spread(values), "boolean" if truths else "number")


def refuse_case_clash(labels: Labels, column: str, index: pd.Index | None, advice: str) -> None:
    """Raise if merged labels still hold codes, such as m and M, that differ only in case."""
    if not labels.declared and (clash := case_clash(labels.names)):
        first, second = (cite(labels, labels.names.index(name), index) for name in clash)
        raise InputError(
            f"Column {column!r} has {first} and {second}, which may be one code or two. "
            f"To merge them, write tolower({quote_name(column)}) in the formula. {advice}".rstrip()
        )
