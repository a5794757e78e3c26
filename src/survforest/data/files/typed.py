"""Formats that store each column's type: Parquet, Arrow, SPSS, Stata, SAS and R."""

import io
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from survforest.data.columns import cell_text, quiet_floats
from survforest.data.files import cells, layout
from survforest.data.files.request import Chunk, Request, choose_table, matching
from survforest.data.files.source import Source, require_room
from survforest.errors import InputError, warn

_BYTES_A_CELL = 16


def read_parquet(source: Source, request: Request) -> Iterator[Chunk]:
    parquet = _optional("pyarrow.parquet", "Parquet")
    file = parquet.ParquetFile(source.stream, pre_buffer=False, buffer_size=1 << 20)
    stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    names = _names(stored)
    needed = {*request.to_read(names), *request.to_keep(names)}
    columns = [as_stored for as_stored in stored if as_stored.strip() in needed] or stored[:1]
    row_bytes = _BYTES_A_CELL * len(columns)
    _require_rows(file.metadata.num_rows)
    if request.chunk_bytes:
        batches = file.iter_batches(max(1, request.chunk_bytes // row_bytes), columns=columns)
    else:
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        require_room(row_bytes * file.metadata.num_rows + sum(g.total_byte_size for g in groups))
        batches = [file.read(columns=columns)]
    first = 1
    for batch in batches:
        yield _arrow_chunk(batch, names, request, first)
        first += batch.num_rows


def read_arrow(source: Source, request: Request) -> Iterator[Chunk]:
    table = _optional("pyarrow.ipc", "Arrow").open_file(source.whole(growth=8)).read_all()
    _require_rows(table.num_rows)
    stored = [name for name in table.schema.names if not name.startswith("__index_level_")]
    yield _arrow_chunk(table, _names(stored), request, 1)


def _arrow_chunk(batch: Any, names: list[str], request: Request, first: int) -> Chunk:
    import pyarrow as pa

    columns = {}
    keep = request.to_keep(names)
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.string()).cast(pa.float64())
        exact = name.strip() in keep  # as floats, long identifiers would lose digits
        columns[name.strip()] = column.to_pandas(date_as_object=False, integer_object_nulls=exact)
    return _chunk(pd.DataFrame(columns), names, request, first)


def read_statistical(source: Source, request: Request, reader: str) -> Iterator[Chunk]:
    """Read an SPSS, Stata or SAS file with the pyreadstat function called `reader`."""
    read = getattr(_optional("pyreadstat", "SPSS, Stata and SAS"), reader)
    content = source.whole(growth=10)
    if reader == "read_xport" and len(content) % 80:  # it does not state its number of rows
        raise EOFError("its last record is not 80 bytes")
    frame, about = read(io.BytesIO(content), dates_as_pandas_datetime=True)
    _require_rows(len(frame))
    names = _names(list(frame.columns))
    yield _chunk(frame.set_axis(names, axis=1), names, request, 1, about.variable_value_labels)


def read_r(source: Source, request: Request) -> Iterator[Chunk]:
    rdata = _optional("rdata", "R data")
    content = source.whole(growth=10)
    labels: dict[int, Mapping[Any, str]] = {}

    def labelled(values: Any, attributes: Mapping[str, Any]) -> pd.Series:
        column = pd.Series(np.asarray(values))
        codes: Any = attributes.get("labels")
        if hasattr(codes, "coords"):
            texts = next(iter(codes.coords.values())).values.tolist()
            labels[id(column)] = dict(zip(codes.values.tolist(), texts, strict=True))
        return column

    def data_frame(columns: Any, attributes: Mapping[str, Any]) -> _RFrame:
        return _RFrame(columns, np.ravel(attributes.get("names", [])).tolist())

    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": data_frame,
        "haven_labelled": labelled,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s"),
        "difftime": lambda spans, attributes: _floats(spans),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes, such as tibble's, that add nothing here
        extension = ".rda" if content.startswith(b"RD") else ".rds"
        parsed = rdata.parser.parse_data(content, extension=extension)
        objects = rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")
    named = objects if isinstance(objects, dict) else {"": objects}
    frames = {str(title): frame for title, frame in named.items() if isinstance(frame, _RFrame)}
    chosen = frames[choose_table({t: f.names for t, f in frames.items()}, request, "data frame")]
    names = _names(chosen.names)
    stored = dict(zip(names, chosen.columns.values(), strict=True))
    frame = pd.DataFrame({name: _r_column(name, column) for name, column in stored.items()})
    _require_rows(len(frame))
    found = {name: labels[id(column)] for name, column in stored.items() if id(column) in labels}
    yield _chunk(frame, names, request, 1, found)


class _RFrame:
    """An R data frame with its names as stored, since a dict would hide a repeated one."""

    def __init__(self, columns: Mapping[str, Any], names: list[str]) -> None:
        self.columns, self.names = columns, names


def _floats(values: Any) -> Any:
    return quiet_floats(np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan))


