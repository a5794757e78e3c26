"""CSV and its kin. pandas parses blocks of whole lines, and each row keeps its line number."""

import io
import mmap
import re
from collections.abc import Iterator

import pandas as pd

from survforest.data.files import layout
from survforest.data.files.blocks import Block, BlockParser, occurrences
from survforest.data.files.dialect import find_dialect
from survforest.data.files.request import Chunk, Request
from survforest.data.files.source import Source, read_all, require_room
from survforest.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_LONE_RETURN = re.compile(rb"\r[^\n]")
_HEAD = 1 << 18
_LONGEST_LINE = 1 << 26
_GROWTH = 4  # bytes of memory for each byte of text


def read_delimited(source: Source, request: Request) -> Iterator[Chunk]:
    lines = _Lines(source, growth=0 if request.chunk_bytes else _GROWTH)
    head = lines.read(_HEAD)
    for _ in range(20):  # in case the lines are very long
        head += lines.read(1)
    dialect = find_dialect(head.decode("utf-8-sig"), request.columns)
    layout.check_names(dialect.names, dialect.header_line)
    if request.only is None:
        layout.warn_of_unnamed(dialect.names, dialect.rows)
    parser = BlockParser(dialect, request)
    lines.rewind()
    above = b"".join(lines.read(1) for _ in range(1, dialect.first_line))
    size = request.chunk_bytes
    block: Block = b""
    blocks: Iterator[Block]
    if size:  # a block that ends inside a cell is read again with the next, so let it double
        blocks = iter(lambda: lines.read(max(size, len(block))), b"")
    elif source.path and lines.are_as_stored:
        parser.use_path(source.path, above)
        mapped = mmap.mmap(source.stream.fileno(), 0, access=mmap.ACCESS_READ)
        blocks = filter(None, [memoryview(mapped)[len(above) :]])
    else:
        blocks = filter(None, [read_all(lines.read, _GROWTH)])

    line, last = dialect.first_line, None
    for more in blocks:
        block = b"".join([block, more]) if block else more
        require_room(_GROWTH * len(block))
        try:
            raw = parser.parse(block)
        except pd.errors.ParserError as error:
            if "EOF inside string" in str(error):  # the block ends inside a cell of several lines
                continue
            parser.audit(block, line)
            raise
        n_lines = occurrences(block, "\n")
        numbers, filled = parser.place(block, raw, line, n_lines + (block[-1] != ord("\n")))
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

    def __init__(self, source: Source, growth: float) -> None:
        self._stream = source.stream
        encoding = _encoding(source, growth)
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


def _encoding(source: Source, growth: float) -> str:
    import chardet

    # ASCII says nothing about the encoding, and the first accent may be anywhere in the file.
    step = 1 << 16
    sample = source.start(step)
    blocks = source.blocks(step, growth)
    if accented := next((block for block in blocks if not block.isascii()), None):
        sample = accented + source.stream.read(8)
    found = chardet.detect(sample, max_bytes=step + 4, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            "It is not text, nor an Excel, Parquet, SPSS, Stata, SAS or R data file. "
            "Save the table as CSV."
        )
    return found.lower()
