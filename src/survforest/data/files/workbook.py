"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from survforest.data.columns import MISSING_TEXT, cell_text
from survforest.data.files import cells, layout
from survforest.data.files.request import Chunk, Request, choose_table, matching
from survforest.data.files.source import Source, require_room
from survforest.errors import InputError

_ROWS_TO_SAMPLE = 1000
_BYTES_A_CELL = 80


@dataclass(frozen=True)
class _Sheet:
    cells: Any  # calamine's sheet
    top: list[list[str]]  # its first rows, as text
    header: int | None

    @property
    def names(self) -> list[str]:
        return [] if self.header is None else self.top[self.header]


def read_workbook(source: Source, request: Request) -> Iterator[Chunk]:
    content = io.BytesIO(source.whole(growth=2))
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            require_room(2 * sum(entry.file_size for entry in archive.infolist()))
    content.seek(0)
    with CalamineWorkbook.from_filelike(content) as book:
        sheets = {
            about.name: _sheet(book.get_sheet_by_name(about.name, load_merged_cells=False), request)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
            and (about.visible == SheetVisibleEnum.Visible or request.sheet is not None)
        }
    names = {title: [name for name in sheet.names if name] for title, sheet in sheets.items()}
    title = choose_table(names, request, "sheet")
    yield _table(title, sheets[title], request)


def _sheet(sheet: Any, request: Request) -> _Sheet:
    if sheet.end:
        require_room(_BYTES_A_CELL * (sheet.end[0] + 1) * (sheet.end[1] + 1))
    n_rows = _ROWS_TO_SAMPLE + (sheet.start or (0, 0))[0]
    rows = sheet.to_python(skip_empty_area=False, nrows=n_rows, preserve_errors=True)
    top = [[_text(cell).strip() for cell in row] for row in rows]
    header = layout.find_header(top, request.columns) if any(map(any, top)) else None
    return _Sheet(sheet, top, header)


def _table(title: str, sheet: _Sheet, request: Request) -> Chunk:
    if sheet.header is None:
        raise InputError(f"Sheet {title!r} is empty.")
    names, first = sheet.names, sheet.header + 1
    layout.check_names(names, first)
    rows = sheet.cells.to_python(skip_empty_area=False, preserve_errors=True)
    lines = [
        line
        for line, row in enumerate(rows[first:], first + 1)
        if any(not isinstance(cell, str) or cell.strip() for cell in row)
    ]
    if not lines:
        raise InputError(f"Sheet {title!r} has column names in row {first}, but no rows.")
    index = pd.Index(lines, name="line")
    raw = pd.DataFrame([rows[line - 1] for line in lines], index=index, dtype=object)
    if request.only is None:
        layout.warn_of_unnamed(names, sheet.top[first:])
    position = {name: at for at, name in enumerate(names) if name}
    layout.refuse_totals(raw, sheet.top[first:], min(position.values()))

    values = {name: raw[at].tolist() for name, at in position.items()}
    wanted, text = request.to_read(names), matching(names, request.text)
    # A true number has no decimal mark, so only numbers typed as text bear on it.
    sample = {
        name: [cell.strip() if isinstance(cell, str) else "" for cell in column[:_ROWS_TO_SAMPLE]]
        for name, column in values.items()
    }
    to_convert = [name for name in wanted if name not in text]
    marks = cells.decimal_marks(sample, lines, to_convert, "", request.decimal)
    columns = {
        name: cells.without_markers(_texts(values[name], index))
        if name in text
        else _column(values[name], index, marks.of(name))
        for name in wanted
    }
    kept = {name: _texts(values[name], index) for name in request.to_keep(names)}
    return Chunk(pd.DataFrame(columns, index), pd.DataFrame(kept, index), list(position))


def _column(values: Sequence[Any], index: pd.Index, mark: str) -> pd.Series:
    present = [None if _is_missing(cell) else cell for cell in values]
    kinds = set(map(type, present)) - {type(None)}
    if kinds <= {int, float}:
        return cells.whole_if_possible(pd.Series(present, index, dtype="float64"))
    if kinds <= {datetime.date, datetime.datetime}:
        return pd.Series(present, index, dtype="datetime64[us]")
    if kinds == {datetime.timedelta}:
        return pd.Series(present, index, dtype="timedelta64[us]")
    marked = [_text(cell).replace(".", mark) if type(cell) is float else cell for cell in values]
    return cells.interpreted(_texts(marked, index), mark)


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, str | CellError) and _text(cell).strip() in MISSING_TEXT


def _texts(values: Sequence[Any], index: pd.Index) -> pd.Series:
    return pd.Series([_text(cell) for cell in values], index, dtype=str)


def _text(cell: Any) -> str:
    return cell.value if isinstance(cell, CellError) else cell_text(cell)