def _r_column(name: str, values: Any) -> pd.Series:
    if np.ndim(values) != 1:
        raise InputError(
            f"Column {name!r} is a matrix or a list, such as a Surv object. "
            "Store its parts as separate columns."
        )
    if np.ma.is_masked(values) and values.dtype.kind == "b":
        return pd.Series(pd.arrays.BooleanArray(values.data, values.mask))
    plain_floats = getattr(values, "dtype", None) == np.float64
    return pd.Series(_floats(values) if plain_floats or np.ma.is_masked(values) else values)


def _optional(module: str, formats: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise InputError(
            f"{formats} files need the package {package}. "
            f"Install it with: python -m pip install {package}"
        ) from None


def _names(stored: list[Any]) -> list[str]:
    names = [str(name).strip() for name in stored]
    layout.check_names(names)
    return names


def _require_rows(n_rows: int) -> None:
    if not n_rows:
        raise InputError("It has no rows.")


def _chunk(
    frame: pd.DataFrame,
    names: list[str],
    request: Request,
    first: int,
    labels: Mapping[str, Mapping[Any, str]] | None = None,
) -> Chunk:
    frame = frame.set_axis(pd.RangeIndex(first, first + len(frame), name="line"))
    text, numbers = matching(names, request.text), matching(names, request.numbers)
    columns = {}
    for name in request.to_read(names):
        column = frame[name]
        if pd.api.types.infer_dtype(column) == "string":
            column = cells.without_markers(column)
        if labels and labels.get(name) and name not in numbers:
            column = _labelled(name, column, labels[name], always=name in text)
        columns[name] = cells.whole_if_possible(column)
    kept = {name: as_typed(frame[name]) for name in request.to_keep(names)}
    return Chunk(pd.DataFrame(columns, frame.index), pd.DataFrame(kept, frame.index), names)


def as_typed(column: pd.Series) -> pd.Series:
    """Return a column as the text that a person would type for it."""
    texts = ["" if gap else cell_text(v) for v, gap in zip(column, column.isna(), strict=True)]
    return pd.Series(texts, column.index, dtype=str)


def _labelled(name: str, column: pd.Series, labels: Mapping[Any, str], always: bool) -> pd.Series:
    """Return a factor of the value labels, unless they cover only some values of a measurement."""
    values = sorted(column.dropna().unique().tolist())
    covered = [value for value in values if value in labels]
    if len(covered) < len(values) and not always:
        if covered:
            warn(
                f"Only some values of column {name!r} have labels, such as "
                f"{cell_text(covered[-1])} ({labels[covered[-1]]!r}), so the labels are not used. "
                "If such a value stands for a gap, declare it missing in the file."
            )
        return column
    text = {value: labels.get(value, cell_text(value)) for value in values}
    levels = list(dict.fromkeys(text.values()))
    return pd.Series(pd.Categorical(column.map(text), levels), column.index)
