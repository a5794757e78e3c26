"""Writing a table as CSV that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"\s*[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*")


def write_csv(stream: IO[str], frame: "pd.DataFrame", *, header: bool = True) -> None:
    """Write a frame without its index. Numbers keep every digit, and text stays text."""
    # The csv module quotes a carriage return only if it is part of the line end.
    writer = csv.writer(_UnixLines(stream), lineterminator="\r\n")
    if header:
        writer.writerow(map(as_text, map(str, frame.columns)))
    writer.writerows(zip(*(_cells(column) for _, column in frame.items()), strict=True))


class _UnixLines:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, row: str) -> int:
        return self._stream.write(row[:-2] + "\n")


def _cells(column: "pd.Series") -> Iterable[Any]:
    if column.dtype.kind == "M":
        column = column.astype(str).where(column.notna())
    values: list[Any] = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype.kind in "biuf":
        return values
    return [as_text(value) if isinstance(value, str) else value for value in values]


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if (
        _FORMULA.match(cell)
        and cell.strip() not in ("-", "+")
        and not _SIGNED_NUMBER.fullmatch(cell)
    ):
        return "'" + cell
    return cell
