"""Choosing the reader for a file by its content."""

import contextlib
import csv
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial

import pandas as pd

from survforest.data.files import typed
from survforest.data.files.delimited import read_delimited
from survforest.data.files.request import Chunk, Request
from survforest.data.files.source import Source, open_source
from survforest.errors import InputError

Reader = Callable[[Source, Request], Iterator[Chunk]]

_SAS_SIGNATURE = bytes(12) + b"\xc2\xea\x81\x60"
_R_SIGNATURES = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0")


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    columns: Sequence[str] | None = None,
    text: Sequence[str] = (),
    decimal: str | None = None,
    line_numbers: bool = False,
) -> pd.DataFrame:
    """Read a table from a local file, or from standard input if `path` is "-".

    The file is delimited text, a workbook, or a Parquet, Arrow, SPSS, Stata, SAS or R data file,
    and may be compressed. Every named column is returned.

    sheet: the name of a sheet or R data frame, or its position counting from 1.
    columns: names that the table should have. They help to find its sheet, separator and header.
    text: columns to leave as text, such as identifiers with leading zeros.
    decimal: "." or ",", for a file whose numbers do not show which it uses.
    line_numbers: index the rows by their line in the file, so that later errors name lines.
    """
    request = Request(_listed(columns or ()), text=_listed(text), sheet=sheet, decimal=decimal)
    (chunk,) = read_chunks(path, request)
    return chunk.frame if line_numbers else chunk.frame.reset_index(drop=True)


def read_chunks(path: str | os.PathLike[str], request: Request) -> Generator[Chunk, None, None]:
    """Yield a file's rows: text and Parquet in pieces if the request says so, others at once."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'Give the path of a file, or "-", not a {type(path).__name__}.')
    name = os.fspath(path)
    with _naming("standard input" if name == "-" else repr(name)), open_source(name) as source:
        reader = _reader_for(source)
        if request.sheet is not None and reader not in (_read_workbook, typed.read_r):
            raise InputError("It is not a workbook, so it has no sheets to choose from.")
        yield from reader(source, request)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _reader_for(source: Source) -> Reader:
    first = source.start(20)
    if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_workbook
    if first.startswith(b"PAR1") and not first[4:5].decode("latin-1").isprintable():
        return typed.read_parquet
    if first.startswith(b"ARROW1\0"):
        return typed.read_arrow
    if first.startswith(_R_SIGNATURES) or source.suffixes & {".rds"}:
        return typed.read_r
    readers = {
        "read_sav": first.startswith((b"$FL2", b"$FL3")),
        "read_por": ".por" in source.suffixes,
        "read_dta": first.startswith(b"<stata_dta>") or first[1:3] in (b"\1\1", b"\2\1"),
        "read_sas7bdat": first.startswith(_SAS_SIGNATURE),
        "read_xport": first.startswith(b"HEADER RECORD*"),
    }
    for reader, fits in readers.items():
        if fits:
            return partial(typed.read_statistical, reader=reader)
    return read_delimited


def _read_workbook(source: Source, request: Request) -> Iterator[Chunk]:
    from survforest.data.files.workbook import read_workbook

    return read_workbook(source, request)


@contextlib.contextmanager
def _naming(file: str) -> Iterator[None]:
    """Say which file is at fault. Each library has its own exceptions for a damaged one."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {file}. {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"Cannot read {file}. Its text is not all UTF-8, UTF-16 or Windows-1252. "
            "Save it as UTF-8."
        ) from error
    except csv.Error as error:
        raise InputError(f'Cannot read {file}: {error}. Look for a stray quote (").') from error
    except (MemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from error
        if str(error).startswith("Cell limit exceeded"):  # calamine's own guard
            raise InputError(
                f"Cannot read {file}. A sheet spans too many cells. Delete any stray cell far "
                "below or to the right of the table, or save the sheet as CSV."
            ) from error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"Cannot read {file}. It seems damaged or cut short ({cause}). Export it again."
        ) from error
