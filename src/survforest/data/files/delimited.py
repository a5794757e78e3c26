"""CSV and its kin. pandas parses blocks of whole lines, and each row keeps its line number."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survforest.data.columns import MISSING_TEXT
from survforest.data.files import cells, layout
from survforest.data.files.dialect import Dialect, find_dialect, records
from survforest.data.files.request import Chunk, Request, matching
from survforest.data.files.source import Source, read_all, require_room
from survforest.dtypes import Bools
from survforest.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_MISSING = [marker + pad for marker in MISSING_TEXT for pad in ("", " ")]
_LONE_RETURN = re.compile(rb"\r[^\n]")
_HEAD = 1 << 18
_LONGEST_LINE = 1 << 26
_GROWTH = 4  # bytes of memory for each byte of text

_Places = tuple[pd.Index, Bools]


def read_delimited(source: Source, request: Request) -> Iterator[Chunk]:
    lines = _Lines(source)
    head = lines.read(_HEAD)
    for _ in range(20):  # in case the lines are very long
        head += lines.read(1)
    dialect = find_dialect(head.decode("utf-8-sig"), request.columns)
    layout.check_names(dialect.names, dialect.header_line)
    if request.only is None:
        layout.warn_of_unnamed(dialect.names, dialect.rows)
    parser = _Parser(dialect, request)
    lines.rewind()
    above = b"".join(lines.read(1) for _ in range(1, dialect.first_line))
    if source.path and lines.are_as_stored and not request.chunk_bytes:
        parser.use_path(source.path, above)

    line, block, last = dialect.first_line, b"", None
    size = request.chunk_bytes
    while more := lines.read(max(size, len(block))) if size else read_all(lines.read, _GROWTH):
        block += more
        require_room(_GROWTH * len(block))
        try:
            raw = parser.parse(block)
        except pd.errors.ParserError as error:
            if "EOF inside string" in str(error):  # the block ends inside a cell of several lines
                continue
            parser.audit(block, line)
            raise
        n_lines = _count(block, "\n")
        numbers, filled = parser.place(block, raw, line, n_lines + (not block.endswith(b"\n")))
        if filled.any():
            last = parser.labelled(raw, numbers, filled)
            yield parser.chunk(block, last, numbers, filled)
        line, block = line + n_lines, b""
    if block:
        line += parser.start_of_last_row(block)
        raise InputError(f'A quote (") at line {line} is never closed. Remove or close it.')
    if last is None:
        raise InputError(f"It has column names at line {dialect.header_line}, but no rows.")
    label_at = next(at for at, name in enumerate(dialect.names) if name)
    for at in {0, label_at}:
        layout.refuse_totals(last, dialect.rows, at)


class _Lines:
    """Whole lines of a file as UTF-8, each ending in a line feed whatever the file used."""

    def __init__(self, source: Source) -> None:
        self._stream = source.stream
        encoding = _encoding(source)
        head = source.start(_HEAD)
        self._text = None
        if encoding not in ("utf-8", "utf-8-sig", "ascii") or _LONE_RETURN.search(head):
            self._text = io.TextIOWrapper(source.stream, encoding)

    @property
    def are_as_stored(self) -> bool:
        return self._text is None

    def rewind(self) -> None:
        (self._text or self._stream).seek(0)

    def read(self, size: int) -> bytes:
        """Return at least `size` bytes, up to the end of a line."""
        if self._text:
            return (self._text.read(size - 1) + self._text.readline(_LONGEST_LINE)).encode()
        block = self._stream.read(size - 1)
        return block + self._stream.readline(_LONGEST_LINE)


def _encoding(source: Source) -> str:
    import chardet

    # ASCII says nothing about the encoding, and the first accent may be anywhere in the file.
    step = 1 << 16
    sample = source.start(step)
    blocks = iter(lambda: source.stream.read(step), b"")
    if accented := next((block for block in blocks if not block.isascii()), None):
        sample = accented + source.stream.read(8)
    found = chardet.detect(sample, max_bytes=step + 4, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            "It is not text, nor an Excel, Parquet, SPSS, Stata, SAS or R data file. "
            "Save the table as CSV."
        )
    return found.lower()


class _Parser:
    """Turns blocks of one file into chunks. Columns go by position until the last step."""

    def __init__(self, dialect: Dialect, request: Request) -> None:
        names = dialect.names
        self.names, self.separator, self.padded = names, dialect.separator, dialect.padded
        self.position = {name: at for at, name in enumerate(names) if name}
        self.least_cells = max(self.position.values()) + 1
        self.wanted = request.to_read(names)
        self.text = set(matching(names, request.text))
        self.keep = request.to_keep(names)
        sample = {
            name: [row[at] if at < len(row) else "" for row in dialect.rows]
            for name, at in self.position.items()
        }
        to_convert = [name for name in self.wanted if name not in self.text]
        self.marks = cells.decimal_marks(
            sample, dialect.lines, to_convert, self.separator, request.decimal
        )
        self._path: Path | None = None
        self._rows_above = 0

    def use_path(self, path: Path, above: bytes) -> None:
        """Say that the one block is the file below `above`. Given a path, pandas uses threads."""
        # pandas would not skip a quoted line break as the csv module does.
        if not any(line.count(b'"') % 2 for line in above.splitlines()):
            self._path, self._rows_above = path, len(above.splitlines())

    def _read_csv(self, block: bytes, **options: Any) -> pd.DataFrame:
        # A first row of the right width keeps pandas from taking a longer one to hold an index.
        width = len(self.names)
        pad = self.separator.join(['""'] * width).encode() + b"\n"
        if len(next(self._records(block), (0, []))[1]) != width:
            self._path, self._rows_above = None, 0
            return self._read_csv(pad + block, **options).iloc[1:]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            return pd.read_csv(
                self._path or io.BytesIO(block),
                skiprows=self._rows_above,
                compression=None,
                sep=self.separator,
                header=None,
                names=range(width),
                skip_blank_lines=False,
                skipinitialspace=self.padded,
                keep_default_na=False,
                **options,
            )

    def _records(self, block: bytes) -> Iterator[tuple[int, list[str]]]:
        return records(io.TextIOWrapper(io.BytesIO(block), "utf-8"), self.separator, self.padded)

    def parse(self, block: bytes) -> pd.DataFrame:
        as_text = {self.position[name]: str for name in (*self.text, *self.marks.exceptions)}
        decimal = "." if self.separator == "," else self.marks.usual
        if decimal != self.marks.usual:
            as_text = dict.fromkeys(self.position.values(), str)
        return self._read_csv(block, dtype=as_text, decimal=decimal, na_values=_MISSING)

    def place(self, block: bytes, raw: pd.DataFrame, line: int, n_lines: int) -> _Places:
        """Return each row's line and whether it holds anything. Refuse rows that lack cells."""
        if n_lines != len(raw):
            return self.audit(block, line)
        filled = np.ones(len(raw), dtype=bool)
        # pandas pads a short row, so any row that ends in a gap may be short or blank.
        suspects = np.flatnonzero(raw[self.least_cells - 1].isna())
        n_separators = len(raw) * (len(self.names) - 1)
        if suspects.size and b'"' not in block and _count(block, self.separator) == n_separators:
            suspects = suspects[raw[0].isna().to_numpy()[suspects]]
        if suspects.size:
            texts = block.split(b"\n")
            rows = records((texts[row].decode() for row in suspects), self.separator, self.padded)
            for at, (_, row) in zip(suspects.tolist(), rows, strict=True):
                filled[at] = self._check(row, line + at)
        return pd.RangeIndex(line, line + len(raw), name="line"), filled

    def audit(self, block: bytes, line: int) -> _Places:
        """Do as `place`, row by row, for a block whose rows are not one a line."""
        numbers, filled = [], []
        for above, row in self._records(block):
            numbers.append(line + above)
            if any("\n" in cell and self._holds_rows(cell) for cell in row):
                raise InputError(
                    f'A quote (") at line {numbers[-1]} runs on over the rows below it. '
                    "Remove or close it."
                )
            filled.append(self._check(row, numbers[-1]))
        return pd.Index(numbers, name="line"), np.array(filled)

    def _holds_rows(self, cell: str) -> bool:
        """Tell whether a cell of several lines has just the separators of the rows it spans."""
        per_row = len(self.names) - 1
        return per_row > 1 and cell.count(self.separator) == per_row * cell.count("\n")

    def start_of_last_row(self, block: bytes) -> int:
        start = 0
        try:
            for start, _ in self._records(block):  # noqa: B007
                pass
        except csv.Error:  # the open cell outgrew the csv module's limit
            start += 1
        return start

    def _check(self, row: list[str], line: int) -> bool:
        width = len(self.names)
        filled = any(map(str.strip, row))
        if len(row) > width or (filled and len(row) < self.least_cells):
            fix = (
                f"Put quotes round any value that contains {self.separator!r}, or remove the extra."
                if len(row) > width
                else "Give every column a cell, even an empty one, or delete the line."
            )
            shown = self.separator.join(row)
            raise InputError(
                f"Line {line} has {len(row)} cell{'s' * (len(row) != 1)}, but the table has "
                f"{width} columns: {shown[:60] + '...' * (len(shown) > 60)!r}. {fix}"
            )
        return filled

    def labelled(self, raw: pd.DataFrame, numbers: pd.Index, filled: Bools) -> pd.DataFrame:
        raw = raw.set_axis(numbers)
        return raw if filled.all() else raw[filled]

    def chunk(self, block: bytes, raw: pd.DataFrame, numbers: pd.Index, filled: Bools) -> Chunk:
        mixed = [name for name in self.wanted if _is_mixed(raw[self.position[name]])]
        typed = raw[[]]
        if again := sorted({self.position[name] for name in (*mixed, *self.keep)}):
            typed = self._read_csv(block, usecols=again, dtype=str, na_filter=False)
            typed = self.labelled(typed, numbers, filled)
        columns = {}
        for name in self.wanted:
            column = (typed if name in mixed else raw)[self.position[name]]
            if name in self.text:
                columns[name] = cells.without_markers(column)
            elif column.dtype.kind == "O" and name not in mixed and cells.is_wordy(column):
                columns[name] = column
            elif column.dtype.kind == "O":
                columns[name] = cells.interpreted(column, self.marks.of(name))
            else:
                columns[name] = column if filled.all() else cells.whole_if_possible(column)
        kept = {name: typed[self.position[name]] for name in self.keep}
        return Chunk(
            pd.DataFrame(columns, index=raw.index, copy=False),
            pd.DataFrame(kept, index=raw.index),
            list(self.position),
        )


def _count(block: bytes, character: str) -> int:
    """Count several times faster than bytes.count, in pieces that stay in the cache."""
    codes, step = np.frombuffer(block, np.uint8), 1 << 18
    pieces = (codes[at : at + step] for at in range(0, codes.size, step))
    return int(sum(np.count_nonzero(piece == ord(character)) for piece in pieces))


def _is_mixed(column: pd.Series) -> bool:
    """pandas types a long column piece by piece, and may leave numbers among text."""
    return bool(column.dtype == object and pd.api.types.infer_dtype(column) != "string")
