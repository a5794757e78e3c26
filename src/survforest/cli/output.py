"""Where results and messages go."""

import contextlib
import csv
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from survforest.errors import InputError
from survforest.store.atomic import write_bytes, write_text

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"\s*[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*")


class _TrialOver(Exception):
    pass


def tell(message: str) -> None:
    """Print a message on standard error, with control characters from the data made harmless."""
    safe = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)
    print(safe, file=sys.stderr, flush=True)


def check_output(output: Path | None, *inputs: str | Path, text: bool = False) -> None:
    """Refuse, before any long work, an output that is an input or that cannot be written.

    None is no file. So is "-", if the output is `text` that standard output can take.
    """
    if output is None or (text and str(output) == "-"):
        return
    if str(output) == "-":
        raise InputError("This output cannot go to standard output. Give -o a file name.")
    for source in inputs:
        with contextlib.suppress(OSError):  # a file that is absent is no other file
            read = (
                os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).expanduser().stat()
            )
            if output.is_file() and os.path.samestat(read, output.stat()):
                raise InputError(
                    f"The output {str(output)!r} is also an input. Give -o another file name."
                )
    with contextlib.suppress(_TrialOver), write_bytes(output):
        raise _TrialOver


@contextlib.contextmanager
def csv_output(output: Path | None) -> Iterator[IO[str]]:
    """Yield standard output, or a file that appears only once it is complete."""
    if output is None or str(output) == "-":
        yield sys.stdout
    elif output.suffix.lower() in {".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".sav"}:
        raise InputError(f"The output is plain CSV, so name it {output.with_suffix('.csv').name}.")
    else:
        with write_text(output) as file:
            yield file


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


def print_json(result: Mapping[str, Any]) -> None:
    """Print one JSON object. A table becomes a list of rows, and NaN or infinity becomes null."""
    print(json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        names = [name or "name" for name in value.index.names]
        rows = value.rename_axis(index=names).reset_index(allow_duplicates=True)
        return _plain(rows.to_dict("records"))
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
